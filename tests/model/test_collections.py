"""The figures of docs/features.md for deep features, labels and strangers. `pytest -s` prints each."""

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.metrics import roc_auc_score

from cso_ray import cluster_objects
from cso_ray.features.parameters import FeatureParameters
from cso_ray.features.whole_image import Tile, describe_tiles
from cso_ray.io.pictures import picture_from_array
from cso_ray.model.accuracy import accuracy, match_points
from cso_ray.model.fit import fit, predict
from cso_ray.model.labels import Labelled
from cso_ray.parallel.runtime import Runtime
from cso_ray.settings.features import FeatureSettings


def figure(name, value):
    print(f"\n{name}: {value:.3f}")
    return value


def described(folder, most=None):
    """A collection's description as scenes, and its classes."""
    truth, parameters = pd.read_csv(folder / "truth.csv")[:most], FeatureParameters("colour,texture,deep")
    tiles = [Tile.of(picture_from_array(Image.open(folder / name)), parameters) for name in truth["image"]]
    return describe_tiles(tiles, False, parameters), truth["class"].to_numpy(str)


def taken(description, rows):
    return {part: values[rows] for part, values in description.items()}


def fitted(description, k, labelled=None):
    cheap = {part: values for part, values in description.items() if part != "deep"}
    return fit("images", cheap, FeatureSettings(k=k), Runtime(), labelled, lambda: description)


def five_of_each(classes, seed):
    order = np.random.default_rng(seed).permutation(len(classes))
    return np.concatenate([order[classes[order] == name][:5] for name in np.unique(classes)])


@pytest.fixture(scope="module")
def pollen(shared_data):
    return described(shared_data / "collections" / "pollen")


def test_pollen_is_sorted_and_counted(pollen):
    description, classes = pollen
    assert figure("pollen", accuracy(classes, fitted(description, 12).classes)) >= 0.9
    assert 8 <= figure("k of pollen", len(fitted(description, "auto").counts)) <= 18


def test_five_labels_a_class_teach_the_pollen(pollen):
    (description, classes), scores = pollen, []
    for rows in (five_of_each(classes, seed) for seed in range(3)):
        names = fitted(description, 12, Labelled.of([(row, classes[row], 0) for row in rows])).named_columns()["name"]
        assert np.array_equal(names[rows], classes[rows])
        scores.append(np.delete(names == classes, rows).mean())
    assert figure("pollen, taught", np.mean(scores)) >= 0.96


def test_a_model_of_half_the_pollen_knows_strangers(pollen, shared_data):
    half = np.random.default_rng(0).random(len(pollen[1])) < 0.5
    model = fitted(taken(pollen[0], half), 12).model

    def unknown(description):
        return np.mean(predict(model, description, FeatureSettings(), Runtime()).classes == 0)

    assert figure("unknown pollen", unknown(taken(pollen[0], ~half))) <= 0.03
    for name in ("euro_coins", "leaves"):
        assert figure(f"unknown {name}", unknown(described(shared_data / "collections" / name, 60)[0])) >= 0.95


def test_novelty_ranks_a_species_that_the_model_lacks(pollen):
    (description, classes), areas = pollen, []
    half = np.random.default_rng(0).random(len(classes)) < 0.5
    for name in np.unique(classes):
        seen = half & (classes != name)
        model = fitted(taken(description, seen), 11).model
        novelty = predict(model, taken(description, ~seen), FeatureSettings(), Runtime()).novelty
        areas.append(roc_auc_score(classes[~seen] == name, novelty))
    assert figure("AUC of a new species", np.mean(areas)) >= 0.85


@pytest.mark.parametrize(("name", "k"), [("digits", 10), ("letters_az520", 26)])
def test_labels_do_writing_no_harm(shared_data, name, k):
    path = shared_data / "images" / f"{name}.png"
    truth, plain = pd.read_csv(path.with_suffix(".truth.csv"), dtype={"class": str}), cluster_objects(path, k)
    rows, classes = match_points(plain.label_image(), truth[["row", "col"]]) - 1, truth["class"].to_numpy(str)
    taught = cluster_objects(path, k, labels=truth.iloc[five_of_each(classes, 0)])
    score = figure(f"{name}, taught", np.mean(taught.table["name"].to_numpy()[rows] == classes))
    assert score >= accuracy(classes, plain.classes[rows]) - 0.002
