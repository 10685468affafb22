"""From what the user typed (files, folders, globs, s3:// URLs) to a list of sources."""

import glob
import os
import posixpath
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath

from cso_ray.errors import InputError
from cso_ray.files.sources import Source
from cso_ray.files.staging import published_names
from cso_ray.files.storage import blaming, is_url, open_store

Location = str | os.PathLike[str] | Source

_JUNK = re.compile(r"\..*|~\$.*|__MACOSX|@eaDir|\$RECYCLE\.BIN|_temporary")
_OUR_PICTURES = (
    ".annotated.png",
    ".objects.tif",
    ".quantized.png",
    ".classes.tif",
    ".confidence.png",
    ".quantized.tif",
)
_STEM_BYTES = 200  # leaves room for our suffixes within the usual limit of 255

_stand_ins: ContextVar[Mapping[str, list[Source]] | None] = ContextVar("stand_ins", default=None)


@contextmanager
def standing_in(sources: Mapping[str, list[Source]]) -> Iterator[None]:
    """Within this block, each location finds the given sources: a worker's way to files that it cannot see."""
    token = _stand_ins.set(sources)
    try:
        yield
    finally:
        _stand_ins.reset(token)


def find_inputs(
    patterns: Iterable[Location],
    suffixes: Collection[str],
    *,
    base: str | os.PathLike[str] | None = None,
    results: bool = False,
) -> list[Source]:
    """Each file once, in the order given. Folders and globs yield only files with one of the suffixes.

    Relative paths start at `base`. A pattern that finds nothing is an error. With `results`, the label images of
    earlier results count as inputs.
    """
    stand_ins = _stand_ins.get() or {}
    found: list[str | Source] = []
    for pattern in patterns:
        if isinstance(pattern, Source):
            found.append(pattern)
        else:
            text = os.fspath(pattern)
            found += stand_ins.get(text) or _expand(text, tuple(suffixes), Path(base or ""), results)
    if not found:
        raise InputError("No input was given.")
    locations = [item for item in dict.fromkeys(found) if isinstance(item, str)]
    names = _names(locations)
    sources = dict(zip(locations, map(Source, locations, names, unique_stems(names)), strict=True))
    return [sources[item] if isinstance(item, str) else item for item in dict.fromkeys(found)]


def find_one(location: Location, suffixes: Collection[str]) -> Source:
    """The single file that a truth or model location names."""
    first, *others = find_inputs([location], suffixes)
    if others:
        raise InputError(f"{location} matches {len(others) + 1} files, where one is needed.")
    return first


def _expand(pattern: str, suffixes: tuple[str, ...], base: Path, results: bool) -> list[str]:
    if not pattern:
        raise InputError("An input's name is empty.")
    place = _Bucket(pattern) if is_url(pattern) else _Disk(pattern, base)
    with blaming(f"{pattern} cannot be read"):
        if place.is_file(place.path):
            return [place.path]
        is_folder = place.is_folder(place.path)
        matches = [place.path] if is_folder else place.matches()
        files: list[str] = []
        typed = set(place.path.split("/"))
        for match in matches:
            if not any(map(_JUNK.fullmatch, set(match.split("/")) - typed)):
                files += place.walk(match) if is_folder or place.is_folder(match) else [match]
        wanted = [file for file in files if file.lower().endswith(suffixes)]
        root = place.path if is_folder else posixpath.dirname(re.split(r"[*?[]", place.path)[0])
        ours = _earlier_results(wanted, root)
    fresh = [file for file in wanted if file not in ours and not file.endswith(_OUR_PICTURES)]
    fresh += [file for file in wanted if results and file.endswith(".objects.tif")]
    # A glob that matches nothing but results must have been aimed at them.
    if chosen := fresh if is_folder else fresh or wanted:
        return sorted(chosen, key=_natural_order)
    if matches:
        raise InputError(f"{pattern} holds no input file ({', '.join(suffixes)}).")
    raise InputError(f"{pattern} matches no file." if re.search(r"[*?[]", pattern) else f"{pattern} does not exist.")


