"""Hosts that come, go, die and lose their disks."""

import time

from ...probes import is_ready, require
from .. import checks, commands, kills, prepare
from ..site import Site
from .settings import change_max_pods

GUARDED = "/opt/lab/guest/guarded.yaml"


def bring(site: Site, host: str) -> None:
    def prepare_host() -> None:
        prepare.hosts(site.lab, site.spec, [host])

    site.once(prepare_host)
    site.spec.add(host)


def scrap(site: Site, host: str) -> None:
    """Frees its memory, and does now what the pod collector does after a minute."""
    site.lab.wipe(host)
    site.kubectl("delete", "pods", "-A", f"--field-selector=spec.nodeName={host}", "--force", "--wait=false")


def add_worker(site: Site) -> None:
    bring(site, "w2")
    site.render()
    kills.apply(site)


def add_control_plane(site: Site) -> None:
    bring(site, "cp4")
    site.render("render --running")
    kills.apply(site)
    site.lab.sh("lb", "grep -w cp4 /etc/haproxy/haproxy.cfg")


def remove_control_plane(site: Site) -> None:
    site.spec.remove("cp4")
    site.render("render --running")
    kills.apply(site)
    checks.retired(site, "cp4")
    require("cp4" not in site.lab.sh("lb", "cat /etc/haproxy/haproxy.cfg"), "the balancer still lists cp4")
    scrap(site, "cp4")


def guarded(site: Site) -> list[tuple[str, str]]:
    """The node and name of each pod under the budget."""
    pods = filter(is_ready, site.cluster.items("pods", "-l", "app=guarded"))
    living = (pod for pod in pods if "deletionTimestamp" not in pod["metadata"])
    return [(pod["spec"]["nodeName"], pod["metadata"]["name"]) for pod in living]


def remove_worker(site: Site) -> None:
    def meet_the_budget() -> None:
        site.kubectl("apply", "-f", GUARDED)
        checks.eventually(lambda: require(guarded(site), "the guarded pod does not start"))
        before = guarded(site)
        require(before[0][0] == "w2", f"the guarded pod is not on w2: {before}")
        site.spec.remove("w2")
        site.render()
        commands.run(site, "apply --yes --drain-timeout 5s", status=1, saying="guarded")
        require(guarded(site) == before, "a pod was evicted against its budget")
        site.lab.sh("w2", "systemctl is-active kubelet")

    site.once(meet_the_budget)
    site.kubectl("scale", "deployment/guarded", "--replicas=2")
    kills.apply(site)
    require([node for node, _ in guarded(site)] == ["w1"], f"the guarded pods are {guarded(site)}")
    checks.retired(site, "w2")
    site.kubectl("delete", "-f", GUARDED, "--wait=false")
    scrap(site, "w2")


def replace_dead_control_plane(site: Site) -> None:
    """The one that kubeadm ran `init` on."""
    site.lab.power_off(["cp1"])
    cut = time.monotonic()
    site.spec.remove("cp1")
    bring(site, "cp5")
    site.render("render --running")
    # The removal then comes at the worst time, some 30 s on, when the leader's buffer for the member is full.
    time.sleep(max(0, cut + 9 - time.monotonic()))
    kills.apply(site)
    scrap(site, "cp1")
    site.lab.power_off(["cp1"])


def wiped_host(site: Site) -> None:
    def wipe() -> None:
        host = site.spec.control_planes[0]
        site.lab.wipe(host)
        prepare.hosts(site.lab, site.spec, [host])

    site.once(wipe)
    commands.run(site, "status", status=1)
    kills.apply(site)


def unreachable_worker(site: Site) -> None:
    site.lab.power_off(["w1"])
    change_max_pods(site)
    site.render()
    commands.run(site, "apply --yes", status=1, saying="w1")
    checks.eventually(lambda: checks.max_pods(site, site.spec.control_planes), 60)
    site.lab.reboot(["w1"], hard=True)
    kills.apply(site)
    checks.eventually(lambda: checks.max_pods(site, ["w1"]), 60)
