#!/usr/bin/env python3
"""The mean squared error of the picture that `pixels` writes, beside those of KMeans, faiss and Pillow.

Needs the `bench` extra. Exits with status 1 if a peer's error is ever as low as ours.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import faiss
import numpy as np
from PIL import Image, ImageOps
from skimage import data
from sklearn.cluster import KMeans

from cso_ray import cluster_pixels


def ours(picture: np.ndarray, k: int) -> np.ndarray:
    with tempfile.TemporaryDirectory() as folder:
        cluster_pixels(picture, k).save(folder)
        return np.asarray(Image.open(Path(folder, "picture.quantized.png")).convert("RGB"))


def by_kmeans(picture: np.ndarray, k: int) -> np.ndarray:
    """As scripts usually do it: one default run on every pixel, then rounding."""
    model = KMeans(k, random_state=0).fit(picture.reshape(-1, 3).astype(np.float32))
    return model.cluster_centers_.round()[model.labels_]


def by_faiss(picture: np.ndarray, k: int) -> np.ndarray:
    pixels, model = picture.reshape(-1, 3).astype(np.float32), faiss.Kmeans(3, k, seed=0)
    model.train(pixels)
    return model.centroids.round()[model.assign(pixels)[1]]


def by_pillow(picture: np.ndarray, k: int) -> np.ndarray:
    return np.asarray(Image.fromarray(picture).quantize(k, dither=Image.Dither.NONE).convert("RGB"))


METHODS = {"cso-ray": ours, "KMeans": by_kmeans, "faiss": by_faiss, "Pillow": by_pillow}


def mean_squared_error(picture: np.ndarray, written: np.ndarray) -> float:
    return float(np.square(picture - written.reshape(picture.shape).astype(np.int32)).mean())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pictures", nargs="*", type=Path, help="measured after scikit-image's astronaut")
    parser.add_argument("-k", type=int, nargs="+", default=[16, 256])
    parser.add_argument("--peers", nargs="+", choices=list(METHODS)[1:], default=list(METHODS)[1:])
    arguments = parser.parse_args()
    pictures = {"astronaut": data.astronaut()}
    for path in arguments.pictures:
        pictures[path.name] = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"))
    names, beaten = ["cso-ray", *arguments.peers], False
    print(f"| Picture | k | {' | '.join(names)} |\n|{'---|' * (2 + len(names))}")
    for title, picture in pictures.items():
        for k in arguments.k:
            errors = [mean_squared_error(picture, METHODS[name](picture, k)) for name in names]
            print(f"| {title} | {k} | {' | '.join(f'{error:.3f}' for error in errors)} |", flush=True)
            beaten |= min(errors[1:]) <= errors[0]
    return int(beaten)


if __name__ == "__main__":
    sys.exit(main())