class _Disk:
    def __init__(self, pattern: str, base: Path) -> None:
        self._pattern, self._base = os.path.expanduser(pattern), base  # noqa: PTH111
        self.path = self._absolute(self._pattern)

    def _absolute(self, path: str) -> str:
        joined = self._base / path
        return (joined.resolve() if ".." in joined.parts else joined.absolute()).as_posix()

    is_file = staticmethod(os.path.isfile)
    is_folder = staticmethod(os.path.isdir)

    def matches(self) -> list[str]:
        return [self._absolute(path) for path in glob.glob(self._pattern, root_dir=self._base, recursive=True)]  # noqa: PTH207

    def walk(self, folder: str, above: frozenset[Path] = frozenset()) -> Iterator[str]:
        real = Path(folder).resolve()
        if real in above:  # a link back to a parent
            return
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not _JUNK.fullmatch(entry.name)]
        for entry in entries:
            path = posixpath.join(folder, entry.name)
            if entry.is_dir():
                yield from self.walk(path, above | {real})
            elif entry.is_file() or entry.is_symlink():  # a broken link is reported when it is read
                yield path


class _Bucket:
    def __init__(self, url: str) -> None:
        self._store = open_store(url)[0]
        self.path = url.rstrip("/")
        self._listed: dict[str, bool] = {}  # whether each match is a folder: asking again would cost a request each

    def is_file(self, url: str) -> bool:
        return self._store.isfile(url)

    def is_folder(self, url: str) -> bool:
        return self._listed[url] if url in self._listed else self._store.isdir(url)

    def matches(self) -> list[str]:
        found = self._store.glob(self.path, detail=True)
        self._listed = {f"s3://{key}": entry["type"] == "directory" for key, entry in found.items()}
        if not found:  # the calls above take a refusal for an absence; this one tells it
            with suppress(FileNotFoundError):
                self._store.info(self.path)
        return list(self._listed)

    def walk(self, folder: str) -> Iterator[str]:
        for url in (f"s3://{key}" for key in self._store.find(folder)):
            if not any(map(_JUNK.fullmatch, url.removeprefix(folder).split("/"))):
                yield url


def _earlier_results(files: list[str], root: str) -> set[str]:
    """The files of the results that lie in `root`, or between it and any of these files."""
    folders = set()
    for folder in map(posixpath.dirname, files):
        while len(folder) >= len(root) and folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return {posixpath.join(folder, name) for folder in folders for name in published_names(folder)}


def _natural_order(path: str) -> tuple[list[str | int], str]:
    """Sorts part-2 before part-10."""
    return [int(run) if at % 2 else run for at, run in enumerate(re.split(r"(\d+)", path.casefold()))], path


def _names(locations: list[str]) -> list[str]:
    """Each location from the deepest folder that holds them all."""
    shared = os.path.commonprefix(locations).rfind("/") + 1
    return [os.fsencode(location[shared:]).decode(errors="replace") for location in locations]


def unique_stems(names: list[str]) -> list[str]:
    """A stem for each name's outputs: its own where that is unique, else one with its folders, or its suffix too."""

    def key(stem: str) -> str:  # what macOS and Windows take for the same name
        return unicodedata.normalize("NFC", stem).casefold()

    paths = [PurePosixPath(name) for name in names]
    stems = [path.stem for path in paths]
    for longer in (lambda path: "_".join((*path.parent.parts, path.stem)), lambda path: "_".join(path.parts)):
        uses = Counter(map(key, stems))
        stems = [longer(path) if uses[key(stem)] > 1 else stem for path, stem in zip(paths, stems, strict=True)]
    taken: Counter[str] = Counter()
    for at, stem in enumerate(stems):
        stem = re.sub(r"[/\\]", "_", stem).encode()[:_STEM_BYTES].decode(errors="ignore")
        stem = stems[at] = re.sub(r"(?i)\.(page\d+)$", r"_\1", stem)  # STEM.pageN belongs to the pages of STEM
        while taken[key(stems[at])]:
            taken[key(stem)] += 1
            stems[at] = f"{stem}_{taken[key(stem)]}"
        taken[key(stems[at])] += 1
    return stems
