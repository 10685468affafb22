"""Islands on regions of C_gd."""

import naive
import numpy as np
import pytest

from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search import checkpoint, regions
from cso_ray.search.coordinator import Coordinator, Elite
from cso_ray.search.solve import solve
from cso_ray.settings.search import SearchSettings
from tests.search.test_multilevel import Store

ROWS = np.random.default_rng(0).normal(size=(4000, 2))


def search(rows=ROWS, k=200, runtime=None, start=None, weights=None, **options):
    return solve(rows, k, SearchSettings(**options), runtime or Runtime(LocalPool(1)), start=start, weights=weights)


@pytest.mark.parametrize("paired", [False, True])
@pytest.mark.parametrize("count", [2, 7, 16])
def test_a_cut_shares_out_all_centres_evenly_and_differs_by_seed(count, paired):
    coordinator, errors = Coordinator({0: Elite(ROWS[:203], 1.0)}), ROWS[:203, 0] if paired else None
    one, other = (coordinator.cut(0, count, errors, np.random.SeedSequence(seed)) for seed in (0, 1))
    assert sorted(np.concatenate(one)) == list(range(203))
    assert len(one) == count and np.ptp([len(region) for region in one]) <= 2
    assert any(set(first) != set(second) for first, second in zip(one, other, strict=True))


@pytest.mark.parametrize(
    ("columns", "options"),
    [(2, {}), (2, {"islands": 40}), (3, {"restarts": 2}), (12, {"objective": "distance"}), (100, {})],
)
def test_the_answer_is_exact_and_ignores_the_thread_count(columns, options):
    rows, weights = naive.blobs(1500, columns, 9, spread=3), np.random.default_rng(0).random(1500) + 0.1
    options = {"islands": 4, "effort": "quick", "weights": weights} | options
    one, two = (search(rows, 150, Runtime(LocalPool(threads)), **options) for threads in (1, 2))
    np.testing.assert_array_equal(one.centres, two.centres)
    np.testing.assert_array_equal(one.labels, naive.labels(rows, one.centres))
    assert (one.work, one.span, len(set(one.labels))) == (two.work, two.span, 150)
    assert one.cost == pytest.approx(naive.cost(rows, one.centres, weights, "objective" not in options))
    assert one.cost <= min(record.cost for record in one.history) * (1 + 1e-9)


def test_islands_shorten_the_span_to_one_islands_cost():
    one = search(k=400, islands=1, generations=100)
    for islands, share in (4, 3), (16, 5):  # longer searches gain more
        many = search(k=400, islands=islands, target_cost=one.cost, generations=2000)
        assert many.cost <= one.cost and many.span < one.span / share and many.work < 1.6 * one.work
        assert len({record.island for record in many.history}) == islands
        assert all(counts["accepted"] for counts in many.moves.values())


def test_centres_move_between_distant_regions():
    truth = np.arange(3000) % 150
    places = np.column_stack([np.arange(150) // 10, np.arange(150) % 10]) * 50.0
    rows = places[truth] + ROWS[:3000]
    crowded = rows[truth < 40][:150]
    best = naive.cost(rows, naive.means(rows, np.ones(3000), truth, 150)) * (1 + 1e-9)
    assert search(rows, 150, start=crowded, islands=6, generations=200, target_cost=best).cost <= best


def test_the_default_islands_grow_with_k_and_not_with_the_workers():
    found = [search(k=k, runtime=Runtime(LocalPool(9)), generations=1).resolved["islands"] for k in (50, 400, 1200)]
    assert found == [2, 6, 18]


def test_one_island_takes_regions_in_turn_where_its_steps_would_be_long(monkeypatch):
    monkeypatch.setattr(regions, "_LONGEST_PASS", 5e5)
    found = search(islands=1, generations=8)
    assert {record.island for record in found.history} == {0}
    assert found.moves["migration"]["tried"] >= 4 * 4 and found.span == pytest.approx(found.work)


def test_known_centres_are_a_start():
    best = search()
    assert search(start=best.centres, generations=1, seed=5).cost <= best.cost * (1 + 1e-9)
    assert search(start=best.centres[:30]).cost < 1.03 * best.cost


@pytest.mark.parametrize("distinct", [201, 230])
def test_repeated_rows_leave_no_class_empty(distinct):
    found = search(ROWS[:distinct].repeat(5, axis=0), islands=8)
    assert len(set(found.labels)) == len(found.centres) == 200


@pytest.mark.parametrize("epochs", [1, 5])
def test_an_interrupted_search_resumes_and_ends_alike(epochs, monkeypatch):
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    store, options, shares = Store(), {"generations": 40, "islands": 4, "restarts": 2}, []

    def interrupt(_, share):
        shares.append(share)
        if len(shares) > epochs + 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        search(runtime=Runtime(progress=interrupt, checkpoints=store), **options)
    after, whole = [], []
    resumed = search(runtime=Runtime(progress=lambda *call: after.append(call), checkpoints=store), **options)
    undisturbed = search(runtime=Runtime(progress=lambda *call: whole.append(call)), **options)
    assert len(after) == len(whole) - epochs
    np.testing.assert_array_equal(resumed.centres, undisturbed.centres)
    assert resumed.moves == undisturbed.moves
