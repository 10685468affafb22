"""Running a batch from its file to its summary."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from cso_ray.jobs.batch.folder import OutputFolder, locked
from cso_ray.jobs.batch.plan import read_plan
from cso_ray.jobs.batch.summary import BatchResult
from cso_ray.jobs.batch.units import Label, Plan, Unit
from cso_ray.settings.search import PlaceSettings

Progress = Callable[[str, float | None], None]

_UPLOADED_FOLDER = "/runtime_resources/working_dir_files/"


def run_batch(
    path: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **place: Any,
) -> BatchResult:
    """Run what is missing, failed or changed in a YAML batch. A job that fails is told in the result, not raised.

    `output`, and `backend`, `workers`, `address` and `wait`, override the file's. `progress` is called with a stage's
    name and the share of it that is done, or None.
    """
    plan = read_plan(path, output, **place)
    tell = progress or (lambda stage, share: None)
    with locked(plan.output, plan.place.wait, tell):
        if _UPLOADED_FOLDER in plan.output and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
            return _within_upload(plan, tell)
        folder = OutputFolder(plan.output)
        return complete(folder.pending(plan.units), plan.labels, folder, plan.place, tell)


def _within_upload(plan: Plan, progress: Progress) -> BatchResult:
    """Ray deletes a job's uploaded folder in time, so results that are written there are also kept for `fetch`."""
    from cso_ray.distributed.job import this_job
    from cso_ray.jobs.submit.outbox import Relay

    with this_job() as job:
        folder = Relay(plan.output, job.outbox, plan.labels, {})
        pending = folder.pending(plan.units)
        for label in plan.labels:
            if entry := folder.journal.entries.get(label.folder):
                folder.relay(entry)
        result = complete(pending, plan.labels, folder, plan.place, progress)
    where = f"That folder is on the cluster; `cso-ray fetch {job.id}` brings the results to you."
    return replace(result, notes=[*result.notes, where])


def complete(
    pending: list[Unit],
    labels: list[Label],
    folder: OutputFolder,
    place: PlaceSettings,
    progress: Progress,
) -> BatchResult:
    calls = {}
    if pending:
        # Imported only now: a finished batch needs neither numba nor the readers.
        from cso_ray.jobs.batch.execute import execute

        with folder.adding(labels):
            calls = execute(pending, folder, place, progress)
    rows = folder.summarise(labels)
    return BatchResult(folder.location, rows, len(labels) - len(pending), calls, folder.notes)
