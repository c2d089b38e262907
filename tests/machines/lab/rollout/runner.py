"""Take one cluster through a list of jobs, and judge each. A kept lab is taken up where it was left."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..hosts import Lab
from ..probes import Failure, require, require_health
from ..report import say
from . import checks, commands, kills, prepare, watchers
from .site import SAVED, WATCH, Progress, Site
from .spec import Spec, rows

COLUMNS = ["Job", "Seconds", "Of those, checks", "Kills", "API gap", "Write gap", "Service gap", "Writes"]


@dataclass(frozen=True)
class Job:
    name: str
    work: Callable[[Site], None]
    probe: bool = False
    """Whether it touches nodes or CAs, and so is followed by every probe of the pods."""
    outage: bool = False
    power_cut: bool = False
    killable: bool = True
    rendered: bool = True
    """Whether it leaves the hosts with rendered files."""


@dataclass(frozen=True)
class Scenario:
    name: str
    spec: Spec
    jobs: list[Job]
    """The first starts the cluster."""
    spares: list[str] = field(default_factory=list)
    filler: Job | None = None
    """Repeated at the end while kills are due."""


@dataclass(frozen=True)
class Options:
    kills: int = 0
    seed: int = 0
    first: str | None = None
    only: list[str] | None = None
    keep: bool = False


def chosen(scenario: Scenario, options: Options, progress: Progress) -> list[Job]:
    names = [job.name for job in scenario.jobs]
    if unknown := {*(options.only or []), options.first or names[0]} - {*names}:
        raise SystemExit(f"no job {min(unknown)}. The jobs are: {' '.join(names)}")
    if options.only or options.first:
        wanted = options.only or names[names.index(options.first or "") :]
    else:
        wanted = [
            name
            for name in names[names.index(progress.job) if progress.job in names else 0 :]
            if name not in progress.rows or name == progress.job
        ]
    return [
        job for job in scenario.jobs if job.name in wanted or (job.name == names[0] and not progress.rows)
    ]


def judge(site: Site, job: Job, done: float) -> None:
    if job.rendered:
        commands.run(site, "status")
        if not site.progress.rows:
            commands.run(site, "apply --yes", saying=commands.NOTHING)
        checks.served_certificates(site)
        checks.members(site)
    checks.eventually(lambda: checks.nodes(site), 60)
    if job.probe:
        require_health(site.cluster)
    checks.eventually(lambda: watchers.require_answers(site, done))
    checks.eventually(lambda: watchers.require_every_write(site), 20)


def perform(site: Site, job: Job) -> None:
    progress = site.progress
    if progress.job != job.name:
        progress.job, progress.parts = job.name, []
    say(f"{job.name} ...")
    site.note(f"\n===== {job.name} =====")
    started, kills_before, is_first = time.time(), progress.kills, not progress.rows
    job.work(site)
    done = time.time()
    judge(site, job, done)
    since = time.time() if is_first else started
    asked = watchers.requests(site, since)
    direct = [request for request in asked if request.is_direct]
    writes, visits = ([request for request in asked if request.who == who] for who in ("write", "service"))
    if not job.outage:
        watchers.require_no_outage(direct, since, watchers.ELECTION if job.power_cut else 0)
    gaps = [
        "" if is_first else f"{watchers.longest_gap(some, since):.1f}" for some in (direct, writes, visits)
    ]
    row = [
        job.name,
        f"{time.time() - started:.0f}",
        f"{time.time() - done:.0f}",
        str(progress.kills - kills_before),
    ]
    progress.rows[job.name] = row = [*row, *gaps, str(sum(write.is_ok for write in writes))]
    progress.job, progress.parts = "", []
    say(
        f"{job.name} passed. "
        + ", ".join(f"{name}: {cell}" for name, cell in zip(COLUMNS[1:], row[1:], strict=True) if cell)
    )


def perform_all(site: Site, scenario: Scenario, jobs: list[Job], options: Options) -> None:
    progress = site.progress
    progress.kills_due = 0
    shares = kills.spread(max(0, options.kills - progress.kills), [job.name for job in jobs if job.killable])
    for job in jobs:
        progress.kills_due += shares.get(job.name, 0)
        perform(site, job)
        site.save()
    for attempt in range(5 * progress.kills_due):
        if progress.kills_due and (filler := scenario.filler):
            perform(site, Job(f"{filler.name}-{attempt + 2}", filler.work, outage=filler.outage))
    require(not progress.kills_due, f"{progress.kills_due} kills never landed")


def summarize(site: Site) -> None:
    table = [COLUMNS, ["---"] * len(COLUMNS), *site.progress.rows.values()]
    text = "".join(f"| {' | '.join(row)} |\n" for row in table)
    site.log.with_suffix(".md").write_text(text)
    requests = site.lab.run("operator", f"cat {WATCH}/requests").stdout
    site.log.with_suffix(".requests").write_text(requests)
    print(f"{text}Kills: {site.progress.kills}. The output of clustergen is in {site.log}", flush=True)


def run(scenario: Scenario, options: Options, clustergen: Path) -> None:
    random.seed(options.seed)
    if is_kept := SAVED.exists():
        site = Site.load(clustergen)
        if site.progress.scenario != scenario.name:
            raise SystemExit(f"the lab of {site.progress.scenario} is kept: tests/machines/machines down")
        jobs = chosen(scenario, options, site.progress)
        say("going on in the kept lab")
    else:
        progress = Progress(scenario.name)
        jobs = chosen(scenario, options, progress)
        site = Site(
            Lab.start(rows(scenario.spec.hosts + scenario.spares)), clustergen, scenario.spec, progress
        )
        site.log.write_text("")
    is_over = False
    try:
        prepare.operator(site.lab, clustergen, site.spec)
        perform_all(site, scenario, jobs, options)
        is_over = scenario.jobs[-1] in jobs and not options.only
    except Failure as failure:
        raise SystemExit(f"{site.progress.job} failed: {failure}") from None
    finally:
        if stays := (options.keep or is_kept) and not is_over:
            site.save()
        try:
            summarize(site)
        finally:
            if stays:
                say("the lab is kept. Run this again to go on, or: tests/machines/machines down")
            else:
                site.lab.down()
