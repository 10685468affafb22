"""Each task names its stage before the work starts."""

import numpy as np
import pytest

from cso_ray.io.discovery import find_inputs
from cso_ray.io.sources import Source
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.tasks.job import TASKS, Job, run_job, suffixes


class Stopped(BaseException):
    pass


def test_a_stage_is_shown_before_its_first_part_and_after_each():
    events = []
    parts = Parts(["a", "b"], Runtime(LocalPool(1), lambda *shown: events.append(shown)))
    list(parts.map("Stage", lambda _, item: events.append(item)))
    assert events == [("Stage", None), "a", ("Stage", 0.5), "b", ("Stage", 1)]


@pytest.mark.parametrize(
    ("task", "stage"),
    [("objects", "Finding objects"), ("pixels", "Reading"), ("images", "Reading pictures"), ("table", "Reading")],
)
def test_a_stage_is_shown_before_a_lone_file_is_opened(task, stage, letters, tmp_path, monkeypatch):
    def stop(shown, share):
        raise Stopped(shown)

    np.savetxt(table := tmp_path / "rows.csv", np.eye(3), delimiter=",")
    job = Job(task, find_inputs([table if task == "table" else letters], suffixes(task)), TASKS[task]())
    monkeypatch.delattr(Source, "open")
    monkeypatch.delattr(Source, "read")
    with pytest.raises(Stopped, match=f"^{stage}$"):
        run_job(job, Runtime(progress=stop))
