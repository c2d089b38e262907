"""The command line of these scenarios."""

import argparse
from collections.abc import Callable
from pathlib import Path

from ..probes import Failure
from . import bare, runner, scenarios, speed

NAMES = ("apply", "year", "import", "speed", "bare")


def add_to(add_parser: Callable[..., argparse.ArgumentParser]) -> None:
    short = add_parser("apply", help="a first start, a change with a kill, and a hand edit, by apply")
    year = add_parser("year", help="every job of the operations guide, by render and apply")
    imported = add_parser("import", help="a stock kubeadm cluster is imported, and swapped by apply")
    add_parser("speed", help="time apply against the exported playbook")
    fresh = add_parser(
        "bare", help="from hosts that have only ssh to pods; power cuts, an upgrade, a restore"
    )
    fresh.add_argument(
        "--source", choices=["folder", "mirror"], default="folder", help="of programs and images"
    )
    for parser in year, imported, fresh:
        parser.add_argument("install", choices=["systemd", "kubeadm"])
    year.add_argument("--together", action="store_true", help="advance the five rotations in one")
    for parser in short, year, imported:
        parser.add_argument(
            "--kills", type=int, default=int(parser is short), metavar="N", help="kill apply so often"
        )
        parser.add_argument("--seed", type=int, default=0, help="chooses the points of the kills")
        parser.add_argument("--from", dest="first", metavar="JOB", help="skip the jobs before this one")
    for parser in short, year, imported, fresh:
        parser.add_argument("--only", nargs="+", metavar="JOB", help="skip all other jobs")
        parser.add_argument("--keep", action="store_true", help="leave the lab up unless the last job passes")


def run(args: argparse.Namespace, clustergen: Path) -> None:
    match args.scenario:
        case "speed":
            try:
                return speed.compare(clustergen)
            except Failure as failure:
                raise SystemExit(str(failure)) from None
        case "bare":
            try:
                return bare.run(args.install, args.source, args.only, args.keep, clustergen)
            except Failure as failure:
                raise SystemExit(str(failure)) from None
        case "year":
            scenario = scenarios.year(args.install, args.together)
        case "import":
            scenario = scenarios.imported(args.install)
        case _:
            scenario = scenarios.short()
    runner.run(scenario, runner.Options(args.kills, args.seed, args.first, args.only, args.keep), clustergen)
