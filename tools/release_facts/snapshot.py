"""The memory of a Go program, stopped as it prints its help.

`--help` hides deprecated flags, locked gates and every config field, but they are all in memory by then.
What is found here is only a candidate, until the program has accepted it on a command line.
"""

import bisect
import fcntl
import os
import re
import struct
import subprocess
import time
from functools import cached_property
from pathlib import Path

WORD = 8
STRING = 2 * WORD
LONGEST_NAME = 100
FIXED_HEAP = range(0xC000000000, 0xC500000000)
HEAP_CHUNK = 4 << 20
"""From Go 1.26 the heap lies anywhere, in whole chunks."""
WRITE = 1
"""The number of that system call on x86-64."""

Regions = dict[int, bytes]
"""Stretches of memory, by their address."""


class Snapshot:
    def __init__(self, program: Path) -> None:
        # Standard error comes second, since some programs log to it before they have defined their flags.
        regions = _stop_at_first_word(program, "stdout") or _stop_at_first_word(program, "stderr")
        if not regions:
            raise SystemExit(f"{program} ended without printing its help")
        self.image, self.heap = regions
        self.regions = self.image | self.heap
        self._starts = sorted(self.regions)

    def read(self, address: int, length: int) -> bytes:
        """Shorter than `length` where the address is not mapped."""
        start = self._starts[bisect.bisect(self._starts, address) - 1]
        return self.regions[start][address - start : address - start + length] if address >= start else b""

    def number(self, address: int, size: int = WORD) -> int:
        return int.from_bytes(self.read(address, size), "little")

    def string(self, address: int) -> str | None:
        """The Go string whose header is at `address`, if that is what is there."""
        length = self.number(address + WORD)
        text = self.read(self.number(address), length) if length < 1 << 16 else b""
        return text.decode(errors="replace") if len(text) == length else None

    def find(self, needle: bytes) -> list[int]:
        """Every address of `needle` in the program's own image."""
        pattern = re.compile(re.escape(needle))
        return [
            start + found.start() for start, data in self.image.items() for found in pattern.finditer(data)
        ]

    @cached_property
    def names(self) -> dict[int, str]:
        """The heap's short one-word strings, by the address of their header."""
        names = {}
        is_name = re.compile(rb"[A-Za-z][\w.-]*").fullmatch
        for start, data in self.heap.items():
            words = struct.unpack(f"<{len(data) // WORD}Q", data)
            for index in [index for index, word in enumerate(words[1:]) if 0 < word <= LONGEST_NAME]:
                if words[index] > 1 << 20 and is_name(text := self.read(words[index], words[index + 1])):
                    names[start + index * WORD] = text.decode()
        return names


def _stop_at_first_word(program: Path, stream: str) -> tuple[Regions, Regions] | None:
    """With a pipe that is already full, the program blocks as soon as it writes."""
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    out, errors, number = (
        (writer, subprocess.DEVNULL, 1) if stream == "stdout" else (subprocess.DEVNULL, writer, 2)
    )
    child = subprocess.Popen([program, "--help"], stdout=out, stderr=errors)
    try:
        while child.poll() is None:
            if _is_writing(child.pid, number):
                return _read_memory(child.pid, program)
            time.sleep(0.02)
        return None
    finally:
        child.kill()
        child.wait()
        os.close(reader)
        os.close(writer)


def _is_writing(pid: int, descriptor: int) -> bool:
    try:
        calls = Path(f"/proc/{pid}/task").glob("*/syscall")
        return any(call.read_text().startswith(f"{WRITE} {descriptor:#x} ") for call in calls)
    except OSError:  # A thread ended meanwhile.
        return False


def _read_memory(pid: int, program: Path) -> tuple[Regions, Regions]:
    """The program's image, and its heap."""
    image: Regions = {}
    heap: Regions = {}
    with Path(f"/proc/{pid}/mem").open("rb") as memory:
        for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
            addresses, access = line.split()[:2]
            start, end = (int(address, 16) for address in addresses.split("-"))
            is_image = line.endswith(f"/{program.name}")
            is_heap = start in FIXED_HEAP or ("/" not in line and start % HEAP_CHUNK == end % HEAP_CHUNK == 0)
            if access[0] == "r" and (is_image or is_heap):
                memory.seek(start)
                (image if is_image else heap)[start] = memory.read(end - start)
    return image, heap
