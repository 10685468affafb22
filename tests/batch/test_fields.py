"""A picture's channel files stay together in a batch."""

import csv

import pytest
from microscope import TWO_KINDS, save_plate

from cso_ray import run_batch

BY_FILES = {"inputs": ["plate"], "k": 2, "channel_files": ["DAPI", "GFP"], "segment_channel": 1, "channels": "GFP"}


def classes(folder):
    with (folder / "objects.csv").open(encoding="utf-8") as file:
        return [int(row["class"]) for row in csv.DictReader(file)]


def test_each_makes_a_clustering_of_each_field_and_redoes_one_whose_second_file_changes(batch, tmp_path):
    plate = save_plate(tmp_path / "plate", ["A01", "A02", "A03"])
    (plate / "A03_GFP.tif").unlink()
    path = batch({"name": "each", "each": True} | BY_FILES)
    run_batch(path)
    assert [classes(tmp_path / "results/each" / well) for well in ("A01", "A02")] == [TWO_KINDS] * 2
    assert "A03.tif lacks a file for the channel GFP" in (tmp_path / "results/summary.csv").read_text()
    (plate / "A02_GFP.tif").write_bytes((plate / "A01_GFP.tif").read_bytes())
    assert run_batch(path).reused == 1


@pytest.mark.parametrize("is_saved", [False, True])
def test_apply_to_each_joins_files_as_its_model_did(batch, tmp_path, is_saved):
    save_plate(tmp_path / "plate", ["A01", "A02"])
    fit, again = {"name": "fit"} | BY_FILES, {"name": "again", "task": "apply", "inputs": ["plate"], "each": True}
    if is_saved:
        run_batch(batch(fit, output="earlier"))
    run_batch(batch(again | {"model": "earlier/fit"}) if is_saved else batch(fit, again | {"model": "fit"}))
    assert [classes(folder) for folder in (tmp_path / "results/again").iterdir()] == [TWO_KINDS] * 2
