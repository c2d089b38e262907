- name: Apply the API objects
  hosts: clustergen_control_plane[0]
  gather_facts: false
  become: true
  tasks:
    - name: See whether they have been applied
      ansible.builtin.copy: &objects
        content: "{{ clustergen_objects_digest }}"
        dest: /var/lib/clustergen/objects
        mode: "0644"
      check_mode: true
      register: clustergen_objects
    - name: Apply them
      ansible.builtin.command:
        cmd: kubectl --kubeconfig users/super-admin.conf apply -R -f cluster
        chdir: "{{ clustergen_rendered }}"
      register: clustergen_applied
      until: clustergen_applied is succeeded
      retries: 30
      delay: 2
      when: clustergen_objects is changed
      delegate_to: localhost
      become: false
      changed_when: true
    - name: Remember that
      ansible.builtin.copy: *objects
      when: clustergen_objects is changed

