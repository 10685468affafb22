from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from browser import HOSTILE, browser, visit  # noqa: F401
from PIL import Image

import cso_ray
from cso_ray.cli.main import run
from cso_ray.comparison.lettering import draw_sheet
from cso_ray.report import views
from cso_ray.report.colours import CLASS_COLOURS

FRAME = "() => new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


@pytest.fixture
def report(visit):  # noqa: F811
    def open_report(folder):
        page = visit((folder / "report.html").as_uri())
        page.wait_for_function("() => !viewer || viewer.scale")
        page.evaluate(FRAME)
        return page

    return open_report


@pytest.fixture(scope="module")
def sheet(letters, tmp_path_factory):
    result, folder = cso_ray.cluster_objects(letters, k=4), tmp_path_factory.mktemp("sheet")
    result.save(folder)
    return folder, result.table


def on_screen(page, row, col):
    page.locator(".viewer").scroll_into_view_if_needed()
    frame = page.locator(".viewer").bounding_box()
    x, y, _, _ = page.evaluate("box => viewer.onScreen(box)", [float(row), float(col)] * 2)
    return frame["x"] + x, frame["y"] + y


def is_in_view(page, sample):
    frame, (x, y) = page.locator(".viewer").bounding_box(), on_screen(page, sample["row"], sample["col"])
    return 0 < x - page.locator(".viewer").bounding_box()["x"] < frame["width"] and 0 < y < 800


def from_mask(mask, folder, **options):
    cso_ray.cluster_objects(np.where(mask > 0, 90, 230).astype(np.uint8), mask=mask, **options).save(folder)
    return folder


def test_the_object_under_the_pointer_is_told_and_no_caption_covers_another(report, tmp_path):
    mask = np.zeros((200, 400), np.int32)
    mask[40:160, 20:380], mask[70:130, 300:360], mask[160:195, 150:250] = 1, 2, 3
    page = report(from_mask(mask, tmp_path, k=2))
    # The first point is nearer to the centre of the small object's box than to that of its own.
    for row, col, expected in ((100, 370, "Object 1:"), (100, 330, "Object 2:"), (162, 200, "Object 3:")):
        page.mouse.move(*on_screen(page, row, col))
        assert expected in page.inner_text("#readout")
    assert "3,500 px²" in page.inner_text("#readout")
    (left, top, scale, _), captions = page.evaluate("[viewer.onScreen([0, 0, 1, 1]), viewer.captions]")
    assert captions
    for own in captions:
        rows, cols = (
            np.clip([own[at] - edge, own[at] + own[side] - edge], 0, None) / scale
            for at, side, edge in (("y", "height", top), ("x", "width", left))
        )
        assert set(mask[slice(*rows.astype(int)), slice(*cols.astype(int))].flat) <= {0, own["object"] + 1}


def test_small_objects_of_a_large_picture_have_sharp_outlines_and_numbers(report, tmp_path):
    mask = np.zeros((2000, 3000), np.int32)
    mask[1000:1018, 1500:1518], mask[100:118, 100:118] = 2, 1
    page = report(from_mask(mask, tmp_path, k=1))
    page.evaluate("viewer.reveal([1000, 1500, 1018, 1518], true)")
    page.evaluate(FRAME)
    x, y, width, height = page.evaluate("viewer.onScreen([1000, 1500, 1018, 1518])")
    line = "([y, w]) => [...viewer.canvas.getContext('2d').getImageData(0, y, w, 1).data]"
    pixels = np.reshape(page.evaluate(line, [y + height / 2, x + 2 * width]), (-1, 4))[:, :3]
    outline = np.flatnonzero((pixels == CLASS_COLOURS[0]).all(1))
    assert width > 100 and 2 <= len(outline) <= 6 and outline[[0, -1]] == pytest.approx([x, x + width], abs=2)
    assert "2" in [caption["text"] for caption in page.evaluate("viewer.captions")]


def test_a_selected_object_stays_in_view_and_a_drag_pans(report, sheet):
    page = report(sheet[0])
    page.locator(".viewer").press("End")
    assert "Object 12: class 2" in page.inner_text("#readout")
    fitted = page.evaluate("viewer.scale")
    for _ in range(4):
        page.get_by_label("Zoom in").click()
    assert page.evaluate("viewer.scale") > 5 * fitted and is_in_view(page, sheet[1].iloc[-1])
    x, y = on_screen(page, *sheet[1].iloc[-1][["row", "col"]])
    page.mouse.move(x, y)
    page.mouse.down()
    page.mouse.move(x + 60, y + 40)
    page.mouse.up()
    assert on_screen(page, *sheet[1].iloc[-1][["row", "col"]]) == pytest.approx((x + 60, y + 40), abs=1)


def test_a_thumbnail_or_a_dot_leads_to_its_object(report, sheet):
    page, table = report(sheet[0]), sheet[1]
    doubtful = table[table["class"] == 1].sort_values("confidence", ascending=False, kind="stable").iloc[-1]
    page.locator(".sheet").first.locator("i").last.click()
    page.wait_for_function("() => !viewer.fitted")
    assert page.evaluate("[...viewer.selected]") == [doubtful["object"] - 1] and is_in_view(page, doubtful)
    page.locator(".map").press("End")
    assert "row 12 of objects.csv" in page.inner_text("#readout") and page.is_visible(".map .ring")
    page.keyboard.press("Enter")
    page.wait_for_function("() => viewer.selected.has(11)")


