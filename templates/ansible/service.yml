# Written by clustergen. Brings the service `clustergen_name` on one host up to date.
# A digest on the host says what the service was last started with, so an interrupted run loses no restart.
- name: Make the folders of {{ clustergen_name }}
  ansible.builtin.file:
    path: "{{ item }}"
    state: directory
  loop: "{{ clustergen_services[clustergen_name].folders + ['/var/lib/clustergen'] }}"

- name: Install the files of {{ clustergen_name }}
  ansible.builtin.copy:
    src: "{{ clustergen_rendered }}/hosts/{{ inventory_hostname }}{{ item.key }}"
    dest: "{{ item.key }}"
    owner: root
    group: root
    mode: "{{ item.value }}"
  loop: "{{ clustergen_services[clustergen_name].files | dict2items }}"
  loop_control: {label: "{{ item.key }}"}
  # With --diff, Ansible would print the keys.
  diff: false
  register: clustergen_files

- name: See what was last given to {{ clustergen_name }}
  ansible.builtin.stat:
    path: /var/lib/clustergen/{{ clustergen_name }}
    checksum_algorithm: sha256
  register: clustergen_last

- name: Decide about {{ clustergen_name }}
  ansible.builtin.set_fact:
    clustergen_is_stale: >-
      {{ clustergen_files is changed
         or clustergen_last.stat.checksum | default('') != clustergen_services[clustergen_name].digest | hash('sha256') }}
    clustergen_has_joined: "{{ clustergen_name == 'kubeadm' and clustergen_last.stat.exists }}"

- name: Start {{ clustergen_name }}
  ansible.builtin.shell: "{{ clustergen_services[clustergen_name].start | join(' && ') }}"
  when: clustergen_is_stale and not clustergen_has_joined
  changed_when: true

- name: Leave the rest to kubeadm
  ansible.builtin.debug:
    msg: The files are in place. Now run the commands that `clustergen render` printed for this host.
  when: clustergen_is_stale and clustergen_has_joined

- name: Wait for {{ clustergen_name }}
  ansible.builtin.shell: "{{ clustergen_services[clustergen_name].check | join(' && ') }}"
  when: clustergen_waits | default(true)
  changed_when: false

- name: Remember what was given to {{ clustergen_name }}
  ansible.builtin.copy:
    content: "{{ clustergen_services[clustergen_name].digest }}"
    dest: /var/lib/clustergen/{{ clustergen_name }}
    mode: "0644"
  when: clustergen_is_stale
