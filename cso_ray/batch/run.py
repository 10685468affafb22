"""Running a batch from its file to its summary."""

import os
from dataclasses import replace
from typing import Unpack

from cso_ray.batch.clustering import BatchPlan, Clustering, ClusteringKey
from cso_ray.batch.folder import OutputFolder, locked
from cso_ray.batch.plan import read_plan
from cso_ray.batch.summary import BatchResult
from cso_ray.parallel.runtime import Progress, no_progress
from cso_ray.settings.base import with_options
from cso_ray.settings.options import PlaceOptions
from cso_ray.settings.search import PlaceSettings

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
    progress = progress or no_progress
    with locked(plan.output, plan.place.wait, progress):
        if _UPLOADED_FOLDER in plan.output and "RAY_JOB_CONFIG_JSON_ENV_VAR" in os.environ:
            return _within_upload(plan, progress)
        folder = OutputFolder(plan.output)
        return complete(folder.pending(plan.clusterings), plan.keys, folder, plan.place, progress)


def _within_upload(plan: BatchPlan, progress: Progress) -> BatchResult:
    """Ray deletes a job's uploaded folder in time, so results that are written there are also kept for `fetch`."""
    from cso_ray.batch.remote.outbox import OutboxFolder
    from cso_ray.parallel.ray.job import this_job

    with this_job() as job:
        folder = OutboxFolder(plan.output, job.outbox, plan.keys, {})
        pending = folder.pending(plan.clusterings)
        for key in plan.keys:
            if entry := folder.journal.entries.get(key.folder):
                folder.send(entry)
        result = complete(pending, plan.keys, folder, plan.place, progress)
    where = f"That folder is on the cluster; `cso-ray fetch {job.id}` brings the results to you."
    return replace(result, notes=[*result.notes, where])


def complete(
    pending: list[Clustering],
    keys: list[ClusteringKey],
    folder: OutputFolder,
    place: PlaceSettings,
    progress: Progress,
) -> BatchResult:
    calls = {}
    if pending:
        # Imported only now: a finished batch needs neither numpy nor the readers.
        from cso_ray.batch.execute import execute

        with folder.adding(keys):
            calls = execute(pending, folder, place, progress)
    rows = folder.summarise(keys)
    return BatchResult(folder.location, rows, len(keys) - len(pending), calls, folder.notes)
