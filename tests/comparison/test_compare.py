"""`cso-ray compare`, as a user runs it, and its statistics on known numbers."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import stats

from cso_ray import CatSwarmClustering
from cso_ray.cli.main import run
from cso_ray.comparison.run import read_setup
from cso_ray.comparison.statistics import curves, estimates, holm
from cso_ray.comparison.trials import METHODS, Trial, first_best
from cso_ray.search.solution import Record
from cso_ray.settings.compare import CompareSettings

SMALL = ("--runs", "2", "--generations", "4", "--population", "10")
SETUP = Path(__file__).parents[2] / "configs" / "compare.yaml"


def compare(folder, *arguments, status=0):
    assert run(["compare", *map(str, arguments), *SMALL, "-o", str(folder)]) == status
    return pd.read_csv(folder / "comparison.csv") if status < 2 else None


@pytest.fixture(scope="module")
def drawn(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drawn")
    compare(folder, "--pictures", 3, "--workers", 2)
    return folder


@pytest.fixture
def table(tmp_path):
    kinds = np.arange(60) % 3
    rows = np.random.default_rng(0).normal(size=(60, 2)) + 9 * kinds[:, None]
    pd.DataFrame({"x": rows[:, 0], "y": rows[:, 1], "class": np.array(list("abc"))[kinds]}).to_csv(
        tmp_path / "rows.csv", index=False
    )
    return tmp_path / "rows.csv"


def test_the_set_up_file_holds_the_defaults():
    assert CompareSettings.checked(**read_setup(str(SETUP))).model_dump() == CompareSettings().model_dump()


def test_both_experiments_are_written(drawn):
    runs, page = pd.read_csv(drawn / "comparison.csv"), (drawn / "report.html").read_text("utf-8")
    assert runs.groupby(["budget", "method"]).size().tolist() == [3 * 2] * 12
    assert runs.gap.groupby(runs.input).min().tolist() == [0, 0, 0]
    assert runs.accuracy.between(1 / 6, 1).all()
    assert pd.read_csv(drawn / "letters.csv").label_string.tolist() == ["1 2 3 4 2 3 4 1 3 4 1 2"] * 2
    pictures = list(drawn.glob("*.png"))
    assert len(pictures) == page.count("data:image/png") == 7
    assert all(np.asarray(Image.open(path)).std() > 0 for path in pictures)
    assert json.loads((drawn / "result.json").read_text())["format_version"] == 1


def test_the_budgets_are_equal(drawn):
    runs = pd.read_csv(drawn / "comparison.csv")
    assert (runs[runs.budget == "equal generations"].generations == 4).all()
    at_work = runs[runs.budget == "equal work"]
    shares = at_work.work / at_work[at_work.method == "paper"].work.iloc[0]
    assert shares.between(1, 1.3).all()  # a generation that has begun is finished


def test_workers_change_only_the_seconds(drawn, tmp_path):
    again = compare(tmp_path, "--pictures", 3, "--workers", 1)
    assert again.drop(columns="seconds").equals(pd.read_csv(drawn / "comparison.csv").drop(columns="seconds"))


def test_a_table_with_its_own_classes_and_a_run_repeated_by_its_seed(table, tmp_path):
    runs = compare(tmp_path / "out", table, "--truth", table)
    assert (runs.accuracy == 1).all() and not (tmp_path / "out" / "letters.csv").exists()
    row = compare(tmp_path / "out", table, "-k", 9).query("method == 'ga'").iloc[0]
    options = {"objective": "distance", "generations": 4, "population": 10, "random_state": int(row.seed)}
    model = CatSwarmClustering(9, algorithm="ga", **options).fit(pd.read_csv(table)[["x", "y"]])
    assert model.cost_ == pytest.approx(row.jc, rel=1e-12)
    assert np.isnan(row.accuracy) and not (tmp_path / "out" / "accuracy.png").exists()


def test_pictures_find_their_truth_and_a_bad_one_is_skipped(letters, tmp_path, capsys):
    folder = shutil.copytree(letters.parent, tmp_path / "in", ignore=lambda _, names: set(names) - {letters.name})
    shutil.copy(letters.with_suffix(".truth.csv"), folder)
    shutil.copy(letters, folder / "<b>.png")
    runs = compare(tmp_path / "out", folder, status=1)
    assert set(runs.input) == {"letters.png"} and runs.accuracy.max() == 1
    assert "<b>.png has no truth" in capsys.readouterr().err
    assert "&lt;b&gt;.png" in (tmp_path / "out" / "report.html").read_text("utf-8")


def test_flags_override_the_set_up_and_its_paths_start_at_its_folder(table, tmp_path):
    (tmp_path / "setup.yaml").write_text("runs: 7\nsmp: 2\ntruth: rows.csv\n")
    compare(tmp_path / "out", table, "--setup", tmp_path / "setup.yaml")
    settings = json.loads((tmp_path / "out" / "result.json").read_text())["settings"]
    assert (settings["runs"], settings["smp"], settings["truth"]) == (2, 2, str(table))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["rows.csv"], "-k must give their number"),
        (["rows.csv", "-k", "60"], "nothing to search"),
        (["rows.csv", "copy.csv", "--truth", "short.csv"], "needs an image column"),
        (["rows.csv", "--truth", "short.csv"], "has 2 rows, but rows.csv has 60"),
        (["--truth", "short.csv"], "needs an INPUT"),
        (["--by", "smell"], "by cannot be 'smell'"),
        (["--setup", "bad.yaml"], "bad.yaml:2:1: There is no option 'picture'"),
    ],
)
def test_bad_usage_is_told_in_a_sentence(table, tmp_path, monkeypatch, capsys, arguments, message):
    monkeypatch.chdir(tmp_path)
    shutil.copy(table, "copy.csv")
    Path("short.csv").write_text("class\na\nb\n")
    Path("bad.yaml").write_text("runs: 3\npicture: 4\n")
    compare(tmp_path / "out", *arguments, status=2)
    assert message in capsys.readouterr().err and not (tmp_path / "out").exists()


def test_the_generation_of_the_best_is_its_first():
    history = [Record(0, 0, generation, 0, 0, cost) for generation, cost in [(0, 9), (3, 5), (7, 5 - 1e-9), (10, 5)]]
    assert first_best(history).generation == 3


def test_holm():
    assert holm(np.array([0.04, 0.01, 0.03, 0.6])) == pytest.approx([0.09, 0.04, 0.09, 0.6])


def trials_of(costs):
    """From [case][run][method]. Each run starts at twice its last cost, and the cheaper is the more accurate."""

    def trial(jc):
        return Trial(jc, jc, 1 / jc, 1, 10, 2, 100, 1, np.array([[1, 10, 100], [0.1, 0.5, 1], [2 * jc, jc, jc]]))

    return [[[list(map(trial, run))] * 2 for run in case] for case in costs]


def test_estimates_pair_the_cases():
    # Cases differ far more than methods do, so only a paired test sees that ga is steadily worse and aco better.
    random = np.random.default_rng(0)
    costs = np.repeat(random.uniform(2, 90, (12, 1, 1)), len(METHODS), axis=2).repeat(3, axis=1)
    costs[..., 1] *= random.uniform(1.01, 1.02, (12, 3))
    costs[..., 2] *= 0.99
    found = {(row.measure, row.method): row for row in estimates(trials_of(costs)) if row.budget == "equal work"}
    for measure in ("accuracy", "gap"):
        assert [found[measure, name].verdict for name in ("ga", "aco", "pso")] == ["worse", "better", "no clear lead"]
    ga, per_case = found["accuracy", "ga"], (100 / costs[..., 1]).mean(axis=1)
    assert ga.p == pytest.approx(5 * 2 / 2**12)
    assert (ga.mean - ga.margin, ga.mean + ga.margin) == pytest.approx(
        stats.ttest_1samp(per_case, 0).confidence_interval()
    )


def test_a_curve_shows_the_best_so_far():
    curve = curves(trials_of(np.full((2, 2, len(METHODS)), 4.0)), 0)["ga"]
    assert np.array_equal(curve.mean, np.where(curve.x < 10, 100, 0)) and (curve.x[0], curve.x[-1]) == (1, 100)
