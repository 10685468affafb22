"""Which picture a mask or a line of a truth file belongs to."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import cycle
from pathlib import PurePosixPath
from typing import Any, TypeVar

from cso_ray.errors import InputError
from cso_ray.io.fields import files_of
from cso_ray.io.pictures import Origin
from cso_ray.io.sources import Source
from cso_ray.io.suffixes import PICTURE_SUFFIXES

Input = TypeVar("Input", bound=Origin)

# What Cellpose, ilastik, Fiji and we put after a picture's name.
_MASK_ENDING = re.compile(
    r"[._ -]((cp_)?masks?|labels?|objects|seg|(simple[ _])?segmentation|object[ _](identities|predictions))$"
)
_CELLPOSE_BY_PRODUCT = re.compile(r"_(cp_output|(cp_)?outlines|flows|dp|cellprob)$")


class Names:
    """Finds a file by its name, written with more or fewer folders, in any case, and with any picture's suffix.

    With `same_folders`, plate1/a.png never stands for plate2/a.png.
    """

    def __init__(self, names: Iterable[str], *, masks: bool = False, same_folders: bool = False) -> None:
        self._paths = [_path(name) for name in names]
        self._by_stem = defaultdict(list)
        for index, path in enumerate(self._paths):
            stem = _stem(path)
            for key in {stem, _MASK_ENDING.sub("", stem) if masks else stem}:
                self._by_stem[key].append(index)
        self._exact = {} if masks else {path: index for index, path in enumerate(self._paths)}
        self._masks, self._same_folders = masks, same_folders

    def find(self, name: str) -> int | None:
        """The index of the file that shares most with the name. A tie is an error."""
        path = _path(name)
        if path in self._exact and len(self._exact) == len(self._paths):
            return self._exact[path]

        def likeness(index: int) -> tuple[int, bool, bool]:
            other = self._paths[index]
            folders = zip(path.parent.parts[::-1], other.parent.parts[::-1], strict=False)
            # A file that is named as a mask goes before one of the picture's own name, which may be a copy of it.
            is_named_well = (_stem(other) == _stem(path)) != self._masks
            return sum(ours == theirs for ours, theirs in folders), is_named_well, other.name == path.name

        found = self._by_stem.get(_stem(path), [])
        if self._same_folders and len(path.parts) > 1:
            found = [index for index in found if self._paths[index].parts[-2:-1] in ((), path.parts[-2:-1])]
        ranked = sorted(found, key=likeness, reverse=True)
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            raise InputError(f"{name} could go with {self._paths[ranked[0]]} or with {self._paths[ranked[1]]}.")
        return ranked[0] if ranked else None


def match_masks(pictures: Sequence[Input], masks: Sequence[Any], location: str) -> list[tuple[Input, Any]]:
    """Each picture with its mask: the one file that `location` names, or else the one of the same stem.

    Pictures and masks may lie in one folder. The masks, and Cellpose's other files, are then left out of the pictures.
    """
    if not isinstance(masks[0], Source):  # arrays
        if len(masks) not in (1, len(pictures)):
            raise InputError(f"There are {len(masks)} masks for {len(pictures)} pictures.")
        return list(zip(pictures, cycle(masks)))
    stems = {_stem(_path(picture.name)) for picture in pictures}
    files = [os.path.realpath(own[0].location) if (own := files_of(picture)) else None for picture in pictures]
    mask_files = [os.path.realpath(mask.location) for mask in masks]
    by_file = set(mask_files)
    if len(masks) == 1 and location.lower().endswith(PICTURE_SUFFIXES) and "*" not in location:
        pairs = [(picture, masks[0]) for picture, file in zip(pictures, files, strict=True) if file not in by_file]
        if not pairs:
            raise InputError(f"{pictures[0].name} cannot be its own mask.")
        return list(pairs)

    def is_picture(name: str, file: str | None) -> bool:
        stem = _stem(_path(name))
        endings = (_CELLPOSE_BY_PRODUCT, _MASK_ENDING) if file in by_file else (_CELLPOSE_BY_PRODUCT,)
        return not any(ending.sub("", stem) != stem and ending.sub("", stem) in stems for ending in endings)

    kept = [(picture, file) for picture, file in zip(pictures, files, strict=True) if is_picture(picture.name, file)]
    used = {os.path.realpath(file.location) for picture, _ in kept for file in files_of(picture)}
    others = [mask for file, mask in zip(mask_files, masks, strict=True) if file not in used]
    names = Names((mask.name for mask in others), masks=True)

    def mask_of(picture: Input) -> Any:  # a mask may be named after the channel that it was made from
        found = (names.find(named.name) for named in (picture, *files_of(picture)))
        return next((others[at] for at in found if at is not None), None)

    return [(picture, mask_of(picture)) for picture, _ in kept]


def _path(name: str) -> PurePosixPath:
    return PurePosixPath(unicodedata.normalize("NFC", name).casefold().replace("\\", "/"))


def _stem(path: PurePosixPath) -> str:
    return path.stem if path.suffix in PICTURE_SUFFIXES else path.name
