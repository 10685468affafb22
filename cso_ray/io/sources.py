"""One input file, wherever it lives, and the promise that every read of it gives the same bytes."""

import io
import os
from dataclasses import dataclass, field, replace
from hashlib import file_digest, sha256
from pathlib import Path, PurePath
from typing import IO, Any, NamedTuple, cast

from cso_ray.errors import InputError
from cso_ray.io.storage import CHANGED, as_input_error, is_url, open_store

_SMALL = 2**16  # bytes


class Version(NamedTuple):
    """The state of the file at a location, as far as that shows without reading it."""

    location: str
    size: int
    modified: int | str  # a time on a disk, the ETag in a bucket
    inode: int = 0
    device: int = 0
    status_changed: int = 0

    @classmethod
    def on_disk(cls, path: str, status: os.stat_result) -> "Version":
        return cls(path, status.st_size, status.st_mtime_ns, status.st_ino, status.st_dev, status.st_ctime_ns)

    @classmethod
    def in_bucket(cls, url: str, details: dict[str, Any]) -> "Version":
        return cls(url, details["size"], details.get("ETag", "").strip('"'))

    def differs(self, other: "Version") -> bool:
        # Either alone is harmless: a memory card gives its files new inodes, and chmod changes the status.
        swapped = self.inode != other.inode and self.status_changed != other.status_changed
        return swapped or (self.size, self.modified) != (other.size, other.modified)


@dataclass(frozen=True)
class Source:
    location: str  # a path or a URL
    name: str  # what tables and pages call it
    stem: str  # unique within a job; its outputs are named after it
    content: bytes | None = field(default=None, repr=False)
    given: str = field(default="", compare=False)  # its path, starting as the user wrote it
    version: Version | None = field(default=None, compare=False, repr=False)  # when it was found
    error: str = field(default="", compare=False, repr=False)  # why it could not be packed
    checksum: str = field(default="", compare=False, repr=False)  # its `digest` when a run read it

    @property
    def suffix(self) -> str:
        return PurePath(self.location).suffix.lower()

    def open(self, **caching: Any) -> IO[bytes]:
        """Opening or reading raises InputError if the file is no longer the one that was found.

        `caching` holds fsspec's options for a file in a bucket.
        """
        if self.error:
            raise InputError(self.error)
        if self.content is not None:
            return io.BytesIO(self.content)
        with as_input_error(f"{self.name} cannot be read"):
            if self.checksum and self.is_on_disk and disk_version(self.location) != self.version:
                # It may only have been copied or touched.
                if sha256(content := Path(self.location).read_bytes()).hexdigest() != self.checksum:
                    raise InputError(f"{self.name} {CHANGED}; run again once nothing writes to it.")
                return io.BytesIO(content)
            if not is_url(self.location):
                return io.BufferedReader(_CheckedFile(self))
            store, path = open_store(self.location)
            file = store.open(path, "rb", **caching)  # Its reads name the ETag that it has now, and fail on any other.
            self.require(Version.in_bucket(self.location, file.details))
            return file

    def read(self) -> bytes:
        with as_input_error(f"{self.name} cannot be read"):
            if self.is_on_disk and not self.checksum and self.version and self.version.size < _SMALL:
                return self._read_small()
            with self.open() as file:
                return file.read()

    def _read_small(self) -> bytes:
        """A file object makes twice the system calls, and threads that read many files queue at each."""
        descriptor = os.open(self.location, os.O_RDONLY | getattr(os, "O_BINARY", 0))
        try:
            content = b"".join(iter(lambda: os.read(descriptor, _SMALL), b""))
            self.require(Version.on_disk(self.location, os.fstat(descriptor)))
            return content
        finally:
            os.close(descriptor)

    def digest(self) -> str:
        """The SHA-256 of its bytes, or its ETag in a bucket."""
        if is_url(self.location) and self.version:
            return str(self.version.modified)
        if self.version and self.version.size < _SMALL:
            return sha256(self.read()).hexdigest()
        with as_input_error(f"{self.name} cannot be read"), self.open() as file:
            return file_digest(cast(Any, file), "sha256").hexdigest()

    def require(self, now: Version) -> None:
        # The version says nothing of a copy that was made elsewhere, as for a submitted batch.
        if self.version and self.version.location == now.location and self.version.differs(now):
            raise InputError(f"{self.name} {CHANGED}; run again once nothing writes to it.")

    @property
    def is_on_disk(self) -> bool:
        """Whether reading it takes this machine's disk."""
        return self.content is None and not self.error and not is_url(self.location)

    def packed(self) -> "Source":
        """A copy that carries its bytes, or why there are none, for a worker that may not see this machine's disk."""
        if not self.is_on_disk:
            return self
        try:
            return replace(self, content=self.read())
        except InputError as error:
            return replace(self, error=str(error))


def disk_version(path: str) -> Version | None:
    """None for a file that cannot be reached, such as a broken link; reading it tells why."""
    try:
        return Version.on_disk(path, Path(path).stat())
    except OSError:
        return None


class _CheckedFile(io.FileIO):
    """Checks after each read, since a file may be written over while it is open."""

    def __init__(self, source: Source) -> None:
        super().__init__(source.location)
        self._source = source
        try:
            self._check()
        except InputError:
            self.close()
            raise

    def _check(self) -> None:
        self._source.require(Version.on_disk(self._source.location, os.fstat(self.fileno())))

    def readinto(self, buffer: Any) -> int:
        count = super().readinto(buffer)
        self._check()
        return count

    def readall(self) -> bytes:
        content = super().readall()
        self._check()
        return content
