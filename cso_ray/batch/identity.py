"""Whether a clustering is the one that was done before."""

import json
from collections.abc import Callable
from functools import cache
from hashlib import sha256

from cso_ray.batch.clustering import Clustering
from cso_ray.batch.journal import JournalEntry
from cso_ray.errors import InputError
from cso_ray.io.sources import Source, disk_version
from cso_ray.io.storage import is_url
from cso_ray.io.store import etags
from cso_ray.tasks.job import Job


class Identities:
    """Two hashes of a job's settings and files. Each file is looked at once per run.

    The stamp takes only sizes and times, so an untouched batch is not read again. The fingerprint takes the content, so
    a batch that was moved, copied or run elsewhere is not done again.
    """

    def __init__(self) -> None:
        self._listing = cache(lambda url: etags(url, depth=1))
        self._version = cache(disk_version)
        self._status = cache(self._read_status)
        self._content = cache(self._read_content)

    def stamp(self, job: Job) -> str:
        return _hash(job, self._status)

    def fingerprint(self, job: Job) -> str:
        return _hash(job, self._content)

    def entry(self, clustering: Clustering) -> JournalEntry:
        """A journal entry with both hashes, to be filled in."""
        job = clustering.job
        return JournalEntry(folder=clustering.folder, stamp=self.stamp(job), fingerprint=self.fingerprint(job))

    def size(self, job: Job) -> int:
        """The bytes that would travel with it; workers read from a bucket by themselves."""
        files = [file for file in job.files() if not is_url(file.location)]
        return sum(file.version.size if file.version else int(self._status(file.location)[0]) for file in files)

    def forget(self) -> None:
        """Look again: the batch has written files that later jobs read."""
        for remembered in self._listing, self._version, self._status, self._content:
            remembered.cache_clear()

    def _read_status(self, location: str) -> tuple[int | str, ...]:
        if is_url(location):
            return 0, self._listing(location.rpartition("/")[0]).get(location, "")
        version = self._version(location)
        return (version.size, version.modified, version.status_changed) if version else (0,)

    def _read_content(self, location: str) -> object:
        if is_url(location):
            return self._status(location)
        try:
            return Source(location, location, "", version=self._version(location)).digest()
        except InputError:
            return None  # The job itself will tell why.


def _hash(job: Job, describe: Callable[[str], object]) -> str:
    # With `apply`, an option that is given its default value still overrides the model's.
    options = job.settings.model_dump(
        mode="json", exclude=set(job.side_inputs), exclude_unset=True, exclude_defaults=job.model_file is None
    )
    files = [(file.name, file.stem, describe(file.location)) for file in job.files()]
    parts = job.task, options, len(job.inputs), sorted(job.side_inputs), files
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
