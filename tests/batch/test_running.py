"""Batches on threads: what they write, and what a second run does."""

import csv
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from sheets import answers

from cso_ray import InputError, cluster_objects, run_batch
from cso_ray.batch.disk_probe import DiskProbe
from cso_ray.batch.execute import worth_ray
from cso_ray.batch.folder import locked
from cso_ray.batch.plan import read_plan
from cso_ray.cli.main import run
from cso_ray.io.checkpoints import FolderCheckpoints
from cso_ray.search import checkpoint

EACH = {"name": "each", "each": True}


def summary(path):
    with (path.parent / "results" / "summary.csv").open(encoding="utf-8") as file:
        return list(csv.DictReader(file))


def test_a_batch_gives_what_the_single_command_gives(batch, sheets, tmp_path):
    files = sheets(3)
    path = batch(EACH, {"name": "pooled"}, {"name": "again", "task": "apply", "model": "results/pooled/model.npz"})
    assert run(["run", str(path)]) == 0
    cluster_objects(files[1], k=4, effort="quick").save(tmp_path / "single")
    results = tmp_path / "results"
    assert (results / "each/sheet1/objects.csv").read_bytes() == (tmp_path / "single/objects.csv").read_bytes()
    assert (results / "again/counts.csv").read_bytes() == (results / "pooled/counts.csv").read_bytes()
    rows = summary(path)
    assert list(rows[0]) == ["job", "input", "status", "k", "cost", "seconds", "error", "note"]
    assert [(row["job"], row["input"], row["status"], row["k"]) for row in rows[2:4]] == [
        ("each", "sheet2.png", "ok", "4"),
        ("pooled", "sheets", "ok", "4"),
    ]
    assert float(rows[3]["cost"]) == json.loads((results / "pooled/result.json").read_text())["cost"]
    page = (results / "index.html").read_text("utf-8")
    assert all(f'href="./{report.relative_to(results).as_posix()}"' in page for report in results.rglob("report.html"))


def test_a_bad_input_fails_alone_and_its_name_stays_text(batch, sheets, tmp_path, capsys):
    good, _ = sheets(2)
    for name in ("=1+1.png", "<img src=x>.png"):
        good.with_name(name).write_bytes(good.read_bytes()[:200])
    needy = {"name": "needy", "task": "apply", "model": "hopeless"}
    path = batch(EACH, {"name": "pooled"}, {"name": "hopeless", "k": 999}, needy)
    assert run(["run", str(path)]) == 1
    rows = {(row["job"], row["input"]): row for row in summary(path)}
    assert [key for key, row in rows.items() if row["status"] == "ok"] == [("each", f"sheet{n}.png") for n in (0, 1)]
    assert rows["each", "'=1+1.png"]["error"].startswith("'=1+1.png cannot be read")
    assert "=1+1.png" in rows["pooled", "sheets"]["error"] and (tmp_path / "results/pooled/objects.csv").exists()
    assert "hopeless, failed" in rows["needy", "sheets"]["error"]
    assert "<img src=x>" not in (tmp_path / "results/index.html").read_text("utf-8")
    assert "=1+1.png cannot be read" in capsys.readouterr().err


def test_a_second_run_does_only_what_is_missing_failed_or_changed(batch, sheets, tmp_path):
    files = sheets(7)
    whole = files[0].read_bytes()
    files[0].write_bytes(b"not yet")
    path = batch(EACH)
    assert len(run_batch(path).failures) == 1
    files[0].write_bytes(whole)
    shutil.copy(files[6], files[1])
    (tmp_path / "results/each/sheet2/objects.csv").unlink()
    (tmp_path / "results/each/sheet3/model.npz").write_bytes(b"")
    os.utime(files[4], (0, 0))
    before = {report: report.stat().st_ino for report in tmp_path.glob("results/each/*/report.html")}
    result = run_batch(path, workers=1)
    assert (result.reused, result.failures) == (3, [])
    assert sorted(r.parent.name for r in before if r.stat().st_ino == before[r]) == ["sheet4", "sheet5", "sheet6"]
    assert run_batch(batch(EACH | {"seed": 0})).reused == 7
    assert run_batch(batch(EACH | {"k": 3})).reused == 0


