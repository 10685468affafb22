"""The submitter's part: send what is still to do, and merge what comes back into the output folder."""

import io
import secrets
import shlex
import sys
import tempfile
import time
from base64 import b64decode
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO

from cso_ray.batch.clustering import BatchPlan
from cso_ray.batch.folder import OutputFolder, locked
from cso_ray.batch.plan import located
from cso_ray.batch.remote.bundle import Bundle
from cso_ray.batch.remote.outbox import NOT_WHOLE, PRINTED, Damaged, Download, read_header, receive
from cso_ray.batch.summary import BatchResult, summary_rows
from cso_ray.errors import ClusterError, InputError
from cso_ray.io.protection import protect_inputs
from cso_ray.io.release import this_release
from cso_ray.io.storage import is_url
from cso_ray.parallel.ray.dashboard import POLL_SECONDS, Dashboard, JobState, NoFileServer
from cso_ray.parallel.runtime import Progress
from cso_ray.settings.search import PlaceSettings

_OUTPUT = "cso_ray_output"
_NOTES = "cso_ray_notes"  # what `send` has to tell, for `fetch` to pass on
_COMPLAINT = "cso-ray: "


def send(plan: BatchPlan, dashboard: Dashboard, progress: Progress) -> str | BatchResult:
    """Start the batch's pending clusterings as a job and return its id; or, if there are none, the result."""
    with locked(plan.output, plan.place.wait, progress):
        folder = OutputFolder(plan.output)
        pending = folder.pending(plan.clusterings)
        bundle = Bundle.of(plan, pending)
        rows = folder.summarise(plan.keys)
    if not pending:
        return BatchResult(plan.output, rows, len(rows), notes=folder.notes)
    job = f"cso-ray-{secrets.token_hex(4)}"
    try:
        with tempfile.TemporaryDirectory() as scratch:
            for number, (part, share) in enumerate(bundle.parts(Path(scratch), job), 1):
                progress("Sending the inputs", share)
                step = f"{job}-upload-{number}"
                dashboard.start(step, _on_head("stage", job, this_release()), upload=str(part))
                if dashboard.follow(step, plan.place.wait).status != "succeeded":
                    raise ClusterError(failure_message(dashboard, step))
        dashboard.start(job, _on_head("work"), metadata={_OUTPUT: plan.output, _NOTES: "\n".join(folder.notes)})
    except BaseException:
        with suppress(ClusterError):
            _clear(dashboard, job)
        raise
    return job


def fetch(job: str, dashboard: Dashboard, output: str | None, progress: Progress) -> BatchResult:
    """Bring back what the job has finished so far. Once all has arrived, the cluster's copy is removed."""
    state = dashboard.state(job)
    own = state.metadata.get(_OUTPUT, f"results/{job}")
    if output and (is_url(own) or is_url(output)):
        raise InputError(f"This job's results go to {own}, and fetch does not copy to or from a bucket.")
    location = located(output or own, Path.cwd())
    notes = state.metadata.get(_NOTES, "").splitlines()
    try:
        with ExitStack() as stack:
            stream = _open_outbox(dashboard, job, state, stack)
            if stream is None:
                raise ClusterError(_why_no_results(dashboard, job, state, own))
            keys, inputs = read_header(outbox := Download(stream))
            if is_url(location):
                return BatchResult(location, summary_rows(keys, OutputFolder(location).journal.entries), notes=notes)
            if location != own:  # that one was checked before the batch was sent
                protect_inputs([location, *(f"{location}/{key.folder}" for key in keys)], inputs)
            with locked(location, PlaceSettings.checked().wait, progress):
                folder = OutputFolder(location)
                with folder.adding(keys):
                    for number, _ in enumerate(receive(outbox, folder), 1):
                        progress("Fetching the results", number / len(keys))
                rows = folder.summarise(keys)
        notes += _clear_fetched(dashboard, job, outbox.digest.hexdigest()) if state.ended else []
    except Damaged:
        raise ClusterError(f"{NOT_WHOLE} Fetch {job} again.") from None
    return BatchResult(location, rows, notes=folder.notes + notes)


def _open_outbox(dashboard: Dashboard, job: str, state: JobState, stack: ExitStack) -> IO[bytes] | None:
    try:
        return stack.enter_context(dashboard.download(job, state))
    except NoFileServer:  # A job's output still arrives, though as text and all at once.
        dashboard.start(step := f"{job}-print-{secrets.token_hex(4)}", _on_head("print", job))
        while not (printing := dashboard.state(step)).ended:
            time.sleep(POLL_SECONDS)
        if printing.status != "succeeded":
            raise ClusterError(failure_message(dashboard, step)) from None
        parts = [b64decode(line.removeprefix(PRINTED)) for line in dashboard.lines(step) if line.startswith(PRINTED)]
        return io.BytesIO(b"".join(parts)) if parts else None


def _clear_fetched(dashboard: Dashboard, job: str, digest: str) -> list[str]:
    """Have the head check the download, and only then remove its copy. Returns a note if it could not be asked."""
    try:
        step = _clear(dashboard, job, digest)
        if dashboard.follow(step, wait=0).status == "succeeded":
            return []
        if failure_message(dashboard, step) == NOT_WHOLE:
            raise Damaged
    except ClusterError:
        pass
    return [f"The cluster did not confirm that all of {job} has arrived, and may still hold its results."]


def failure_message(dashboard: Dashboard, job: str) -> str:
    """Why a job failed, in its own sentence if it left one."""
    last = next(reversed(dashboard.lines(job)), "")
    if last.startswith(_COMPLAINT):
        return last.removeprefix(_COMPLAINT)
    return f"The job {job} ended early on the cluster" + (f", after: {last}" if last else ".")


def _why_no_results(dashboard: Dashboard, job: str, state: JobState, output: str) -> str:
    if not state.ended:
        return f"The job {job} has no results yet."
    if state.exit_code in (0, 1):
        return f"The cluster holds no results of {job}; an earlier fetch, by default to {output}, removes them."
    return failure_message(dashboard, job)


def _clear(dashboard: Dashboard, job: str, digest: str = "") -> str:
    """Returns the id of the job that does it. Ray takes an id only once, and a fetch may be repeated."""
    dashboard.start(step := f"{job}-clear-{secrets.token_hex(4)}", _on_head("clear", job, digest))
    return step


def _on_head(*arguments: str) -> str:
    """A shell command for the first Python on the head that has cso-ray: one at this one's path, or one on its PATH."""
    missing = (
        f"{_COMPLAINT}The head has no Python with cso-ray: install it, with its Python on the PATH of `ray start`."
    )
    return (
        f"for python in {shlex.quote(sys.executable)} python python3; do "
        f'"$python" -c "import cso_ray" 2>/dev/null && exec "$python" -m cso_ray.cli.head {shlex.join(arguments)}; '
        f"done; echo {shlex.quote(missing)}; exit 2"
    )
