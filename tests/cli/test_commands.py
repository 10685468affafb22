import errno
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from cso_ray.comparison.lettering import draw_sheet
from cso_ray.io.checkpoints import FolderCheckpoints
from cso_ray.report import outputs

LABELS = "Labels: 1 2 3 4 2 3 4 1 3 4 1 2\n"
COMMON = {"classes.csv", "result.json", "model.npz", "report.html"}


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def imports_of(*arguments, cwd):
    code = "import sys; from cso_ray.cli.main import run; assert not run(sys.argv[1:]); print(*sys.modules)"
    done = subprocess.run([sys.executable, "-c", code, *map(str, arguments)], capture_output=True, text=True, cwd=cwd)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.fixture
def blobs(tmp_path):
    rows = np.random.default_rng(0).normal(size=(150, 2)) + np.repeat([[0, 0], [20, 0], [0, 20]], 50, axis=0)
    np.savetxt(tmp_path / "blobs.csv", rows, "%.3f", ",", header="x,y", comments="")
    return tmp_path / "blobs.csv"


def test_the_sample_gives_the_papers_labels_and_every_file(cli, letters):
    run = cli("objects", letters, "-k", 4, "--truth", letters.with_suffix(".truth.csv"))
    assert (run.status, run.err) == (0, "") and LABELS in run.out and "out/report.html" in run.out
    assert set(contents("out")) == COMMON | {
        "objects.csv",
        "counts.csv",
        "dropped.csv",
        "findings.bin",
        "letters.annotated.png",
        "letters.objects.tif",
    }
    header = "image,object,class,confidence,row,col,top,left,bottom,right,area,"
    assert (run.folder / "objects.csv").read_text().startswith(header)
    result = run.result
    assert [result[key] for key in ("format_version", "k", "accuracy", "backend")] == [2, 4, 1, "local"]
    assert result["fitness"] == pytest.approx(1 / result["jc"])
    assert min(record["cost"] for record in result["history"]) == pytest.approx(result["cost"], rel=1e-4, abs=1e-9)
    assert set(result["moves"]) == {"seeking", "tracing", "migration"}
    assert result["settings"]["islands"] >= 1
    with np.load(run.folder / "model.npz", allow_pickle=False) as model:
        assert all(model[name].size for name in model)


def test_pixels_images_and_table_write_their_files(cli, letters, blobs):
    assert cli("pixels", letters, "-k", 3, output="p").result["k"] == 3
    assert set(contents("p")) >= COMMON | {"palette.csv", "letters.quantized.png", "letters.classes.tif"}
    Path("cells").mkdir()
    for index, cell in enumerate(np.split(draw_sheet(columns=1).pixels, 12)):
        Image.fromarray(cell).save(f"cells/{index}.png")
    assert LABELS in cli("images", "cells", "-k", 4, output="i").out
    assert set(contents("i")) == COMMON | {"images.csv", "findings.bin"}
    run = cli("table", blobs)
    assert "Chose k = 3" in run.out and "runners-up" in run.out and run.result["k_choice"]["k"] == 3
    assert run.csv("rows.csv")["class"].tolist() == [1] * 50 + [2] * 50 + [3] * 50


def test_the_recorded_command_and_settings_each_repeat_the_run(cli, blobs):
    shutil.copy(blobs, "it's $HOME.csv")
    first = cli("table", "it's $HOME.csv", "-k", 7, "--seed", 5, "--scale", "range", "--header", "--columns", "y,x")
    again = cli(*shlex.split(first.result["command"])[1:], output="again")
    flags = [
        f"--{name.replace('_', '-')}={value}" for name, value in first.result["settings"].items() if value is not None
    ]
    resolved = cli("table", blobs, *flags, output="resolved")
    assert again.result["settings"] == first.result["settings"]
    assert (
        contents(first.folder)["rows.csv"]
        == contents(again.folder)["rows.csv"]
        == contents(resolved.folder)["rows.csv"]
    )


def test_apply_keeps_the_models_segmentation_unless_told_otherwise(cli, letters):
    cli("objects", letters, "-k", 4, "--region", "0,0,320,640", output="model")
    assert "Labels: 1 2 3 4 2 3 4 1\n" in cli("apply", "model/model.npz", letters).out
    run = cli("apply", "model", letters, "--region", "0,0,480,640")
    assert LABELS in run.out and LABELS in cli(*shlex.split(run.result["command"])[1:]).out
    assert cli("apply", "model", letters, "--folders", "copy").refused("folders", "objects")
    assert cli("apply", letters, letters).refused("not a model")


def test_a_preview_and_an_empty_picture_still_get_a_page(cli, letters):
    Image.new("RGB", (300, 1), "white").save("blank.png")
    for arguments, title in (
        ((letters, "--preview"), "12 objects in 1 class"),
        (("blank.png",), "0 objects in 0 classes"),
    ):
        run = cli("objects", *arguments)
        assert run.status == 0 and title in run.out and title in (run.folder / "report.html").read_text("utf-8")


def test_each_run_gets_a_new_folder_and_a_failed_one_leaves_none(cli, letters):
    assert cli("objects", letters, "-k", 13, output=None).refused(13, 12)
    assert not Path("results").exists()
    for k in (4, 3):
        cli("objects", letters, "-k", k, output=None)
    assert {path.parent.name for path in Path("results").glob("*/result.json")} == {
        "letters-objects",
        "letters-objects-2",
    }


