"""Whatever a few labels say, a run ends with each labelled sample in its class, or with a clear error."""

import numpy as np
import pandas as pd
from class_scenes import BLUE, RED, solid
from hypothesis import given, settings
from hypothesis import strategies as st

from cso_ray import apply_model, cluster_images, cluster_table
from cso_ray.errors import InputError

_RANDOM = np.random.default_rng(0)
TILES = [solid(_RANDOM, kind, colour) for kind in ("disc", "star") for colour in (RED, BLUE)]
SAMPLES = st.lists(
    st.tuples(st.integers(0, 3), st.sampled_from([None, None, "a", "b", "c", "ignore", "remove"])),
    min_size=1,
    max_size=9,
)
K = st.sampled_from(["auto", 1, 2, 4])


def check(run, data, names):
    try:
        result = run()
    except InputError as error:
        assert "only" in str(error) or "every row" in str(error)
        return
    table = result.table
    for row, name in enumerate(names):
        if name:
            assert table["class"][row] == 0 if name in ("ignore", "remove") else table["name"][row] == name
    assert result.counts.tolist() == np.bincount(table["class"], minlength=result.k + 1)[1:].tolist()
    assert len(apply_model(result, data).table) == len(names)


@settings(max_examples=20)
@given(SAMPLES, K)
def test_pictures(samples, k):
    pictures, names = [TILES[kind] for kind, _ in samples], [name for _, name in samples]
    images = cluster_images(pictures, 1, by="size").table["image"]
    labels = pd.DataFrame({"image": images, "class": names}).dropna()
    check(lambda: cluster_images(pictures, k, by="shape,colour", labels=labels, effort="quick"), pictures, names)


@settings(max_examples=20)
@given(SAMPLES, K)
def test_rows(samples, k):
    rows, names = np.array([[kind, kind % 2] for kind, _ in samples], float), [name for _, name in samples]
    labels = pd.DataFrame({"row": range(1, len(rows) + 1), "class": names}).dropna()
    check(lambda: cluster_table(rows, k, labels=labels, effort="quick"), rows, names)
