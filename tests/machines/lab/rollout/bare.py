"""From hosts that have only ssh to pods, by `init`, `render` and `apply`; then through mishaps and changes."""

import json
import re
import time
from collections.abc import Callable
from pathlib import Path

from .. import probes
from ..hosts import Lab
from ..probes import require, require_health
from ..report import say
from . import checks, commands, prepare
from .jobs.hosts import GUARDED, guarded
from .scenarios import HOSTS
from .site import RENDERED, SAVED, Progress, Site
from .spec import ADDRESSES, NEW_ETCD, NEW_KUBERNETES, OLD_KUBERNETES, Spec

FLOATING = "192.0.2.10"
SPARES = {"cp4": ["control-plane", "etcd"], "w2": ["worker"]}
STOCK = "/root/stock"
MIRROR = "http://192.0.2.2:8080"
SHARE = "/opt/lab/share"
# What any containerd needs on these hosts.
SANDBOXED = """
[containerd.config.plugins."io.containerd.grpc.v1.cri"]
restrict_oom_score_adj = true
disable_apparmor = true
disable_hugetlb_controller = true
containerd.runtimes.runc.options.NoNewKeyring = true
"""


def stock(site: Site) -> None:
    """With what `downloads` lists, and the probes' image."""
    wanted = json.loads(site.sh("clustergen downloads --format json"))
    script = [f"rm -rf {STOCK}/*; mkdir -p {STOCK}/images; cd {STOCK}"]
    for program in wanted["programs"]:
        name, version = program["name"], program["version"]
        folders = [f"{SHARE}/programs/{part}" for part in (version, "common", "containerd-2")]
        places = " ".join(f"{folder}/{name}" for folder in [*folders, "/opt/lab/guest/stand-ins"])
        script.append(f"mkdir -p {version}; ln -s $(ls -U {places} 2>/dev/null | head -1) {program['path']}")
    names = [image.rpartition("/")[2].partition(":")[0] for image in wanted["images"]]
    script += [
        f"ln -s {SHARE}/images/{site.spec.kubernetes}/{name}.tar images/" for name in [*names, "tools"]
    ]
    site.sh("; ".join([*script, "openssl dgst -sha256 -r */* >SHA256SUMS"]))


def render(site: Site, options: str = "") -> None:
    site.sh(f"clustergen render {options}")
    site.hand_out(f"{RENDERED}/users/admin.conf")


def write_spec(site: Site, source: str) -> None:
    spec = site.spec
    hosts = " ".join(
        f"--{'control-plane' if host in spec.control_planes else 'worker'} {host}={ADDRESSES[host]}"
        for host in spec.hosts
    )
    site.sh(
        f"clustergen init --name lab --kubernetes {spec.kubernetes} --etcd-version {spec.etcd} --install {spec.install} "
        f"--endpoint {FLOATING} --programs {MIRROR if source == 'mirror' else STOCK} {hosts}"
    )
    site.sh(
        """cat >>spec.toml; sed -i 's/every = "6h"/every = "20s"/; s/keep = 28/keep = 2/' spec.toml""",
        stdin=SANDBOXED,
    )
    stock(site)
    if source == "mirror":
        site.sh(f"systemd-run -q python3 -m http.server -d {STOCK} 8080")
    render(site)


def bad_input(site: Site) -> None:
    """Each is named, and leaves the hosts as they were."""
    kubelet, last = f"{STOCK}/{site.spec.kubernetes}/kubelet", site.spec.hosts[-1]

    def refused(*sayings: str) -> None:
        output = commands.Command(site, "apply --yes").finish(2, 1)
        require(all(saying in output for saying in sayings), f"{output}\ndoes not say all of {sayings}")
        for host in site.spec.hosts:
            left = site.lab.run(
                host, "find /etc/kubernetes /var/lib/clustergen /usr/local/bin ! -type d"
            ).stdout
            require(not left, f"{host} was changed: {left}")

    site.sh(f"mv {kubelet} /root/; sed -i /kubelet/d {STOCK}/SHA256SUMS")
    site.lab.sh(last, "mv /etc/os-release /root/; echo ID=gentoo >/etc/os-release")
    site.lab.sh(last, "systemd-run -q -u squatter python3 -m http.server 10250")
    site.lab.sh("cp1", f"ip address add {FLOATING}/32 dev eth0")
    time.sleep(1)
    refused(
        f"lacks {site.spec.kubernetes}/kubelet", "gentoo", "port 10250", f"the address {FLOATING} already"
    )
    site.lab.sh(last, "mv /root/os-release /etc/; systemctl stop squatter")
    site.lab.sh("cp1", f"ip address delete {FLOATING}/32 dev eth0")
    site.lab.sh("operator", f"ip address add {FLOATING}/32 dev eth0")
    refused("another machine answers")
    site.lab.sh("operator", f"ip address delete {FLOATING}/32 dev eth0")
    for host in site.spec.hosts:
        site.lab.sh(host, "ip neighbour flush all")

    stock(site)
    site.sh(f"ln -sf {SHARE}/programs/common/pause {kubelet}")
    refused("kubelet does not match its checksum")
    stock(site)


