"""What travels to a cluster and back."""

import io
import json
import re
import shlex
import zipfile
from contextlib import nullcontext

import pytest
from sheets import answers

from cso_ray import InputError
from cso_ray.batch.folder import OutputFolder
from cso_ray.batch.plan import read_plan
from cso_ray.batch.remote import bundle, client, head
from cso_ray.batch.remote.outbox import Download, OutboxFolder, read_header, receive
from cso_ray.batch.run import complete
from cso_ray.errors import ClusterError
from cso_ray.io.publish import publish
from cso_ray.parallel.ray.dashboard import JobState
from cso_ray.parallel.ray.job import RayJob
from cso_ray.parallel.runtime import no_progress


def test_only_the_files_of_pending_clusterings_are_sent(batch, sheets, tmp_path, monkeypatch):
    files = sheets(3)
    (tmp_path / "sheets" / "private.txt").write_text("not for the cluster")
    plan = read_plan(batch({"name": "each", "each": True}))
    monkeypatch.setattr(bundle, "PART_BYTES", 5000)
    parts = bundle.Bundle.of(plan, plan.clusterings[1:]).parts(tmp_path, "job")
    pieces = [(part / bundle.PART).read_bytes() for part, _ in parts]
    with zipfile.ZipFile(io.BytesIO(b"".join(pieces))) as whole:
        assert [whole.read(name) for name in whole.namelist()[1:]] == [file.read_bytes() for file in files[1:]]
    assert len(pieces) > 1
    monkeypatch.setattr(bundle, "MAX_UPLOAD_BYTES", 100)
    with pytest.raises(InputError, match="past the limit"):
        bundle.Bundle.of(plan, plan.clusterings)


def opened(path):
    folder = OutputFolder(str(path))
    folder.summarise([])
    return folder


def test_an_outbox_that_is_cut_short_gives_its_whole_results_only(batch, sheets, tmp_path):
    sheets(2)
    plan = read_plan(batch({"name": "each", "each": True}))
    complete(
        plan.clusterings,
        plan.keys,
        OutboxFolder(plan.output, tmp_path / "outbox", plan.keys, {}),
        plan.place,
        no_progress,
    )
    outbox = Download(io.BytesIO((tmp_path / "outbox").read_bytes()[:-10]))
    assert read_header(outbox)[0] == plan.keys
    assert [entry.folder for entry in receive(outbox, opened(tmp_path / "home"))] == ["each/sheet0"]
    first = {name: value for name, value in answers(tmp_path / "results").items() if "sheet0" in name}
    assert answers(tmp_path / "home") == first and not (tmp_path / "home/each/sheet1").exists()


@pytest.mark.parametrize(("folder", "name"), [("../out", "x"), ("a", "../../out/x")])
def test_a_result_cannot_leave_the_output_folder(tmp_path, folder, name):
    outbox = io.BytesIO(json.dumps({"entry": {"folder": folder}, "parts": {name: 1}}).encode() + b"\nx")
    with pytest.raises(InputError):
        list(receive(Download(outbox), opened(tmp_path / "home")))
    assert not (tmp_path / "out").exists()


class Head:
    """A job server whose job has ended. It runs the head's real `clear`, and serves whatever `served` holds."""

    def __init__(self, plan, session, monkeypatch):
        self.job, self.complaint = RayJob("job", session), None
        monkeypatch.setattr(head, "this_job", lambda: nullcontext(self.job))
        (session / "logs").mkdir(parents=True)
        origins = {file.location: file.location for clustering in plan.clusterings for file in clustering.job.files()}
        folder = OutboxFolder(str(session / "results"), self.job.outbox, plan.keys, origins)
        complete(plan.clusterings, plan.keys, folder, plan.place, no_progress)
        self.output, self.whole = plan.output, self.job.outbox.read_bytes()

    def fetch(self, served, output=None):
        self.served = served
        return client.fetch("job", self, output, no_progress)

    def state(self, job):
        return JobState("succeeded", 0, "node", {"cso_ray_output": self.output})

    def download(self, job, state):
        return nullcontext(io.BytesIO(self.served))

    def start(self, job, command):
        self.complaint = None
        try:
            head.clear(*shlex.split(re.search(r"head clear (.*?);", command)[1]))
        except ClusterError as error:
            self.complaint = f"cso-ray: {error}"

    def follow(self, job, wait):
        return JobState("failed" if self.complaint else "succeeded", None, "node", {})

    def lines(self, job):
        return [self.complaint]


@pytest.fixture
def ended_job(batch, sheets, tmp_path, monkeypatch):
    sheets(2)
    return Head(read_plan(batch({"name": "each", "each": True})), tmp_path / "session", monkeypatch)


def test_the_head_is_cleared_only_of_a_download_that_is_whole(ended_job, tmp_path):
    whole = ended_job.whole
    first, second = (match.start() for match in re.finditer(b'{"entry"', whole))
    cut = [whole[:end] for end in (0, 5, first, first + 5, second - 1, second, second + 5, -1)]
    changed = [whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :] for at in (first, second - 9)]
    for served in [*cut, b"<html>Please sign in</html>\n", *changed]:
        with pytest.raises(ClusterError, match="did not arrive whole"):
            ended_job.fetch(served)
        assert ended_job.job.outbox.exists()
    assert all(file.read_bytes() in whole for file in tmp_path.glob("results/each/sheet0/[a-z]*"))
    result = ended_job.fetch(whole)
    assert not result.failures and not result.notes and not ended_job.job.outbox.exists()
    assert answers(tmp_path / "results") == answers(tmp_path / "session/results")


def test_an_outbox_of_the_first_release_is_fetched(ended_job, tmp_path):
    served = re.sub(rb', "inputs": \[.*?\](?=}\n)|, "crc32": {.*?}(?=}\n)', b"", ended_job.whole)
    assert b'"crc32"' not in served and b"inputs" not in served.partition(b"\n")[0]
    ended_job.job.outbox.write_bytes(served)
    assert not ended_job.fetch(served).failures and not ended_job.job.outbox.exists()


def test_fetch_tells_of_each_edit_that_it_keeps(ended_job, tmp_path):
    ended_job.fetch(ended_job.whole)
    for name in ("summary.csv", "each/sheet1/objects.csv"):
        (tmp_path / "results" / name).write_text("my edit")
    first, second = ended_job.fetch(ended_job.whole).notes
    assert "results/summary.csv.edited" in first and "each/sheet1/objects.csv.edited" in second


def test_fetch_to_another_folder_does_not_replace_the_jobs_inputs(batch, tmp_path, monkeypatch):
    publish(tmp_path / "earlier/points", [("rows.csv", b"x\n1\n2\n8\n9\n")])
    plan = read_plan(batch({"name": "points", "task": "table", "inputs": ["earlier/points/rows.csv"], "k": 2}))
    ended_job = Head(plan, tmp_path / "session", monkeypatch)
    with pytest.raises(InputError, match="would replace"):
        ended_job.fetch(ended_job.whole, str(tmp_path / "earlier"))
