"""What `apply` leaves to its user: kernel settings, containerd, programs and images."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ..hosts import Lab
from .spec import OLD_ETCD, Spec, is_control_plane

CONTROL_PLANE = "kube-apiserver kube-controller-manager kube-scheduler"
KERNEL = """printf '%s\\n' overlay br_netfilter >/etc/modules-load.d/kubernetes.conf
printf '%s = 1\\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/etc/sysctl.d/80-kubernetes.conf
sysctl -q --system"""


def on_each(hosts: list[str], work: Callable[[str], object]) -> None:
    with ThreadPoolExecutor() as pool:
        list(pool.map(work, hosts))


def product(lab: Lab, clustergen: Path, host: str) -> None:
    lab.sh(host, "rm -rf /root/bin")
    lab.copy(str(clustergen), f"{host}:/root/bin")
    lab.sh(host, "ln -sf /root/bin/* /usr/local/bin/clustergen")


def operator(lab: Lab, clustergen: Path, spec: Spec) -> None:
    product(lab, clustergen, "operator")
    lab.sh("operator", f"lab-install {spec.kubernetes} kubectl")


def etcd(lab: Lab, spec: Spec, host: str) -> None:
    lab.sh(host, f"lab-install {spec.etcd} etcd etcdctl {'' if spec.etcd == OLD_ETCD else 'etcdutl'}")


def kubernetes(lab: Lab, spec: Spec, host: str) -> None:
    """Restarts nothing."""
    own = CONTROL_PLANE if is_control_plane(host) else ""
    if spec.install == "kubeadm":
        programs, images = f"--packages {spec.kubernetes} kubeadm kubelet crictl", f"kube-proxy {own}"
    else:
        programs, images = f"{spec.kubernetes} kubelet kube-proxy {own}", ""
    lab.sh(host, f"lab-install {programs}; lab-images {spec.kubernetes} {images}")


def hosts(lab: Lab, spec: Spec, names: list[str]) -> None:
    def one(host: str) -> None:
        lab.sh(host, KERNEL)
        kubernetes(lab, spec, host)
        if is_control_plane(host):
            etcd(lab, spec, host)

    on_each(names, one)
