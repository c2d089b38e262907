"""A cluster that stock kubeadm made, with stacked etcd, and its swap to rendered files."""

import dataclasses
import secrets

from .. import kills, prepare
from ..site import RENDERED, Site
from ..spec import ADDRESSES, ENDPOINT
from .start import add_clients

COLLECTED = "/root/collected"
HAPROXY = """defaults
  mode tcp
  option redispatch 1
  timeout connect 2s
  timeout client 4h
  timeout server 4h
listen kubernetes
  bind :6443
  option httpchk GET /readyz
  default-server check check-ssl verify none inter 1s rise 1
"""
CONFIG = """apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
certificateKey: "{key}"
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v{spec.kubernetes}
controlPlaneEndpoint: {endpoint}:6443
networking: {{podSubnet: 10.244.0.0/16}}
etcd: {{local: {{imageTag: {spec.etcd}-0}}}}
"""


def stock_kubeadm(site: Site) -> None:
    lab, spec = site.lab, dataclasses.replace(site.spec, install="kubeadm")

    def prepare_host(host: str) -> None:
        lab.sh(host, prepare.KERNEL)
        prepare.kubernetes(lab, spec, host)
        if host in spec.control_planes:
            # Under the name of the release that it holds, since import reads the name.
            ctr = "ctr -n k8s.io images"
            lab.sh(host, f"{ctr} import /opt/lab/share/images/{spec.kubernetes}/etcd.tar")
            lab.sh(host, f"{ctr} tag $({ctr} ls -q | grep /etcd:) registry.k8s.io/etcd:{spec.etcd}-0")
        lab.sh(host, "systemctl enable kubelet")

    prepare.on_each(spec.hosts, prepare_host)
    servers = "".join(f"  server {host} {ADDRESSES[host]}:6443\n" for host in spec.control_planes)
    lab.sh("lb", "cat >/etc/haproxy/haproxy.cfg; systemctl enable --now haproxy", HAPROXY + servers)
    first, *others = spec.hosts
    key = secrets.token_hex(32)
    config = CONFIG.format(key=key, spec=spec, endpoint=ENDPOINT)
    lab.sh(first, "cat >init.yaml; kubeadm init --config init.yaml --upload-certs", config)
    join = lab.sh(first, "kubeadm token create --print-join-command").strip()
    for host in others:
        lab.sh(
            host, f"{join} --control-plane --certificate-key {key}" if host in spec.control_planes else join
        )
    lab.copy(f"{first}:/etc/kubernetes/admin.conf", "operator:/root")
    site.hand_out("/root/admin.conf")
    add_clients(site)


def swap(site: Site) -> None:
    """The clients keep the kubeconfig that kubeadm wrote until it is done."""
    lab, spec = site.lab, site.spec

    def collect_and_import() -> None:
        for host in spec.hosts:
            prepare.product(lab, site.clustergen, host)
            lab.sh(
                host, f"rm -rf {COLLECTED}; clustergen collect --with-keys --out {COLLECTED}; rm -r /root/bin"
            )
            lab.copy(f"{host}:{COLLECTED}", "operator:/root")
        site.sh(f"clustergen import {COLLECTED} --name lab --install {spec.install}")
        for host in spec.control_planes:
            prepare.etcd(lab, spec, host)
        if spec.install == "systemd":
            prepare.on_each(spec.hosts, lambda host: prepare.kubernetes(lab, spec, host))

    def roll_out() -> None:
        site.sh("clustergen render")
        kills.apply(site)

    site.once(collect_and_import)
    site.once(roll_out)
    site.sh("clustergen render --swapped")
    site.hand_out(f"{RENDERED}/users/admin.conf")
