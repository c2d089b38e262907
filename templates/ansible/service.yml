# Written by clustergen. Brings the service `clustergen_name` on one host up to date.
# A digest on the host says what the service was last started with, so an interrupted run loses no restart.

# One command for all files: `copy` takes most of a second even for one that is already right.
- name: Look at the files of {{ clustergen_name }}
  ansible.builtin.shell: |
    for file in {{ clustergen_services[clustergen_name].files | map('quote') | join(' ') }}; do
      [ ! -f "$file" ] || echo "$(stat -c '%U:%G 0%a' "$file") $(sha256sum "$file")"
    done
    last=/var/lib/clustergen/{{ clustergen_name }}
    [ ! -f $last ] || echo "started with $(cat $last)"
  register: clustergen_found
  check_mode: false
  changed_when: false

- name: Compare the files of {{ clustergen_name }}
  ansible.builtin.set_fact:
    clustergen_has_joined: "{{ clustergen_name == 'kubeadm' and 'started with' in clustergen_found.stdout }}"
    clustergen_was_started: "{{ 'started with ' ~ clustergen_services[clustergen_name].digest in clustergen_found.stdout_lines }}"
    clustergen_stale_files: >-
      {%- set stale = [] -%}
      {%- for path, mode in clustergen_services[clustergen_name].files.items() -%}
        {%- set text = lookup('file', clustergen_rendered ~ '/hosts/' ~ inventory_hostname ~ path, rstrip=false) -%}
        {%- if 'root:root ' ~ mode ~ ' ' ~ text | hash('sha256') ~ '  ' ~ path not in clustergen_found.stdout_lines -%}
          {%- set _ = stale.append(path) -%}
        {%- endif -%}
      {%- endfor -%}
      {{ stale }}

- name: Make the folders of {{ clustergen_name }}
  ansible.builtin.shell: umask 022 && mkdir -p /var/lib/clustergen {{ clustergen_stale_files | map('dirname') | map('quote') | join(' ') }}
  when: clustergen_stale_files | length > 0 or not clustergen_was_started
  changed_when: true

- name: Install the files of {{ clustergen_name }}
  ansible.builtin.copy:
    src: "{{ clustergen_rendered }}/hosts/{{ inventory_hostname }}{{ item }}"
    dest: "{{ item }}"
    owner: root
    group: root
    mode: "{{ clustergen_services[clustergen_name].files[item] }}"
  loop: "{{ clustergen_stale_files }}"
  # With --diff, Ansible would print the keys.
  diff: false

- name: Start {{ clustergen_name }}
  ansible.builtin.shell: "{{ clustergen_services[clustergen_name].start | join(' && ') }}"
  when: (clustergen_stale_files | length > 0 or not clustergen_was_started) and not clustergen_has_joined
  changed_when: true

- name: Leave the rest to kubeadm
  ansible.builtin.debug:
    msg: The files are in place. Now run the commands that `clustergen render` printed for this host.
  when: (clustergen_stale_files | length > 0 or not clustergen_was_started) and clustergen_has_joined

- name: Wait for {{ clustergen_name }}
  ansible.builtin.shell: "{{ clustergen_services[clustergen_name].check | join(' && ') }}"
  when: clustergen_waits | default(true)
  changed_when: false

- name: Remember what was given to {{ clustergen_name }}
  ansible.builtin.shell: echo {{ clustergen_services[clustergen_name].digest }} > /var/lib/clustergen/{{ clustergen_name }}
  when: not clustergen_was_started
  changed_when: true
