"""Colleagues who get in each other's way, a reboot at the wrong time, and a lost quorum."""

import time

from ...probes import require
from .. import checks, commands, kills, prepare
from ..commands import Command
from ..site import COPY, Site
from .settings import change_apiserver_flag, change_max_pods

SNAPSHOT = "/root/snapshot.db"
SETTINGS = (
    "/etc/kubernetes/kubeadm.yaml /etc/kubernetes/manifests /etc/systemd/system /var/lib/kubelet/config.yaml"
)


def first_host_with(site: Site, text: str, command: Command, files: str = SETTINGS) -> str:
    while command.is_running():
        for host in site.spec.hosts:
            if site.lab.run(host, f"grep -rqsF -e '{text}' {files}").returncode == 0:
                return host
        time.sleep(0.1)
    command.finish(0)
    raise SystemExit(f"apply ended before any host was seen with {text}")


def older_render(site: Site) -> None:
    site.copy()
    site.spec.settings["hosts.w1.labels.edition"] = str(time.time_ns())
    site.render()
    kills.apply(site)
    commands.run(site, "apply --yes", status=2, saying="--allow-older", folder=COPY)


def second_apply(site: Site) -> None:
    setting = change_max_pods(site)
    site.render()
    site.copy()
    first = Command(site, "apply --yes")
    try:
        first_host_with(site, setting, first)
        commands.run(site, "apply --yes", status=2, folder=COPY)
    finally:
        first.finish(0)


def reboot_in_mid_apply(site: Site) -> None:
    """The host whose apiserver has just been given a new flag."""
    flag = change_apiserver_flag(site)
    site.render()
    interrupted = Command(site, "apply --yes")
    host = first_host_with(site, flag, interrupted)
    site.lab.reboot([host], hard=True)
    interrupted.finish(1, 0)
    commands.run(site, "apply --yes")
    checks.apiserver_flag(site, flag)


def restore(site: Site) -> None:
    survivor, *lost = site.spec.control_planes

    def lose_quorum() -> None:
        started = time.time()
        site.lab.sh(survivor, f"{checks.ETCDCTL} snapshot save {SNAPSHOT}")
        site.kubectl("create", "configmap", "after-the-snapshot")
        site.lab.power_off(lost)
        site.progress.given_up = [started, time.time()]
        for host in lost:
            site.lab.wipe(host)
        prepare.hosts(site.lab, site.spec, lost)

    def found_again() -> None:
        commands.run(site, f"restore {survivor}:{SNAPSHOT} --yes")

    site.once(lose_quorum)
    site.once(found_again)
    kills.apply(site)
    later = site.kubectl("get", "configmap", "after-the-snapshot", "--ignore-not-found")
    require(not later, "the cluster's data is not the snapshot's")
