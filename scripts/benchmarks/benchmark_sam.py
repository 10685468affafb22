"""Time whole runs of `--segmenter sam` beside transformers' mask-generation pipeline, and score both.

Both use SAM 2.1 tiny and their defaults. The pipeline takes over a minute a picture, so it gets only the first few of
each set, and its time leaves out imports and loading. Ours is a whole process on the whole set, sorting included.
"""

import argparse
import runpy
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tifffile
from benchmark_jobs import measure
from PIL import Image

from cso_ray.networks.weights import SAM


def label_image(masks):
    """Smaller masks lie on larger ones, so that the background hides nothing."""
    labels = np.zeros(masks[0].shape, np.int32)
    for number, mask in enumerate(sorted(masks, key=np.count_nonzero, reverse=True), 1):
        labels[mask] = number
    return labels


def f1(scorer, pictures, label_images):
    paired = sum(len(scorer["pair"](labels, file)) for file, labels in zip(pictures, label_images, strict=True))
    true = sum(len(scorer["read_rows"](file.with_suffix(".truth.csv"))) for file in pictures)
    return 2 * paired / (true + sum(len(np.unique(labels[labels > 0])) for labels in label_images))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("survey", type=Path, help="the survey script, which pairs objects with the truth")
    parser.add_argument("sets", type=Path, nargs="+", help="folders of pictures with their truth")
    parser.add_argument("--pictures", type=int, default=1, help="how many of each set the pipeline gets")
    options = parser.parse_args()
    scorer, ours = runpy.run_path(str(options.survey)), {}
    subprocess.run([sys.executable, "-m", "cso_ray", "download"], check=True, capture_output=True)

    # Ours first, since a child's peak memory starts from its parent's.
    for folder in options.sets:
        files = scorer["pictures"](folder)
        with tempfile.TemporaryDirectory() as output:
            seconds, megabytes = measure("-m", "cso_ray", "objects", *files, "--segmenter", "sam", "-o", output)
            found = [tifffile.imread(Path(output, f"{file.stem}.objects.tif")) for file in files[: options.pictures]]
        ours[folder] = files[: options.pictures], seconds / len(files), megabytes, found

    from transformers import pipeline

    generate = pipeline("mask-generation", SAM.repository, revision=SAM.revision, device="cpu")
    print(
        "| Set | Pipeline, a picture | Ours, a picture | Ratio | Our peak | Pipeline F1 | Our F1 |\n" + "|---" * 7 + "|"
    )
    for folder, (files, seconds, megabytes, found) in ours.items():
        start = time.perf_counter()
        masks = [generate(Image.open(file).convert("RGB"))["masks"] for file in files]
        usual = (time.perf_counter() - start) / len(files)
        theirs = [label_image([np.asarray(mask) for mask in own]) for own in masks]
        print(
            f"| {folder.name} | {usual:.0f} s | {seconds:.2f} s | {usual / seconds:.0f}x | {megabytes:,.0f} MB "
            f"| {f1(scorer, files, theirs):.2f} | {f1(scorer, files, found):.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
