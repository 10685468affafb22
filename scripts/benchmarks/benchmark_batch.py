"""Times batches and searches on a private Ray, once it is up. Run it on an idle machine with two cores or more.

    python scripts/benchmarks/benchmark_batch.py [--sheets 1000] [--only driver scaling overheads search many]

driver     the CPU seconds that a sheet costs its worker and the driver; this one needs no idle machine
scaling    a batch of sheets on 1 and on 2 workers, and the second run of it as a whole process
overheads  what an epoch costs the driver and the coordinator
search     one search of about 10 s on 1 and on 2 workers
many       the driver's peak memory over 10,000 small tables (only on request)
"""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

import numpy as np
from sheets import draw_sheets

from cso_ray import run_batch
from cso_ray.batch.perform import WorkItem, perform_on_worker
from cso_ray.batch.plan import read_plan
from cso_ray.parallel.ray.session import ray_pool
from cso_ray.parallel.runtime import Runtime
from cso_ray.search.coordinator import Coordinator, Elite
from cso_ray.search.solve import solve
from cso_ray.settings.search import PlaceSettings, SearchSettings

DISTINCT_SHEETS = 50


def timed(work: Callable[[], object]) -> tuple[float, float]:
    """Seconds on the clock, and of this process's CPU."""
    clock, cpu = time.perf_counter(), time.process_time()
    work()
    return time.perf_counter() - clock, time.process_time() - cpu


def complete(batch: Path, output: Path, workers: int) -> None:
    if failures := run_batch(batch, output=output, workers=workers).failures:
        sys.exit(f"{len(failures)} jobs failed: {failures[0].error}")


def batch_of_sheets(folder: Path, count: int) -> Path:
    """Its file, in a new folder. A few sheets are run first, so that the kernels are compiled."""
    folder.mkdir()
    drawn = sorted(draw_sheets(folder / "drawn", DISTINCT_SHEETS).iterdir())
    (folder / "sheets").mkdir()
    for number in range(count):
        (folder / "sheets" / f"{number}.png").write_bytes(drawn[number % len(drawn)].read_bytes())
    batch, warm = folder / "sheets.yaml", folder / "warm.yaml"
    batch.write_text("jobs: [{name: sheets, task: objects, inputs: [sheets], each: true, k: 4}]")
    warm.write_text("jobs: [{name: sheets, task: objects, inputs: ['sheets/[0-3].png'], each: true, k: 4}]")
    complete(warm, folder / "warm", 2)
    return batch


def driver_cost(folder: Path, count: int) -> None:
    """All threads of the driver, from reading the batch file to the summary.

    The workers replay one real answer, so that few cores can keep the driver as busy as hundreds would.
    """
    batch = batch_of_sheets(folder, count)
    items = [WorkItem(one, None, str(folder / "real" / one.folder)) for one in read_plan(batch).clusterings[:21]]
    saved = perform_on_worker(None, items[:1])[0]
    job = sum(timed(lambda item=item: perform_on_worker(None, [item]))[1] for item in items[1:]) / len(items[1:])
    carried = perform_on_worker(None, [items[0]._replace(destination=None)])[0]
    print(f"A sheet costs a worker {1e3 * job:.0f} ms of CPU.")
    few = folder / "few.yaml"
    few.write_text("jobs: [{name: sheets, task: objects, inputs: ['sheets/*00.png', 'sheets/*50.png'], each: true}]")
    for case, answer, path in ("workers save", saved, batch), ("the driver saves", carried, few):

        def replay(_, group, answer=answer):
            facts = ({"folder": item.clustering.folder, "seconds": job} for item in group)
            return [answer._replace(entry=answer.entry.model_copy(update=own, deep=True)) for own in facts]

        with patch("cso_ray.batch.execute.perform_on_worker", replay):
            _, driver = timed(lambda path=path, case=case: complete(path, folder / case, 2))
        each = driver / len(read_plan(path).clusterings)
        print(f"Where {case} the results, it costs the driver {1e3 * each:.3f} ms: {job / each:.0f} workers")