def works(site: Site) -> None:
    require_health(site.cluster)
    checks.eventually(lambda: commands.run(site, "status"), 60)
    checks.nodes(site)
    dns = site.cluster.items("pods", "-n", "kube-system", "-l", "k8s-app=kube-dns")
    nodes = {pod["spec"]["nodeName"] for pod in dns if probes.is_ready(pod)}
    require(len(nodes) == 2, f"DNS runs on {nodes}")


def first_start(site: Site) -> None:
    started = time.monotonic()
    commands.run(site, "apply --yes")
    applied = time.monotonic() - started
    checks.eventually(lambda: site.kubectl("apply", "-f", "/opt/lab/guest/probe.yaml"))
    checks.eventually(lambda: probes.pods(site.cluster))
    say(
        f"apply took {applied:.0f} s, and pods were ready on every node after {time.monotonic() - started:.0f} s"
    )
    works(site)
    commands.run(site, "apply --yes", saying=commands.NOTHING)


def holder(site: Site) -> str:
    holders = [host for host in site.lab.inits if site.lab.sh(host, f"ip -o address show to {FLOATING}")]
    require(len(holders) == 1, f"{FLOATING} is held by {holders}")
    return holders[0]


def holder_loses_power(site: Site) -> None:
    holders = [holder(site)]
    survivors = site.cluster
    probes.pods(survivors)
    survivors.pods = [pod for pod in survivors.pods if pod.node not in holders]
    site.lab.power_off(holders)
    cut = time.monotonic()
    checks.eventually(lambda: site.kubectl("get", "namespace", "default", "--request-timeout=1s"), 60)
    api = time.monotonic() - cut
    lookup = "timeout 2 nslookup -type=a kubernetes.default.svc.cluster.local"
    checks.eventually(lambda: site.kubectl("exec", survivors.pods[0].name, "--", *lookup.split()), 60)
    first = time.monotonic() - cut
    checks.eventually(lambda: probes.dns_and_api(survivors))
    every = time.monotonic() - cut
    say(
        f"the API answered after {api:.0f} s, DNS after {first:.0f} s, and both for all pods after {every:.0f} s"
    )
    site.lab.reboot(holders, hard=True)
    works(site)


def all_lose_power(site: Site) -> None:
    site.lab.reboot(site.spec.hosts, hard=True)
    works(site)


def upgrade(site: Site) -> None:
    site.spec.kubernetes = NEW_KUBERNETES
    site.sh(f"sed -i '/^kubernetes/s/{OLD_KUBERNETES}/{NEW_KUBERNETES}/' spec.toml")
    stock(site)
    render(site)
    commands.run(site, "apply --yes")
    works(site)


def restore(site: Site) -> None:
    """Two members lose their disks, and are bare again."""
    survivor, *lost = site.spec.control_planes

    def has_snapshot() -> None:
        later = site.lab.run(survivor, "find /var/backups/etcd -name 'etcd-*.db' -newer /root/marked").stdout
        require(len(later.split()) == 2, f"the later snapshots are {later}")

    def lose_quorum() -> None:
        site.kubectl("create", "configmap", "before")
        site.lab.sh(survivor, "touch /root/marked")
        checks.eventually(has_snapshot)
        site.lab.sh(survivor, "systemctl stop etcd-backup.timer etcd-backup")
        site.kubectl("delete", "configmap", "before")
        site.lab.power_off(lost)
        for host in lost:
            site.lab.wipe(host)

    site.once(lose_quorum)
    commands.run(site, "restore latest --yes")
    site.kubectl("get", "configmap", "before")
    works(site)
    commands.run(site, "status", saying="The newest snapshot is")


def change_of_settings(site: Site) -> None:
    """A kubelet exits on the checkpoint of another policy, and no pod starts under two cgroup drivers."""
    settings = """
        [hosts.w1.kubelet.config]
        cpuManagerPolicy = "static"
        reservedSystemCPUs = "0"
        [kubelet.config]
        cgroupDriver = "cgroupfs"
        [apiserver.args]
        event-ttl = "2h"
    """
    site.once(lambda: site.sh("cat >>spec.toml", stdin=settings + "\n"))
    render(site)
    commands.run(site, "apply --yes")
    site.lab.sh("w1", "grep static /var/lib/kubelet/cpu_manager_state")
    works(site)


def lost_network_settings(site: Site) -> None:
    """Routes and rules come back by themselves, and the kernel's settings by `apply`."""
    hiding = "-s 10.244.0.0/16 ! -d 10.244.0.0/16 -j MASQUERADE"
    site.lab.sh("cp1", f"ip route flush proto 113; iptables -t nat -D POSTROUTING {hiding}")
    are_back = f"ip route | grep 10.244.31.0/24 && iptables -t nat -C POSTROUTING {hiding}"
    checks.eventually(lambda: require(site.lab.run("cp1", are_back).returncode == 0, "no routes"), 30)
    site.lab.sh("cp1", "sysctl -q net.bridge.bridge-nf-call-iptables=0")
    commands.run(site, "status", status=1, saying="kubernetes-host is unhealthy")
    commands.run(site, "apply --yes")
    works(site)


