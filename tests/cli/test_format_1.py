"""Every release must open what format version 1 wrote. The files in format_1/ are never made again."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from cso_ray import apply_model

STORED = Path(__file__).parent / "format_1"
FEATURES = STORED / "features"


@pytest.mark.parametrize(
    ("task", "source", "table"),
    [("objects", "sheet.png", "objects.csv"), ("images", "cells", "images.csv"), ("table", "rows.csv", "rows.csv")],
)
def test_a_stored_model_gives_the_stored_classes(cli, task, source, table):
    run = cli("apply", STORED / task / "model.npz", STORED / source)
    assert run.csv(table)["class"].tolist() == pd.read_csv(STORED / task / table)["class"].tolist()


def test_a_stored_palette_gives_the_stored_counts(cli):
    run = cli("apply", STORED / "pixels" / "model.npz", STORED / "sheet.png")
    pd.testing.assert_frame_equal(run.csv("palette.csv"), pd.read_csv(STORED / "pixels" / "palette.csv"))


def test_a_stored_result_can_be_repeated_and_replaced(cli):
    shutil.copytree(STORED / "objects", "out")
    shutil.copy(STORED / "sheet.png", "renamed.png")
    stored = json.loads(Path("out/result.json").read_bytes())
    given = {name: value for name, value in stored["settings"].items() if value is not None}
    run = cli("objects", "renamed.png", *(f"--{name.replace('_', '-')}={value}" for name, value in given.items()))
    assert run.result.keys() >= stored.keys() and run.result["counts"] == stored["counts"]
    assert not list(run.folder.glob("sheet.*"))


def _inputs():
    letters, solids = (np.asarray(Image.open(FEATURES / f"{name}.png")) for name in ("letters", "solids"))
    ramp = (np.add.outer(3 * np.arange(192), 5 * np.arange(192)) % 256).astype(np.uint8)
    scene = np.minimum(solids, ramp[..., None])
    return {
        "letters": letters,
        "solids": solids,
        "solids16": solids.astype(np.uint16) * 12 + 100,
        "cells": [letters[y : y + 40, x : x + 40] for y in range(0, 120, 40) for x in range(0, 240, 40)],
        "crops": [scene[y : y + 60, x : x + 90] for y in (24, 72, 120) for x in (24, 50, 72, 100)],
    }


@pytest.mark.parametrize("model", [path.stem for path in sorted(FEATURES.glob("*.npz"))])
def test_the_same_pixels_and_outlines_get_the_same_classes_and_confidence(model):
    """The inputs are new to each model, so any change to a feature moves their confidence."""
    expected = pd.read_csv(FEATURES / "expected.csv").query("model == @model")
    name = expected["input"].iloc[0]
    mask = FEATURES / f"{name.removesuffix('16')}.objects.tif"
    table = apply_model(FEATURES / f"{model}.npz", _inputs()[name], **({"mask": mask} if mask.exists() else {})).table
    assert table["class"].tolist() == expected["class"].tolist()
    np.testing.assert_allclose(table["confidence"], expected["confidence"], atol=2e-3)
