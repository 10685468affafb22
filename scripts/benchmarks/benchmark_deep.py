"""Time `cso-ray images` beside a script of transformers' DINOv2 and KMeans, as whole processes, and score both.

FOLDER holds pictures and a truth.csv of image,class. The script needs the dev extra.
"""

import argparse
import csv
import sys
import tempfile
from pathlib import Path
from statistics import median

from benchmark_jobs import measure


def classes_in(file):
    with file.open(newline="", encoding="utf-8-sig") as text:
        return {row["image"]: row["class"] for row in csv.DictReader(text)}


def usual_script(folder, output):
    """The class token of each picture, with the model's own preprocessing."""
    import torch
    from PIL import Image
    from sklearn.cluster import KMeans
    from sklearn.preprocessing import normalize
    from transformers import AutoImageProcessor, AutoModel

    from cso_ray.networks.weights import DINO

    truth = classes_in(folder / "truth.csv")
    processor = AutoImageProcessor.from_pretrained(DINO.repository, revision=DINO.revision)
    model, names, rows = AutoModel.from_pretrained(DINO.repository, revision=DINO.revision).eval(), list(truth), []
    with torch.inference_mode():
        for first in range(0, len(names), 16):
            pictures = [Image.open(folder / name).convert("RGB") for name in names[first : first + 16]]
            rows.append(model(**processor(pictures, return_tensors="pt")).pooler_output)
    classes = KMeans(len(set(truth.values())), n_init=10, random_state=0).fit_predict(normalize(torch.cat(rows)))
    output.mkdir()
    with (output / "images.csv").open("w", newline="", encoding="utf-8") as text:
        csv.writer(text).writerows([("image", "class"), *zip(names, classes, strict=True)])


def compare(folder, repeats):
    import numpy as np

    from cso_ray.model.accuracy import accuracy

    truth, seconds = classes_in(folder / "truth.csv"), {}
    commands = {
        "transformers and KMeans": (__file__, folder, "--usual-into"),
        "cso-ray images": ("-m", "cso_ray", "images", folder, "-k", len(set(truth.values())), "-o"),
    }
    print("| | Seconds | Accuracy |\n|---|---|---|")
    for name, command in commands.items():
        with tempfile.TemporaryDirectory() as scratch:
            # Each run has a new folder, so that no features are reused. The first only fills the caches.
            runs = [measure(*command, Path(scratch, str(run)))[0] for run in range(repeats + 1)]
            found = classes_in(Path(scratch, "0", "images.csv"))
        seconds[name] = median(runs[1:])
        score = accuracy(np.array(list(truth.values())), np.array([found[image] for image in truth]))
        print(f"| {name} | {seconds[name]:.1f} | {score:.3f} |", flush=True)
    usual, ours = seconds.values()
    print(f"\n{usual / ours:.1f}x; median of {repeats}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--usual-into", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.usual_into:
        return usual_script(options.folder, options.usual_into)
    return compare(options.folder, options.repeats)


if __name__ == "__main__":
    sys.exit(main())
