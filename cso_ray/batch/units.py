"""One clustering of a batch, and the plan that lists them all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from cso_ray.io.sources import Source
from cso_ray.settings.base import Settings
from cso_ray.settings.search import PlaceSettings

Aids = dict[str, list[Source]]  # the files of the options truth and mask


class Label(NamedTuple):
    folder: str  # within the output; it identifies the clustering
    job: str
    input: str
    note: str = ""  # what the job's folders and globs passed over


@dataclass(frozen=True)
class Unit:
    label: Label
    task: str
    settings: Settings
    sources: list[Source]
    given: list[str]  # what the result calls its inputs
    aids: Aids = field(default_factory=dict)
    model: Source | None = None
    after: str | None = None  # the folder of the clustering that makes the model, while that has yet to run
    fatal: bool = False  # it ended its worker in the last run, so it is kept out of the driver

    def files(self) -> Iterator[Source]:
        yield from self.sources
        for sources in self.aids.values():
            yield from sources
        if self.model:
            yield self.model

    def with_files(self, change: Callable[[Source], Source]) -> "Unit":
        return replace(
            self,
            sources=[change(source) for source in self.sources],
            aids={option: [change(source) for source in sources] for option, sources in self.aids.items()},
            model=self.model and change(self.model),
        )


@dataclass(frozen=True)
class Plan:
    output: str  # an absolute path or an s3:// URL
    place: PlaceSettings
    units: list[Unit]

    @property
    def labels(self) -> list[Label]:
        return [unit.label for unit in self.units]