def test_apply_is_done_again_when_its_model_changes(batch, sheets):
    sheets(1)
    again = {"name": "again", "task": "apply", "model": "first"}
    run_batch(batch({"name": "first"}, again))
    assert run_batch(batch({"name": "first"}, again)).reused == 2
    assert list(run_batch(batch({"name": "first", "k": 2}, again)).table["k"]) == [2, 2]


def test_each_picture_takes_its_own_mask(batch, sheets, tmp_path):
    files = sheets(3)
    run_batch(batch({"name": "found", "inputs": [str(file) for file in files[:2]]}), output=tmp_path / "earlier")
    path = batch(EACH | {"mask": "earlier/found"})
    assert [mask.name for mask in read_plan(path).clusterings[1].job.side_inputs["mask"]] == ["sheet1.objects.tif"]
    rows = run_batch(path).rows
    assert [row.status for row in rows] == ["ok", "ok", "failed"] and "has no mask" in rows[2].error


def test_results_among_the_inputs_are_not_taken_for_inputs(batch, sheets, tmp_path):
    sheets(2)
    (tmp_path / "rows.csv").write_text("x,y\n1,2\n3,4\n5,9\n")
    path = batch(EACH | {"inputs": ["."]}, {"name": "rows", "task": "table", "inputs": ["**/*.csv"], "k": 2})
    run_batch(path)
    assert run_batch(path).reused == 3


def test_a_dry_run_lists_what_is_left_and_writes_nothing(batch, sheets, tmp_path, capsys):
    sheets(1)
    assert run(["run", str(batch(EACH)), "--dry-run"]) == 0
    assert not (tmp_path / "results").exists()
    run_batch(batch(EACH))
    sheets(2)
    capsys.readouterr()
    run(["run", str(batch(EACH)), "--dry-run"])
    assert capsys.readouterr().out.startswith("each/sheet1: objects, sheet1.png\n1 of 2 clusterings would run")


def test_a_finished_batch_imports_nothing_heavy(batch, sheets):
    sheets(2)
    run_batch(path := batch(EACH))
    code = f"import sys; from cso_ray.cli.main import run; run(['run', {str(path)!r}]); print(*sys.modules)"
    words = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "before." in words and not {"numba", "ray", "scipy", "PIL", "pandas", "pyarrow", "fsspec"} & set(words)


def test_a_journal_of_format_1_is_understood_and_its_result_is_reported_as_kept(tmp_path, capsys):
    shutil.copytree(Path(__file__).parent / "format1", tmp_path, dirs_exist_ok=True)
    result = run_batch(tmp_path / "batch.yaml")
    assert (result.reused, result.rows[0].k, result.rows[0].cost) == (1, 2, 4.0)
    for flags in [], ["--dry-run"]:
        assert run(["run", str(tmp_path / "batch.yaml"), *flags]) == 0
        assert "kept from another release of cso-ray: 1." in capsys.readouterr().out
    for name in "index.html", "summary.csv":
        assert "from another release" in (tmp_path / "kept" / name).read_text("utf-8")
    shutil.rmtree(tmp_path / "kept/points")
    assert run_batch(tmp_path / "batch.yaml").notes == []


def test_after_an_upgrade_the_summary_tells_old_results_from_new(batch, sheets, monkeypatch):
    sheets(1)
    with monkeypatch.context() as patch:
        patch.setattr("cso_ray.batch.perform.this_release", lambda: "older")
        run_batch(path := batch(EACH))
    sheets(2)
    run_batch(path)
    assert [row["note"] for row in summary(path)] == ["Kept from another release of cso-ray.", ""]


def test_what_was_passed_over_is_told_in_the_results_and_the_summary(batch, sheets, tmp_path):
    first, _ = sheets(2)
    first.with_suffix(".pdf").touch()
    result = run_batch(batch(EACH, {"name": "pooled", "inputs": ["sheets/sheet0.*", "sheets"]}))
    assert result.notes == ["each: Passed over: 1 .pdf file.", "pooled: Passed over: 1 .pdf file."]
    for name in "index.html", "summary.csv", "pooled/result.json", "each/sheet1/report.html":
        assert "Passed over: 1 .pdf file." in (tmp_path / "results" / name).read_text("utf-8")