def scaling(folder: Path, count: int) -> None:
    batch = batch_of_sheets(folder, count)
    one, _ = timed(lambda: complete(batch, folder / "one", 1))
    two, _ = timed(lambda: complete(batch, folder / "two", 2))
    print(f"{count:,} sheets: {one:.1f} s on 1 worker, {two:.1f} s on 2: {one / two:.2f}x")
    command = [sys.executable, "-m", "cso_ray", "run", batch, "-o", folder / "two"]
    again, _ = timed(lambda: subprocess.run(command, check=True, capture_output=True))
    print(f"The second run, as a process: {again:.2f} s")


def overheads(islands: int = 64, epochs: int = 20) -> None:
    """A real search whose epochs are as short as they can be, so that the driver's share shows."""
    points = np.random.default_rng(0).random((500, 2))
    with ray_pool(PlaceSettings(workers=2)) as pool:
        settings = SearchSettings(islands=islands, migration_interval=1, generations=epochs)
        solve(points, 25, settings.changed(generations=3), Runtime(pool))
        before = pool.calls_by_node.total()
        _, driver = timed(lambda: solve(points, 25, settings, Runtime(pool)))
        each = driver / (pool.calls_by_node.total() - before)
        print(f"An island's epoch costs the driver {1e3 * each:.2f} ms of CPU:")
        print(f"  it can feed 1,000 workers with epochs of {1000 * each:.1f} s")
        for count in (4, 1000):
            elites = [Elite(points[:25].copy(), 1.0, 0, island) for island in range(count)]
            with pool.host(Coordinator()) as coordinator:
                clock = min(timed(lambda elites=elites: coordinator(Coordinator.gather, elites))[0] for _ in range(20))
            print(f"An exchange of C_gd among {count:,} islands (k = 25, d = 2) takes {1e3 * clock:.2f} ms")


def search() -> None:
    points = np.random.default_rng(0).random((5000, 2))
    settings = SearchSettings(islands=4, generations=40)
    seconds = {}
    for workers in (1, 2):
        with ray_pool(PlaceSettings(workers=workers)) as pool:

            def run(settings: SearchSettings) -> float:
                return timed(lambda: solve(points, 100, settings, Runtime(pool)))[0]

            run(settings.changed(max_time=2, generations=None))  # until every worker has loaded the kernels
            while workers == 1 and (trial := run(settings)) < 7:
                settings = settings.changed(generations=int(settings.generations * min(8, 10 / trial)))
            seconds[workers] = trial if workers == 1 else run(settings)
    print(f"A search: {seconds[1]:.1f} s on 1 worker, {seconds[2]:.1f} s on 2: {seconds[1] / seconds[2]:.2f}x")


def many(folder: Path, count: int = 10_000) -> None:
    (folder / "tables").mkdir()
    random = np.random.default_rng(0)
    for number in range(count):
        np.save(folder / "tables" / f"{number}.npy", random.random((6, 2)))
    (folder / "tables.yaml").write_text(
        "jobs: [{name: t, task: table, inputs: [tables], each: true, k: 2, effort: quick}]"
    )
    complete(folder / "tables.yaml", folder / "many", 2)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"{count:,} tables: the driver's peak memory was {peak / 1e6:.0f} MB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sheets", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=["driver", "scaling", "overheads", "search"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, ray_pool(PlaceSettings(workers=2)):
        parts = {
            "driver": lambda: driver_cost(Path(scratch, "driver"), 10 * arguments.sheets),
            "scaling": lambda: scaling(Path(scratch, "scaling"), arguments.sheets),
            "overheads": overheads,
            "search": search,
            "many": lambda: many(Path(scratch)),
        }
        for name in arguments.only:
            parts[name]()


if __name__ == "__main__":
    main()