@pytest.mark.parametrize(
    ("arguments", "word"),
    [
        (["objects"], "INPUT"),
        (["object"], "objects"),
        (["objects", "missing.png"], "missing.png"),
        (["objects", "two\nlines\x1b[2J.png"], "\\x1b"),
        (["objects", "x.png", "-k", "0"], "k cannot be"),
        (["objects", "x.png", "-k", "2.5"], "k cannot be"),
        (["objects", "x.png", "--sed", "1"], "--seed"),
        (["objects", "x.png", "--effort", "fast"], "quick"),
        (["objects", "x.png", "--max-time", "nan"], "max_time"),
        (["objects", "x.png", "--region", "1,2"], "TOP,LEFT"),
        (["pixels", "x.png", "--by", "shape"], "--by"),
        (["apply", "missing.npz", "x.png"], "missing.npz"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(cli, arguments, word):
    run = cli(*arguments)
    assert run.refused(word), run.err
    assert not run.folder.exists()


def test_an_unusable_output_is_refused_before_any_work(cli, letters, monkeypatch):
    monkeypatch.setattr("cso_ray.cli.single.run_job", lambda *_, **__: pytest.fail("the work began"))
    Path("file").write_text("mine")
    Path("site").mkdir()
    Path("site/report.html").write_text("mine")
    for output in ("file", "file/below", "site"):
        assert cli("objects", letters, output=output).refused(output)
    assert Path("file").read_text() == Path("site/report.html").read_text() == "mine"


@pytest.mark.parametrize(("fault", "status"), [(OSError(errno.ENOSPC, "No space left"), 2), (KeyboardInterrupt(), 130)])
def test_a_fault_while_writing_keeps_the_earlier_result(cli, letters, monkeypatch, fault, status):
    def fail(*_):
        raise fault

    before = contents(cli("objects", letters, "-k", 4).folder)
    monkeypatch.setattr(outputs, "model_bytes", fail)
    run = cli("objects", letters, "-k", 2)
    assert (run.status, run.err.count("\n")) == (status, 1)
    assert contents("out") == before


@pytest.mark.parametrize("output", ["out", None])
def test_a_long_search_resumes_where_it_was_interrupted(cli, blobs, monkeypatch, output):
    arguments = "table", blobs, "-k", 9, "--generations", 40, "--migration-interval", 5
    undisturbed = cli(*arguments, output="undisturbed").result
    monkeypatch.setattr("cso_ray.search.checkpoint.INTERVAL", 0)
    save, saves = FolderCheckpoints.save, []

    def save_and_stop_at_the_third(*arguments):
        saves.append(save(*arguments))
        if len(saves) == 3:
            raise KeyboardInterrupt

    monkeypatch.setattr(FolderCheckpoints, "save", save_and_stop_at_the_third)
    assert cli(*arguments, output=output).status == 130
    run = cli(*arguments, output=output)._replace(folder=Path(output or "results/blobs-table"))
    assert (run.result["cost"], run.result["moves"]) == (undisturbed["cost"], undisturbed["moves"])
    assert not list(Path().rglob("checkpoints-*"))
    with_resuming = len(saves)
    cli(*arguments, output=output)
    assert len(saves) == 2 * with_resuming  # no epoch ran twice


@pytest.mark.skipif(os.name != "posix", reason="sends SIGINT")
def test_ctrl_c_ends_a_long_search_with_130(tmp_path):
    np.save(tmp_path / "rows.npy", np.random.default_rng(0).normal(size=(3000, 4)))
    command = [sys.executable, "-m", "cso_ray", "table", "rows.npy", "-k", "40", "--max-time", "600"]
    default_interrupt = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, cwd=tmp_path, preexec_fn=default_interrupt, **pipes) as child:
        try:
            next(line for line in child.stdout if "search" in line.lower())
            child.send_signal(signal.SIGINT)
            assert child.wait(120) == 130
        finally:
            child.kill()
        assert child.stderr.read() == "cso-ray: Interrupted.\n"
    assert not (tmp_path / "results").exists()


@pytest.mark.parametrize("command", [[], ["objects"], ["run"], ["compare"]])
def test_help_imports_no_numpy(command, tmp_path):
    assert "numpy" not in imports_of(*command, "--help", cwd=tmp_path)


@pytest.mark.parametrize("task", ["objects", "pixels"])
def test_a_picture_job_imports_nothing_heavy_that_it_does_not_need(task, letters, tmp_path):
    unneeded = {"sklearn", "pandas", "pyarrow", "matplotlib", "ray", "fsspec", "rich", "torch", "scipy.stats"}
    assert not unneeded & imports_of(task, letters, "-k", 4, cwd=tmp_path)


def test_the_terminal_shows_the_names_of_classes(cli, tmp_path):
    (tmp_path / "rows.csv").write_text("x\n0\n1\n2\n50\n51\n")
    (tmp_path / "names.csv").write_text("row,class\n1,low\n5,very high\n")
    lines = cli("table", tmp_path / "rows.csv", "--labels", tmp_path / "names.csv").out.splitlines()
    assert [line.split("%")[1].strip(" #") for line in lines if line.endswith("#")] == ["low", "very high"]
