"""A batch's output folder: what it already holds, and one run at a time to add to it."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property
from hashlib import sha256
from pathlib import Path

from cso_ray.batch.clustering import Clustering, ClusteringKey
from cso_ray.batch.identity import Identities
from cso_ray.batch.journal import Journal, JournalEntry
from cso_ray.batch.summary import SummaryRow, summary_files, summary_rows
from cso_ray.errors import InputError
from cso_ray.io.checkpoints import FolderCheckpoints
from cso_ray.io.disk import Disk
from cso_ray.io.locks import StillLocked, holding
from cso_ray.io.publish import Content, publish
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import etags, published_names
from cso_ray.parallel.runtime import Progress
from cso_ray.settings.batch import SUMMARY_FILES


class OutputFolder:
    def __init__(self, location: str) -> None:
        self.location = location
        self.journal = Journal(location)
        self.identities = Identities()
        self.notes: list[str] = []  # on the edited files that this run has kept
        self.checkpoint_root = f"{location}/{PRIVATE}/checkpoints"
        if set(published_names(location)) - set(SUMMARY_FILES):
            raise InputError(f"{location} holds the result of a single run; choose another output for the batch.")

    def pending(self, clusterings: list[Clustering]) -> list[Clustering]:
        """The clusterings that are missing, failed or changed. Their entries are dropped, in memory only."""
        pending: dict[str, Clustering] = {}
        for clustering in clusterings:
            if clustering.after in pending or not self._is_done(clustering):
                earlier = self.journal.entries.pop(clustering.folder, None)
                after = clustering.after if clustering.after in pending else None
                pending[clustering.folder] = replace(clustering, after=after, fatal=bool(earlier and earlier.fatal))
        return list(pending.values())

    def _is_done(self, clustering: Clustering) -> bool:
        entry = self.journal.entries.get(clustering.folder)
        if entry is None or entry.error or not entry.files:
            return False
        mark = self._etags.get if is_url(self.location) else _size_on_disk
        if any(mark(f"{self.location}/{entry.folder}/{name}") != written for name, written in entry.files.items()):
            return False
        if (stamp := self.identities.stamp(clustering.job)) == entry.stamp:
            return True
        self.journal.entries[entry.folder] = entry.model_copy(update={"stamp": stamp})
        return self.identities.fingerprint(clustering.job) == entry.fingerprint

    @cached_property
    def _etags(self) -> dict[str, str]:
        return etags(self.location)

    def checkpoints(self, clustering: Clustering) -> FolderCheckpoints:
        return FolderCheckpoints(f"{self.checkpoint_root}/{sha256(clustering.folder.encode()).hexdigest()[:32]}")

    def record(self, *entries: JournalEntry) -> None:
        self.journal.add(*entries)

    def summarise(self, keys: list[ClusteringKey]) -> list[SummaryRow]:
        """Bring the journal, summary.csv and the index page up to date."""
        rows = summary_rows(keys, self.journal.entries)
        self.journal.rewrite()
        self.notes += publish(self.location, summary_files(rows))
        return rows

    @contextmanager
    def adding(self, keys: list[ClusteringKey]) -> Iterator[None]:
        """Keep the summary true if the work within is cut short: it never lists a result that is being replaced."""
        self.summarise(keys)
        try:
            yield
        except BaseException:
            with suppress(InputError):
                self.summarise(keys)
            raise


@contextmanager
def locked(location: str, wait: float, progress: Progress) -> Iterator[None]:
    """Wait for any other run on this folder. The lock of a run that dies is lifted.

    A bucket needs none: each result is swapped in under its own lease, and the journal knows it by its ETags.
    """
    waiting = cache(lambda: progress(f"Waiting for another run on {location}, for at most {wait:g} s", None))
    with ExitStack() as stack:
        if not is_url(location):
            with as_input_error(f"The output {location} cannot be written"):
                try:
                    stack.enter_context(holding(Disk(location), f"{PRIVATE}/batch.lock", wait, waiting))
                except StillLocked:
                    raise InputError(
                        f"Another run is still writing to {location} after {wait:g} s; try again when it ends."
                    ) from None
        yield


def save(location: str, files: Iterable[tuple[str, Content]]) -> tuple[dict[str, str], list[str]]:
    """Publish one result.

    Returns each file's size or ETag, by which a later run knows that it is whole, and notes on edited files.
    """
    notes = publish(location, files)
    mark = etags(location).get if is_url(location) else _size_on_disk
    return {name: mark(f"{location}/{name}") or "" for name in published_names(location)}, notes


def _size_on_disk(path: str) -> str | None:
    try:
        return str(Path(path).lstat().st_size)
    except OSError:
        return None
