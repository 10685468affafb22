"""Spreading a batch over one pool: whole clusterings first, their files and islands when they are too few."""

from collections.abc import Iterator
from dataclasses import replace
from threading import Event
from typing import TYPE_CHECKING, cast

from cso_ray.batch.disk_probe import Beacon
from cso_ray.batch.folder import OutputFolder, save
from cso_ray.batch.journal import Entry
from cso_ray.batch.perform import Answer, Order, decode, failed, perform, perform_on_worker
from cso_ray.batch.units import Unit
from cso_ray.errors import InputError
from cso_ray.io.sources import Source
from cso_ray.io.storage import is_url
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.lost import WorkerLost
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.runtime import Progress, Runtime
from cso_ray.settings.search import PlaceSettings

if TYPE_CHECKING:
    from cso_ray.parallel.ray.pool import RayPool

# The most that one worker is sent at once; a larger job spreads its files and islands instead.
WHOLE_BYTES = 256 << 20
WHOLE_FILES = 1000
# Fewer jobs than this, on a pool that they cannot fill, take turns with all of it.
FEW_JOBS = 4

# Rough costs, which only decide whether Ray is worth starting.
_RAY_START_SECONDS = 8
_JOB_SECONDS = 0.1
_FILE_SECONDS = 0.002


def execute(units: list[Unit], folder: OutputFolder, place: PlaceSettings, progress: Progress) -> dict[str, int]:
    """Do the units and record each as it ends. Returns the calls that each Ray node answered."""
    large = worth_ray(units, place.workers or usable_cores()) or any(unit.fatal for unit in units)
    with open_runtime(place, large=large, progress=progress) as runtime:
        run = _Run(folder, runtime, len(units))
        while units:
            waiting = {unit.label.folder for unit in units}
            run.do([unit for unit in units if unit.after not in waiting])
            units = [unit for unit in units if unit.after in waiting]
            folder.identities.forget()
        return dict(getattr(runtime.pool, "calls_by_node", {}))


def worth_ray(units: list[Unit], cores: int) -> bool:
    """Threads share the heavy loops well, but take turns at each job's and each file's Python."""
    serial_seconds = sum(_JOB_SECONDS + _FILE_SECONDS * len(unit.sources) for unit in units)
    return serial_seconds * (1 - 1 / cores) > _RAY_START_SECONDS


class _Run:
    def __init__(self, folder: OutputFolder, runtime: Runtime, total: int) -> None:
        self._folder, self._runtime, self._total = folder, runtime, total
        self._done = self._failed = 0
        self._stopping = Event()

    def do(self, units: list[Unit]) -> None:
        whole: list[Unit] = []
        spread: list[Unit] = []
        for unit in units:
            if unit.after and not self._folder.journal.entries[unit.after].files:
                self._record(Entry(folder=unit.label.folder, error=f"Its model's job, {unit.after}, failed."))
            else:
                (spread if self._needs_pool(unit, len(units)) else whole).append(unit)
        self._tell()
        if self._runtime.pool.backend == "ray":
            spread += self._on_workers(whole)
        else:
            self._on_threads(whole)
        for unit in spread:
            self._record(self._spread(unit))

    def _needs_pool(self, unit: Unit, jobs: int) -> bool:
        if unit.fatal:
            return len(unit.sources) > 1
        if jobs == 1 or len(unit.sources) > WHOLE_FILES or self._folder.identities.size(unit) > WHOLE_BYTES:
            return True
        if getattr(unit.settings, "folders", None) == "link":
            return True  # A worker has the pictures' bytes, but no files to link to.
        if unit.task == "table" and len(unit.sources) > 1 and is_url(unit.sources[0].location):
            return True  # shards of any size
        return jobs < min(self._runtime.pool.workers, max(FEW_JOBS, len(unit.sources)))

    def _order(self, unit: Unit) -> Order:
        known = self._folder.identities
        entry = Entry(folder=unit.label.folder, stamp=known.stamp(unit), fingerprint=known.fingerprint(unit))
        return Order(unit, entry, f"{self._folder.location}/{unit.label.folder}", self._folder.checkpoints(unit))

    def _spread(self, unit: Unit) -> Entry:
        """Lead the job from this process, with the whole pool behind it."""
        order, pool = self._order(unit), self._runtime.pool
        if pool.backend == "ray" and unit.task == "pixels" and len(unit.sources) == 1:
            # `pixels` decodes a lone picture in this process, so a worker first shows that this is safe.
            try:
                list(pool.map(decode, [unit.sources[0].packed()]))
            except InputError as error:
                return failed(order.entry, error)
        return perform(order, replace(self._runtime, progress=self._progress_of(unit))).entry

    def _on_threads(self, units: list[Unit]) -> None:
        def stop_if_asked(stage: str, share: float | None) -> None:
            if self._stopping.is_set():
                raise KeyboardInterrupt

        alone = Runtime(LocalPool(1), stop_if_asked)
        try:
            for entry in self._runtime.pool.map(lambda order: perform(order, alone).entry, map(self._order, units)):
                self._record(entry)
        except BaseException:
            self._stopping.set()
            raise

    def _on_workers(self, units: list[Unit]) -> list[Unit]:
        """Returns the jobs of several files that ended their worker: spread out, only the file at fault will fail."""
        sent: list[Unit] = []
        fatal = []
        beacon = None if is_url(self._folder.location) else Beacon.lit(self._folder.location)

        def orders() -> Iterator[Order]:
            for unit in units:
                sent.append(unit)
                yield self._order(unit)._replace(unit=unit.with_files(Source.packed), beacon=beacon)

        for index, answer in cast("RayPool", self._runtime.pool).as_completed(perform_on_worker, orders()):
            if isinstance(answer, WorkerLost) and len(sent[index].sources) > 1:
                fatal.append(sent[index])
            elif isinstance(answer, BaseException):
                self._record(failed(Entry(folder=sent[index].label.folder), answer))
            else:
                self._record(self._saved(answer))
        return fatal

    def _saved(self, answer: Answer) -> Entry:
        entry, files = answer
        if files is None:
            return entry
        try:
            return entry.model_copy(update={"files": save(f"{self._folder.location}/{entry.folder}", files)})
        except InputError as error:
            return failed(entry, error)

    def _record(self, entry: Entry) -> None:
        # The summary is made to be shared, and the output's own path holds the user's name.
        self._folder.record(entry.model_copy(update={"error": entry.error.replace(f"{self._folder.location}/", "")}))
        self._done += 1
        self._failed += bool(entry.error)
        self._tell()

    def _tell(self) -> None:
        failures = f", {self._failed:,} failed" if self._failed else ""
        self._runtime.progress(f"Clusterings: {self._done:,} of {self._total:,}{failures}", self._done / self._total)

    def _progress_of(self, unit: Unit) -> Progress:
        heading = f"{unit.label.folder} ({self._done + 1:,} of {self._total:,})"
        return lambda stage, share: self._runtime.progress(f"{heading}: {stage}", share)
