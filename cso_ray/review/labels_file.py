"""RESULT/labels.csv, which the app changes one edit at a time while other tabs or programs may change it too."""

from collections import Counter
from collections.abc import Callable
from itertools import count
from typing import NamedTuple

from cso_ray.io.disk import Disk
from cso_ray.io.labels import Label, labels_bytes, read_labels
from cso_ray.io.locks import holding
from cso_ray.io.sources import Source
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error

NAME = "labels.csv"
_LOCK = f"{PRIVATE}/labels-lock"


class Difference(NamedTuple):
    added: list[Label]
    removed: list[Label]

    def undone(self, labels: list[Label]) -> list[Label]:
        """The labels without this edit. Where a later edit has labelled the same place, that label stays."""
        added = set(self.added)
        kept = [label for label in labels if label not in added]
        taken = {label._replace(name="") for label in kept}
        return kept + [label for label in self.removed if label._replace(name="") not in taken]


class LabelsFile:
    """It is read afresh for every edit, and so holds no state that another writer could outdate."""

    def __init__(self, folder: str, task: str, inherited: list[Label]) -> None:
        """`inherited` are the labels of another file that the run was given. The first edit copies them in."""
        self._disk, self._task = Disk(folder), task
        self._inherited = [label._replace(line=0) for label in inherited]
        self._parsed: tuple[bytes, list[Label]] = b"", []

    def source(self, content: bytes) -> Source:
        return Source(str(self._disk.root / NAME), NAME, "labels", content)

    def content(self) -> bytes:
        """What the file holds, or will hold after the first edit; empty if there are no labels at all."""
        stored = self._stored()
        if not self._inherited:
            return stored
        return labels_bytes(list(dict.fromkeys([*self.parse(stored), *self._inherited])), self._task)

    def read(self) -> list[Label]:
        return self.parse(self.content())

    def change(self, edit: Callable[[list[Label]], list[Label]]) -> Difference:
        with as_input_error(f"{NAME} cannot be written"), holding(self._disk, _LOCK):
            before = self.read()
            content = labels_bytes(list(dict.fromkeys(edit(before))), self._task)
            self._keep_original()
            after = self.parse(content)  # refuses what a run would refuse
            self._disk.write(NAME, content)
            self._inherited = []
        return Difference(list(Counter(after) - Counter(before)), list(Counter(before) - Counter(after)))

    def _stored(self) -> bytes:
        with as_input_error(f"{NAME} cannot be read"):
            return self._disk.read(NAME) or b""

    def parse(self, content: bytes) -> list[Label]:
        if content != (parsed := self._parsed)[0]:
            labels = read_labels(self.source(content), self._task) if content else []
            parsed = self._parsed = content, [label._replace(line=0) for label in labels]
        return parsed[1]

    def _keep_original(self) -> None:
        """A file that the user wrote may have columns and notes of its own, which writing it anew would lose."""
        stored = self._stored()
        if stored and stored != labels_bytes(self.parse(stored), self._task):
            names = (f"labels.original{f'-{number}' * (number > 1)}.csv" for number in count(1))
            self._disk.create(next(name for name in names if not self._disk.has(name)), stored)
