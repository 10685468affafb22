"""One clustering of a batch, and the plan that lists them all."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from cso_ray.io.sources import Source
from cso_ray.settings.search import PlaceSettings
from cso_ray.tasks.job import Job


class ClusteringKey(NamedTuple):
    """What the summary calls a clustering."""

    folder: str  # within the output; it identifies the clustering
    job: str
    input: str
    note: str = ""  # what the job's folders and globs passed over


@dataclass(frozen=True)
class Clustering:
    key: ClusteringKey
    job: Job
    after: str | None = None  # the folder of the clustering that makes the model, while that has yet to run
    fatal: bool = False  # it ended its worker in the last run, so it is kept out of the driver

    @property
    def folder(self) -> str:
        return self.key.folder

    def existing_files(self) -> list[Source]:
        """The job's files, without a model that the batch has yet to make."""
        return (replace(self.job, model_file=None) if self.after else self.job).files()

    def with_files(self, change: Callable[[Source], Source]) -> "Clustering":
        return replace(self, job=self.job.with_files(change))


@dataclass(frozen=True)
class BatchPlan:
    output: str  # an absolute path or an s3:// URL
    place: PlaceSettings
    clusterings: list[Clustering]

    @property
    def keys(self) -> list[ClusteringKey]:
        return [clustering.key for clustering in self.clusterings]
