- name: Update NAME
  hosts: GROUP
  gather_facts: false
  become: true
  # The Red Hat family's sudo leaves /usr/local out.
  environment: {PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
  serial: SERIAL
  max_fail_percentage: 0
  tasks:
    - name: Update it
      ansible.builtin.include_tasks: service.yml
      vars: {clustergen_name: NAME}

