- name: Update the load balancer
  hosts: clustergen_balancer
  gather_facts: false
  become: true
  serial: 1
  tasks:
    - name: Install its config
      ansible.builtin.copy:
        src: "{{ clustergen_rendered }}/load-balancer/haproxy.cfg"
        dest: /etc/haproxy/haproxy.cfg
        owner: root
        group: root
        mode: "0644"
        validate: haproxy -c -f %s
      when: clustergen_has_balancer
      notify: Reload HAProxy
  handlers:
    - name: Reload HAProxy
      ansible.builtin.command: systemctl reload-or-restart haproxy
      changed_when: true

