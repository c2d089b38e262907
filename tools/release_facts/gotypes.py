"""Go's runtime type descriptions (internal/abi), which even a stripped program keeps."""

import re
from collections.abc import Iterator

from .snapshot import WORD, Snapshot
from .tables import Fact

# Offsets in abi.Type, and in the descriptions that extend it.
FLAGS, KIND, NAME, POINTER_TO_THIS, END = 20, 23, 40, 44, 48
MAP_VALUE, STRUCT_FIELDS, STRUCT_END, FIELD_SIZE, METHOD_SIZE = 56, 56, 80, 24, 16
HAS_METHODS = 1
BYTE, MAP, POINTER, SLICE, STRUCT = 8, 21, 22, 23, 25
SCALARS = {
    1: "bool",
    **dict.fromkeys((2, 6), "int"),
    **dict.fromkeys((3, 4, 5), "int32"),
    **dict.fromkeys((7, 11), "uint"),
    **dict.fromkeys((8, 9, 10), "uint32"),
    **dict.fromkeys((13, 14), "float"),
    24: "string",
}


class Types:
    def __init__(self, memory: Snapshot, known_type: int, known_name: str) -> None:
        """Names are offsets from one base, which a type whose name is known gives away."""
        self.memory = memory
        # Go 1.17 changed the length before each name from two bytes to a varint.
        self.wide_lengths = bool(memory.find(b"\x01\x00\x0dUnmarshalJSON"))
        self.base = self._find_name(known_name)[0] - memory.number(known_type + NAME, 4)

    def _find_name(self, name: str) -> list[int]:
        return [at - 1 - self.wide_lengths for at in self.memory.find(bytes([len(name)]) + name.encode())]

    def _text(self, address: int) -> tuple[str, int]:
        """A length and that many bytes; also the address that follows."""
        first, second = self.memory.read(address, 2)
        if self.wide_lengths:
            length, start = first << 8 | second, address + 2
        elif first & 0x80:
            length, start = first & 0x7F | second << 7, address + 2
        else:
            length, start = first, address + 1
        return self.memory.read(start, length).decode(), start + length

    def _name_at(self, offset_address: int) -> str:
        return self._text(self.base + self.memory.number(offset_address, 4) + 1)[0]

    def name(self, of: int) -> str:
        return self._name_at(of + NAME).lstrip("*")

    def kind(self, of: int) -> int:
        return self.memory.number(of + KIND, 1) & 31

    def struct(self, package: str, name: str) -> int | None:
        """`package` is the end of an import path."""
        for at in self._find_name(f"*{package.rsplit('/', 1)[-1]}.{name}"):
            for use in self.memory.find((at - self.base).to_bytes(4, "little")):
                found = use - NAME
                is_struct = (
                    found % WORD == 0 and self.kind(found) == STRUCT and self.memory.number(found + 16, 4)
                )
                if is_struct and self._package(found).endswith(package):
                    return found
        return None

    def _package(self, struct: int) -> str:
        try:
            return self._name_at(struct + STRUCT_END)
        except ValueError:  # The bytes only looked like a type.
            return ""

    def _decodes_itself(self, of: int) -> bool:
        offset = self.memory.number(of + POINTER_TO_THIS, 4)
        if not offset or not self.memory.number(self.base + offset + FLAGS, 1) & HAS_METHODS:
            return False
        methods = self.base + offset + END + WORD
        first = methods + self.memory.number(methods + 8, 4)
        names = {
            self._name_at(first + index * METHOD_SIZE) for index in range(self.memory.number(methods + 4, 2))
        }
        return bool(names & {"UnmarshalJSON", "UnmarshalText"})

    def _keys(self, struct: int) -> Iterator[tuple[str, int]]:
        first = self.memory.number(struct + STRUCT_FIELDS)
        for index in range(self.memory.number(struct + STRUCT_FIELDS + WORD)):
            label = self.memory.number(first + index * FIELD_SIZE)
            of = self._without_pointer(self.memory.number(first + index * FIELD_SIZE + WORD))
            name, tag_address = self._text(label + 1)
            tag = self._text(tag_address)[0] if self.memory.number(label, 1) & 2 else ""
            key = match[1] if (match := re.search(r'json:"([^",]*)', tag)) else ""
            if not key and self.kind(of) == STRUCT and (not name or self.name(of).endswith(f".{name}")):
                yield from self._keys(of)
            elif key != "-" and name[:1].isupper():
                yield key or name, of

    def _without_pointer(self, of: int) -> int:
        return self.memory.number(of + END) if self.kind(of) == POINTER else of

    def fields(self, path: str, of: int, parents: tuple[int, ...] = ()) -> Iterator[Fact]:
        """What JSON decoding accepts at `path`, and below it."""
        of = self._without_pointer(of)
        kind = self.kind(of)
        if self.name(of) == "v1.Duration":
            yield path, "duration"
        elif of in parents or self._decodes_itself(of):
            yield path, "any"
        elif kind == STRUCT:
            yield path, "object"
            for key, field in self._keys(of):
                yield from self.fields(f"{path}.{key}", field, (*parents, of))
        elif kind == SLICE and self.kind(self.memory.number(of + END)) != BYTE:
            yield path, "list"
            yield from self.fields(f"{path}[]", self.memory.number(of + END), parents)
        elif kind == MAP:
            yield path, "map"
            yield from self.fields(f"{path}{{}}", self.memory.number(of + MAP_VALUE), parents)
        else:
            yield path, SCALARS.get(kind, "any")
