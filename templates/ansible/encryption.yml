- name: Protect the encrypted data
  hosts: clustergen_control_plane[0]
  gather_facts: false
  become: true
  tasks:
    - name: Look at the encryption keys in use
      ansible.builtin.stat:
        path: "{{ clustergen_encryption_file }}"
        checksum_algorithm: sha256
      register: clustergen_keys
    # What is stored under a key that goes could never be read again.
    - name: Store everything again before the keys change
      ansible.builtin.shell:
        cmd: "{{ clustergen_store_again | join(' && ') }}"
        chdir: "{{ clustergen_rendered }}"
      vars:
        clustergen_new_keys: "{{ clustergen_rendered }}/hosts/{{ inventory_hostname }}{{ clustergen_encryption_file }}"
      when:
        - clustergen_keys.stat.exists
        - clustergen_keys.stat.checksum != lookup('file', clustergen_new_keys, rstrip=false, errors='ignore') | string | hash('sha256')
      delegate_to: localhost
      become: false
      changed_when: true

