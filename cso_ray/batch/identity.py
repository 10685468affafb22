"""Whether a clustering is the one that was done before."""

import json
from collections.abc import Callable
from functools import cache
from hashlib import file_digest, sha256
from pathlib import Path

from cso_ray.batch.units import Unit
from cso_ray.io.small_files import bucket_marks
from cso_ray.io.storage import is_url


class Identities:
    """Two hashes of a unit's settings and files. Each file is looked at once per run.

    The stamp takes only sizes and times, so an untouched batch is not read again. The fingerprint takes the content, so
    a batch that was moved, copied or run elsewhere is not done again.
    """

    def __init__(self) -> None:
        self._listing = cache(lambda url: bucket_marks(url, depth=1))
        self._status = cache(self._read_status)
        self._content = cache(self._read_content)

    def stamp(self, unit: Unit) -> str:
        return _hash(unit, self._status)

    def fingerprint(self, unit: Unit) -> str:
        return _hash(unit, self._content)

    def size(self, unit: Unit) -> int:
        """The bytes that would travel with it; workers read from a bucket by themselves."""
        return sum(int(self._status(file.location)[0]) for file in unit.files())

    def forget(self) -> None:
        """Look again: the batch has written files that later jobs read."""
        for remembered in self._listing, self._status, self._content:
            remembered.cache_clear()

    def _read_status(self, location: str) -> tuple[int | str, ...]:
        if is_url(location):
            return 0, self._listing(location.rpartition("/")[0]).get(location, "")
        try:
            status = Path(location).stat()
        except OSError:
            return (0,)
        return status.st_size, status.st_mtime_ns, status.st_ctime_ns

    def _read_content(self, location: str) -> object:
        if is_url(location):
            return self._status(location)
        try:
            with Path(location).open("rb") as file:
                return file_digest(file, "sha256").hexdigest()
        except OSError:
            return None  # The job itself will tell why.


def _hash(unit: Unit, describe: Callable[[str], object]) -> str:
    # With `apply`, an option that is given its default value still overrides the model's.
    options = unit.settings.model_dump(
        mode="json", exclude=set(unit.aids), exclude_unset=True, exclude_defaults=unit.model is None
    )
    files = [(file.name, file.stem, describe(file.location)) for file in unit.files()]
    parts = unit.task, options, len(unit.sources), sorted(unit.aids), files
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]
