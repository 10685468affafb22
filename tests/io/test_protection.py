"""A run never removes or replaces one of its own inputs."""

import os
import shutil
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from cso_ray import InputError, apply_model, cluster_table, run_batch
from cso_ray.cli import single
from cso_ray.cli.main import run
from cso_ray.io.protection import protect_inputs
from cso_ray.io.publish import publish

POINTS = b"x\n1\n2\n8\n9\n"


def snapshot():
    return {path: path.read_bytes() for path in Path().glob("[!.]*/**/*") if path.is_file()}


@pytest.fixture
def results(tmp_path, monkeypatch, letters):
    """A table's result in t/, and something like an earlier result of pictures in c/."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    Path("points.csv").write_bytes(POINTS)
    shutil.copy(letters, "letters.png")
    cluster_table("points.csv", 2).save("t")
    files = {"objects.csv": POINTS, "letters.objects.tif": b"", "classes/1/copy.png": letters.read_bytes()}
    publish("c", [*files.items(), ("classes/2/link.png", Path("letters.png")), ("result.json", b"")])
    Path("alias").symlink_to("c")
    Path("link.csv").symlink_to("c/objects.csv")
    Path("twice.csv").symlink_to("link.csv")
    Path("through.png").symlink_to("c/classes/2/link.png")


@pytest.mark.parametrize(
    "command",
    [
        "table c/objects.csv -o c",
        "table c/objects.csv -o ~/c/../c/",
        "table c/objects.csv -o alias",
        "table alias/objects.csv -o c",
        "table twice.csv -o c",
        "table c/*.csv -o c",
        "images c/classes/1 -o c",
        "images c/classes/2 -o c",
        "pixels through.png -o c",
        "objects letters.png --mask c/letters.objects.tif -o c",
        "objects letters.png --mask c -o c",
        "objects letters.png --truth c/objects.csv -o c",
        "apply t points.csv -o t",
        "apply t/model.npz points.csv -o t",
        "compare c/objects.csv -o c",
    ],
)
def test_a_command_is_refused_before_any_work(results, command, monkeypatch, capsys):
    monkeypatch.setattr(single, "run_job", None)
    before = snapshot()
    assert run(command.split()) == 2
    assert "would replace" in capsys.readouterr().err and snapshot() == before


@pytest.mark.parametrize(
    "job",
    [
        "task: images, inputs: [c/classes/1]",
        "task: table, inputs: [twice.csv]",
        "task: objects, inputs: [letters.png], truth: c/objects.csv",
        "task: objects, inputs: [letters.png], mask: c/letters.objects.tif",
    ],
)
def test_a_batch_is_refused_before_any_work(results, job):
    Path("batch.yaml").write_text(f"output: .\njobs:\n  - {{name: c, k: 2, {job}}}\n")
    before = snapshot()
    with pytest.raises(InputError, match="would replace|itself writes"):
        run_batch("batch.yaml")
    assert snapshot() == before


def test_a_result_is_not_saved_over_its_inputs_from_any_working_folder(results, tmp_path, monkeypatch):
    made = {"c": cluster_table("c/objects.csv", 2), "t": apply_model("t", "points.csv")}
    monkeypatch.chdir("c/classes")
    for folder, result in made.items():
        with pytest.raises(InputError, match="would replace"):
            result.save(tmp_path / folder)


def test_inputs_that_a_rerun_leaves_alone_are_taken(results, capsys):
    shutil.copy("points.csv", "t/mine.csv")
    os.link("t/rows.csv", "hard.csv")
    Path("loop").symlink_to("loop")
    protect_inputs(["t", "c", "missing"], ["t/mine.csv", "hard.csv", "letters.png", "loop", "t2/rows.csv"])
    Path("t/rows.csv").write_text("my edit")
    assert run(["table", "t/mine.csv", "-k", "2", "-o", "t"]) == 0
    assert "kept as t/rows.csv.edited" in capsys.readouterr().out
    Path("t/rows.csv").write_text("my second edit")
    with pytest.warns(UserWarning, match="t/rows.csv.edited1"):
        cluster_table("t/mine.csv", 2).save("t")


def test_a_batch_tells_of_the_edits_that_it_keeps(results):
    Path("batch.yaml").write_text("jobs:\n  - {name: a, task: table, inputs: [points.csv], k: 2}\n")
    assert run_batch("batch.yaml").notes == []
    Path("results/a/rows.csv").write_text("my edit")
    assert ["a/rows.csv.edited" in note for note in run_batch("batch.yaml").notes] == [True]


def test_inputs_in_a_bucket(monkeypatch):
    monkeypatch.setattr(MemoryFileSystem, "store", {})
    monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: MemoryFileSystem())
    for folder in ("s3://lab/out", "s3://lab"):
        publish(folder, [("classes/1/a.png", b"")])
        protect_inputs([folder], [f"{folder}/mine.png", f"{folder}/classes/1/A.png", f"{folder}2/classes/1/a.png"])
        with pytest.raises(InputError, match="would replace"):
            protect_inputs([f"{folder}/"], [f"{folder}/classes/1/a.png"])
