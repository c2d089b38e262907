# Written by clustergen. Run it as: ansible-playbook -i inventory.yml playbook.yml
# It installs each host's files and restarts what they affect, servers before their clients.
# The first failed health check ends the whole run.
- name: Check the export
  hosts: clustergen
  gather_facts: false
  any_errors_fatal: true
  tasks:
    - name: The inventory must describe the rendered files
      ansible.builtin.assert:
        that: lookup('file', clustergen_rendered ~ '/.clustergen/manifest', rstrip=false) | hash('sha256') == clustergen_manifest_digest
        fail_msg: The cluster was rendered again. Run `clustergen export ansible`.
        quiet: true
      run_once: true

