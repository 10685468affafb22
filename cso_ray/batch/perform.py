"""Doing one clustering, wherever that happens."""

import errno
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import Literal, NamedTuple

from cso_ray.batch.clustering import Clustering
from cso_ray.batch.disk_probe import DiskProbe
from cso_ray.batch.folder import save
from cso_ray.batch.groups import GROUP_SECONDS
from cso_ray.batch.identity import Identities
from cso_ray.batch.journal import JournalEntry
from cso_ray.errors import ClusterError, Failure, InputError
from cso_ray.io.checkpoints import FolderCheckpoints
from cso_ray.io.pictures import read_pictures
from cso_ray.io.publish import Content
from cso_ray.io.release import this_release
from cso_ray.io.sources import Source, disk_version
from cso_ray.io.storage import reason
from cso_ray.parallel.driver_files import FileNeeded
from cso_ray.parallel.lost import LOST, WorkerLost
from cso_ray.parallel.parts import packed, sources_in
from cso_ray.parallel.pool import LocalPool, usable_cores
from cso_ray.parallel.runtime import Runtime
from cso_ray.report.outputs import outputs
from cso_ray.tasks.job import run_job
from cso_ray.tasks.outcome import Outcome

_FAILURES_NAMED = 5
_MOST_BYTES_BACK = 16 << 20


class WorkItem(NamedTuple):
    clustering: Clustering
    entry: JournalEntry | None  # to be filled in; None: the worker reads the files from the disk, and hashes them
    destination: str | None  # None: the files go back with the answer
    checkpoints: FolderCheckpoints | None = None


class WorkResult(NamedTuple):
    entry: JournalEntry
    files: list[tuple[str, Content]] | None = None
    notes: Sequence[str] = ()  # on the edited files that saving has kept


class _WithinWorker(LocalPool):
    """A Ray worker runs a whole job on its one CPU."""

    backend: Literal["local", "ray"] = "ray"


def perform_on_worker(probe: DiskProbe | None, group: list[WorkItem]) -> list[WorkResult]:
    """Do a group's items, until one has files that this worker does not see or the group proves slow.

    The probe tells whether the destinations are on a disk that this worker shares.
    """
    if probe and not probe.is_seen():
        group = [WorkItem(item.clustering, item.entry, None) for item in group]
    started, results, identities = perf_counter(), [], Identities()
    for item in group:
        if item.entry is None:
            if not all(map(_is_seen, item.clustering.job.files())):
                break
            item = item._replace(entry=identities.entry(item.clustering))
        try:
            results.append(perform(item, Runtime(_WithinWorker(1))))
        except FileNeeded:
            if results:  # They would be lost with the call. This item asks again as the first of its next group.
                break
            raise
        carried_back = sum(len(part) for one in results for _, part in one.files or () if isinstance(part, bytes))
        if perf_counter() - started > 2 * GROUP_SECONDS or carried_back > _MOST_BYTES_BACK:
            break
    return results


def _is_seen(file: Source) -> bool:
    """Whether this machine has, at its path, the very file that the driver found."""
    seen = disk_version(file.location)
    return bool(seen and file.version and not seen.differs(file.version))


def perform(item: WorkItem, runtime: Runtime) -> WorkResult:
    """Any failure of the job itself ends up in the entry."""
    assert item.entry is not None
    started = perf_counter()
    try:
        outcome = _outcome(item.clustering, item.destination, replace(runtime, checkpoints=item.checkpoints))
        files = outputs(outcome, min(runtime.pool.workers, usable_cores()))
        written, notes = save(item.destination, files) if item.destination else ({}, [])
        carried_back = None if item.destination else [(name, _whole(content)) for name, content in files]
        if item.checkpoints:
            item.checkpoints.clear()
    except Exception as error:
        entry = failed(item.clustering.folder, error)
        return WorkResult(entry.model_copy(update={"error": _as_given(entry.error, item.clustering.job.files())}))
    named = [failure.message for failure in outcome.failures[:_FAILURES_NAMED]]
    if unnamed := len(outcome.failures) - len(named):
        named.append(f"{unnamed:,} more are listed in result.json.")
    facts = {"k": len(outcome.counts), "cost": float(outcome.solution.cost), "error": " ".join(named), "files": written}
    facts["release"] = this_release()
    facts["seconds"] = round(perf_counter() - started, 3)
    facts["fatal"] = any(failure.reason == LOST for failure in outcome.failures)
    return WorkResult(item.entry.model_copy(update=facts), carried_back, notes)


def decode(picture: Source) -> None:
    for _ in read_pictures(picture):
        pass


def failed(folder: str, error: BaseException) -> JournalEntry:
    """The entry of a failed job. An error that would fail every other job too is raised instead."""
    causes = error, error.__context__
    if isinstance(error, ClusterError) or any(getattr(c, "errno", 0) in (errno.ENOSPC, errno.EDQUOT) for c in causes):
        raise error
    text = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {reason(error)}."
    return JournalEntry(folder=folder, error=text.encode(errors="replace").decode(), fatal=text == LOST)


def _outcome(clustering: Clustering, destination: str | None, runtime: Runtime) -> Outcome:
    """Run the job, leaving out each input that ends its worker every time."""
    sources, fatal = clustering.job.inputs, []
    while True:
        try:
            outcome = run_job(replace(clustering.job, inputs=sources, earlier=destination), runtime)
        except WorkerLost as lost:
            culprits = _fatal_inputs(clustering, sources, lost.item, runtime)
            if len(culprits) in (0, len(sources)):
                raise
            sources = [source for source in sources if source not in culprits]
            fatal += [Failure(source.name, LOST) for source in culprits]
        else:
            by_name = {source.name: source for source in sources}
            failures = [
                Failure(name, _as_given(why, [by_name[name]]) if name in by_name else why)
                for name, why in outcome.failures
            ]
            notes = [clustering.key.note, *outcome.notes] if clustering.key.note else outcome.notes
            return replace(outcome, notes=notes, failures=failures + fatal)


def _fatal_inputs(clustering: Clustering, sources: list[Source], lost: object, runtime: Runtime) -> list[Source]:
    """The inputs that ended a call's worker. Where it had several, each is tried on a worker by itself."""
    held = {source.location for source in sources_in(lost)}
    suspects = [source for source in sources if source.location in held]

    def is_fatal(source: Source) -> bool:
        alone = replace(clustering, job=replace(clustering.job, inputs=[source]))
        item = WorkItem(alone.with_files(packed), JournalEntry(folder=""), None)
        try:
            list(runtime.pool.map(perform_on_worker, [[item]], None))
        except WorkerLost:
            return True
        return False

    return suspects if len(suspects) == 1 else list(filter(is_fatal, suspects))


def _whole(content: Content) -> Content:
    return content if isinstance(content, bytes | Path) else b"".join(content)


def _as_given(message: str, files: Iterable[Source]) -> str:
    """A library's message may hold a file's whole path, and so the user's name."""
    for file in files:
        message = message.replace(file.location, file.given)
    return message