def test_a_dot_of_a_table_tells_its_row_even_after_gaps(report, tmp_path):
    frame = pd.DataFrame({"x": [np.nan, *range(20), np.nan, 1000], "y": [0, 1] * 11 + [5]})
    cso_ray.cluster_table(frame, 2).save(tmp_path)
    page = report(tmp_path)
    page.locator(".map").press("End")
    assert "Row 23: class 2" in page.inner_text("#readout") and "1,000" in page.inner_text("#readout")


def test_every_picture_is_one_click_away_and_back_returns_to_it(report, letters, tmp_path, monkeypatch):
    monkeypatch.setattr(views, "MOST_VIEWS", 2)
    names = [HOSTILE, *(f"sheet #{number:02}.png" for number in range(19))]
    for name in names:
        Image.open(letters).crop((0, 0, 320, 160)).save(tmp_path / name)
    (tmp_path / "<b>cut.png").write_bytes(letters.read_bytes()[:200])
    cso_ray.cluster_objects(sorted(tmp_path.iterdir()), k=2).save(tmp_path / "out")
    page = report(tmp_path / "out")
    assert page.locator(".picture-list .name").all_inner_texts() == names
    assert HOSTILE in page.inner_text("#picture-counts") and "<b>cut.png" in page.inner_text("#doubts")
    page.locator(".viewer").press("Home")
    assert HOSTILE in page.inner_text("#readout") and page.locator("img[src=x]").count() == 0

    page.locator(".picture-list button").last.click()
    shown = "name => viewer.image && viewer.frame.ariaLabel === name"
    page.wait_for_function(shown, arg=names[-1])
    page.click("#picture-file")
    page.wait_for_url("**/*18.annotated.png")
    page.go_back()
    page.wait_for_function(shown, arg=names[-1])
    assert page.inner_text("[aria-current=true] .name") == names[-1]

    page.emulate_media(media="print")
    assert page.evaluate(
        "[...document.querySelectorAll('.scroll')].every(own => own.scrollHeight <= own.clientHeight + 4)"
    )
    assert page.locator(".sheet i").first.evaluate("tile => getComputedStyle(tile).printColorAdjust") == "exact"


def test_a_chart_is_saved_as_svg_in_the_light_theme(report, sheet):
    page = report(sheet[0])
    page.emulate_media(color_scheme="dark")
    with page.expect_download() as download:
        page.locator("#found").get_by_text("Save as SVG").click()
    texts = list(ElementTree.parse(download.value.path()).iter("{http://www.w3.org/2000/svg}text"))
    assert "Class 4" in [text.text for text in texts] and texts[0].get("fill") == "rgb(88, 97, 112)"


@pytest.mark.parametrize("task", ["objects", "pixels", "images", "table", "apply", "blank"])
def test_every_kind_of_page_fits_a_phone(report, letters, sheet, tmp_path, task):
    random = np.random.default_rng(0)
    rows = random.normal(size=(90, 2)) + np.repeat([0, 9, 18], 30)[:, None]
    result = {
        "objects": lambda: cso_ray.cluster_objects(letters),
        "pixels": lambda: cso_ray.cluster_pixels(random.integers(0, 256, (30, 900, 3), np.uint8), k=5),
        "images": lambda: cso_ray.cluster_images(np.split(draw_sheet(columns=1, cell=40).pixels, 12), k=4),
        "table": lambda: cso_ray.cluster_table(pd.DataFrame(rows, columns=[HOSTILE, "w" * 300])),
        "apply": lambda: cso_ray.apply_model(sheet[0], letters),
        "blank": lambda: cso_ray.apply_model(sheet[0], Image.new("L", (200, 200), 255)),
    }[task]()
    result.save(tmp_path)
    page = report(tmp_path)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".class").count() == result.k
    assert page.evaluate("!viewer || viewer.image.naturalWidth > 0")
    assert page.locator("#choice .ring").count() == (task in ("objects", "table"))
    assert page.locator("#convergence").count() == (task not in ("apply", "blank"))


def test_a_comparison_and_a_batch_index_can_be_read_on_a_phone(visit, tmp_path):  # noqa: F811
    np.savetxt(tmp_path / "points.csv", np.random.default_rng(0).normal(size=(30, 2)), delimiter=",")
    (tmp_path / "a picture that was cut off.png").write_bytes(b"\x89PNG")
    (tmp_path / "batch.yaml").write_text(
        "output: batch\njobs:\n- {name: rows, task: table, inputs: points.csv, k: 2}\n"
        "- {name: pictures, task: objects, inputs: '*.png'}\n"
    )
    assert run(["run", str(tmp_path / "batch.yaml"), "--backend", "local"]) == 1
    small = ["-k", "2", "--runs", "2", "--generations", "2", "--backend", "local"]
    assert run(["compare", str(tmp_path / "points.csv"), *small, "-o", str(tmp_path / "compare")]) == 0
    for file, widest, least in (
        ("batch/index.html", "td.bad:not([data-label])", 300),
        ("compare/report.html", "img", 720),
    ):
        page = visit((tmp_path / file).as_uri())
        page.set_viewport_size({"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        assert page.locator(widest).first.bounding_box()["width"] >= least