def test_nothing_that_a_batch_writes_holds_an_absolute_path(batch, sheets, tmp_path):
    good, bad = sheets(2)
    cluster_objects(good, k=4, effort="quick").save(tmp_path / "earlier")
    bad.write_bytes(b"II*\0 broken")
    (tmp_path / "truth.csv").write_text("row,col,class\n30,30,A\n")
    (tmp_path / "results/blocked").mkdir(parents=True)
    (tmp_path / "results/blocked/report.html").write_text("mine")
    jobs = [
        EACH | {"mask": "earlier", "truth": "truth.csv"},
        {"name": "pooled", "inputs": ["./sheets/*.png"]},
        {"name": "blocked"},
        {"name": "by-job", "task": "apply", "model": "pooled"},
        {"name": "by-folder", "task": "apply", "model": "earlier", "mask": "earlier"},
    ]
    assert [bool(row.folder) for row in run_batch(batch(*jobs)).rows] == [True, False, True, False, True, True]
    for file in (tmp_path / "results").rglob("*.*"):
        if file.is_file():
            text = np.load(file)["cso_ray"].item() if file.suffix == ".npz" else file.read_text("latin-1")
            assert tmp_path.name not in text, file
    facts = json.loads((tmp_path / "results/each/sheet0/result.json").read_text())
    assert (facts["inputs"], facts["settings"]["mask"]) == (["sheets/sheet0.png"], "earlier")
    assert "apply earlier sheets" in json.loads((tmp_path / "results/by-folder/result.json").read_text())["command"]


def test_an_accented_name_runs_in_an_ascii_locale(batch, sheets, tmp_path):
    (sheet,) = sheets(1)
    sheet.rename(sheet.with_name("prøve.png"))
    path = batch(EACH | {"name": "été"})
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}

    def python(code):
        return subprocess.run([sys.executable, "-c", code, "run", path], env=ascii_only, capture_output=True)

    if sys.platform == "linux":  # Elsewhere file names never depend on the locale.
        assert b"set PYTHONUTF8=1" in python("import cso_ray, sys; cso_ray.run_batch(sys.argv[2])").stderr
    assert python("from cso_ray.cli.main import main; main()").returncode == 0
    assert (tmp_path / "results/été/prøve/prøve.objects.tif").exists() and run_batch(path).reused == 1


def test_a_torn_journal_line_costs_one_clustering_and_a_newer_journal_is_refused(batch, sheets, tmp_path):
    sheets(2)
    run_batch(path := batch(EACH))
    journal = tmp_path / "results/.cso-ray/journal.jsonl"
    journal.write_bytes(journal.read_bytes()[:-30])
    assert [run_batch(path).reused for _ in range(2)] == [1, 2]
    journal.write_text('{"format_version": 2}\n')
    with pytest.raises(InputError, match="newer cso-ray"):
        run_batch(path)


def test_an_interrupted_run_leaves_a_true_summary(batch, sheets):
    def interrupt(stage, share):
        if "2 of 4" in stage:
            raise KeyboardInterrupt

    sheets(4)
    run_batch(batch(EACH | {"k": 2}))
    with pytest.raises(KeyboardInterrupt):
        run_batch(path := batch(EACH), progress=interrupt, workers=1)
    assert [(row["status"], row["k"]) for row in summary(path)] == [("ok", "4")] * 2 + [("failed", "")] * 2
    assert run_batch(path).reused == 2


