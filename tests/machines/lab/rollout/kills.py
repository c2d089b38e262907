"""`apply`, killed at random points for as long as kills are due, and then run to its end."""

import random
import re
import signal
import time

from . import commands
from .commands import Command
from .site import Site

LONGEST_DELAY = 4


def spread(kills: int, jobs: list[str]) -> dict[str, int]:
    """As evenly as it goes."""
    lucky = random.sample(jobs, kills % len(jobs)) if jobs else []
    return {job: kills // len(jobs) + (job in lucky) for job in jobs}


def kill_on_the_way(command: Command) -> None:
    """The point is one of the plan's steps, and then a delay."""
    step = None
    while command.is_running():
        if begun := re.findall(r"^\[(\d+)/(\d+)\]", command.output, re.MULTILINE):
            now, count = map(int, begun[-1])
            step = step or random.randint(1, count)
            if now >= step:
                break
        time.sleep(0.02)
    time.sleep(random.uniform(0, LONGEST_DELAY))
    command.signal("KILL")


def apply(site: Site) -> None:
    """A kill that comes too late stays due."""
    progress = site.progress
    while progress.kills_due:
        command = Command(site, "apply --yes")
        kill_on_the_way(command)
        command.finish(0, -signal.SIGKILL)
        if command.process.returncode == 0:
            return
        progress.kills += 1
        progress.kills_due -= 1
    commands.run(site, "apply --yes")
