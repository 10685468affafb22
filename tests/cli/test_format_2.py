"""Every release must open what format version 2 wrote. The files in format_2/ are never made again."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cso_ray.review import screens
from cso_ray.review.session import Session

STORED = Path(__file__).parent / "format_2"


@pytest.mark.parametrize(
    ("result", "source", "table", "options"),
    [
        ("letters", "letters.png", "objects.csv", []),
        ("taught", "solids.png", "objects.csv", ["--pixel-size", "0.5", "--unit", "mm"]),
        ("networks", "solids.png", "objects.csv", []),
        ("examples", "solids.png", "objects.csv", []),
        ("images", "cells", "images.csv", []),
        ("table", "rows.csv", "rows.csv", []),
    ],
)
def test_a_stored_model_gives_the_classes_names_and_confidence_that_it_gave(cli, result, source, table, options):
    stored = pd.read_csv(STORED / f"{result}.applied.csv", keep_default_na=False)
    found = cli("apply", STORED / result / "model.npz", STORED / source, *options).csv(table)
    for name in stored.columns.intersection(["class", "name", "name_2"]):
        assert found[name].tolist() == stored[name].tolist()
    np.testing.assert_allclose(found["confidence"], stored["confidence"], atol=0.02)


def test_a_stored_palette_gives_the_stored_counts(cli):
    run = cli("apply", STORED / "pixels" / "model.npz", STORED / "solids.png")
    pd.testing.assert_frame_equal(run.csv("palette.csv"), pd.read_csv(STORED / "pixels" / "palette.csv"))


def test_a_stored_result_opens_for_review_with_its_labels(tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path / "moved")
    monkeypatch.chdir(tmp_path / "moved")
    stored, session = pd.read_csv("taught/objects.csv"), Session("taught")
    assert screens.overview(session)["headline"].startswith(f"{len(stored)} objects")
    session.refit()
    session.save()
    assert pd.read_csv("taught/objects.csv")["name"].tolist() == stored["name"].tolist()
