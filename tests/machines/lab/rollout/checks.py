"""What must hold after a job, found out without clustergen's help."""

import json
import time
from collections.abc import Callable

from ..probes import PATIENCE, Failure, require
from .site import RENDERED, Site
from .spec import ADDRESSES, is_control_plane

ETCDCTL = "set -a; . /etc/etcd/etcdctl.env; etcdctl"
SERVED = {10250: "kubelet.crt", 6443: "apiserver.crt", 2379: "etcd/server.crt"}


def eventually(check: Callable[[], object], seconds: float = PATIENCE) -> None:
    deadline = time.monotonic() + seconds
    while True:
        try:
            check()
            return
        except Failure:
            if time.monotonic() > deadline:
                raise
            time.sleep(0.5)


def served_certificates(site: Site) -> None:
    for host in site.spec.hosts:
        for port in SERVED if is_control_plane(host) else [10250]:
            script = f"timeout 20 openssl s_client -connect {ADDRESSES[host]}:{port} </dev/null || :"
            script += (
                f"; echo RENDERED; sed '/END/q' {RENDERED}/hosts/{host}/etc/kubernetes/pki/{SERVED[port]}"
            )
            shown, _, rendered = site.lab.sh("operator", script).partition("RENDERED\n")
            require(rendered in shown, f"{host}:{port} does not serve the rendered {SERVED[port]}")


def members(site: Site) -> None:
    listed = json.loads(site.lab.sh(site.spec.control_planes[0], f"{ETCDCTL} member list -w json"))["members"]
    voters = sorted(member.get("name", "") for member in listed if not member.get("isLearner"))
    require(voters == site.spec.control_planes and len(voters) == len(listed), f"etcd's members are {listed}")


def nodes(site: Site) -> None:
    found = {
        node["metadata"]["name"]: (
            node["status"]["nodeInfo"]["kubeletVersion"],
            node["spec"].get("unschedulable"),
        )
        for node in site.cluster.items("nodes")
    }
    require(sorted(found) == site.spec.hosts, f"the nodes are {sorted(found)}")
    for name, (version, is_cordoned) in found.items():
        require(version.startswith(f"v{site.spec.kubernetes}"), f"the kubelet of {name} is {version}")
        require(not is_cordoned, f"{name} is still cordoned")


def apiserver_flag(site: Site, flag: str) -> None:
    for host in site.spec.control_planes:
        command = site.lab.run(host, "pgrep -ax kube-apiserver").stdout
        require(flag in command.split(), f"the apiserver of {host} runs without {flag}")


def max_pods(site: Site, hosts: list[str]) -> None:
    wanted = str(site.spec.settings["kubelet.config.maxPods"])
    for host in hosts:
        found = site.kubectl("get", "node", host, "-o", "jsonpath={.status.capacity.pods}")
        require(found == wanted, f"{host} takes {found} pods, not {wanted}")


def retired(site: Site, host: str) -> None:
    running = site.lab.run(host, "pgrep -lx 'etcd|kubelet|kube-apiserver'").stdout
    keys = site.lab.run(host, "find /etc/kubernetes -name '*.key'").stdout
    require(not running and not keys, f"{host} has left the spec, but still has:\n{running}{keys}")
