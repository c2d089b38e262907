- name: Update NAME
  hosts: GROUP
  gather_facts: false
  become: true
  serial: SERIAL
  max_fail_percentage: 0
  tasks:
    - name: Update it
      ansible.builtin.include_tasks: service.yml
      vars: {clustergen_name: NAME}

