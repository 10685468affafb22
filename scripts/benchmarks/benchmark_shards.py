#!/usr/bin/env python3
"""`cso-ray table` on Parquet shards of overlapping clusters: its cost and memory, beside MiniBatchKMeans' cost.

Linux only. At the default size it needs 6 GB of disk.
Exits with status 1 if a process of ours holds over 1 GB of private memory, or the peer's cost is lower.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet
from sklearn.cluster import MiniBatchKMeans

COLUMNS = [f"x{n}" for n in range(8)]
MOST_BYTES = 10**9


def write_shards(folder: Path, rows: int, shards: int, k: int) -> None:
    random = np.random.default_rng(0)
    centres = random.normal(0, 1.5, (k, len(COLUMNS)))  # neighbours lie about three deviations apart
    for shard in range(shards):
        size = (rows + shard) // shards
        numbers = centres[random.integers(k, size=size)] + random.normal(size=(size, len(COLUMNS)))
        table = pa.table(dict(zip(COLUMNS, numbers.T, strict=True)))
        parquet.write_table(table, folder / f"part-{shard}.parquet", use_dictionary=False)


def read_numbers(path: Path) -> np.ndarray:
    return np.column_stack(parquet.read_table(path, columns=COLUMNS).columns)


def private_bytes(pid: int) -> list[int]:
    """The anonymous resident memory of a process and of each of its descendants."""
    sizes = []
    with suppress(OSError, IndexError):
        sizes.append(1024 * int(Path(f"/proc/{pid}/status").read_text().split("RssAnon:")[1].split()[0]))
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            sizes += [size for child in children.read_text().split() for size in private_bytes(int(child))]
    return sizes


def run_ours(command: list[str]) -> tuple[float, int]:
    """The seconds taken, and the most private memory seen in any one process."""
    began, peak = time.perf_counter(), 0
    with subprocess.Popen([sys.executable, "-m", "cso_ray", *command], stdout=subprocess.DEVNULL) as process:
        while process.poll() is None:
            peak = max([peak, *private_bytes(process.pid)])
            time.sleep(0.05)
    if process.returncode:
        sys.exit(f"cso-ray ended with status {process.returncode}.")
    return time.perf_counter() - began, peak


def written_cost(result: Path, rows: int) -> float:
    """The cost, worked out afresh from the labels that were written."""
    centres, cost = np.load(result / "model.npz")["centres"], 0.0
    for path in (result / "rows").iterdir():
        classes = parquet.read_table(path, columns=["class"])["class"].to_numpy()
        cost += np.square(read_numbers(path) - centres[classes - 1]).sum()
        rows -= len(classes)
    if rows:
        sys.exit(f"{rows} rows have no label.")
    return cost


def run_peer(folder: Path, k: int) -> tuple[float, float]:
    """The seconds to stream every row through once, and the cost.

    By `partial_fit` in batches of the default size: `fit` visits every row's weight at every step, and takes hours.
    """
    began, model, paths = time.perf_counter(), MiniBatchKMeans(k, random_state=0), sorted(folder.iterdir())
    model.partial_fit(read_numbers(paths[0])[: 3 * model.batch_size])
    for part in map(read_numbers, paths):
        for start in range(0, len(part), model.batch_size):
            model.partial_fit(part[start : start + model.batch_size])
    cost = -sum(model.score(read_numbers(path)) for path in paths)
    return time.perf_counter() - began, cost


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Further options go to cso-ray: --backend ray, say.")
    parser.add_argument("--rows", type=int, default=40_000_000)
    parser.add_argument("--shards", type=int, default=40)
    parser.add_argument("-k", type=int, default=100)
    arguments, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        shards, result = Path(scratch, "shards"), Path(scratch, "result")
        shards.mkdir()
        write_shards(shards, arguments.rows, arguments.shards, arguments.k)
        seconds, peak = run_ours(["table", str(shards), "-k", str(arguments.k), "-o", str(result), *options])
        cost, reported = written_cost(result, arguments.rows), json.loads((result / "result.json").read_text())["cost"]
        peer_seconds, peer_cost = run_peer(shards, arguments.k)
    print(f"cso-ray          cost {cost:,.0f} (it reported {reported:,.0f}); largest process {peak / 1e6:.0f} MB")
    print(f"MiniBatchKMeans  cost {peer_cost:,.0f} ({peer_cost / cost - 1:+.2%})")
    print(f"Seconds: {seconds:.1f} with the labelled shards written; the peer {peer_seconds:.1f} with nothing written")
    return int(peak > MOST_BYTES or cost > peer_cost or not np.isclose(cost, reported, rtol=1e-9))


if __name__ == "__main__":
    sys.exit(main())
