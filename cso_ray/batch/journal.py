"""The record of a batch's finished clusterings: a line of JSON each, after a line with the format's version."""

import json
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from time import monotonic

from pydantic import BaseModel, ValidationError

from cso_ray.errors import InputError
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import read_file, write_file

FORMAT_VERSION = 1
# An object cannot be appended to, so the journal in a bucket is written whole, this often.
BUCKET_SECONDS = 5


class JournalEntry(BaseModel, frozen=True, defer_build=True):
    folder: str
    stamp: str = ""
    fingerprint: str = ""
    k: int | None = None
    cost: float | None = None
    seconds: float | None = None
    error: str = ""
    release: str = ""  # of the code that made the result; the first release wrote none
    fatal: bool = False  # an input ended its worker
    files: dict[str, str] = {}  # what was written: each file's size on a disk, or its ETag in a bucket


class Journal:
    def __init__(self, output: str) -> None:
        self.entries: dict[str, JournalEntry] = {}
        self._location = f"{output}/{PRIVATE}/journal.jsonl"
        self._written_at = monotonic()
        header, *lines = (read_file(self._location) or b"").split(b"\n")
        version = None
        with suppress(ValueError, KeyError, TypeError):
            version = int(json.loads(header)["format_version"])
        if version and version > FORMAT_VERSION:
            raise InputError(f"{output} was written by a newer cso-ray (format version {version}); upgrade cso-ray.")
        for line in lines if version else ():
            # A line that a crash or a full disk cut short only means that its clustering is done again.
            with suppress(ValidationError):
                entry = JournalEntry.model_validate_json(line)
                self.entries[entry.folder] = entry

    def add(self, *entries: JournalEntry) -> None:
        self.entries.update((entry.folder, entry) for entry in entries)
        if not is_url(self._location):
            with as_input_error(f"{self._location} cannot be written"), Path(self._location).open("ab") as file:
                file.write(_lines(entries))
        elif monotonic() - self._written_at > BUCKET_SECONDS:
            self.rewrite()

    def rewrite(self) -> None:
        header = json.dumps({"format_version": FORMAT_VERSION}).encode()
        write_file(self._location, header + b"\n" + _lines(self.entries.values()))
        self._written_at = monotonic()


def _lines(entries: Iterable[JournalEntry]) -> bytes:
    return "".join(json.dumps(entry.model_dump()) + "\n" for entry in entries).encode()
