import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import cso_ray
from cso_ray.comparison.lettering import draw_sheet

HOSTILE = "<img src=x onerror=alert(1)>'\"<!--<script>.png"


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    executable = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not executable:
        pytest.skip("Chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        quiet = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        yield driver.chromium.launch(executable_path=executable, args=quiet)


@pytest.fixture
def visit(browser):
    """Opens a result's page. Any error, dialog or request for another file fails the test."""
    context, problems = browser.new_context(offline=True, viewport={"width": 1100, "height": 900}), []

    def open_page(folder):
        url, page = (folder / "report.html").as_uri(), context.new_page()
        page.on("pageerror", problems.append)
        page.on("dialog", lambda dialog: (problems.append(dialog), dialog.dismiss()))
        page.on("console", lambda message: message.type == "error" and problems.append(message.text))
        page.on("request", lambda request: request.url.startswith((url, "data:")) or problems.append(request.url))
        page.goto(url)
        return page

    yield open_page
    context.close()
    assert not problems


@pytest.fixture(scope="module")
def sheet(letters, tmp_path_factory):
    result, folder = cso_ray.cluster_objects(letters, k=4), tmp_path_factory.mktemp("sheet")
    result.save(folder)
    return folder, result.table


def test_pointing_at_an_object_shows_its_measurements_at_any_zoom(visit, sheet):
    page, row = visit(sheet[0]), sheet[1].iloc[5]
    widths = []
    for _ in range(2):
        stage = page.locator(".stage").bounding_box()
        widths.append(stage["width"])
        scale = stage["width"] / 640
        page.mouse.move(stage["x"] + row["col"] * scale, stage["y"] + row["row"] * scale)
        text = page.inner_text("#readout")
        assert f"Object 6: class {row['class']}" in text and f"{row['area']:,.0f}" in text
        page.get_by_label("Zoom in").click()
        assert page.is_hidden("#readout")
    assert widths[1] == pytest.approx(1.5 * widths[0], rel=0.03)


def test_everything_works_by_keyboard(visit, sheet):
    page = visit(sheet[0])
    for _ in range(5):
        page.keyboard.press("Tab")
    page.keyboard.press("Space")
    assert page.is_hidden(".marked") and page.is_visible(".plain")
    for key in ("Tab", "ArrowRight", "ArrowRight"):
        page.keyboard.press(key)
    assert "Object 2: class 2" in page.inner_text("#readout")
    width = page.locator(".stage").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator(".stage").bounding_box()["width"] > 1.4 * width
    for key in ("Tab", "End"):
        page.keyboard.press(key)
    doubtful = sheet[1][sheet[1]["class"] == 1].sort_values("confidence", ascending=False, kind="stable").iloc[-1]
    assert f"Object {doubtful['object']}: class 1" in page.inner_text("#readout")
    page.focus(".map")
    page.keyboard.press("End")
    assert "Object 12" in page.inner_text("#readout") and page.is_visible(".map .ring")


def test_hostile_names_stay_text(visit, letters, tmp_path):
    for name in (HOSTILE, "plain.png"):
        shutil.copy(letters, tmp_path / name)
    (tmp_path / "<b>cut.png").write_bytes(letters.read_bytes()[:200])
    cso_ray.cluster_objects(sorted(tmp_path.iterdir()), k=4).save(tmp_path / "out")
    page = visit(tmp_path / "out")
    assert HOSTILE in page.inner_text("#picture-counts") and "<b>cut.png" in page.inner_text("#failures")
    for name in ("plain.png", HOSTILE):
        page.select_option("select", label=name)
        page.locator(".viewer:visible").press("Home")
        assert name in page.inner_text("#readout")
    assert page.locator("img[src=x]").count() == 0


@pytest.mark.parametrize("task", ["objects", "pixels", "images", "table", "apply", "blank"])
def test_every_kind_of_page_fits_a_phone(visit, letters, sheet, tmp_path, task):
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
    page = visit(tmp_path)
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".class").count() == result.k
    assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
    assert page.locator("#choice .ring").count() == (task in ("objects", "table"))
    assert page.locator("#convergence").count() == (task not in ("apply", "blank"))
