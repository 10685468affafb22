from xml.etree import ElementTree

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cso_ray.report import classes, scatter
from cso_ray.report.charts import HEIGHT, WIDTH, Series, bar_chart, line_chart
from cso_ray.tasks.outcome import Samples

HOSTILE = '"><script>&'


def parsed(chart):
    return ElementTree.fromstring(f"<div>{chart}</div>")


def points(chart):
    text = parsed(chart).find(".//polyline").get("points")
    return np.array([point.split(",") for point in text.split()], float).reshape(-1, 2)


def test_a_point_lies_at_its_ticks():
    for log, values in ((False, [0, 60, 100]), (True, [1, 100, 10_000])):
        chart = line_chart([Series("a", values, [0.1, 0.2, 0.3])], "x", "y", log_x=log)
        ticks = {text.text: text for text in parsed(chart).iter("text")}
        expected = float(ticks[str(values[1])].get("x")), float(ticks["0.2"].get("y")) - 4
        assert points(chart)[1] == pytest.approx(expected, abs=0.11)


@given(st.lists(st.floats(-1e300, 1e300) | st.sampled_from([np.nan, np.inf]), min_size=1, max_size=20), st.booleans())
def test_any_values_stay_inside_the_chart(values, log):
    drawn = points(line_chart([Series("a", values, range(len(values)))], "x", "y", log_x=log))
    assert len(drawn) == sum(np.isfinite(value) and (value > 0 or not log) for value in values)
    assert ((drawn >= 0) & (drawn <= (WIDTH, HEIGHT))).all()


def test_close_values_get_distinct_ticks():
    chart = parsed(line_chart([Series("a", [0.1, 0.2], [123456.71, 123456.79])], "x", "y"))
    ticks = [text.text for text in chart.iter("text") if text.get("text-anchor") == "end"]
    assert len(set(ticks)) == len(ticks) > 1


def test_names_stay_text():
    line = Series(HOSTILE, [1, 2], [3, 4])
    for chart in line_chart([line, line], HOSTILE, HOSTILE), bar_chart([HOSTILE], [2], np.zeros((1, 3)), HOSTILE):
        assert parsed(chart).find(".//script") is None
        assert HOSTILE in list(parsed(chart).itertext())


def test_the_map_keeps_the_distances_of_a_plane_in_many_dimensions():
    random = np.random.default_rng(0)
    plane = random.normal(size=(50, 2)) * (5, 2)
    places = scatter.map_places(plane @ np.linalg.qr(random.normal(size=(40, 2)))[0].T * 1e200)
    ratios = np.linalg.norm(places[1:] - places[0], axis=1) / np.linalg.norm(plane[1:] - plane[0], axis=1)
    assert ratios == pytest.approx(ratios[0])


def test_contact_sheets_run_from_the_most_typical_to_the_most_doubtful():
    confidence = np.random.default_rng(0).permutation(1000) / 1000
    samples = Samples(np.ones(1000, int), confidence, np.empty((1000, 0)), {})
    shown = confidence[classes.contact_rows(samples, [1])[0]]
    assert shown[0] == 0.999 and (np.diff(shown) < 0).all()
    assert shown[-3:].tolist() == [0.002, 0.001, 0]


def test_only_traits_that_differ_are_named():
    traits = {"area": np.array([1, 3, 10, 12]), "flat": np.full(4, 0.1), "mixed": np.array([0, 1, 1, 0])}
    samples = Samples(np.array([1, 1, 2, 2]), np.ones(4), np.empty((4, 0)), traits)
    assert classes.distinctive_traits(samples, [1, 2, 3]) == [
        [("area", False, "2", "11")],
        [("area", True, "11", "2")],
        [],
    ]
