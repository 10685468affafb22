"""Spreading a batch over one pool: whole clusterings first, their files and islands when they are too few."""

from dataclasses import replace
from functools import cache, partial
from threading import Event
from typing import TYPE_CHECKING, cast

from cso_ray.batch.clustering import Clustering
from cso_ray.batch.disk_probe import DiskProbe
from cso_ray.batch.folder import OutputFolder, save
from cso_ray.batch.groups import JobGroups
from cso_ray.batch.journal import JournalEntry
from cso_ray.batch.perform import WorkItem, WorkResult, decode, failed, perform, perform_on_worker
from cso_ray.errors import InputError
from cso_ray.io.sources import Source
from cso_ray.io.storage import is_url
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.lost import WorkerLost
from cso_ray.parallel.parts import packed
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.ray.session import inside_ray
from cso_ray.parallel.runtime import Progress, Runtime
from cso_ray.settings.search import PlaceSettings

if TYPE_CHECKING:
    from cso_ray.parallel.ray.pool import RayPool

# The most that one worker is sent at once; a larger job spreads its files and islands instead.
WHOLE_BYTES = 256 << 20
WHOLE_FILES = 1000
# Fewer jobs than this, if they cannot fill the pool, run one after another, each on the whole pool.
FEW_JOBS = 4

# Rough costs, which only decide whether Ray is worth starting.
_RAY_START_SECONDS = 8
_JOB_SECONDS = 0.1
_FILE_SECONDS = 0.002


def execute(todo: list[Clustering], folder: OutputFolder, place: PlaceSettings, progress: Progress) -> dict[str, int]:
    """Do the clusterings and record each as it ends. Returns the calls that each Ray node answered."""
    large = worth_ray(todo, place.workers or usable_cores()) or any(clustering.fatal for clustering in todo)
    with open_runtime(place, large=large or inside_ray(), progress=progress) as runtime:
        run = _Run(folder, runtime, len(todo))
        while todo:
            waiting = {clustering.folder for clustering in todo}
            run.do([clustering for clustering in todo if clustering.after not in waiting])
            todo = [clustering for clustering in todo if clustering.after in waiting]
            folder.identities.forget()
        folder.notes += getattr(runtime.pool, "notes", [])
        return dict(getattr(runtime.pool, "calls_by_node", {}))


def worth_ray(clusterings: list[Clustering], cores: int) -> bool:
    """Threads run the kernels in parallel, but the GIL serialises the Python of each job and each file."""
    serial_seconds = sum(_JOB_SECONDS + _FILE_SECONDS * len(clustering.job.inputs) for clustering in clusterings)
    return serial_seconds * (1 - 1 / cores) > _RAY_START_SECONDS


