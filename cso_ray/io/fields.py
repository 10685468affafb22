"""Which files make one picture: those named alike but for a channel's word, and those of one OME data set."""

import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

from cso_ray.errors import InputError, some_of
from cso_ray.io.discovery import unique_stems
from cso_ray.io.sources import Source
from cso_ray.io.storage import as_input_error

_OME_ENDING = re.compile(r"\.ome\.(tiff?|tf2|tf8|btf)$", re.IGNORECASE)
_GAP = "\0"  # stands for the word in a file's name
_GAP_AND_SEPARATOR = re.compile(f"^{_GAP}[-_. ]*|[-_. ]*{_GAP}")


class FieldOfView(NamedTuple):
    """The files of one picture, and how to read them. A file that is read plainly needs none."""

    name: str
    stem: str
    files: tuple[Source, ...]
    words: tuple[str, ...] = ()  # the channel of each file; without them, the files name their own
    missing: tuple[str, ...] = ()  # the words that no file has
    project: bool = True  # a Z axis
    channels: str | None = None  # the only ones to keep


def files_of(origin: Any) -> tuple[Source, ...]:
    return origin.files if isinstance(origin, FieldOfView) else (origin,) if isinstance(origin, Source) else ()


def as_field(origin: Source | FieldOfView) -> FieldOfView:
    return origin if isinstance(origin, FieldOfView) else FieldOfView(origin.name, origin.stem, (origin,))


def group_fields(
    sources: Sequence[Source], channel_files: str | None, z: str
) -> tuple[list[Source | FieldOfView], list[str]]:
    """The pictures, in the order of their first files, and a note on the files that have none of the words."""
    pictures: list[Source | FieldOfView] = list(sources)
    others = []
    if not channel_files:
        pictures = _named(_by_ome(sources, z == "max"))
    elif channel_files != "none":
        if not (pictures := _named(_by_words(sources, channel_files.split(",")))):
            raise InputError(f"No input has any of the words {channel_files} in its name.")
        used = {file.location for picture in pictures for file in files_of(picture)}
        others = [source.name for source in sources if source.location not in used]
    if z == "each":
        pictures = [as_field(picture)._replace(project=False) for picture in pictures]
    return pictures, [f"Passed over, with none of the words {channel_files}: {some_of(others)}."] if others else []


def _by_words(sources: Sequence[Source], words: list[str]) -> list[FieldOfView]:
    readings = [list(_patterns(source.name, words)) for source in sources]
    shared = Counter(pattern for own in readings for pattern, _ in set(own))
    groups: defaultdict[str, dict[str, list[Source]]] = defaultdict(dict)
    for source, own in zip(sources, readings, strict=True):
        if own:  # A word may also occur by chance. It counts where most other files have theirs.
            pattern, word = max(own, key=lambda reading: min(shared[reading[0]], len(words)))
            groups[pattern].setdefault(word, []).append(source)
    fields = []
    for pattern, files in groups.items():
        if twins := next((same for same in files.values() if len(same) > 1), None):
            raise InputError(f"{twins[0].name} and {twins[1].name} are the same channel of one picture.")
        present, missing = (tuple(word for word in words if (word in files) == has) for has in (True, False))
        name = _without_gaps(pattern) or "+".join(words)
        fields.append(FieldOfView(name, "", tuple(files[word][0] for word in present), present, missing))
    return fields


def _patterns(name: str, words: list[str]) -> Iterator[tuple[str, str]]:
    """The name with a gap for a word, in each possible way, the likeliest first."""
    body, ending = posixpath.splitext(name)
    found = []
    for word in words:
        search = re.compile(re.escape(word) + r"(?!\d)" * word[-1].isdigit(), re.IGNORECASE)  # ch1 is not in ch10
        matches = list(search.finditer(body))
        found += [(-one.end(), one.start(), body[: one.start()] + _GAP + body[one.end() :], word) for one in matches]
        if len(matches) > 1:  # as in DAPI/A01_DAPI.tif
            found.append((0, 0, search.sub(_GAP, body), word))
    return ((pattern + ending, word) for *_, pattern, word in sorted(found))


def _without_gaps(pattern: str) -> str:
    """`A01_*.tif` gives A01.tif, and `A01/*.tif` gives A01."""
    body, ending = posixpath.splitext(pattern)
    if ome := _OME_ENDING.search(pattern):
        body, ending = pattern[: ome.start()], ome[0]
    steps = [_GAP_AND_SEPARATOR.sub("", step) for step in body.split("/")]
    return "/".join(filter(None, steps)) + (ending if steps[-1] else "")


def _by_ome(sources: Sequence[Source], project: bool) -> list[Source | FieldOfView]:
    groups: defaultdict[object, list[tuple[Any, Source]]] = defaultdict(list)
    for place, source in enumerate(sources):
        is_candidate = len(sources) > 1 and _OME_ENDING.search(source.name)  # other files are not opened
        field, order = (_ome_field(source, project) if is_candidate else None) or (place, None)
        groups[field].append((order, source))
    pictures: list[Source | FieldOfView] = []
    for members in groups.values():
        files = tuple(source for _, source in sorted(members, key=lambda member: member[0]))
        pictures.append(FieldOfView(files[0].name, "", files) if len(files) > 1 else files[0])
    return pictures


def _ome_field(source: Source, project: bool) -> tuple[object, object] | None:
    """What a file has in common with the other files of its pictures, and its place among them."""
    import tifffile

    from cso_ray.io.microscopy import read_ome

    # A file that cannot be read fails later, alone and by name.
    with (
        suppress(InputError),
        as_input_error(source.name),
        source.open() as file,
        tifffile.TiffFile(file, name="") as tiff,
    ):
        planes = [
            ((number, plane.time, 0 if project else plane.z), plane)
            for number, image in enumerate(read_ome(tiff, source.name))
            for plane in image.planes
        ]
        if pictures := frozenset(picture for picture, plane in planes if plane.is_own):
            files = frozenset(plane.file for picture, plane in planes if picture in pictures)
            first = min((plane.channel, plane.z) for _, plane in planes if plane.is_own)
            return (posixpath.dirname(source.name), pictures, files), first
    return None


def _named(pictures: Sequence[Source | FieldOfView]) -> list[Source | FieldOfView]:
    """Each field with a name and a stem of its own."""
    if not any(isinstance(picture, FieldOfView) for picture in pictures):
        return list(pictures)
    uses = Counter(picture.name for picture in pictures)
    names = [picture.name if uses[picture.name] == 1 else files_of(picture)[0].name for picture in pictures]
    stems = unique_stems([re.sub(r"^(\.\./)+", "", name) for name in names])
    return [
        picture._replace(name=name, stem=stem) if isinstance(picture, FieldOfView) else replace(picture, stem=stem)
        for picture, name, stem in zip(pictures, names, stems, strict=True)
    ]
