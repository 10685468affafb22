"""A scripted user labels from the truth, with a refit after each label: those that the queue offers, or random ones.

Usage: python scripts/benchmarks/benchmark_queue.py FOLDER... [--labels 60] [--seeds 5] [--batch 1]

Each FOLDER holds pictures and a truth.csv with the columns image and class. docs/review.md names the sources.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import cso_ray
from cso_ray.review.session import Session


def accuracy(session, truth):
    """The share of pictures whose class has their true name. An unnamed class is wrong."""
    columns = session.fit.outcome.columns
    return float(np.mean(columns["name"] == truth[columns["image"]].to_numpy()))


def answer(session, truth, rows):
    labels = session.fit.places.labels_for(rows)
    edit = session.edit([label._replace(name=truth[label.image]) for label in labels])
    session.refit()
    return edit


def compare(folder, labels, seeds, batch):
    """The accuracy with the queue's labels, and with random ones under each seed."""
    truth = pd.read_csv(folder / "truth.csv", dtype=str).set_index("image")["class"]
    with tempfile.TemporaryDirectory() as result:
        cso_ray.cluster_images(folder.resolve()).save(result)
        session, at_random = Session(result), []
        for seed in range(seeds):
            # A fit depends only on the labels, so random ones need no refits between them.
            edit = answer(session, truth, np.random.default_rng(seed).choice(len(truth), labels, replace=False))
            at_random.append(accuracy(session, truth))
            session.undo(edit)
        session.refit()
        for _ in range(labels // batch):
            answer(session, truth, session.queue(batch)[1])
        return accuracy(session, truth), at_random


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--labels", type=int, default=60)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--batch", type=int, default=1, help="labels between refits")
    arguments, means = parser.parse_args(), []
    print("| Collection | Queue | Random, mean (range) |\n|---|---|---|")
    for folder in arguments.folders:
        queued, at_random = compare(folder, arguments.labels, arguments.seeds, arguments.batch)
        means.append((queued, np.mean(at_random)))
        spread = f"{min(at_random):.3f} to {max(at_random):.3f}"
        print(f"| {folder.name} | {queued:.3f} | {np.mean(at_random):.3f} ({spread}) |", flush=True)
    print("| Mean | {:.3f} | {:.3f} |".format(*np.mean(means, axis=0)))


if __name__ == "__main__":
    main()