class _Run:
    def __init__(self, folder: OutputFolder, runtime: Runtime, total: int) -> None:
        self._folder, self._runtime, self._total = folder, runtime, total
        self._done = self._failed = 0
        self._stopping = Event()
        self._shared_disk = True  # until a worker misses a file

    def do(self, clusterings: list[Clustering]) -> None:
        whole: list[Clustering] = []
        spread: list[Clustering] = []
        for clustering in clusterings:
            if (after := clustering.after) and not self._folder.journal.entries[after].files:
                entry = JournalEntry(folder=clustering.folder, error=f"Its model's job, {after}, failed.")
                self._record(WorkResult(entry))
            else:
                (spread if self._needs_pool(clustering, len(clusterings)) else whole).append(clustering)
        self._show_progress()
        if self._runtime.pool.backend == "ray":
            spread += self._on_workers(whole)
        else:
            self._on_threads(whole)
        for clustering in spread:
            self._record(self._spread(clustering))

    def _needs_pool(self, clustering: Clustering, jobs: int) -> bool:
        job, files = clustering.job, len(clustering.job.inputs)
        if clustering.fatal:
            return files > 1
        if jobs == 1 or files > WHOLE_FILES or self._folder.identities.size(job) > WHOLE_BYTES:
            return True
        if getattr(job.settings, "folders", None) == "link":
            return True  # A worker has the pictures' bytes, but no files to link to.
        if job.task == "table" and files > 1 and is_url(job.inputs[0].location):
            return True  # shards of any size
        return jobs < min(self._runtime.pool.workers, max(FEW_JOBS, files))

    def _work_item(self, clustering: Clustering, *, hashed: bool = True) -> WorkItem:
        entry = self._folder.identities.entry(clustering) if hashed else None
        destination = f"{self._folder.location}/{clustering.folder}"
        return WorkItem(clustering, entry, destination, self._folder.checkpoints(clustering))

    def _spread(self, clustering: Clustering) -> WorkResult:
        """Run the job in this process, which spreads its files and islands over the whole pool."""
        item, pool = self._work_item(clustering), self._runtime.pool
        if pool.backend == "ray" and clustering.job.task == "pixels" and len(clustering.job.inputs) == 1:
            # `pixels` decodes a lone picture in this process, so a worker first shows that this is safe.
            try:
                list(pool.map(decode, [packed(clustering.job.inputs[0])]))
            except InputError as error:
                return WorkResult(failed(clustering.folder, error))
        return perform(item, replace(self._runtime, progress=self._progress_of(clustering)))

    def _on_threads(self, clusterings: list[Clustering]) -> None:
        def stop_if_asked(stage: str, share: float | None) -> None:
            if self._stopping.is_set():
                raise KeyboardInterrupt

        alone = Runtime(LocalPool(1), stop_if_asked)
        items = map(self._work_item, clusterings)
        try:
            for result in self._runtime.pool.map(lambda item: perform(item, alone), items):
                self._record(result)
        except BaseException:
            self._stopping.set()
            raise

    def _on_workers(self, clusterings: list[Clustering]) -> list[Clustering]:
        """Returns the jobs of several files that ended their worker: spread out, only the file at fault will fail."""
        fatal, pool = [], cast("RayPool", self._runtime.pool)
        probe = None if is_url(self._folder.location) else DiskProbe.written_to(self._folder.location)
        groups = JobGroups(clusterings, lambda: pool.workers, lambda one: self._folder.identities.size(one.job))
        for group, answer in pool.as_completed(partial(perform_on_worker, probe), groups, self._work_items):
            if not isinstance(answer, BaseException):
                self._record(*map(self._saved, answer))
                self._shared_disk &= bool(answer)
                groups.put_back(group[len(answer) :])
                if seconds := [result.entry.seconds for result in answer if result.entry.seconds is not None]:
                    groups.timed(group[0], sum(seconds) / len(seconds))
            elif len(group) > 1:
                groups.put_back(group, alone=True)
            elif isinstance(answer, WorkerLost) and len(group[0].job.inputs) > 1:
                fatal += group
            else:
                self._record(WorkResult(failed(group[0].folder, answer)))
        return fatal

    def _work_items(self, group: list[Clustering]) -> list[WorkItem]:
        if self._shared_disk and all(file.is_on_disk and file.version for one in group for file in one.job.files()):
            return [self._work_item(clustering, hashed=False) for clustering in group]
        pack = cache(Source.packed)  # A model, or the input of a sweep, is read and sent once.
        return [self._work_item(clustering.with_files(pack)) for clustering in group]

    def _saved(self, answer: WorkResult) -> WorkResult:
        entry, files, _ = answer
        if files is None:
            return answer
        try:
            written, notes = save(f"{self._folder.location}/{entry.folder}", files)
        except InputError as error:
            return WorkResult(failed(entry.folder, error))
        return WorkResult(entry.model_copy(update={"files": written}), None, notes)

    def _record(self, *results: WorkResult) -> None:
        entries = []
        for entry, _, notes in results:
            self._folder.notes += notes
            self._done += 1
            self._failed += bool(entry.error)
            # The summary is made to be shared, and the output's own path holds the user's name.
            error = entry.error.replace(f"{self._folder.location}/", "")
            entries.append(entry.model_copy(update={"error": error}) if error else entry)
        self._folder.record(*entries)
        self._show_progress()

    def _show_progress(self) -> None:
        failures = f", {self._failed:,} failed" if self._failed else ""
        self._runtime.progress(f"Clusterings: {self._done:,} of {self._total:,}{failures}", self._done / self._total)

    def _progress_of(self, clustering: Clustering) -> Progress:
        heading = f"{clustering.folder} ({self._done + 1:,} of {self._total:,})"
        return lambda stage, share: self._runtime.progress(f"{heading}: {stage}", share)
