"""The files that one path, folder or glob reaches, on a disk or in a bucket."""

import os
import posixpath
import re
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from cso_ray.io.sources import Version, disk_version
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error, open_store

WILDCARD = re.compile(r"[*?[]")
_HIDDEN = r"\..*|~\$.*|__MACOSX|@eaDir|\$RECYCLE\.BIN|System Volume Information|lost\+found|_temporary"
# Data sets keep logs and backups under such names, while cameras give them to photos. _KEY=VALUE is a partition.
_HIDDEN_IN_TABLES = _HIDDEN + r"|_[^=]*"


class Listing:
    """A pattern, split into its `root` and the `parts` from its first wildcard on."""

    def __init__(self, given: str, root: str, parts: list[str], tables: bool) -> None:
        self.given, self.root, self.parts = given, root, parts
        self.passed_over: dict[str, str] = {}  # what each such path is, as a noun
        self._hidden = re.compile(_HIDDEN_IN_TABLES if tables else _HIDDEN).fullmatch

    def as_given(self, location: str) -> str:
        below = location.removeprefix(self.root).lstrip("/")
        return posixpath.join(self.given, below) if below else self.given

    def passes_over(self, path: str, is_folder: bool) -> bool:
        """Whether the last name of the path is a hidden one that the pattern does not ask for."""
        name = posixpath.basename(path)
        if not self._hidden(name) or any(self._hidden(part) and fnmatch(name, part) for part in self.parts):
            return False
        if name != PRIVATE:
            self.passed_over[path] = "hidden folder" if is_folder else "hidden file"
        return True


class DiskListing(Listing):
    def __init__(self, pattern: str, base: Path, tables: bool) -> None:
        def absolute(path: str) -> str:
            joined = base / os.path.expanduser(path)  # noqa: PTH111 (Path.expanduser raises for ~$a.csv)
            return (joined.resolve() if ".." in joined.parts else joined.absolute()).as_posix()

        # A name that exists is no glob, whatever brackets it has.
        given, parts = Path(pattern).as_posix(), list[str]()
        while WILDCARD.search(given) and not os.path.lexists(absolute(given)):
            given, part = posixpath.split(given)
            parts.insert(0, part)
        super().__init__(given, absolute(given), parts, tables)
        self._folders_only = bool(parts) and pattern.endswith("/")

    version = staticmethod(disk_version)
    is_folder = staticmethod(os.path.isdir)

    @staticmethod
    def is_file(path: str) -> bool:
        """A broken link counts, so that it fails by name when it is read."""
        return os.path.isfile(path) or (os.path.islink(path) and not os.path.isdir(path))  # noqa: PTH112, PTH113, PTH114

    def matches(self) -> list[str]:
        paths = [self.root]
        for part in self.parts:
            folders = filter(self.is_folder, paths)
            if part == "**":
                paths = [below for folder in folders for below, _ in self._walk(folder)]
            else:
                paths = [path for folder in folders for path in self._matching(folder, part)]
        return list(filter(self.is_folder if self._folders_only else os.path.lexists, paths))

    def _matching(self, folder: str, part: str) -> list[str]:
        if not WILDCARD.search(part):
            return [posixpath.join(folder, part)]
        paths = [posixpath.join(folder, entry.name) for entry in self._entries(folder) if fnmatch(entry.name, part)]
        return [path for path in paths if not self.passes_over(path, self.is_folder(path))]

    def files(self, folder: str) -> Iterator[str]:
        return (file for _, files in self._walk(folder) for file in files)

    def _walk(self, top: str) -> Iterator[tuple[str, list[str]]]:
        """Each folder once, with its files. Links come last, so that a folder is reached by its own name."""
        waiting, seen = deque([top]), set(Path(top).resolve().parents)
        while waiting:
            folder = waiting.popleft()
            if (real := Path(folder).resolve()) in seen:
                self.passed_over[folder] = "repeated folder"
                continue
            seen.add(real)
            files = []
            for entry in self._entries(folder):
                path, is_link = posixpath.join(folder, entry.name), entry.is_symlink()
                is_folder = self.is_folder(path) if is_link else entry.is_dir()  # is_dir raises for a loop of links
                if self.passes_over(path, is_folder):
                    continue
                if is_folder:
                    (waiting.append if is_link else waiting.appendleft)(path)
                elif is_link or entry.is_file():
                    files.append(path)
                else:
                    self.passed_over[path] = "special file"
            yield folder, files

    def _entries(self, folder: str) -> list[os.DirEntry[str]]:
        with as_input_error(f"{self.as_given(folder) or '.'} cannot be read"), os.scandir(folder) as entries:
            return sorted(entries, key=lambda entry: entry.name)


class BucketListing(Listing):
    def __init__(self, url: str, tables: bool) -> None:
        self._store = open_store(url)[0]
        self._details: dict[str, dict[str, Any]] = {}  # of all that was listed: asking again costs a request each
        root, parts = url.rstrip("/"), list[str]()
        with suppress(OSError):  # `matches` tells a refusal.
            self._details[root] = self._store.info(root)
        while root not in self._details and WILDCARD.search(root):
            root, _, part = root.rpartition("/")
            parts.insert(0, part)
        super().__init__(root, root, parts, tables)

    def version(self, url: str) -> Version:
        return Version.in_bucket(url, self._details[url])

    def is_file(self, url: str) -> bool:
        return url in self._details and not self.is_folder(url)

    def is_folder(self, url: str) -> bool:
        return url in self._details and self._details[url]["type"] == "directory"

    def matches(self) -> list[str]:
        if self.root in self._details:
            return [self.root]
        pattern = "/".join([self.root, *self.parts])
        found = self._store.glob(pattern, detail=True)
        if not found:  # The calls above take a refusal for an absence; this one tells it.
            with suppress(FileNotFoundError):
                self._store.info(pattern)
        return list(self._shown(found))

    def files(self, folder: str) -> Iterator[str]:
        return self._shown(self._store.find(folder, detail=True))

    def _shown(self, listed: dict[str, dict[str, Any]]) -> Iterator[str]:
        for key, details in listed.items():
            if key.endswith("/"):  # how consoles mark an empty folder
                continue
            url = f"s3://{key}"
            self._details[url] = details
            ends = [slash.start() for slash in re.finditer("/", f"{url}/") if slash.start() > len(self.root)]
            if not any(self.passes_over(url[:end], end < len(url) or self.is_folder(url)) for end in ends):
                yield url
