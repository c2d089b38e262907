- name: Found etcd, whose members must start together
  hosts: clustergen_etcd
  gather_facts: false
  become: true
  # The Red Hat family's sudo leaves /usr/local out.
  environment: {PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
  any_errors_fatal: true
  tasks:
    - name: Look for its data
      ansible.builtin.stat:
        path: "{{ clustergen_etcd_member.data_dir }}/member"
      register: clustergen_data
    - name: A member without data must not meet a running cluster
      ansible.builtin.assert:
        that: clustergen_data.stat.exists or clustergen_etcd_member.state == 'new'
        fail_msg: This member has to join first. Follow the etcd steps that `clustergen render --running` printed.
        quiet: true
    - name: Start the member
      ansible.builtin.include_tasks: service.yml
      vars: {clustergen_name: etcd, clustergen_waits: false}
      when: not clustergen_data.stat.exists

