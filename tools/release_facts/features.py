"""What can be switched on by name: feature gates, admission plugins, controllers and cipher suites."""

import re
from collections.abc import Iterator

from .program import Program
from .snapshot import STRING
from .tables import Fact, Table

GATE_IN_HELP = r"(\w+)=true\|false \([^)]*default=(true|false)\)"
GATE_COMPLAINT = r"unrecognized feature gate: (\w+)|cannot set feature gate (\w+) to \w+, feature is locked"
# From one key of a Go map of gates to the next, in each of the layouts that such a map has had.
KEY_STRIDES = (STRING, STRING + 24)


def _default(text: str) -> str:
    return "on" if text == "true" else "off"


def _neighbours(program: Program, gates: set[str]) -> set[str]:
    """The names that lie beside known gates in memory, as the keys of one map do."""
    names = program.memory.names
    waiting = [address for address, name in names.items() if name in gates]
    seen = set(waiting)
    while waiting:
        here = waiting.pop()
        for address in (here + sign * stride for stride in KEY_STRIDES for sign in (-1, 1)):
            if address not in seen and re.fullmatch(r"[A-Z]\w*[a-z]\w+", names.get(address, "")):
                seen.add(address)
                waiting.append(address)
    return {names[address] for address in seen}


def _refusals(program: Program, gates: set[str], value: str) -> tuple[set[str], set[str]]:
    """The gates that are unknown, and those that are locked against `value`."""
    unknown: set[str] = set()
    locked: set[str] = set()
    while left := gates - unknown - locked:
        setting = ",".join(f"{gate}={value}" for gate in sorted(left))
        complaints = re.findall(GATE_COMPLAINT, program.run(f"--feature-gates={setting}", "--version"))
        if not complaints:
            break
        unknown |= {name for name, _ in complaints if name}
        locked |= {name for _, name in complaints if name}
    return unknown, locked


def feature_gates(programs: list[Program], version: str) -> Iterator[Fact]:
    """The gates of any of `programs`. List the quickest to start first: it takes most of the probes."""
    table = Table("kubernetes/feature-gates.txt")
    known = table.names()
    found: dict[str, str] = {}
    for program in programs:
        found |= {
            name: _default(default) for name, default in program.listed_in_help("feature-gates", GATE_IN_HELP)
        }
    # A kubelet or proxy prints its version before it looks at its gates, and so cannot be probed.
    for program in (program for program in programs if _refusals(program, {"NoSuchGate"}, "true")[0]):
        hidden = (_neighbours(program, set(found)) | known & set(program.memory.names.values())) - set(found)
        unknown, locked_on = _refusals(program, hidden, "false")
        # A complaint about one gate can hide the one about the next, so some turn out unknown only now.
        also_unknown, locked_off = _refusals(program, hidden - unknown - locked_on, "true")
        found |= dict.fromkeys(hidden - unknown - also_unknown, "")
        found |= dict.fromkeys(locked_on, "on locked") | dict.fromkeys(locked_off, "off locked")
    # The help shows no default for a hidden gate, so one that was read in the source stays.
    recorded = table.details(version)
    yield from ((name, detail or recorded.get(name, "").split(" ")[0]) for name, detail in found.items())


def kubeadm_feature_gates(kubeadm: Program, version: str, known: set[str]) -> Iterator[Fact]:
    images = ("config", "images", "list", f"--kubernetes-version={version}")
    listed = dict(re.findall(GATE_IN_HELP, kubeadm.run(*images, "--help")))
    yield from ((name, _default(default)) for name, default in listed.items())
    for name in known - set(listed):
        if "unrecognized feature-gate" not in kubeadm.run(*images, f"--feature-gates={name}=true"):
            yield name, ""


def admission_plugins(apiserver: Program) -> Iterator[Fact]:
    flag = "enable-admission-plugins"
    (defaults,) = apiserver.listed_in_help(flag, r"default enabled ones \(([^)]*)\)")
    (plugins,) = apiserver.listed_in_help(flag, r"list of admission plugins: ([^.]*)")
    for plugin in plugins.split(", "):
        yield plugin, "on" if plugin in defaults.split(", ") else "off"


def controllers(manager: Program, known: set[str]) -> Iterator[Fact]:
    (listed,) = manager.listed_in_help("controllers", r"All controllers: (.*?) Disabled-by-default")
    # Old names live on as aliases that the help omits. One that never existed makes sure of an exit.
    names = known | set(listed.split(", ")) | {"no-such-controller"}
    output = manager.run(f"--controllers={','.join(names)}")
    unknown = set(re.findall(r'"([\w-]+)\\?" is not in the list of known controllers', output))
    if not unknown:
        raise SystemExit(f"{manager.path} did not refuse an unknown controller: {output[:500]}")
    yield from ((name, "") for name in names - unknown)


def cipher_suites(apiserver: Program) -> Iterator[Fact]:
    yield from ((name, "") for name in apiserver.listed_in_help("tls-cipher-suites", r"TLS_\w+"))
