"""Start lab-watch, and read from its log what the cluster's clients went through."""

import itertools
import time
from collections import Counter
from dataclasses import dataclass

from ..probes import require
from .site import WATCH, Site

ELECTION = 5
"""The seconds that etcd may need for a new leader, when the old one loses power."""
STALL = 8


@dataclass(frozen=True)
class Request:
    who: str
    started: float
    ended: float
    outcome: str

    @property
    def is_ok(self) -> bool:
        return self.outcome == "ok"

    @property
    def is_direct(self) -> bool:
        return self.who not in ("write", "service")


def start(site: Site) -> None:
    site.lab.sh("operator", f"systemctl -q is-active watch || systemd-run -u watch lab-watch {WATCH}")


def requests(site: Site, since: float = 0) -> list[Request]:
    text = site.lab.sh("operator", f"cat {WATCH}/requests 2>/dev/null || :")
    fields = (line.split(" ", 3) for line in text.split("\n")[:-1])
    every = (Request(who, float(started), float(ended), outcome) for who, started, ended, outcome in fields)
    return [request for request in every if request.ended >= since]


def require_answers(site: Site, since: float) -> None:
    answered = {request.who for request in requests(site, since) if request.is_ok}
    wanted = 2 + len(site.spec.control_planes)
    require(answered >= {"write", "service"} and len(answered) >= wanted, f"only {sorted(answered)} answer")


def gaps(asked: list[Request], since: float) -> list[tuple[float, float]]:
    answers = sorted(request.ended for request in asked if request.is_ok)
    return list(itertools.pairwise([since, *answers, time.time()]))


def longest_gap(asked: list[Request], since: float) -> float:
    return max(end - start for start, end in gaps(asked, since))


def require_no_outage(direct: list[Request], since: float, allowed: float) -> None:
    """An outage is a gap, longer than `allowed`, in which each apiserver was asked twice in vain."""
    for start, end in gaps(direct, since):
        if end - start <= allowed:
            continue
        asked = [request for request in direct if start <= request.started <= end]
        failed = [request for request in asked if not request.is_ok]
        counts = Counter(request.who for request in failed)
        if failed and all(counts[request.who] >= 2 for request in asked):
            causes = {request.who: request.outcome for request in failed}
            moment = time.strftime("%T", time.localtime(start))
            require(False, f"no apiserver answered for {end - start:.1f} s from {moment}: {causes}")
        # Requests that are kept waiting may all be answered in the end.
        require(end - start < STALL, f"no apiserver answered for {end - start:.1f} s")


def require_every_write(site: Site) -> None:
    first, last = site.progress.given_up or (0, 0)
    writes = [request for request in requests(site) if request.who == "write" and request.is_ok]
    acknowledged = {f"{write.started:.3f}" for write in writes if write.ended < first or write.started > last}
    stored = {key for secret in site.cluster.items("secrets", "-l", "app=writes") for key in secret["data"]}
    lost = sorted(acknowledged - stored)
    require(not lost, f"{len(lost)} of {len(acknowledged)} acknowledged writes are lost, first {lost[:3]}")
