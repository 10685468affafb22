"""From what the user typed (files, folders, globs, s3:// URLs) to a list of sources."""

import os
import posixpath
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from pathlib import Path, PurePosixPath

from cso_ray.errors import InputError
from cso_ray.io.listing import BucketListing, DiskListing
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import published_names

Location = str | os.PathLike[str] | Source

_OUR_PICTURES = (
    ".annotated.png",
    ".objects.tif",
    ".quantized.png",
    ".classes.tif",
    ".confidence.png",
    ".quantized.tif",
)
_STEM_BYTES = 200  # leaves room for our suffixes within the usual limit of 255
_KINDS_NAMED = 12
_RESULT = "earlier output"


class Found(list[Source]):
    """Sources, with the paths that were passed over on the way to them and a noun for each."""

    def __init__(self, sources: Iterable[Source] = (), passed_over: Mapping[str, str] | None = None) -> None:
        super().__init__(sources)
        self.passed_over = dict(passed_over or {})

    @property
    def notes(self) -> list[str]:
        kinds = Counter(sorted(self.passed_over.values())).most_common()
        if rest := kinds[_KINDS_NAMED:]:
            kinds[_KINDS_NAMED:] = [("other file", sum(count for _, count in rest))]
        counts = ", ".join(f"{count:,} {kind}{'s' * (count > 1)}" for kind, count in kinds)
        return [f"Passed over: {counts}."] if counts else []


def find_inputs(
    patterns: Iterable[Location],
    suffixes: Collection[str],
    *,
    base: str | os.PathLike[str] | None = None,
    results: bool = False,
) -> Found:
    """Each file once, in the order given. Folders and globs yield only files with one of the suffixes.

    Relative paths start at `base`. A pattern that finds nothing is an error. `results` is for masks: the label images
    of earlier results count, and so does each link to a file, since pictures may share a mask.
    """
    ready: list[Source] = []
    parts: list[Found] = []
    for pattern in patterns:
        if isinstance(pattern, Source):
            ready.append(pattern)
        else:
            parts.append(_expand(os.fspath(pattern), tuple(suffixes), Path(base or ""), results))
    if not ready and not parts:
        raise InputError("No input was given.")
    found = merged(parts, keep_links=results)
    return Found([*dict.fromkeys(ready), *found], found.passed_over)


def find_one(location: Location, suffixes: Collection[str], *, base: str | os.PathLike[str] | None = None) -> Source:
    """The single file that a truth or model location names."""
    first, *others = find_inputs([location], suffixes, base=base)
    if others:
        raise InputError(f"{location} matches {len(others) + 1} files, where one is needed.")
    return first


def merged(parts: list[Found], *, keep_links: bool = False) -> Found:
    """The files of several patterns, each once, with names and stems that are settled over them all."""
    passed_over = {path: kind for part in parts for path, kind in part.passed_over.items()}
    by_file: defaultdict[object, dict[str, Source]] = defaultdict(dict)
    for source in (source for part in parts for source in part):
        version = source.version
        file = version._replace(location="") if version and version.inode and not keep_links else source.location
        by_file[file].setdefault(source.location, source)
    sources = []
    for paths in by_file.values():
        best = min(paths, key=_links_on_path) if len(paths) > 1 else next(iter(paths))
        sources.append(paths[best])
        passed_over.update(dict.fromkeys(paths, "repeated file"))
        del passed_over[best]
    names = _names(sources)
    stems = unique_stems([re.sub(r"^(\.\./)+", "", name) for name in names])
    named = zip(sources, names, stems, strict=True)
    return Found((replace(source, name=name, stem=stem) for source, name, stem in named), passed_over)


def _links_on_path(path: str) -> int:
    return sum(step.is_symlink() for step in (Path(path), *Path(path).parents))


def _expand(pattern: str, suffixes: tuple[str, ...], base: Path, results: bool) -> Found:
    """The sources have no names yet."""
    if not pattern:
        raise InputError("An input's name is empty.")
    tables = ".parquet" in suffixes and ".png" not in suffixes
    with as_input_error(f"{pattern} cannot be read"):
        listing = BucketListing(pattern, tables) if is_url(pattern) else DiskListing(pattern, base, tables)
        if not listing.parts and listing.is_file(listing.root):
            chosen = [listing.root]
        elif matches := listing.matches():
            chosen = _choose(listing, matches, suffixes, results)
        else:
            raise InputError(f"{pattern} matches no file." if listing.parts else f"{pattern} does not exist.")
        sources = (Source(file, "", "", given=listing.as_given(file), version=listing.version(file)) for file in chosen)
        found = Found(sources, listing.passed_over)
    if not found:
        raise InputError(" ".join([f"{pattern} holds no input file ({', '.join(suffixes)}).", *found.notes]))
    return found


def _choose(
    listing: BucketListing | DiskListing, matches: list[str], suffixes: tuple[str, ...], results: bool
) -> list[str]:
    """The inputs in and below the matches. All other files are entered in the listing's `passed_over`."""
    files: dict[str, None] = {}
    searched: set[str] = set()
    for match in matches:
        if not listing.is_folder(match):
            files[match] = None
            continue
        if posixpath.dirname(match) not in searched:  # `**` matches a folder and then each folder within it
            files.update(dict.fromkeys(listing.files(match)))
        searched.add(match)
    ours = _earlier_results(list(files), listing.root) | {file for file in files if file.endswith(_OUR_PICTURES)}
    wanted = [file for file in files if file.lower().endswith(suffixes)]
    chosen = {file for file in wanted if file not in ours or (results and file.endswith(".objects.tif"))}
    if not chosen and listing.parts:  # A glob that matches nothing but results must have been aimed at them.
        chosen = set(wanted)
    for file in files.keys() - chosen:
        ending = _readable(PurePosixPath(file).suffix.lower())
        listing.passed_over[file] = _RESULT if file in ours else f"{ending or 'extensionless'} file"
    return sorted(chosen, key=_natural_order)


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


def _names(sources: list[Source]) -> list[str]:
    """Each location from the deepest folder that holds them all; as given, where that would show the user's name."""
    shared = os.path.commonprefix([source.location for source in sources])
    shared = shared[: shared.rfind("/") + 1]
    if len(sources) > 1 and Path(os.path.expanduser("~")).as_posix().startswith(shared):  # noqa: PTH111
        return [_readable(source.given.removeprefix(shared)) for source in sources]
    return [_readable(source.location.removeprefix(shared)) for source in sources]


def _readable(path: str) -> str:
    return path.encode(errors="surrogateescape").decode(errors="replace")


def unique_stems(names: list[str]) -> list[str]:
    """A stem for each name's outputs: its own where that is unique, else one with its folders, or its suffix too."""

    def key(stem: str) -> str:  # what macOS and Windows take for the same name
        return unicodedata.normalize("NFC", stem).casefold()

    def bare(path: PurePosixPath) -> str:  # a.csv.gz gives a
        return PurePosixPath(path.stem).stem if path.suffix.lower() == ".gz" else path.stem

    paths = [PurePosixPath(name) for name in names]
    stems = [bare(path) for path in paths]
    for longer in (lambda path: "_".join((*path.parent.parts, bare(path))), lambda path: "_".join(path.parts)):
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
