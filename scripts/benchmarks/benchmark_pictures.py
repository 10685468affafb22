"""Score `cluster_objects` on public pictures with known objects, as they are and altered.

Usage: python scripts/benchmarks/benchmark_pictures.py DATA_FOLDER [NAME...]

DATA_FOLDER holds images/NAME.* and images/NAME.truth.csv. docs/segmentation.md names the sources.
"""

import argparse
import io
from pathlib import Path

import numpy as np
from PIL import Image

from cso_ray import cluster_objects
from cso_ray.io.truth import read_truth
from cso_ray.model.accuracy import accuracy, match_points

PHOTOS = "smarties paper_shapes beads coins coins_touching beans isopods nuclei16 sudoku blood".split()  # noqa: SIM905
SHEETS = ["letters_abcd12", "letters_abcd80", "letters_az520", "digits"]
VARIANTS = {
    **dict.fromkeys(PHOTOS, ("plain", "mirrored", "turned", "60%", "jpeg70")),
    **dict.fromkeys(SHEETS, ("plain", "scattered", "300%")),
}
REGIONS = {"sudoku": [(75, 40), (515, 510)]}  # opposite corners


def altered(pixels, points, variant, resample=Image.Resampling.LANCZOS):
    """The picture after one change, and where its points went."""
    height, width = pixels.shape[:2]
    if variant == "mirrored":
        return pixels[:, ::-1], points * (1, -1) + (0, width - 1)
    if variant == "turned":
        return np.rot90(pixels), points[:, ::-1] * (-1, 1) + (width - 1, 0)
    if variant.endswith("%"):
        scale = int(variant[:-1]) / 100
        size = round(width * scale), round(height * scale)
        return np.array(Image.fromarray(pixels).resize(size, resample)), (points + 0.5) * scale - 0.5
    if variant == "jpeg70":
        saved = io.BytesIO()
        eight_bit = pixels if pixels.dtype == np.uint8 else np.round(pixels / pixels.max() * 255).astype(np.uint8)
        Image.fromarray(eight_bit).save(saved, "JPEG", quality=70)
        return np.array(Image.open(saved)), points
    return scattered(pixels, points) if variant == "scattered" else (pixels, points)


def scattered(pixels, points):
    """Throw the square cells of a regular sheet onto a larger one, where they do not overlap."""
    side = round(np.sqrt(pixels.size / len(points)))
    random = np.random.default_rng(0)
    sheet = np.full((2 * len(pixels), 2 * pixels.shape[1]), np.median(pixels), pixels.dtype)
    taken, moved = np.zeros(sheet.shape, bool), []
    for point in points:
        while True:
            top, left = random.integers(np.subtract(sheet.shape, side))
            target = np.s_[top : top + side, left : left + side]
            if not taken[target].any():
                break
        row, col = point // side * side
        sheet[target], taken[target] = pixels[row : row + side, col : col + side], True
        moved.append(point % side + (top, left))
    return sheet, np.array(moved)


def load(images, name, variant):
    """A picture, its true points and classes, and the options that it may be given."""
    (path,) = (path for path in images.glob(f"{name}.*") if path.stem == name)
    truth = read_truth(images / f"{name}.truth.csv", ["row", "col"])
    original = np.array(Image.open(path))
    pixels, points = altered(original, np.column_stack([truth["row"], truth["col"]]), variant)
    options = {}
    if name in REGIONS:
        corners = altered(original, np.array(REGIONS[name]), variant)[1].astype(int)
        options["region"] = [*corners.min(axis=0), *corners.max(axis=0)]
    return pixels, points, truth["class"], options


def mean_overlap(images, name, variant, labels, ids):
    """The mean intersection over union of the matched objects with the true mask."""
    mask = np.array(Image.open(images / f"{name}.mask.tif"))
    mask = altered(mask, np.zeros((1, 2)), variant.replace("jpeg70", "plain"), Image.Resampling.NEAREST)[0]
    shared = np.zeros((mask.max() + 1, labels.max() + 1))
    np.add.at(shared, (mask, labels), 1)
    union = shared.sum(axis=0) + shared.sum(axis=1)[:, None] - shared
    return (shared / np.maximum(union, 1))[1:, ids[ids > 0]].max(axis=0).mean()


def score(images, name, variant):
    pixels, points, classes, options = load(images, name, variant)
    result = cluster_objects(pixels, k=len(set(classes)), segmenter="threshold", **options)
    labels, found = result.label_image(), len(result.classes)
    ids = match_points(labels, points)
    matched = ids > 0
    line = f"{len(ids):6}{found:6}{matched.sum():8}{2 * matched.sum() / (len(ids) + found):7.3f}"
    if classes[0]:
        line += f"{accuracy(classes[matched], result.classes[ids[matched] - 1], max(len(ids), found)):9.3f}"
    if (images / f"{name}.mask.tif").exists():
        line += f"   IoU {mean_overlap(images, name, variant, labels, ids):.3f}"
    return line


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(VARIANTS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(VARIANTS):
        parser.error(f"no picture is called {min(unknown)}")
    print(f"{'picture':16}{'variant':10} truth found matched     F1 accuracy")
    for name in arguments.names or VARIANTS:
        for variant in VARIANTS[name]:
            print(f"{name:16}{variant:10}{score(arguments.folder / 'images', name, variant)}", flush=True)


if __name__ == "__main__":
    main()
