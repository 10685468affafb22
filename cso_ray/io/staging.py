"""The files of a result, and the manifest that lists them."""

import json
import zlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from functools import reduce
from pathlib import Path, PurePosixPath
from typing import IO

FORMAT_VERSION = 1
MARKER = "result.json"
PRIVATE = ".cso-ray"
MANIFEST = f"{PRIVATE}/files.json"
STAGING = f"{PRIVATE}/staging-"
# A Path becomes a link to that file, or a copy where links cannot be made. A large file comes in chunks.
Content = bytes | Path | Iterable[bytes]
Checksums = dict[str, int | None]  # the CRC-32 of each file by its name; None for a link
Kept = list[tuple[str, str]]  # files that the user had edited, each with the name under which it was kept


@dataclass(frozen=True)
class Swap:
    """A swap that has begun: all that a later run needs to finish or undo it."""

    id: str
    old: Checksums  # as the files were found, edits included
    new: Checksums
    kept: dict[str, str]  # the name that each edited file takes

    def staged(self, name: str) -> str:
        return f"{STAGING}{self.id}/new/{name}"

    def backup(self, name: str) -> str:
        return self.kept.get(name) or f"{STAGING}{self.id}/old/{name}"


@dataclass(frozen=True)
class Manifest:
    files: Checksums = field(default_factory=dict)  # as they were written
    kept: Kept = field(default_factory=list)  # by the swap that brought this result
    swap: Swap | None = None

    def encoded(self) -> bytes:
        checksums = {name: crc for name, crc in self.files.items() if crc is not None}
        record = {"format_version": FORMAT_VERSION, "files": sorted(self.files), "crc32": checksums, "kept": self.kept}
        return json.dumps(record | ({"swap": asdict(self.swap)} if self.swap else {})).encode()

    @classmethod
    def decoded(cls, text: bytes | None) -> "Manifest":
        """One that is missing or damaged lists nothing, so that nothing is removed on its word."""
        try:
            record = json.loads(text or b"")
            files = {name: record.get("crc32", {}).get(name) for name in record["files"] if is_inside(name)}
            swap = Swap(**record["swap"]) if "swap" in record else None
            if swap and not (swap.id.isalnum() and all(map(is_inside, [*swap.old, *swap.new, *swap.kept.values()]))):
                return cls()
            return cls(files, [(name, other) for name, other in record.get("kept", [])], swap)
        except (ValueError, KeyError, TypeError, AttributeError):
            return cls()


def is_inside(name: str) -> bool:
    parts = PurePosixPath(name.replace("\\", "/")).parts
    return bool(parts) and parts[0] not in ("/", PRIVATE) and ".." not in parts and not Path(name).drive


def write_content(file: IO[bytes], content: Content) -> int:
    """Returns the CRC-32 of what was written."""
    crc = 0
    if isinstance(content, Path):
        content = content.read_bytes()
    for chunk in [content] if isinstance(content, bytes | bytearray) else content:
        file.write(chunk)
        crc = zlib.crc32(chunk, crc)
    return crc


def checksum(file: IO[bytes]) -> int:
    return reduce(lambda crc, chunk: zlib.crc32(chunk, crc), iter(lambda: file.read(1 << 20), b""), 0)
