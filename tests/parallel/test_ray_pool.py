"""The pool on a real, private Ray."""

import os
import signal
import sys
import time

import numpy as np
import pytest
import ray
from namespaces import wait_for
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy
from sheets import answers

from cso_ray import CatSwarmClustering, run_batch
from cso_ray.batch.folder import OutputFolder
from cso_ray.batch.plan import read_plan
from cso_ray.errors import ClusterError, InputError
from cso_ray.io.discovery import find_inputs
from cso_ray.io.sources import Source
from cso_ray.parallel.backend import open_runtime
from cso_ray.parallel.parts import Parts
from cso_ray.parallel.pool import LocalPool
from cso_ray.parallel.ray.actors import CoordinatorHost
from cso_ray.parallel.ray.pool import RayPool
from cso_ray.parallel.ray.session import inside_ray, ray_pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search import archipelago
from cso_ray.search.coordinator import Coordinator, Elite
from cso_ray.search.island import advance
from cso_ray.search.solve import solve
from cso_ray.settings.search import PlaceSettings, SearchSettings

POINTS = np.random.default_rng(0).random((400, 2))


@pytest.fixture(scope="module", autouse=True)
def two_cpus():
    """Each pool below finds this Ray running, and uses it as it would a program's own."""
    assert not inside_ray()
    ray.cloudpickle.register_pickle_by_value(sys.modules[__name__])
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        with ray_pool(PlaceSettings(workers=2)):
            assert inside_ray()
            yield
    assert not inside_ray()


def process_id(_):
    time.sleep(0.05)
    return os.getpid()


def started(pool, workers=2):
    """The process ids of the pool's workers, once there are so many."""
    for _ in range(600):
        if len(ids := set(pool.map(process_id, range(2 * workers)))) == workers:
            return ids
    raise AssertionError(f"the pool has {len(ids)} workers")


@pytest.fixture
def pool():
    with ray_pool(PlaceSettings()) as made:
        yield made


def test_one_seed_gives_one_answer_wherever_it_runs():
    def search(pool):
        found = {}
        for algorithm in ("cso", "paper", "ga", "aco", "pso"):
            settings = SearchSettings(algorithm=algorithm, islands=3, restarts=2, generations=6, migration_interval=2)
            solution = solve(POINTS, 12, settings, Runtime(pool))
            assert solution.backend == pool.backend
            found[algorithm] = solution.centres.tobytes(), solution.labels.tobytes(), solution.cost, solution.moves
        return found

    local = search(LocalPool(2))
    for workers in (1, 2):
        with ray_pool(PlaceSettings(workers=workers)) as pool:
            started(pool, workers)
            assert search(pool) == local


def test_islands_in_different_processes_take_up_each_others_best(pool, monkeypatch, tmp_path):
    def witnessed(problem, algorithm, order):
        report = advance(problem, algorithm, order)
        taken = report.island.moves["migration", "accepted"] > order.island.moves["migration", "accepted"]
        with (tmp_path / "epochs").open("a") as log:
            finder, offered = (order.migrant.island, order.migrant.cost) if taken else (-1, 0)
            print(os.getpid(), order.island.index, report.elite.cost, finder, offered, file=log)
        return report

    workers = started(pool)
    monkeypatch.setattr(archipelago, "advance", witnessed)
    solution = solve(POINTS, 30, SearchSettings(islands=4, generations=12, migration_interval=1), Runtime(pool))
    epochs = np.loadtxt(tmp_path / "epochs")
    assert set(epochs[:, 0]) == workers and os.getpid() not in workers
    found_in = {(island, cost): process for process, island, cost, _, _ in epochs[::-1]}
    journeys = [(found_in[finder, cost], process) for process, _, _, finder, cost in epochs if finder >= 0]
    assert len(journeys) == solution.moves["migration"]["accepted"]
    assert any(origin != destination for origin, destination in journeys)


def test_map_keeps_order_draws_lazily_and_passes_errors_on(pool):
    def square(number):
        if number == 40:
            raise InputError("Not forty.")
        time.sleep(0.02 * (number % 3))
        return number**2

    drawn, squares = [], []
    with pytest.raises(InputError) as caught:
        for value in pool.map(square, (drawn.append(n) or n for n in range(10**9))):
            squares.append(value)
            assert len(drawn) - len(squares) <= 6
    assert str(caught.value) == "Not forty." and squares == [n**2 for n in range(40)]
    assert list(pool.map(square, [1, 2])) == [1, 4]


