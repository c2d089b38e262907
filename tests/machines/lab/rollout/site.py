"""A cluster with its spec's folder on the operator's host, and all that a scenario must remember about it."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ..hosts import STATE, Lab
from ..probes import Cluster
from ..report import RESULTS
from .spec import ADDRESSES, ENDPOINT, Spec

FOLDER = "/root/site"
COPY = "/root/copy"
RENDERED = f"{FOLDER}/rendered/lab"
WATCH = "/root/watch"
SAVED = STATE / "scenario.json"


@dataclass
class Progress:
    scenario: str
    rows: dict[str, list[str]] = field(default_factory=dict)
    """The summary's line for each job that has passed."""
    job: str = ""
    parts: list[str] = field(default_factory=list)
    """What that job has done once, and must not do again."""
    kills: int = 0
    kills_due: int = 0
    renewal_seconds: float = 240
    given_up: list[float] = field(default_factory=list)
    """From when to when a restore may lose writes."""


@dataclass
class Site:
    lab: Lab
    clustergen: Path
    spec: Spec
    progress: Progress

    @classmethod
    def load(cls, clustergen: Path) -> "Site":
        saved = json.loads(SAVED.read_text())
        return cls(Lab.load(), clustergen, Spec(**saved["spec"]), Progress(**saved["progress"]))

    def save(self) -> None:
        SAVED.write_text(json.dumps({"spec": asdict(self.spec), "progress": asdict(self.progress)}))

    @property
    def log(self) -> Path:
        return RESULTS / f"{self.progress.scenario}.log"

    @property
    def cluster(self) -> Cluster:
        return Cluster(self.lab, self.spec.hosts, f"{WATCH}/kubeconfig")

    def note(self, text: str) -> None:
        with self.log.open("a") as log:
            print(text, file=log)

    def kubectl(self, *argv: str) -> str:
        return self.cluster.kubectl(*argv)

    def once(self, part: Callable[[], object]) -> None:
        """Skipped when a job that failed later is run again."""
        if part.__name__ not in self.progress.parts:
            part()
            self.progress.parts.append(part.__name__)

    def sh(self, script: str, folder: str = FOLDER, stdin: str = "") -> str:
        self.note(f"$ {script}")
        printed = self.lab.sh("operator", f"mkdir -p {folder}; cd {folder}; exec 2>&1; {script}", stdin)
        self.note(printed)
        return printed

    def render(self, command: str = "render") -> None:
        """Write the spec, run a command that renders, and hand out the new kubeconfig."""
        self.sh(f"cat >spec.toml; clustergen {command}", stdin=self.spec.toml())
        self.hand_out(f"{RENDERED}/users/admin.conf")

    def hand_out(self, kubeconfig: str) -> None:
        targets = {
            "endpoint": ENDPOINT,
            "apiservers": [ADDRESSES[host] for host in self.spec.control_planes],
            "nodes": [ADDRESSES[host] for host in self.spec.hosts],
        }
        script = f"mkdir -p {WATCH}; cd {WATCH}; cat >new; mv new targets.json; cp {kubeconfig} new; mv new kubeconfig"
        self.lab.sh("operator", script, json.dumps(targets))

    def copy(self) -> None:
        """As a colleague has it."""
        self.sh(f"rm -rf {COPY}; cp -a {FOLDER} {COPY}")
