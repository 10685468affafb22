"""Running a batch from its file to its summary."""

import os
from collections.abc import Callable
from dataclasses import replace
from typing import Unpack

from cso_ray.batch.folder import OutputFolder, locked
from cso_ray.batch.plan import read_plan
from cso_ray.batch.summary import BatchResult
from cso_ray.batch.units import Label, Plan, Unit
from cso_ray.settings.base import with_options
from cso_ray.settings.options import PlaceOptions
from cso_ray.settings.search import PlaceSettings

Progress = Callable[[str, float | None], None]

_UPLOADED_FOLDER = "/runtime_resources/working_dir_files/"


@with_options(PlaceSettings)
def run_batch(
    path: str | os.PathLike[str],
    *,
    output: str | os.PathLike[str] | None = None,
    progress: Progress | None = None,
    **place: Unpack[PlaceOptions],
) -> BatchResult:
    """Run what is missing, failed or changed in a YAML batch.

    Parameters
    ----------
    path : path
        The batch file.
    output : path, optional
        A folder or an s3:// URL, instead of the file's own.
    progress : callable, optional
        Called with a stage's name and the share of it that is done, or None.
    **place
        `backend`, `workers`, `address` and `wait`, instead of the file's own.

    Returns
    -------
    result : BatchResult
        A job that fails is listed in its `failures`, not raised.

    Examples
    --------
    >>> run_batch("configs/letters.yaml", output="results/batch").failures
    []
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
    from cso_ray.batch.remote.outbox import Relay
    from cso_ray.parallel.ray.job import this_job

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
        from cso_ray.batch.execute import execute

        with folder.adding(labels):
            calls = execute(pending, folder, place, progress)
    rows = folder.summarise(labels)
    return BatchResult(folder.location, rows, len(labels) - len(pending), calls, folder.notes)