def test_a_shared_value_is_unpacked_once_and_let_go_with_its_handle(tmp_path):
    class Tally(list):
        def __del__(self):
            if self:
                (tmp_path / "released").touch()

    with ray_pool(PlaceSettings(workers=1)) as pool:
        tally = pool.share(Tally())
        assert list(pool.map(lambda seen, item: seen.append(item) or len(seen), "abc", tally)) == [1, 2, 3]
        assert not (tmp_path / "released").exists()
        del tally
        assert list(pool.map(lambda _: (tmp_path / "released").exists(), [0])) == [True]


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_worker_that_goes_silent_is_replaced(pool, monkeypatch):
    frozen = min(started(pool))
    monkeypatch.setattr("cso_ray.parallel.ray.workers.HEARTBEAT_SECONDS", 0.1)
    monkeypatch.setattr("cso_ray.parallel.ray.workers.SILENCE_SECONDS", 2)
    os.kill(frozen, signal.SIGSTOP)
    assert frozen not in set(pool.map(process_id, range(6)))


def test_a_lost_coordinator_is_replaced_from_its_last_answer(pool):
    with pool.host(Coordinator()) as coordinator, pool.host(Coordinator()) as other:
        coordinator(Coordinator.gather, [Elite(POINTS[:2], 1.0, island=3)])
        ray.kill(pool._coordinator.actor)
        assert coordinator(Coordinator.gather, [Elite(POINTS[2:4], 2.0)])[0][1:] == (1.0, 0, 3)
        assert other(Coordinator.gather, [Elite(POINTS[2:4], 2.0)])[0].cost == 2.0


def test_a_coordinator_that_cannot_start_runs_in_the_driver(pool, monkeypatch):
    class Broken(CoordinatorHost):
        def __init__(self):
            raise ModuleNotFoundError("cso_ray")

    monkeypatch.setattr("cso_ray.parallel.ray.coordinator.CoordinatorActor", ray.remote(num_cpus=0)(Broken))
    monkeypatch.setattr("cso_ray.parallel.ray.coordinator.ATTEMPTS", 1)
    with pool.host([]) as call:
        call(list.append, 1)
        assert call(lambda kept: (kept, os.getpid())) == ([1], os.getpid())


def test_a_closed_pool_never_calls_ray(monkeypatch):
    with ray_pool(PlaceSettings()) as pool:
        assert pool.workers == 2
    monkeypatch.setattr("cso_ray.parallel.ray.workers.SURVEY_SECONDS", 0)
    with ray_pool(PlaceSettings()) as rival:
        started(rival)
        assert pool.workers == 2  # a survey would have found the rival
    for use in (lambda: list(pool.map(abs, [1])), lambda: pool.share(1), lambda: pool.host(Coordinator())):
        with pytest.raises(RuntimeError, match="closed"):
            use()


def test_two_pools_share_the_cpus(pool):
    started(pool)
    said = []
    with ray_pool(PlaceSettings(wait=0.1), lambda stage, share: said.append(stage)) as second:
        with pytest.raises(ClusterError, match="no free CPU for 0.1 s"):
            list(second.map(process_id, [0]))
        assert "Waiting for a free CPU" in said[-1]
        assert len(started(pool, 1)) == pool.workers == 1
        second._wait = 120
        assert len(started(second, 1)) == 1
    assert len(started(pool, 2)) == 2


def workers_asked_for():
    return [actor for actor in ray.util.list_named_actors(all_namespaces=True) if actor["namespace"] == "cso-ray"]


def test_waiting_work_asks_for_workers_until_it_is_done(monkeypatch):
    with ray_pool(PlaceSettings(workers=9)) as pool:
        answers = pool.map(process_id, range(60))
        next(answers)
        assert (len(workers_asked_for()), pool.workers) == (9, 2)
        answers.close()
        monkeypatch.setattr("cso_ray.parallel.ray.workers.SURPLUS_SECONDS", 0)
        wait_for(lambda: list(pool.map(abs, [1])) and len(workers_asked_for()) == 1, "the others to be given back")
    wait_for(lambda: not workers_asked_for(), "the last to be given back")


