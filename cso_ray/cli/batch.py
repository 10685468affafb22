"""The commands for batches: run here, or submit to a cluster and look after the job."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from cso_ray.cli import display
from cso_ray.cli.display import complain, say
from cso_ray.cli.flags import GROUPS, MAIN, with_flags
from cso_ray.errors import ClusterError
from cso_ray.report.words import counted
from cso_ray.settings.search import PlaceSettings

if TYPE_CHECKING:
    from cso_ray.batch import BatchResult
    from cso_ray.batch.clustering import BatchPlan
    from cso_ray.parallel.runtime import Progress

LINE_SECONDS = 3
FAILURES_SHOWN = 20


def _option(text: str, **details: Any) -> Parameter:
    return Parameter(help=text, group=GROUPS[MAIN], **details)


BatchFile = Annotated[str, Parameter(help="The YAML file.")]
JobId = Annotated[str, Parameter(help="The id that submit printed.")]
Output = Annotated[str | None, _option("Instead of the batch's own output.", alias="-o", metavar="FOLDER")]
DryRun = Annotated[bool, _option("Check the batch and list what would run.", negative=(), show_default=False)]
Detach = Annotated[bool, _option("Print the job's id and leave it running.", negative=(), show_default=False)]
Address = Annotated[str, _option("The head's dashboard, such as http://HOST:8265.", metavar="URL")]
Workers = Annotated[int | None, _option("The most Ray workers to use; by default one per CPU.", metavar="N")]
Wait = Annotated[float | None, _option(PlaceSettings.model_fields["wait"].description or "", metavar="NUMBER")]


@with_flags(PlaceSettings)
def run(batch: BatchFile, /, *, output: Output = None, dry_run: DryRun = False, **place: Any) -> int:
    from cso_ray.batch import run_batch
    from cso_ray.batch.plan import read_plan

    if dry_run:
        return _list(read_plan(batch, output, **place))
    with batch_progress() as progress:
        result = run_batch(batch, output=output, progress=progress, **place)
    return _conclude(result)


def submit(
    batch: BatchFile,
    /,
    *,
    address: Address,
    output: Output = None,
    detach: Detach = False,
    workers: Workers = None,
    wait: Wait = None,
) -> int:
    from cso_ray.batch.plan import read_plan
    from cso_ray.batch.remote import client
    from cso_ray.parallel.ray.dashboard import Dashboard

    place = {name: value for name, value in {"workers": workers, "wait": wait}.items() if value is not None}
    plan = read_plan(batch, output, **place)
    dashboard = Dashboard(address)
    with batch_progress() as progress:
        job = client.send(plan, dashboard, progress)
    if not isinstance(job, str):
        return _conclude(job)
    say(f"Submitted as {job}")
    later = f"Look after it with `cso-ray status {job} --address {address}`, and fetch or stop in the same way."
    if detach:
        say(later)
        return 0
    try:
        dashboard.follow(job, plan.place.wait, say)
    except (KeyboardInterrupt, ClusterError):
        complain(f"The job may still be running. {later}")
        raise
    return fetch(job, address=address)


def status(job: JobId, /, *, address: Address) -> None:
    from cso_ray.parallel.ray.dashboard import Dashboard

    dashboard = Dashboard(address)
    say(f"{job}: {dashboard.state(job).status}")
    for line in dashboard.lines(job)[-5:]:
        say(f"  {line}")


def fetch(job: JobId, /, *, address: Address, output: Output = None) -> int:
    from cso_ray.batch.remote import client
    from cso_ray.parallel.ray.dashboard import Dashboard

    dashboard = Dashboard(address)
    state = dashboard.state(job)
    with batch_progress() as progress:
        result = client.fetch(job, dashboard, output, progress)
    outcome = _conclude(result)
    if state.exit_code == 2:
        raise ClusterError(client.failure_message(dashboard, job))
    if outcome and state.exit_code not in (0, 1):
        complain(f"The job {'is still running' if not state.ended else 'ended early; submit again to do the rest'}.")
    return outcome


def stop(job: JobId, /, *, address: Address) -> None:
    from cso_ray.parallel.ray.dashboard import Dashboard

    dashboard = Dashboard(address)
    dashboard.stop(job)
    say(f"{job}: {dashboard.follow(job, wait=0).status}. `fetch` brings back what it has finished.")


@contextmanager
def batch_progress() -> Iterator["Progress"]:
    """The usual display, started only if there is work. A log gets the running count every few seconds."""
    with ExitStack() as stack:
        opened = cache(lambda: stack.enter_context(display.progress()))
        pause = 0 if sys.stdout.isatty() else LINE_SECONDS
        shown_at = -float(pause)

        def show(stage: str, share: float | None) -> None:
            nonlocal shown_at
            if share is None:
                opened()(stage, share)
            elif share == 1 or monotonic() - shown_at >= pause:
                shown_at = monotonic()
                opened()(stage, share)

        yield show


def show_nodes(result: "BatchResult") -> None:
    if result.calls_by_node:
        say("Calls by node: " + ", ".join(f"{node} {calls:,}" for node, calls in sorted(result.calls_by_node.items())))


def _conclude(result: "BatchResult") -> int:
    from cso_ray.batch.summary import UNFINISHED

    failures = [row for row in result.failures if row.error != UNFINISHED]
    for row in failures[:FAILURES_SHOWN]:
        complain(f"{row.job}: {row.error}" if row.input in row.error else f"{row.job}, {row.input}: {row.error}")
    show_nodes(result)
    counts = {
        "done before": result.reused,
        "failed": len(failures),
        "not finished": len(result.failures) - len(failures),
    }
    details = "".join(f", {count:,} {what}" for what, count in counts.items() if count)
    done = len(result.rows) - len(result.failures) - result.reused
    say(f"{counted(len(result.rows), 'clustering')}: {done:,} done{details}.")
    say(f"Results: {result.output}/index.html and summary.csv")
    for note in result.notes:
        say(note)
    return int(bool(result.failures))


def _list(plan: "BatchPlan") -> int:
    from cso_ray.batch.folder import OutputFolder
    from cso_ray.batch.summary import batch_notes, summary_rows

    folder = OutputFolder(plan.output)
    pending = folder.pending(plan.clusterings)
    for clustering in pending:
        job = clustering.job
        inputs = job.inputs[0].name if len(job.inputs) == 1 else counted(len(job.inputs), "file")
        say(f"{clustering.folder}: {'apply' if job.model_file else job.task}, {inputs}")
    say(f"{len(pending):,} of {counted(len(plan.clusterings), 'clustering')} would run, into {plan.output}.")
    for note in batch_notes(summary_rows(plan.keys, folder.journal.entries)):
        say(note)
    return 0
