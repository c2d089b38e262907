"""Changed settings, right and wrong."""

from ...probes import require
from .. import checks, commands, kills
from ..site import Site
from ..spec import ADDRESSES

SAN = "more.example.test"
FATAL_FLAG = "max-mutating-requests-inflight"


def change_apiserver_flag(site: Site) -> str:
    return f"--max-requests-inflight={site.spec.raise_by_one('apiserver.args.max-requests-inflight', 400)}"


def change_max_pods(site: Site) -> str:
    return f"maxPods: {site.spec.raise_by_one('kubelet.config.maxPods', 110)}"


def two_renders(site: Site) -> None:
    flag = change_apiserver_flag(site)
    site.spec.settings["hosts.w1.labels.tier"] = "gold"
    site.spec.viewers = ["auditors"]
    site.render()
    change_max_pods(site)
    site.spec.settings["apiserver.extra_sans"] = [SAN]
    site.render()
    commands.run(site, "status", status=1)
    kills.apply(site)
    checks.apiserver_flag(site, flag)
    checks.eventually(lambda: checks.max_pods(site, site.spec.hosts), 60)
    require(site.kubectl("get", "nodes", "-l", "tier=gold", "-o", "name") == "node/w1", "w1 lacks its label")
    site.kubectl("get", "pods", "--as=somebody", "--as-group=auditors")
    for host in site.spec.control_planes:
        site.kubectl(
            f"--server=https://{ADDRESSES[host]}:6443", f"--tls-server-name={SAN}", "get", "--raw=/version"
        )


def kubelets_only(site: Site) -> None:
    change_max_pods(site)
    site.render()
    kills.apply(site)
    checks.eventually(lambda: checks.max_pods(site, site.spec.hosts), 60)


def hand_edit(site: Site) -> None:
    host, path = site.spec.control_planes[-1], "/etc/etcd/etcd.env"
    site.lab.sh(host, f"echo ETCD_SNAPSHOT_COUNT=4321 >>{path}")
    site.lab.sh("w1", "rm -f /etc/kubernetes/pki/kubelet.key")
    report = commands.run(site, "status --format json", status=1, saying="etcd.env")
    require("kubelet.key" in report, "status misses a file that was deleted")
    kills.apply(site)
    require("4321" not in site.lab.sh(host, f"grep COUNT {path} || :"), f"the edit of {path} is still there")
    site.lab.sh("w1", "test -s /etc/kubernetes/pki/kubelet.key")


def fatal_flag(site: Site) -> None:
    """Lint takes any number for it, and the apiserver exits on a negative one."""
    site.spec.settings[f"apiserver.args.{FATAL_FLAG}"] = -1
    try:
        site.render()
        output = commands.run(site, "apply --yes", status=1, saying="The old files are back")
        require("can not be negative" in output, "apply does not show the apiserver's complaint")
        checks.eventually(lambda: require_old_apiservers(site), 60)
    finally:
        del site.spec.settings[f"apiserver.args.{FATAL_FLAG}"]
        site.render()
    kills.apply(site)


def fatal_kubelet_setting(site: Site) -> None:
    """The kubelet passes its health check before it finds that the machine lacks this much."""
    key = "hosts.w1.kubelet.config.kubeReserved.memory"
    site.spec.settings[key] = "900Gi"
    try:
        site.render()
        commands.run(site, "apply --yes", status=1, saying="The old files are back")
    finally:
        del site.spec.settings[key]
        site.render()
    kills.apply(site)


def require_old_apiservers(site: Site) -> None:
    for host in site.spec.control_planes:
        site.kubectl(f"--server=https://{ADDRESSES[host]}:6443", "get", "--raw=/readyz")
