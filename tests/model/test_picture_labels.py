"""Labels, strangers and duplicates, on drawn objects and pictures."""

import io

import numpy as np
import pandas as pd
import pytest
from class_scenes import BLUE, GREEN, RED, YELLOW, photographs, sheet, solid
from PIL import Image

from cso_ray import apply_model, cluster_images, cluster_objects
from cso_ray.errors import InputError
from cso_ray.features import deep
from cso_ray.model.accuracy import accuracy, match_points
from cso_ray.model.queue import most_informative

COLOURS = [{"colour": colour} for colour in (RED, GREEN, BLUE, YELLOW)]


def tiles_of(kinds, each=10, seed=0):
    random, classes = np.random.default_rng(seed), np.arange(each * len(kinds)) % len(kinds)
    return [solid(random, **kinds[kind]) for kind in classes], classes


class Scene:
    def __init__(self, kinds, each=10, seed=0):
        tiles, self.classes = tiles_of(kinds, each, seed)
        self.pixels, self.points = sheet(tiles)

    def sorted(self, k="auto", options=None, **names):
        rows = [(*self.points[at], name) for name, own in names.items() for at in own]
        labels = {"labels": pd.DataFrame(rows, columns=["row", "col", "class"])} if rows else {}
        return cluster_objects(self.pixels, k, **labels, **options or {})

    def column(self, result, name):
        """For each drawn object; None if it was left out."""
        cells = dict(zip(result.table["object"], result.table[name], strict=True))
        return [cells.get(own) for own in match_points(result.label_image(), self.points)]


@pytest.fixture
def no_network(monkeypatch):
    monkeypatch.setattr(deep, "_embed", lambda *_, **__: pytest.fail("The network ran."))


@pytest.mark.parametrize("k", [4, "auto"])
def test_naming_a_class_changes_none_and_needs_no_network(no_network, k):
    scene = Scene(COLOURS)
    result = scene.sorted(k, green=[1, 5])
    assert scene.column(result, "class") == scene.column(scene.sorted(k), "class")
    assert scene.column(result, "name") == ["", "green", "", ""] * 10


def test_writing_needs_no_network(no_network, letters):
    assert cluster_objects(letters, 4).summary["features"]["by"] == "shape"


@pytest.mark.parametrize("k", [3, "auto"])
def test_one_name_merges_two_classes_and_apply_knows_it(no_network, tmp_path, k):
    scene, new = Scene(COLOURS), Scene(COLOURS, seed=1)
    scene.sorted(k, both=[0, 4, 2, 6]).save(tmp_path)
    applied = apply_model(tmp_path, new.pixels)
    assert new.column(applied, "name") == ["both", "", "both", ""] * 10 and applied.counts.tolist() == [20, 10, 10]


