"""Files that a worker's machine lacks, such as a network's weights, and gets from the driver.

A call that misses one is given up. The pool finds the file on the driver, and makes the call again with it at hand.
"""

from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, NamedTuple

from cso_ray.errors import InputError
from cso_ray.io.storage import as_input_error


class FileRequest(NamedTuple):
    """On the driver, `find(key)` returns the file's path or raises InputError."""

    find: Callable[[Any], Path]
    key: Hashable


class FileNeeded(BaseException):
    """Its argument is a FileRequest. It is no Exception, so that no handler takes it for a failure of the job."""


# Set in workers only: for each request that the driver has answered, a function that gives the bytes or the refusal.
offered: dict[FileRequest, Callable[[], Any]] | None = None


def has_driver() -> bool:
    return offered is not None


def copy_from_driver(find: Callable[[Any], Path], key: Hashable, destination: Path) -> Path:
    """In a worker: make `destination` a copy of the driver's file. Of a machine's workers, one copies."""
    from filelock import FileLock

    request = FileRequest(find, key)
    if not offered or request not in offered:
        raise FileNeeded(request)
    with as_input_error(f"A worker cannot write {destination}"):
        destination.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{destination}.lock"):
            if not destination.exists():
                if isinstance(content := offered[request](), InputError):
                    raise content
                draft = Path(f"{destination}.part")
                draft.write_bytes(content)
                draft.replace(destination)
    return destination
