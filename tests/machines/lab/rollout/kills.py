"""`apply`, killed at random points for as long as kills are due, and then run to its end."""

import random
import signal
import time

from . import commands
from .commands import Command
from .site import FOLDER, Site

LONGEST_DELAY = 1.5


def spread(kills: int, jobs: list[str]) -> dict[str, int]:
    """As evenly as it goes."""
    lucky = random.sample(jobs, kills % len(jobs)) if jobs else []
    return {job: kills // len(jobs) + (job in lucky) for job in jobs}


def kill_on_the_way(site: Site, command: Command, plan_lines: int, steps: int) -> None:
    """The point is a line of its progress, which follows the plan, and then a delay."""
    seen = site.progress
    lines_a_step = seen.lines_seen / seen.steps_seen if seen.steps_seen else 1
    line = plan_lines + random.randrange(max(1, int(steps * lines_a_step)))
    while command.is_running() and command.output.count("\n") < line:
        time.sleep(0.02)
    time.sleep(random.uniform(0, LONGEST_DELAY))
    command.signal("KILL")


def apply(site: Site) -> None:
    """A kill that comes too late stays due."""
    progress = site.progress
    if not progress.kills and not progress.kills_due:
        commands.run(site, "apply --yes")
        return
    while True:
        steps = commands.planned_steps(site)
        plan_lines = site.lab.sh("operator", f"cd {FOLDER}; clustergen apply --dry-run 2>&1").count("\n")
        command = Command(site, "apply --yes")
        if is_doomed := steps > 0 and progress.kills_due > 0:
            kill_on_the_way(site, command, plan_lines, steps)
        output = command.finish(0, -signal.SIGKILL) if is_doomed else command.finish(0)
        if command.process.returncode == 0:
            progress.steps_seen += steps
            progress.lines_seen += max(0, output.count("\n") - plan_lines)
            return
        progress.kills += 1
        progress.kills_due -= 1