def test_labels_choose_shape_over_clear_colours():
    scene = Scene([{"kind": kind, "colour": colour} for colour in (RED, BLUE) for kind in ("disc", "star")])
    assert accuracy(scene.classes // 2, scene.sorted(2).classes) == 1
    assert scene.column(scene.sorted(2, disc=[0, 2, 4], star=[1, 3, 7]), "name") == ["disc", "star"] * 20


def test_a_moved_member_ends_in_its_class_and_few_follow():
    scene = Scene(COLOURS)
    names = scene.column(scene.sorted(4, {"by": "colour"}, red=[0, 4, 8, 12, 16, 1]), "name")
    assert names[1] == "red" and [name == "red" for name in names] == [at % 4 == 0 or at == 1 for at in range(40)]


def test_debris_and_its_like_are_left_out_here_and_by_apply():
    kinds = [*COLOURS[:2], {"kind": "star"}]
    scene, new = Scene(kinds), Scene(kinds, seed=1)
    result = scene.sorted(2, ignore=[2])
    assert scene.column(result, "class") == [1, 2, None] * 10
    assert new.column(apply_model(result, new.pixels), "class") == [1, 2, None] * 10


def test_ignoring_one_flawed_member_keeps_its_kind():
    scene = Scene([*COLOURS[:2] * 10, {"colour": RED, "kind": "ell", "radius": 16}], each=1)
    assert scene.column(scene.sorted(2, ignore=[20]), "class") == [1, 2] * 10 + [None]


@pytest.mark.parametrize("odd", [{"colour": BLUE}, {"kind": "star", "colour": RED}])
def test_one_odd_object_takes_no_class_from_a_kind(odd):
    scene = Scene([*[{"colour": RED}, {"colour": (225, 110, 40)}] * 12, odd], each=1)
    assert scene.column(scene.sorted(2), "class")[:24] == [1, 2] * 12


def test_two_names_on_one_object_are_refused_by_line():
    with pytest.raises(InputError, match="lines 2 and 4 disagree"):
        Scene(COLOURS).sorted(4, red=[0, 4], pink=[0])


def test_a_stranger_gets_class_0_unless_that_is_refused():
    result, new = Scene(COLOURS[:2]).sorted(2), Scene(COLOURS[:3], seed=1)
    applied, forced = apply_model(result, new.pixels), apply_model(result, new.pixels, unknown="never")
    assert new.column(applied, "class") == [1, 2, 0] * 10 and applied.counts.tolist() == [10, 10]
    strangers = applied.table["class"] == 0
    assert (applied.table["novelty"][strangers] > 1).all() and applied.table["novelty"][~strangers].median() < 0.9
    assert forced.classes.min() == 1 and forced.table["confidence"][strangers].max() == 0


def test_a_pictures_lighting_does_not_choose_the_feature():
    scenes = [
        Scene([{"kind": kind, "colour": (90,) * 3} for kind in ("disc", "hexagon", "star")], seed=s) for s in (0, 1)
    ]
    result = cluster_objects([scenes[0].pixels, (scenes[1].pixels * [0.9, 0.6, 0.3]).astype(np.uint8)], 2)
    assert accuracy(np.tile(scenes[0].classes == 2, 2), result.classes) == 1


def test_pictures_take_names_into_their_folders_and_ignored_ones_class_0(tmp_path):
    for at, tile in enumerate(tiles_of(COLOURS[:3], 4)[0]):
        Image.fromarray(tile).save(tmp_path / f"{at:02}.png")
    labels = pd.DataFrame({"image": ["00.png", "02", "nowhere.png"], "class": ["red/pink", "ignore", "red"]})
    result = cluster_images(tmp_path, 2, labels=labels, folders="copy")
    result.save(tmp_path / "out")
    assert result.classes.tolist() == [1, 2, 0] * 4 and any("these lines: 4." in note for note in result.notes)
    assert sorted(path.name for path in (tmp_path / "out/classes").iterdir()) == ["0", "2", "red_pink"]


def test_duplicates_name_their_first_copy():
    pictures = photographs(("astronaut", "coffee", "brick"), 4, np.random.default_rng(0))[0]
    saved = io.BytesIO()
    Image.fromarray(pictures[1]).resize([2 * side // 3 for side in pictures[1].shape[1::-1]]).save(saved, "JPEG")
    copies = [pictures[0], np.asarray(Image.open(saved)), (pictures[2] * 0.92).astype(np.uint8), pictures[0]]
    table = cluster_images([*pictures, *copies], 3, by="colour").table
    assert table["duplicate_of"].tolist() == [""] * 12 + table["image"][[0, 1, 2, 0]].tolist()


def test_the_queue_starts_in_the_groups_without_labels_and_passes_over_outliers():
    groups = np.arange(300) % 3
    features = np.random.default_rng(0).normal(size=(300, 2)) + 20 * np.eye(3)[groups, :2]
    features[7] += 15
    rows = most_informative(features, groups + 1, np.ones(300), np.array([0]), 2)
    assert sorted(groups[rows]) == [1, 2] and 7 not in rows
    assert sorted(most_informative(features[:4], groups[:4], np.ones(4), np.array([1]), 9)) == [0, 2, 3]
