"""One interface to a folder on a disk or in a bucket, and the small files that are kept in one."""

import os
import shutil
from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from cso_ray.io.bucket import Bucket
from cso_ray.io.disk import Disk
from cso_ray.io.staging import MANIFEST, Content, Manifest
from cso_ray.io.storage import as_input_error, is_url, open_store

Answer = TypeVar("Answer")


class Store(Protocol):
    """A folder on a disk or in a bucket. Names are relative to it."""

    def each(self, action: Callable[[str], Answer], names: Iterable[str]) -> list[Answer]:
        """Act on the names in any order. No action is still under way when this returns or raises."""

    def read(self, name: str) -> bytes | None:
        """A small file, or None if there is none."""

    def write(self, name: str, content: bytes) -> None:
        """Put a small file in place, whole or not at all."""

    def create(self, name: str, content: bytes) -> None:
        """Write a small file, or raise FileExistsError. Of two callers, only one succeeds."""

    def stage(self, name: str, content: Content) -> int | None:
        """Write a file of any size, and return its checksum."""

    def has(self, name: str) -> bool:
        """Whether a file or link of this name lies within the folder."""

    def is_taken(self, name: str, leaving: str | None) -> bool:
        """Whether anything is in the way of this name, other than a file of nearly that name that is leaving."""

    def checksum(self, name: str) -> int | None:
        """The CRC-32 of a file, or None for a link."""

    def predates(self, name: str, other: str) -> bool:
        """Whether the first file is sure not to have changed since the second was written."""

    def move(self, origin: str, target: str) -> None:
        """If this is cut off, the file is whole under one of the names, or under both."""

    def remove(self, name: str) -> None:
        """Remove a file, if it is there."""

    def clear_staging(self) -> None:
        """Remove the staging folders of all runs."""


def store_at(location: str | os.PathLike[str]) -> Store:
    location = os.fspath(location)
    return Bucket(location) if is_url(location) else Disk(location)


def read_manifest(location: str | os.PathLike[str]) -> Manifest:
    try:
        return Manifest.decoded(store_at(location).read(MANIFEST))
    except NotADirectoryError:
        return Manifest()


def published_names(location: str | os.PathLike[str]) -> list[str]:
    """The relative names of the files that `publish` has put there, or was putting there when it was cut off."""
    manifest = read_manifest(location)
    return sorted({*manifest.files, *(manifest.swap.new if manifest.swap else ())})


def read_file(location: str) -> bytes | None:
    folder, _, name = location.rpartition("/")
    with as_input_error(f"{location} cannot be read"):
        return store_at(folder).read(name)


def write_file(location: str, content: bytes) -> None:
    """Write a small file, whole or not at all."""
    folder, _, name = location.rpartition("/")
    with as_input_error(f"{location} cannot be written"):
        store_at(folder).write(name, content)


def remove_folder(location: str) -> None:
    if not is_url(location):
        shutil.rmtree(location, ignore_errors=True)
        return
    store, path = open_store(location)
    for key in store.find(path):
        store.rm_file(key)


def etags(url: str, depth: int | None = None) -> dict[str, str]:
    """The ETag of each object under a URL, by its URL."""
    store, path = open_store(url)
    with as_input_error(f"{url} cannot be read"):
        return {f"s3://{key}": facts["ETag"] for key, facts in store.find(path, depth, detail=True).items()}
