"""Each job as it is usually written with scikit-image, pandas and scikit-learn: the baseline of benchmark_jobs.py.

    python scripts/benchmarks/usual_jobs.py objects|pixels|images|table INPUT OUTPUT K
    python scripts/benchmarks/usual_jobs.py apply INPUT OUTPUT MODEL

Each job imports only what it uses, as a script of its own would.
"""

import csv
import pickle
import sys
from pathlib import Path

import numpy as np
from sklearn.cluster import KMeans


def save_csv(path, header, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def objects(path, output, k, model=None):
    """Otsu's threshold, connected parts, an 8 x 8 grid of each, and k-means."""
    from skimage import color, filters, io, measure, transform, util

    picture = io.imread(path)
    grey = util.img_as_float(picture) if picture.ndim == 2 else color.rgb2gray(picture)
    dark = grey <= filters.threshold_otsu(grey)
    labels = measure.label(~dark if dark.mean() > 0.5 else dark)
    parts = [part for part in measure.regionprops(labels) if part.area >= 10]
    grids = np.array([transform.resize(part.image.astype(float), (8, 8)).ravel() for part in parts])
    if model is None:
        model = KMeans(int(k), n_init=10, random_state=0).fit(grids)
        (output / "model.pickle").write_bytes(pickle.dumps(model))
    painted = np.zeros(labels.max() + 1, int)
    painted[[part.label for part in parts]] = model.predict(grids) + 1
    io.imsave(output / "annotated.png", util.img_as_ubyte(color.label2rgb(painted[labels], grey)))
    io.imsave(output / "objects.tif", labels.astype(np.uint32), check_contrast=False)
    rows = [(part.label, painted[part.label], *part.centroid, part.area) for part in parts]
    save_csv(output / "objects.csv", ("object", "class", "row", "col", "area"), rows)


def apply(path, output, model):
    objects(path, output, None, pickle.loads(Path(model).read_bytes()))


def pixels(path, output, k):
    from skimage import io

    picture = io.imread(path)
    model = KMeans(int(k), random_state=0).fit(picture.reshape(-1, 3).astype(np.float32))
    colours = np.rint(model.cluster_centers_).astype(np.uint8)
    io.imsave(output / "quantized.png", colours[model.labels_.reshape(picture.shape[:2])])


def images(folder, output, k):
    from skimage import io, transform

    paths = sorted(folder.iterdir())
    small = [transform.resize(io.imread(path, as_gray=True), (16, 16)).ravel() for path in paths]
    classes = KMeans(int(k), n_init=10, random_state=0).fit_predict(np.array(small)) + 1
    save_csv(output / "images.csv", ("image", "class"), zip((path.name for path in paths), classes, strict=True))


def table(path, output, k):
    import pandas as pd

    frame = pd.read_csv(path)
    frame["class"] = KMeans(int(k), n_init=10, random_state=0).fit_predict(frame) + 1
    frame.to_csv(output / "rows.csv", index=False)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (objects, pixels, images, table, apply)}
    if len(sys.argv) != 5 or sys.argv[1] not in jobs:
        sys.exit(__doc__)
    Path(sys.argv[3]).mkdir(parents=True, exist_ok=True)
    jobs[sys.argv[1]](Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4])
