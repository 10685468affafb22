"""A result's folder on a disk. `store.Store` describes the methods."""

import os
import shutil
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from cso_ray.io.staging import STAGING, Content, checksum, write_content

Answer = TypeVar("Answer")


class Disk:
    def __init__(self, location: str) -> None:
        self.root = Path(os.path.realpath(Path(location).expanduser()))
        self._folders: dict[str, bool] | None = None  # during `each`: whether each folder leads out

    def each(self, action: Callable[[str], Answer], names: Iterable[str]) -> list[Answer]:
        self._folders = {}  # resolving a folder once for each of thousands of crops would cost more than writing them
        try:
            return [action(name) for name in names]
        finally:
            self._folders = None

    def read(self, name: str) -> bytes | None:
        try:
            return (self.root / name).read_bytes()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        draft = self._with_parents(f"{name}.{uuid.uuid4().hex}.part")
        try:
            draft.write_bytes(content)
            draft.replace(self.root / name)
        except BaseException:
            draft.unlink(missing_ok=True)
            raise

    def create(self, name: str, content: bytes) -> None:
        with self._with_parents(name).open("xb") as file:
            file.write(content)

    def stage(self, name: str, content: Content) -> int | None:
        path = self._with_parents(name)
        if isinstance(content, Path):
            with suppress(OSError):
                path.symlink_to(content.absolute())
                return None
        with path.open("xb") as file:  # never through a link that was staged before
            return write_content(file, content)

    def has(self, name: str) -> bool:
        path = self.root / name
        return (path.is_symlink() or path.is_file()) and not self._leads_out(name)

    def is_taken(self, name: str, leaving: str | None) -> bool:
        path = self.root / name
        if not os.path.lexists(path):
            return self._leads_out(name)
        # On a disk that ignores case, the file in the way may be ours under another spelling.
        return not (leaving and os.path.samestat(path.lstat(), (self.root / leaving).lstat()))

    def checksum(self, name: str) -> int | None:
        if (self.root / name).is_symlink():
            return None
        with (self.root / name).open("rb") as file:
            return checksum(file)

    def predates(self, name: str, other: str) -> bool:
        return False  # a program may give a file any time

    def move(self, origin: str, target: str) -> None:
        (self.root / origin).replace(self._with_parents(target))
        if not origin.startswith(STAGING):
            with suppress(OSError):
                for parent in Path(origin).parents[:-1]:
                    (self.root / parent).rmdir()

    def remove(self, name: str) -> None:
        (self.root / name).unlink(missing_ok=True)

    def clear_staging(self) -> None:
        for folder in self.root.glob(f"{STAGING}*"):
            shutil.rmtree(folder, ignore_errors=True)

    def _with_parents(self, name: str) -> Path:
        path = self.root / name
        if not os.path.isdir(os.path.dirname(path)):  # noqa: PTH112, PTH120
            path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _leads_out(self, name: str) -> bool:
        """Whether the name passes through a link to a folder elsewhere."""
        if "/" not in name or name.startswith(STAGING):
            return False
        folder, known = name.rpartition("/")[0], {} if self._folders is None else self._folders
        if folder not in known:
            known[folder] = not Path(os.path.realpath(self.root / folder)).is_relative_to(self.root)
        return known[folder]
