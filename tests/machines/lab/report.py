"""Where a run's words and logs go."""

import os
import time
from pathlib import Path

from .hosts import TIER

RESULTS = (
    Path(os.environ.get("CLUSTERGEN_LOGS") or TIER.parents[1] / "target/tmp/logs").resolve() / "machines"
)
START = time.monotonic()


def say(text: str) -> None:
    print(f"[{time.monotonic() - START:4.0f} s] {text}", flush=True)
