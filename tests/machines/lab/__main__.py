"""The scenarios of tests/machines/run."""

import argparse
import os
import signal
import subprocess
import sys
from pathlib import Path

from . import install, needs, pool, verdicts
from .hosts import BUILT, TIER
from .probes import require_health
from .report import RESULTS, say
from .rollout import arguments as rollout
from .rollout.spec import OLD_KUBERNETES
from .study import Study, Unexplained, cases

SHORT = "bridge-filter-off-in-a-later-file"
# What a scenario needs of host/build, beyond what all do.
FURTHER_PARTS = {
    "year": [OLD_KUBERNETES],
    "import": [OLD_KUBERNETES],
    "bare": [OLD_KUBERNETES, "packages", "containerd-2"],
}


def product() -> Path:
    if given := os.environ.get("CLUSTERGEN"):
        return Path(given).resolve()
    subprocess.run(["cargo", "build", "--locked", "--quiet"], cwd=TIER, check=True)
    return (
        Path(os.environ.get("CARGO_TARGET_DIR") or TIER.parents[1] / "target").resolve() / "debug/clustergen"
    )


def short() -> None:
    case = cases()[SHORT]
    with install.with_units(product()) as cluster:
        say("a rendered cluster runs pods")
        study = Study(cluster, RESULTS)
        if found := [rule for severity, rule in study.lint_collected("healthy") if severity == "error"]:
            raise SystemExit(f"lint finds errors in the working cluster: {found}")
        outcome = study.run(case)
        if outcome.evidence is None:
            raise SystemExit(f"{SHORT} made no probe fail")
        say(f"{SHORT} fails {outcome.evidence}; taken back, it works again")
        if not outcome.agrees_with_lint(case):
            raise SystemExit(f"lint finds {outcome.findings} in the collected hosts, but not {case.rule}")


def whole_study(prefixes: list[str]) -> None:
    chosen = [case for name, case in cases().items() if name.startswith(tuple(prefixes) or "")]
    if not chosen:
        raise SystemExit(f"no case starts with {' or '.join(prefixes)}")
    problems = []
    with install.with_units(product()) as cluster:
        study = Study(cluster, RESULTS)
        for case in chosen:
            try:
                outcome = study.run(case)
            except Unexplained as error:
                say(str(error))
                problems.append(str(error))
                continue
            verdicts.record(case.name, outcome)
            say(f"{case.name}: {outcome.verdict}")
            if not outcome.agrees_with_lint(case) and not case.missed:
                problems.append(f"{case.name}: {outcome.verdict}, and lint finds {sorted(outcome.findings)}")
    if problems:
        raise SystemExit("\n".join(problems))


def kubeadm() -> None:
    with install.with_kubeadm(product()) as cluster:
        say("a cluster that kubeadm installed runs pods")
        cluster.lab.reboot(cluster.nodes, hard=False)
        require_health(cluster)
        say("it does so again after a reboot")


def pools(installer: str | None) -> None:
    for chosen in [installer] if installer else ["systemd", "kubeadm"]:
        pool.run(product(), chosen)
        say(f"under {chosen}, a machine of a pool joins by its token, runs pods, and outlives the token")


def shell(command: list[str]) -> None:
    with install.with_units(product()) as cluster:
        inside = cluster.lab.enter(
            "operator", [f"KUBECONFIG={cluster.kubeconfig}", *(command or ["bash", "-i"])]
        )
        if status := subprocess.run(inside, check=False).returncode:
            raise SystemExit(status)


def parser() -> argparse.ArgumentParser:
    main = argparse.ArgumentParser(prog="tests/machines/run", description="Test on hosts with real pods.")
    scenarios = main.add_subparsers(dest="scenario", metavar="SCENARIO")
    scenarios.add_parser("short", help="a cluster runs pods, and one change breaks it (the default)")
    study = scenarios.add_parser("study", help="run the changes to nodes, and record their verdicts")
    study.add_argument("prefixes", nargs="*", metavar="PREFIX", help="only the cases whose names start so")
    scenarios.add_parser("kubeadm", help="a whole `kubeadm init` and `join`, then a reboot")
    rollout.add_to(scenarios.add_parser)
    joining = scenarios.add_parser("pool", help="a machine that the spec does not name joins by a token")
    joining.add_argument("installer", nargs="?", choices=["systemd", "kubeadm"], help="by default, both")
    by_hand = scenarios.add_parser("shell", help="a shell, or a command, on the operator's host of a cluster")
    by_hand.add_argument("command", nargs=argparse.REMAINDER)
    scenarios.add_parser("build", help="only make the hosts' root, programs and images")
    return main


def main() -> None:
    args = parser().parse_args()
    # Leaving by an exception takes the lab down.
    for number in signal.SIGTERM, signal.SIGHUP:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    needs.require(needs.shortfalls())
    needs.install_tools()
    parts = [install.KUBERNETES, *FURTHER_PARTS.get(args.scenario, [])]
    if subprocess.run([TIER / "host/build", BUILT, *parts], check=False).returncode:
        raise SystemExit("the hosts could not be built. Nothing was tested")
    needs.require(needs.kernel_shortfalls())
    RESULTS.mkdir(parents=True, exist_ok=True)
    match args.scenario or "short":
        case "short":
            short()
        case "study":
            whole_study(args.prefixes)
        case "kubeadm":
            kubeadm()
        case name if name in rollout.NAMES:
            rollout.run(args, product())
        case "pool":
            pools(args.installer)
        case "shell":
            shell(args.command)
        case "build":
            return
    say("passed")


if __name__ == "__main__":
    main()