def test_a_long_search_resumes_from_its_checkpoint(batch, tmp_path, monkeypatch):
    np.save(tmp_path / "points.npy", np.random.default_rng(0).random((600, 2)))
    search = {"task": "table", "inputs": ["points.npy"], "k": 20, "generations": 12, "migration_interval": 1}
    path = batch({"name": "long", "islands": 2} | search)
    monkeypatch.setattr(checkpoint, "INTERVAL", 0)
    epochs = []

    def count(stage, share):
        if "Searching" in stage and share is not None:
            epochs.append(share)
            if len(epochs) == stop:
                raise KeyboardInterrupt

    stop = 0
    run_batch(path, output=tmp_path / "undisturbed", progress=count)
    whole, stop = len(epochs), 8
    epochs.clear()
    with pytest.raises(KeyboardInterrupt):
        run_batch(path, progress=count)
    run_batch(path, progress=count)
    assert len(epochs) == whole + 1  # only the epoch in flight is repeated
    assert answers(tmp_path / "results") == answers(tmp_path / "undisturbed")
    assert not list(tmp_path.glob("results/.cso-ray/checkpoints/*"))


def test_a_damaged_checkpoint_is_no_checkpoint(tmp_path):
    store = FolderCheckpoints(str(tmp_path))
    store.save("key", {"a": np.arange(99)})
    assert (store.load("key")["a"][-1], store.load("other")) == (98, None)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:-40])
    assert store.load("key") is None


def test_only_this_runs_probe_shows_a_shared_disk(tmp_path):
    earlier, latest = DiskProbe.written_to(str(tmp_path)), DiskProbe.written_to(str(tmp_path))
    elsewhere = latest._replace(path=str(tmp_path / "other" / "probe"))
    assert [probe.is_seen() for probe in (earlier, latest, elsewhere)] == [False, True, False]


def test_two_runs_on_one_folder_take_turns(batch, sheets, tmp_path):
    sheets(4)
    path = batch(EACH)
    with ThreadPoolExecutor() as threads:
        assert sorted(result.reused for result in threads.map(run_batch, [path, path])) == [0, 4]
    with locked(str(tmp_path / "results"), 1, print), pytest.raises(InputError, match="Another run"):
        run_batch(path, wait=0.1)


def test_the_users_own_files_are_not_overwritten(batch, sheets, tmp_path):
    (sheet,) = sheets(1)
    (tmp_path / "index.html").write_text("mine")
    with pytest.raises(InputError, match="index.html"):
        run_batch(batch(EACH, output="."))
    assert (tmp_path / "index.html").read_text() == "mine" and not (tmp_path / "each").exists()
    cluster_objects(sheet, k=4).save(tmp_path / "results")
    with pytest.raises(InputError, match="a single run"):
        run_batch(batch(EACH))


def test_a_batch_does_not_replace_its_own_inputs_or_masks(batch, sheets):
    sheets(2)
    sorted_copies = {"name": "first", "task": "images", "k": 2, "folders": "copy"}
    run_batch(batch(sorted_copies, {"name": "found"}))
    for job in sorted_copies | {"inputs": ["results/first/classes/1/*"]}, {"name": "found", "mask": "results/found"}:
        with pytest.raises(InputError, match="which this run would replace"):
            run_batch(batch(job))


def test_a_full_disk_stops_the_run_and_the_same_command_resumes(machine, batch, sheets, tmp_path):
    sheets(8)
    path = batch(EACH)
    run_batch(path, output=tmp_path / "undisturbed")
    half = sum(file.stat().st_size for file in (tmp_path / "undisturbed").rglob("*") if file.is_file()) // 2
    (tmp_path / "results").mkdir()
    machine.run("mount", "-t", "tmpfs", "-o", f"size={half * 3 // 2}", "none", tmp_path / "results", check=True)
    full = machine.run("cso-ray", "run", path)
    assert full.returncode == 2 and "No space left" in full.stderr and "Traceback" not in full.stderr
    machine.run("mount", "-o", "remount,size=64m", tmp_path / "results", check=True)
    assert "done before" in machine.run("cso-ray", "run", path, check=True).stdout
    machine.run("cp", "-r", tmp_path / "results", tmp_path / "resumed", check=True)
    assert answers(tmp_path / "resumed") == answers(tmp_path / "undisturbed")


def test_auto_starts_ray_only_for_many_jobs_and_several_cores(batch, sheets):
    sheets(1)
    clusterings = read_plan(batch(EACH)).clusterings
    assert [worth_ray(clusterings * jobs, cores) for jobs, cores in [(20, 8), (1000, 1), (1000, 2)]] == [
        False,
        False,
        True,
    ]