def fitted():
    return CatSwarmClustering(5, random_state=0).fit(POINTS).cost_


def test_a_fit_runs_in_its_process_while_the_program_holds_every_cpu(monkeypatch):
    expected = CatSwarmClustering(5, random_state=0, backend="local").fit(POINTS).cost_
    group = ray.util.placement_group([{"CPU": 2}])
    try:
        inside = PlacementGroupSchedulingStrategy(group, placement_group_capture_child_tasks=True)
        assert ray.get(ray.remote(num_cpus=2, scheduling_strategy=inside)(fitted).remote(), timeout=200) == expected
        assert fitted() == expected
        monkeypatch.setattr("cso_ray.parallel.ray.threads_first.SMALL_JOB_SECONDS", 0)
        assert fitted() == expected
    finally:
        ray.util.remove_placement_group(group)


def test_a_long_job_moves_from_the_programs_process_to_its_ray(monkeypatch):
    with open_runtime(PlaceSettings()) as runtime:
        assert set(runtime.pool.map(process_id, range(4))) == {os.getpid()} and not workers_asked_for()
        monkeypatch.setattr("cso_ray.parallel.ray.threads_first.SMALL_JOB_SECONDS", 0)
        sums = runtime.pool.map(lambda ten, n: (ten + n, process_id(n)), range(3000), runtime.pool.share(10))
        for number, (total, process) in enumerate(sums):
            assert total == number + 10
            if process != os.getpid():
                return
    raise AssertionError("no call reached a worker")


def test_twenty_jobs_of_four_islands_finish_on_two_cpus(batch, tmp_path):
    np.save(tmp_path / "points.npy", POINTS)
    path = batch({"name": "many", "task": "table", "inputs": ["points.npy"], "islands": 4, "seed": [*range(20)]})
    result = run_batch(path)
    assert (len(result.rows), result.failures) == (20, []) and result.calls_by_node
    assert '"backend": "ray"' in (tmp_path / "results/many/seed=7/result.json").read_text()
    run_batch(path, output=tmp_path / "local", backend="local")
    assert answers(tmp_path / "results") == answers(tmp_path / "local")


def deadly(function):
    """The function, in a process where opening poison.png is a crash."""

    def call(*arguments):
        if not hasattr(Source, "poisoned"):
            plain, Source.poisoned = Source.open, True
            Source.open = lambda source, **how: os._exit(1) if source.stem == "poison" else plain(source, **how)
        return function(*arguments)

    return call


def test_an_input_that_ends_every_worker_fails_alone(batch, sheets, monkeypatch):
    plain = RayPool._finished
    monkeypatch.setattr(RayPool, "_finished", lambda pool, f, *rest, **how: plain(pool, deadly(f), *rest, **how))
    files = sheets(4)
    files[1].rename(files[1].with_name("poison.png"))
    pooled = run_batch(batch({"name": "pooled"}))
    assert pooled.rows[0].k == 4 and pooled.rows[0].error.startswith("poison.png: It ended its worker 3 times")
    path = batch({"name": "each", "each": True})
    assert [(row.input, "ended its worker" in row.error) for row in run_batch(path).failures] == [("poison.png", True)]
    plan = read_plan(path)
    assert [clustering.fatal for clustering in OutputFolder(plan.output).pending(plan.clusterings)] == [True]


@pytest.mark.parametrize("shared_disk", [True, False])
def test_a_file_that_changes_between_two_passes_fails_by_name(tmp_path, shared_disk):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text("old")

    def read(index, source):
        return source.read()

    failures = []
    with ray_pool(PlaceSettings(workers=2)) as pool:
        parts = Parts(find_inputs([tmp_path], [".csv"]), Runtime(pool), shared_disk)
        assert list(parts.map("first", read)) == [b"old", b"old"]
        (tmp_path / "b.csv").write_text("newer")
        assert list(parts.sift("second", read, failures)) == [b"old"]
    assert [failure.name for failure in failures] == ["b.csv"] and "has changed since" in failures[0].reason
