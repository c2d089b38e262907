"""Run the commands that reach the hosts, with their output in the scenario's log."""

import subprocess
import time

from ..probes import require
from .site import FOLDER, Site

PATIENCE = 1800
NOTHING = "Nothing to do"


class Command:
    """A running clustergen. It finds no kubectl."""

    def __init__(self, site: Site, arguments: str, folder: str = FOLDER) -> None:
        self.site, self.arguments, self.started = site, arguments, time.monotonic()
        site.note(f"$ clustergen {arguments}    # in {folder}, at {time.strftime('%T')}")
        self.offset = site.log.stat().st_size
        self.pid_file = f"/run/clustergen-{time.monotonic_ns()}.pid"
        script = f"cd {folder}; echo $$ >{self.pid_file}; PATH=/usr/bin:/bin exec /usr/local/bin/clustergen {arguments}"
        # Not a pipe, which an ssh that outlives a kill would hold open.
        with site.log.open("ab") as log:
            argv = site.lab.enter("operator", ["bash", "-ec", script])
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    @property
    def output(self) -> str:
        with self.site.log.open("rb") as log:
            log.seek(self.offset)
            return log.read().decode(errors="replace")

    def is_running(self) -> bool:
        require(time.monotonic() - self.started < PATIENCE, f"`{self.arguments}` hangs")
        return self.process.poll() is None

    def signal(self, name: str) -> None:
        if self.process.poll() is None:
            self.site.lab.run("operator", f"kill -{name} $(cat {self.pid_file})")

    def finish(self, *allowed: int) -> str:
        try:
            while self.is_running():
                time.sleep(0.01)
        finally:
            self.signal("KILL")
        status, output = self.process.returncode, self.output
        self.site.note(f"# status {status} after {time.monotonic() - self.started:.1f} s")
        ending = "\n".join(output.splitlines()[-40:])
        require(status in allowed, f"{ending}\n`{self.arguments}` exits {status}, not {allowed[0]}")
        return output


def run(site: Site, arguments: str, status: int = 0, saying: str = "", folder: str = FOLDER) -> str:
    output = Command(site, arguments, folder).finish(status)
    require(saying in output, f"{output}\n`{arguments}` does not say {saying!r}")
    return output
