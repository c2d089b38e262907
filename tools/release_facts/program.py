"""One real program: its flags, and the types of its configuration files."""

import re
import subprocess
import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from .gotypes import Types
from .snapshot import STRING, WORD, Snapshot
from .tables import Fact

# The Go type behind a flag, to its kind in the tables. Any other type takes text.
KINDS = {
    "boolValue": "bool",
    "Tristate": "bool",
    "versionValue": "switch",
    "IgnoredFlag": "switch",
    "intValue": "int",
    "int64Value": "int",
    "int32Value": "int32",
    "uintValue": "uint",
    "uint64Value": "uint",
    "uint32Value": "uint32",
    "uint16Value": "uint16",
    "Level": "int32",
    "verbosityLevelPflag": "int32",
    "float32Value": "float",
    "float64Value": "float",
    "durationValue": "duration",
    "ipValue": "ip",
    "IPVar": "ip",
    "ipNetValue": "cidr",
    "stringSliceValue": "list",
    "stringArrayValue": "repeated",
    "StringSlice": "repeated",
    "NamedCertKeyArray": "repeated",
    "ColonSeparatedMultimapStringString": "repeated",
    "MapStringString": "map",
    "ConfigurationMap": "map",
    "stringToStringValue": "map",
    "MapStringBool": "boolmap",
    "featureGate": "boolmap",
}
SAMPLES = {"bool": "false", "switch": "false", "duration": "1s", "ip": "192.0.2.1", "cidr": "192.0.2.0/24"}
NOT_A_FLAG = "--no-such-flag"
REGISTERED_ON_USE = {("v1", "EncryptionConfiguration")}
GO_FLAG = "flagValueWrapper"
BARE_VALUE = 5 * WORD
"""From a pflag.Flag's Value to its NoOptDefVal."""
NO_SPLIT = WORD + 1
"""The offset of MapStringString.NoSplit."""


class Program:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.memory = Snapshot(path)
        # etcd uses Go's own `flag`, whose Flag lacks pflag's shorthand.
        self.package, self.strings_before_value = ("flag", 2) if path.name == "etcd" else ("pflag", 3)

    def run(self, *arguments: str) -> str:
        """What it prints. The caller makes sure that it exits before it serves anything."""
        done = subprocess.run(
            [self.path, *arguments], capture_output=True, text=True, timeout=60, check=False
        )
        return done.stdout + done.stderr

    @cached_property
    def help(self) -> str:
        return self.run("--help")

    @cached_property
    def _candidates(self) -> tuple[int, list[tuple[str, int]]]:
        """The Value interface, and the name and Value of everything on the heap that is laid out like a Flag."""
        memory, found = self.memory, []
        for address, name in memory.names.items():
            value = address + self.strings_before_value * STRING
            if (interface := memory.number(memory.number(value))) and re.fullmatch(
                r"[a-z][a-z0-9_.-]*", name
            ):
                usage, default = memory.string(value - STRING), memory.string(value + STRING)
                if usage is not None and default is not None:
                    found.append((interface, name, value, " " in usage))
        interface = Counter(interface for interface, *_, has_usage in found if has_usage).most_common(1)[0][0]
        return interface, [(name, value) for held, name, value, _ in found if held == interface]

    @cached_property
    def types(self) -> Types:
        return Types(self.memory, self._candidates[0], f"*{self.package}.Value")

    def _type_name(self, value: int) -> str:
        return self.types.name(self.memory.number(self.memory.number(value) + WORD)).split(".")[-1]

    def _kind(self, value: int) -> str:
        type_name, data = self._type_name(value), self.memory.number(value + WORD)
        if type_name == GO_FLAG:
            return self._kind(data)
        if type_name == "MapStringString" and self.memory.number(data + NO_SPLIT, 1):
            return "repeated"
        return KINDS.get(type_name, "string")

    def _describe(self, name: str, value: int) -> tuple[str, str]:
        kind, default = self._kind(value), self.memory.string(value + STRING) or ""
        if name == "feature-gates":
            return "boolmap", ""
        if self.package == "pflag" and kind == "string" and (bare := self.memory.string(value + BARE_VALUE)):
            kind = "bool" if bare == "true" else "switch"
        return kind, "" if default == "<nil>" else default.removeprefix("[").removesuffix("]")

    def flags(self) -> Iterator[Fact]:
        # Libraries register flags with Go's own `flag` too. The program's, which sort last, win.
        ranked = [
            (self._type_name(v) != GO_FLAG, name, self._describe(name, v)) for name, v in self._candidates[1]
        ]
        found = {"help": ("bool", "false")}
        for _, name, description in sorted(ranked):
            found[name] = found[name.replace("_", "-")] = description
        samples = {
            name: f"--{name}={SAMPLES.get(kind, default or '1')}" for name, (kind, default) in found.items()
        }
        accepted = self._accepted(samples)
        if missed := set(re.findall(r"^ {2,6}(?:-\w, )?--([a-z][\w-]*)", self.help, re.MULTILINE)) - accepted:
            print(
                f"{self.path}: in the help, but not found or not accepted: {sorted(missed)}", file=sys.stderr
            )
        for name in accepted:
            if "_" not in name or name.replace("_", "-") not in accepted:
                yield name, " ".join(found[name]).strip()

    def listed_in_help(self, flag: str, pattern: str) -> list[Any]:
        """`re.findall` in the help of one flag."""
        usage = re.search(rf"^ +--{flag} .*?(?=^ +(?:-\w, )?--|\Z)", self.help, re.MULTILINE | re.DOTALL)
        return re.findall(pattern, " ".join(usage[0].split())) if usage else []

    def _accepted(self, samples: dict[str, str]) -> set[str]:
        """Parsing stops at the first complaint, so each run settles every flag up to that one."""
        accepted, waiting = {"help"}, [name for name in samples if name != "help"]
        while waiting:
            output = self.run(*(samples[name] for name in waiting), NOT_A_FLAG)
            unknown = re.search(r"(?:unknown flag: --|not defined: -)([\w.-]+)", output)
            complaint = unknown or re.search(
                r'invalid (?:argument|value) .* for (?:flag -|\\?"(?:-\w, )?--)([\w.-]+)', output
            )
            if not complaint:
                raise SystemExit(f"{self.path} did not stop at {NOT_A_FLAG}: {output[:500]}")
            stop = waiting.index(complaint[1]) if complaint[1] in waiting else len(waiting)
            accepted.update(waiting[: stop if unknown else stop + 1])
            waiting = waiting[stop + 1 :]
        return accepted

    def group_versions(self, is_group: Callable[[str], object]) -> Iterator[tuple[str, str, str | None]]:
        """The group, version and (if one follows) kind of everything that is registered in a scheme."""
        names = self.memory.names
        for address, group in names.items():
            version = names.get(address + STRING, "")
            if re.fullmatch(r"v\d(?:(?:alpha|beta)\d)?", version) and is_group(group):
                yield group, version, names.get(address + 2 * STRING)

    def config_fields(self, group: str, packages: list[str]) -> Iterator[Fact]:
        kinds = {
            (version, kind) for _, version, kind in self.group_versions(group.__eq__)
        } | REGISTERED_ON_USE
        for version, kind in kinds:
            if kind and re.fullmatch(r"[A-Z]\w+(Config|Configuration|Status)", kind):
                for package in packages:
                    if struct := self.types.struct(f"{package}/{version}", kind):
                        yield from self.types.fields(f"{version}/{kind}", struct)
