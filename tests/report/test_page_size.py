import numpy as np
from PIL import Image

import cso_ray
from cso_ray.comparison.lettering import draw_sheet
from cso_ray.io import pictures
from cso_ray.report.views import MOST_VIEWS


def page_of(result, folder):
    result.save(folder)
    return (folder / "report.html").read_bytes()


def test_5000_objects_on_a_noisy_colour_sheet_stay_under_10_mb(tmp_path):
    sheet = np.tile(draw_sheet("ABCD" * 25, columns=10, cell=26).pixels, (5, 10))
    noisy = (0.7 * sheet[..., None] + np.random.default_rng(0).uniform(0, 30, (*sheet.shape, 3))).astype(np.uint8)
    page = page_of(cso_ray.cluster_objects(noisy, k=4, cells="50x100", by="grid", effort="quick"), tmp_path)
    assert b"5,000 objects in 4 classes" in page and len(page) < 10_000_000


def test_many_pictures_are_all_listed_and_annotated_but_only_some_are_inside_the_page(tmp_path):
    sheets = [draw_sheet("AB", seed=seed, columns=2, cell=200).pixels for seed in range(40)]
    page = page_of(cso_ray.cluster_objects(sheets, k=2), tmp_path)
    assert page.count(b'"picture": "data:') == MOST_VIEWS and page.count(b".annotated.png") == 40
    assert len(list(tmp_path.glob("*.annotated.png"))) == 40


def test_saving_decodes_each_picture_once(tmp_path, monkeypatch):
    for seed in range(3):
        Image.fromarray(draw_sheet(seed=seed).pixels).save(tmp_path / f"{seed}.png")
    result, decoded, decode = cso_ray.cluster_objects(tmp_path, k=4), [], pictures.decode
    monkeypatch.setattr(pictures, "decode", lambda source, **how: decoded.append(source.name) or decode(source, **how))
    result.save(tmp_path / "out")
    assert sorted(decoded) == ["0.png", "1.png", "2.png"]


def test_many_classes_and_columns_make_a_small_page(tmp_path):
    rows = np.random.default_rng(0).normal(size=(1000, 200))
    page = page_of(cso_ray.cluster_table(rows, k=300, effort="quick"), tmp_path)
    assert b">256</span>" in page and b", 300: " in page and len(page) < 600_000