def take_packages_away(site: Site, host: str) -> None:
    """apt-get then finds them in a folder."""
    site.lab.sh(
        host,
        f"dpkg --purge $(sed -n 's/^Package: //p' {SHARE}/packages/Packages); rm -rf /etc/containerd; "
        f"echo 'deb [trusted=yes] copy:{SHARE}/packages ./' >/etc/apt/sources.list",
    )


def add_hosts(site: Site) -> None:
    def name_them() -> None:
        for host, roles in SPARES.items():
            take_packages_away(site, host)
            table = f'[hosts.{host}]\naddresses = ["{ADDRESSES[host]}"]\nroles = {json.dumps(roles)}\n'
            site.sh("cat >>spec.toml", stdin=table)
            site.spec.add(host)

    site.once(name_them)
    render(site, "--running")
    commands.run(site, "apply --yes")
    works(site)
    checks.members(site)
    for host in site.spec.control_planes:
        site.lab.sh(host, "grep -w cp4 /etc/haproxy/haproxy.cfg")


def remove_hosts(site: Site) -> None:
    """The holder of the address, and a worker."""

    def take_them_out() -> None:
        for host in holder(site), "w2":
            site.sh(f"sed -i '/^.hosts.{host}]/,/^roles/d' spec.toml")
            site.spec.remove(host)

    def meet_a_budget() -> None:
        """Pods that a budget holds on a node that leaves are still reached."""
        site.kubectl("apply", "-f", GUARDED)
        checks.eventually(lambda: require(guarded(site), "the guarded pod does not start"))
        commands.run(site, "apply --yes --drain-timeout 5s", status=1, saying="guarded")
        probes.pods(cluster := site.cluster)
        require("w2" in {pod.node for pod in cluster.pods}, "w2 has no pods")
        probes.pod_to_pod(cluster)
        site.kubectl("delete", "-f", GUARDED, "--wait=false")

    site.once(take_them_out)
    render(site, "--running")
    site.once(meet_a_budget)
    commands.run(site, "apply --yes")
    require(holder(site) in site.spec.control_planes, "a removed host keeps the address")
    for gone in {*HOSTS, *SPARES} - {*site.spec.hosts}:
        checks.retired(site, gone)
        left = site.lab.run(gone, "pgrep -lx 'haproxy|keepalived'; systemctl list-timers -q 'etcd-*'").stdout
        require(not left, f"{gone} still runs {left}")
        for host in site.spec.hosts:
            known = site.lab.sh(host, "ip route; cat /etc/haproxy/haproxy.cfg")
            require(ADDRESSES[gone] not in known, f"{host} still sends traffic to {gone}")
    works(site)
    checks.members(site)


def containerd_2(site: Site) -> None:
    """It replaces the distribution's under running pods, and is the first on a host that has lost its disk."""
    printed = site.sh(f"{SHARE}/programs/containerd-2/containerd --version")
    version = re.findall(r" v?(2\.\d+\.\d+)", printed)[0]

    def state_it() -> None:
        site.sh("sed -i 's/grpc.v1.cri/cri.v1.runtime/' spec.toml")
        site.sh("cat >>spec.toml", stdin=f'[containerd]\nversion = "{version}"\n')
        site.lab.wipe("w1")
        take_packages_away(site, "w1")

    site.once(state_it)
    stock(site)
    render(site)
    commands.run(site, "apply --yes")
    works(site)
    runtimes = {node["status"]["nodeInfo"]["containerRuntimeVersion"] for node in site.cluster.items("nodes")}
    require(all(version in runtime for runtime in runtimes), f"the nodes run {runtimes}")
    all_lose_power(site)


JOBS: list[Callable[[Site], None]] = [
    bad_input,
    first_start,
    holder_loses_power,
    all_lose_power,
    upgrade,
    restore,
    change_of_settings,
    lost_network_settings,
    add_hosts,
    remove_hosts,
    containerd_2,
]


def run(install: str, source: str, only: list[str] | None, keep: bool, clustergen: Path) -> None:
    jobs = {job.__name__.replace("_", "-"): job for job in JOBS}
    if unknown := {*(only or [])} - {*jobs}:
        raise SystemExit(f"no job {min(unknown)}. The jobs are: {' '.join(jobs)}")
    if is_kept := SAVED.exists():
        site = Site.load(clustergen)
    else:
        lab = Lab.start([[ADDRESSES[host], host] for host in [*HOSTS, *SPARES]])
        site = Site(
            lab, clustergen, Spec(install, HOSTS, etcd=NEW_ETCD), Progress(f"bare-{install}-{source}")
        )
        site.log.write_text("")
    stays = keep or is_kept
    try:
        prepare.operator(site.lab, clustergen, site.spec)
        if not is_kept:
            write_spec(site, source)
        for name in only or [name for name in jobs if name not in site.progress.rows]:
            say(f"{name} ...")
            site.note(f"\n===== {name} =====")
            jobs[name](site)
            site.progress.rows[name] = []
        stays = stays and bool(only)
    finally:
        if stays:
            site.save()
        else:
            site.lab.down()
