"""Refusing a run that would remove or replace one of its own inputs."""

import os
import posixpath
from collections.abc import Hashable, Iterable, Iterator
from functools import cache
from pathlib import Path

from cso_ray.errors import InputError
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import published_names


def protect_inputs(results: Iterable[str], inputs: Iterable[str]) -> None:
    """Raise an InputError if writing a result to any of these folders would take away any of these files.

    Both are paths or URLs. Only the manifests of folders that hold an input are read.
    """
    folders = {identity: result for result in results if (identity := _identity(os.path.expanduser(result)))}  # noqa: PTH111
    if not folders:
        return
    real = cache(lambda folder: Path(os.path.realpath(folder)).as_posix())

    @cache
    def results_around(folder: str) -> list[str]:
        parent = posixpath.dirname(folder)
        above = results_around(parent) if parent != folder and (is_url(parent) or not is_url(folder)) else []
        return [folder, *above] if _identity(folder) in folders else above

    @cache
    def replaced_in(folder: str) -> dict[str, list[str]]:
        spellings: dict[str, list[str]] = {}
        with as_input_error(f"{folder} cannot be read"):
            for name in published_names(folder):
                spellings.setdefault(name.casefold(), []).append(posixpath.join(folder, name))
        return spellings

    for location in inputs:
        links = [] if is_url(location) else _link_chain(Path(location).expanduser().absolute())
        for file in [posixpath.join(real(link.parent), link.name) for link in links] or [location]:
            for folder in results_around(posixpath.dirname(file)):
                name = file.removeprefix(folder).lstrip("/")
                candidates = replaced_in(folder).get(name.casefold(), [])
                if name.startswith(f"{PRIVATE}/") or any(_is_same(file, other) for other in candidates):
                    raise InputError(
                        f"The input {location} is part of the result in {folders[_identity(folder)]}, which this run "
                        "would replace; choose another output folder."
                    )


def _identity(folder: str) -> Hashable:
    """Equal for all the ways to spell a folder, and None if there is no such folder."""
    if is_url(folder):
        return folder.rstrip("/")
    try:
        status = Path(folder).stat()
    except OSError:
        return None
    # Some network drives number every file 0.
    return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(folder)


def _link_chain(path: Path) -> Iterator[Path]:
    """The path, and each that it links to in turn: the loss of any one of them loses the input."""
    seen = set()
    while path not in seen:
        seen.add(path)
        yield path
        if os.path.islink(path):  # noqa: PTH114
            path = Path(os.path.realpath(path.parent), path.readlink())


def _is_same(file: str, other: str) -> bool:
    """Names that differ in case are one file on some disks, and two on others."""
    try:
        return file == other or (not is_url(file) and os.path.samestat(os.lstat(file), os.lstat(other)))
    except OSError:
        return False
