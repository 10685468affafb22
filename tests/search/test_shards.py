import io
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from cso_ray import cluster_table
from cso_ray.io.discovery import find_inputs
from cso_ray.parallel import parts
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search import shards
from cso_ray.settings.table import TableSettings
from cso_ray.tasks import table
from cso_ray.tasks.job import Job


@pytest.fixture
def small_memory(monkeypatch):
    monkeypatch.setattr(shards, "HELD_CELLS", 1000)
    monkeypatch.setattr(shards, "CORESET_CELLS", 8 * 1500)


def write_shards(folder, rows, count=4):
    random = np.random.default_rng(0)
    numbers = random.normal(0, 3, (6, 3))[np.sort(random.integers(0, 6, rows))] + random.normal(size=(rows, 3))
    numbers[-5:] += 500  # a far group that a uniform draw would miss
    for at, part in enumerate(np.array_split(numbers, count)):
        np.save(folder / f"part-{at}.npy", part)
    return numbers


@pytest.mark.parametrize("objective", ["squared", "distance"])
def test_shards_too_large_to_hold_are_labelled_and_costed_exactly(tmp_path, small_memory, objective):
    numbers = write_shards(tmp_path, 20_000)
    result = cluster_table(tmp_path, 7, objective=objective, effort="quick")
    result.save(tmp_path / "out")
    written = np.vstack([np.load(tmp_path / f"out/rows/part-{at}.npy") for at in range(4)])
    distances = np.linalg.norm(numbers[:, None] - result.centres, axis=2)
    np.testing.assert_array_equal(written[:, :4], np.column_stack([numbers, distances.argmin(axis=1) + 1]))
    np.testing.assert_array_equal(result.counts, np.bincount(distances.argmin(axis=1)))
    assert pd.unique(written[:, 3]).tolist() == [1, 2, 3, 4, 5, 6, 7]
    assert result.cost == pytest.approx((distances.min(axis=1) ** (2 if objective == "squared" else 1)).sum())
    assert result.cost < 1.003 * cluster_table(numbers, 7, objective=objective).cost


def test_a_value_that_the_coreset_misses_still_gets_its_class(tmp_path, small_memory):
    for at in range(2):
        np.save(tmp_path / f"{at}.npy", np.append(np.full(50_000, 100.0 * at), 1))
    result = cluster_table(tmp_path, 3)
    assert (result.counts.tolist(), result.cost) == ([50_000, 2, 50_000], 0)


def test_the_rows_are_never_held(tmp_path, small_memory):
    size = write_shards(tmp_path, 600_000, 60).nbytes
    cluster_table(tmp_path / "part-0.npy", 2, effort="quick").save(tmp_path / "warm")
    tracemalloc.start()
    cluster_table(tmp_path, 7, effort="quick", workers=1).save(tmp_path / "out")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < size / 3


class ElsewherePool:
    """Workers that get copies of their calls, and whose disk holds none of the driver's files."""

    backend, share, host = "ray", LocalPool.share, LocalPool.host

    def __init__(self, workers):
        self.workers = workers

    def map(self, function, items, *shared):
        for item in items:
            call = pickle.loads(pickle.dumps((function, *shared, item)))
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(parts, "disk_version", lambda part: None)
                answer = call[0](*call[1:])
            if function is parts._visit:
                assert isinstance(answer, parts._Unseen) or parts.sources_in(item[1])[0].content is not None
            yield answer


def test_the_answer_does_not_depend_on_where_the_workers_are(tmp_path, small_memory):
    write_shards(tmp_path, 8000)
    sources, settings = find_inputs([tmp_path], (".npy",)), TableSettings(k=5, effort="quick", scale="standard")
    one, *others = (
        table.run(Job("table", sources, settings), Runtime(pool)).solution
        for pool in (LocalPool(1), LocalPool(3), ElsewherePool(2))
    )
    for other in others:
        assert other.cost == one.cost and np.array_equal(other.centres, one.centres)


def test_the_files_are_made_without_the_pool_which_may_have_closed(tmp_path):
    write_shards(tmp_path, 400)
    pool = ElsewherePool(2)
    outcome = table.run(Job("table", find_inputs([tmp_path], (".npy",)), TableSettings(k=2)), Runtime(pool))
    del pool.workers
    written = [
        np.load(io.BytesIO(b"".join(chunks)))
        for name, chunks in outcome.files(LocalPool(1))
        if name.startswith("rows/")
    ]
    assert sum(map(len, written)) == len(outcome.table()) == 400


def test_each_shard_keeps_its_format_and_a_bad_one_is_named(tmp_path):
    frame = pd.DataFrame({"id": ["01", "02"], "x": [0.5, 10.5], "y": [0, 20]})
    (tmp_path / "a.parquet").write_bytes(b"PAR1 broken")
    frame.to_parquet(tmp_path / "b.parquet")
    frame[:0].to_parquet(tmp_path / "c.parquet")
    frame.iloc[::-1, ::-1].to_csv(tmp_path / "d.csv", sep=";", decimal=",", index=False)
    frame.drop(columns="y").to_csv(tmp_path / "e.csv", index=False)
    result = cluster_table(tmp_path, 2)
    result.save(tmp_path / "out")
    assert [failure.name for failure in result.failures] == ["a.parquet", "e.csv"]
    assert result.classes.tolist() == [1, 2, 2, 1]
    labelled = frame.assign(**{"class": np.int32([1, 2]), "confidence": np.float32(1), "name": ""})
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out/rows/b.parquet"), labelled)
    assert pd.read_parquet(tmp_path / "out/rows/c.parquet").shape == (0, 6)
    assert (tmp_path / "out/rows/d.csv").read_text() == "y;x;id;class;confidence;name\n20;10,5;02;2;1;\n0;0,5;01;1;1;\n"


def test_workers_make_the_same_labelled_files_as_the_driver(tmp_path):
    write_shards(tmp_path, 400)
    outcome = table.run(Job("table", find_inputs([tmp_path], (".npy",)), TableSettings(k=2)), Runtime())
    here = {name: b"".join(chunks) for name, chunks in outcome.files(LocalPool(1)) if name.startswith("rows/")}
    there = {name: whole for name, whole in outcome.files(ElsewherePool(2)) if name.startswith("rows/")}
    assert here == there and len(here) == 4
