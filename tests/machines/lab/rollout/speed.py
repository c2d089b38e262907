"""`apply` against the exported playbook, each on fresh hosts. No time is asserted."""

import contextlib
import functools
import statistics
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from ..hosts import Lab
from ..probes import require
from ..report import say
from . import checks, commands, prepare
from .scenarios import HOSTS
from .site import FOLDER, Progress, Site
from .spec import NEW_ETCD, NEW_KUBERNETES, Spec, rows

EXPORT = "exported/lab/ansible"
PLAYBOOK = (
    f"LC_ALL=C.UTF-8 ansible-playbook -i {EXPORT}/inventory.yml -i balancers.ini -u ops {EXPORT}/playbook.yml"
)
REPEATS = {"apply": 5, "playbook": 1}


@contextlib.contextmanager
def rendered_site(clustergen: Path, name: str) -> Iterator[Site]:
    spec = Spec("systemd", HOSTS, NEW_KUBERNETES, NEW_ETCD)
    with Lab.up(rows(HOSTS)) as lab:
        site = Site(lab, clustergen, spec, Progress(name))
        site.log.write_text("")
        prepare.operator(lab, clustergen, spec)
        prepare.hosts(lab, spec, HOSTS)
        site.render()
        yield site


def seconds(what: str, work: Callable[[], object]) -> float:
    started = time.monotonic()
    work()
    taken = time.monotonic() - started
    say(f"{what}: {taken:.2f} s")
    return taken


def playbook(site: Site) -> str:
    """It takes minutes, so its output reaches the log as it comes."""
    offset = site.log.stat().st_size
    argv = site.lab.enter("operator", ["bash", "-ec", f"cd {FOLDER}; {PLAYBOOK}"])
    with site.log.open("ab") as log:
        done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log, check=False)
    require(done.returncode == 0, f"the playbook fails: see {site.log}")
    return site.log.read_bytes()[offset:].decode(errors="replace")


def idle_playbook(site: Site) -> None:
    recap = [line for line in playbook(site).splitlines() if " changed=" in line]
    require(recap and all(" changed=0 " in line for line in recap), f"the playbook changes things: {recap}")


def idle_apply(site: Site) -> None:
    commands.run(site, "apply --yes", saying=commands.NOTHING)


def measure(
    site: Site, tool: str, start: Callable[[], object], idle: Callable[[Site], None]
) -> tuple[float, float]:
    first = seconds(f"{tool}, first start", start)
    checks.eventually(lambda: checks.nodes(site))
    again = [seconds(f"{tool}, nothing to do", functools.partial(idle, site)) for _ in range(REPEATS[tool])]
    return first, statistics.median(again)


def compare(clustergen: Path) -> None:
    with rendered_site(clustergen, "speed-apply") as site:
        ours = measure(site, "apply", lambda: commands.run(site, "apply --yes"), idle_apply)
    with rendered_site(clustergen, "speed-playbook") as site:
        site.sh("clustergen export ansible; cat >balancers.ini", stdin="[clustergen_balancer]\nlb\n")
        theirs = measure(site, "playbook", lambda: playbook(site), idle_playbook)
        print("| | Playbook | apply | Ratio |\n|---|---|---|---|")
        for job, slow, fast in zip(("First start", "Nothing to do"), theirs, ours, strict=True):
            print(f"| {job} | {slow:.1f} s | {fast:.2f} s | {slow / fast:.1f} |", flush=True)
        seconds("apply, on the playbook's cluster", lambda: idle_apply(site))
