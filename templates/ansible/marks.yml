- name: Label and taint the nodes, which their kubelets have registered
  hosts: clustergen_control_plane[0]
  gather_facts: false
  become: true
  tasks:
    - name: See what the last run gave them
      ansible.builtin.shell: "[ ! -f /var/lib/clustergen/marks ] || cat /var/lib/clustergen/marks"
      register: clustergen_given
      check_mode: false
      changed_when: false
    - name: Tell the API
      delegate_to: localhost
      become: false
      block:
        - name: Taint them
          ansible.builtin.shell:
            cmd: "{{ item }}"
            chdir: "{{ clustergen_rendered }}"
          loop: "{{ clustergen_marks.taint }}"
          when: clustergen_given.stdout_lines != clustergen_marks.wanted
          changed_when: true
        # On every run: a node that has registered again lacks the labels that a kubelet may not set.
        - name: Label them
          ansible.builtin.shell:
            cmd: "{{ item }}"
            chdir: "{{ clustergen_rendered }}"
          loop: "{{ clustergen_marks.label }}"
          register: clustergen_labelled
          changed_when: clustergen_labelled.stdout is search('(?<! not) labeled')
        - name: Remove what the spec no longer has
          ansible.builtin.shell:
            cmd: "{{ clustergen_marks.remove[item.split()[0]] }}"
            chdir: "{{ clustergen_rendered }}"
          environment:
            NODE: "{{ item.split()[1] }}"
            KEY: "{{ item.split()[2] }}"
          # Without the values, since a new one has replaced the old.
          loop: >-
            {{ clustergen_given.stdout_lines | map('regex_replace', '=[^:]*', '') | list
               | difference(clustergen_marks.wanted | map('regex_replace', '=[^:]*', '') | list) | sort }}
          when: item.split()[1] in groups.clustergen_nodes
          changed_when: true
    - name: Remember what they were given
      ansible.builtin.copy:
        content: "{{ clustergen_marks.wanted | join('\n') }}"
        dest: /var/lib/clustergen/marks
        mode: "0644"

