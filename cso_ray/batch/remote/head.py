"""The head's part in a submitted batch. Each function runs as a Ray job of its own."""

import glob
import shutil
from base64 import b64encode
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path

from cso_ray.batch.remote.bundle import PART, Bundle
from cso_ray.batch.remote.outbox import NOT_WHOLE, PRINTED, OutboxFolder
from cso_ray.batch.run import complete
from cso_ray.batch.summary import BatchResult
from cso_ray.errors import ClusterError
from cso_ray.io.release import this_release
from cso_ray.io.storage import is_url
from cso_ray.parallel.ray.job import RayJob, this_job
from cso_ray.parallel.runtime import Progress


def stage(batch: str, release: str) -> None:
    """Add the piece that came in this job's working folder to the batch's bundle."""
    if release != this_release():
        raise ClusterError("The head has another release of cso-ray than the submitter: install the same one on both.")
    with this_job() as job:
        spool = _spool(job._replace(id=batch))
        spool.mkdir(mode=0o700, parents=True, exist_ok=True)
        with Path(PART).open("rb") as part, (spool / "bundle.zip").open("ab") as bundle:
            shutil.copyfileobj(part, bundle)
        Path(PART).unlink()


def work(progress: Progress) -> BatchResult:
    """Run the bundle that was staged for this job. The result has the rows of its clusterings only."""
    with this_job() as job:
        spool = _spool(job)
        try:
            bundle = Bundle.unpacked(spool / "bundle.zip")
            plan = bundle.plan
            output = plan.output if is_url(plan.output) else str(spool / "results")
            origins = {str(spool / member): location for location, member in bundle.members.items()}
            folder = OutboxFolder(output, job.outbox, bundle.keys, origins)
            keys = bundle.keys if is_url(output) else plan.keys
            if not is_url(output):  # They outlast this job, for the next submit of the same batch.
                folder.checkpoint_root = str(spool.with_name(sha256(plan.output.encode()).hexdigest()))
            place = plan.place.changed(backend="ray", address=None)
            result = complete(bundle.clusterings_in(spool, output), keys, folder, place, progress)
            for note in folder.notes:
                progress(note, None)
            return result
        finally:
            shutil.rmtree(spool, ignore_errors=True)


def print_outbox(batch: str) -> None:
    with this_job() as job, suppress(FileNotFoundError), job._replace(id=batch).outbox.open("rb") as file:
        while part := file.read(1 << 20):
            print(PRINTED + b64encode(part).decode(), flush=True)


def clear(batch: str, digest: str = "") -> None:
    """Remove what a batch has left on the head. If it has results, `digest` must show that all have been fetched."""
    with this_job() as job:
        outbox = job._replace(id=batch).outbox
        with suppress(FileNotFoundError), outbox.open("rb") as file:
            if file_digest(file, "sha256").hexdigest() != digest:
                raise ClusterError(NOT_WHOLE)
        for copy in outbox, *(job.session / "logs").glob(f"job-driver-{glob.escape(batch)}-print-*.log"):
            copy.unlink(missing_ok=True)
        shutil.rmtree(_spool(job._replace(id=batch)), ignore_errors=True)


def _spool(job: RayJob) -> Path:
    return job.session / "cso-ray" / job.outbox.stem
