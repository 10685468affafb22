"""What comes back from the cluster: one file to which each result is added as it ends.

It starts with a line of JSON that lists the batch. Each result is a line of JSON and then its files' bytes. So it can
be read at any moment, and whatever a killed job had finished is in it. Its end therefore proves nothing: only the head
can tell whether a download is whole, by its digest.
"""

import json
import shutil
import zlib
from collections.abc import Iterator
from contextlib import suppress
from hashlib import sha256
from pathlib import Path
from typing import IO, Any

from cso_ray.batch.clustering import ClusteringKey
from cso_ray.batch.folder import OutputFolder, save
from cso_ray.batch.journal import JournalEntry
from cso_ray.errors import InputError
from cso_ray.io.publish import Content
from cso_ray.io.staging import checksum
from cso_ray.io.storage import as_input_error, is_url

FORMAT_VERSION = 1
NOT_WHOLE = "The results did not arrive whole, so the cluster keeps them."
PRINTED = "outbox: "  # starts each line of base64, where an outbox has to travel as a job's output
_CHUNK_BYTES = 1 << 20


class OutboxFolder(OutputFolder):
    """An output folder on the cluster that copies each result to the outbox, unless it lies in a bucket."""

    def __init__(self, location: str, outbox: Path, keys: list[ClusteringKey], origins: dict[str, str]) -> None:
        """`origins` gives the submitter's path of each input, for results that link to their inputs."""
        super().__init__(location)
        self._outbox, self._origins = outbox, origins
        outbox.parent.mkdir(exist_ok=True)
        outbox.write_bytes(_line({"format_version": FORMAT_VERSION, "labels": keys, "inputs": [*origins.values()]}))

    def record(self, *entries: JournalEntry) -> None:
        super().record(*entries)
        for entry in () if is_url(self.location) else entries:
            self.send(entry)

    def send(self, entry: JournalEntry) -> None:
        paths = {name: Path(self.location, entry.folder, name) for name in entry.files}
        links = {name: self._origins.get(str(path.readlink())) for name, path in paths.items() if path.is_symlink()}
        parts = {name: links.get(name) or path.stat().st_size for name, path in paths.items()}
        with as_input_error("The results cannot be kept for fetching"), self._outbox.open("ab") as outbox:
            checksums = {}
            for name, part in parts.items():
                if isinstance(part, int):
                    with paths[name].open("rb") as file:
                        checksums[name] = checksum(file)
            outbox.write(_line({"entry": entry.model_dump(), "parts": parts, "crc32": checksums}))
            for name in checksums:
                with paths[name].open("rb") as file:
                    shutil.copyfileobj(file, outbox)


class Damaged(Exception):
    """What has arrived is not what the head wrote."""


class Download:
    """An outbox as it arrives, with the digest of all that has been read."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.digest = sha256()

    def record(self) -> dict[str, Any] | None:
        """The next line of JSON, or None at the end."""
        self.digest.update(line := self._stream.readline())
        try:
            return json.loads(line) if line.endswith(b"\n") else None
        except ValueError:
            raise Damaged from None

    def file(self, size: int, expected_crc: int | None) -> Iterator[bytes]:
        crc = 0
        while size:
            if not (chunk := self._stream.read(min(size, _CHUNK_BYTES))):
                raise EOFError
            self.digest.update(chunk)
            size, crc = size - len(chunk), zlib.crc32(chunk, crc)
            yield chunk
        if expected_crc not in (None, crc):  # the first release sent none
            raise Damaged


def read_header(outbox: Download) -> tuple[list[ClusteringKey], list[str]]:
    """The batch's clusterings, and the submitter's files."""
    header = outbox.record()
    if not header or "format_version" not in header:
        raise Damaged
    if header["format_version"] > FORMAT_VERSION:
        raise InputError("The job was run by a newer cso-ray; upgrade to fetch its results.")
    return [ClusteringKey(*key) for key in header["labels"]], header.get("inputs", [])


def receive(outbox: Download, folder: OutputFolder) -> Iterator[JournalEntry]:
    """Save each whole result of the outbox. One that is cut short is left out."""
    with suppress(EOFError):
        while record := outbox.record():
            entry = JournalEntry(**record["entry"])
            if not Path(folder.location, entry.folder).resolve().is_relative_to(Path(folder.location).resolve()):
                raise InputError(f"The job's result {entry.folder!r} would lie outside {folder.location}.")
            if record["parts"]:
                checksums = record.get("crc32", {})
                files = ((name, _content(outbox, part, checksums.get(name))) for name, part in record["parts"].items())
                written, notes = save(f"{folder.location}/{entry.folder}", files)
                entry, folder.notes = entry.model_copy(update={"files": written}), folder.notes + notes
            folder.record(entry)
            yield entry


def _content(outbox: Download, part: int | str, crc: int | None) -> Content:
    if isinstance(part, int):
        return outbox.file(part, crc)
    if Path(part).is_dir():  # Later files could be written through a link to a folder.
        raise InputError(f"A result links to the folder {part}, which is not one of its inputs.")
    return Path(part)


def _line(value: Any) -> bytes:
    return json.dumps(value).encode() + b"\n"
