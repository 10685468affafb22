"""The page states the figures of the files, and shows every class."""

import re

import numpy as np
import pandas as pd
import pytest

import cso_ray


def cards(result, folder):
    result.save(folder)
    page = (folder / "report.html").read_text()
    return page, re.findall(r'<div class="class">(.*?)</div>', page, re.S)


@pytest.mark.parametrize("options", [{}, {"weight": "w"}, {"scale": "standard"}])
def test_a_class_is_described_by_its_centre(tmp_path, options):
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"x": random.lognormal(0, 1.5, 30_000), "w": random.pareto(2, 30_000)})
    _, described = cards(cso_ray.cluster_table(frame, 6, columns="x", **options), tmp_path)
    stated = [re.search(r"<b>x</b>: ([\d.,]+)", card) for card in described]
    assert sum(map(bool, stated)) >= 4
    for figure, centre in zip(stated, pd.read_csv(tmp_path / "centres.csv")["x"], strict=True):
        assert not figure or float(figure[1].replace(",", "")) == pytest.approx(centre, 0.005)


def test_a_few_outlying_rows_are_described_and_on_the_map(tmp_path):
    rows = np.random.default_rng(0).normal(size=(60_000, 3))
    rows[30_000:30_008, 1] += 400
    result = cso_ray.cluster_table(pd.DataFrame(rows, columns=["a", "b", "c"]), 2)
    page, described = cards(result, tmp_path)
    assert list(result.counts) == [59_992, 8] and "Higher <b>b</b>: 400 against" in described[1]
    dots = re.findall(r'<path class="dots" d="([^"]*)" stroke="[^"]*" style', page)
    assert dots[1].count("M") == 8


def test_the_page_opens_with_what_was_found_and_ends_with_the_solver(letters, tmp_path):
    page, _ = cards(cso_ray.cluster_objects(letters, pixel_size=0.5, unit="mm"), tmp_path)
    phrases = ["<h1>12 objects in 4", "From letters.png", "mm long", "What is doubtful", "What to do next"]
    phrases += ["<h2>Classes", "higher is better", "<dt>Cost", "<dt>Backend"]
    assert sorted(phrases, key=page.index) == phrases


def test_close_figures_get_digits_enough_to_differ(tmp_path):
    north = np.repeat([47.61, 47.64], 20) + np.random.default_rng(0).normal(0, 1e-4, 40)
    _, described = cards(cso_ray.cluster_table(pd.DataFrame({"north": north}), 2), tmp_path)
    assert "47.61 against 47.64" in described[0]
