"""Each action, through the real page and server, and then the files."""

import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
from browser import HOSTILE, browser, visit  # noqa: F401
from PIL import Image

SETTLED = "body[aria-busy=false]"


class App:
    def __init__(self, page, folder):
        self.page, self.folder = page, Path(folder)
        page.wait_for_selector("#headline:has-text(' in ')")
        self.settle()

    def settle(self):
        self.page.wait_for_selector(SETTLED)
        assert self.page.is_hidden("#problem"), self.page.inner_text("#problem")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)
            self.settle()

    def enter(self, key, text):
        self.press(key)
        self.page.keyboard.insert_text(text)
        self.press("Enter")

    def at(self, row, col):
        """Where a point of a fitted picture of discs lies on the screen."""
        frame = self.page.locator("#pictures .viewer").bounding_box()
        scale = min(frame["width"] / 360, frame["height"] / 240)
        return frame["x"] + frame["width"] / 2 + (col - 180) * scale, frame["y"] + frame["height"] / 2 + (
            row - 120
        ) * scale

    def click(self, row, col):
        self.page.mouse.click(*self.at(row, col))
        self.settle()

    def drag(self, top, left, bottom, right):
        self.page.mouse.move(*self.at(top, left))
        self.page.mouse.down()
        self.page.mouse.move(*self.at(bottom, right))
        self.page.mouse.up()
        self.settle()

    def labels(self):
        return pd.read_csv(self.folder / "labels.csv", keep_default_na=False)

    def table(self, name="objects.csv"):
        self.page.wait_for_selector("#saved:has-text('tables up to date')")
        return pd.read_csv(self.folder / name, keep_default_na=False)

    def sizes(self):
        """The members of each class, by name, as the saved table has them."""
        return self.table()["name"].value_counts().to_dict()

    def check_command(self, command, *names):
        """The command that the page shows writes the same tables into another folder."""
        self.table(names[0])
        self.page.click("#open-run")
        _, base, _, _, *words, _, _ = shlex.split(self.page.inner_text("#command"))
        assert Path(base) == Path.cwd() and command(*words, "-o", "again") == 0
        for name in names:
            assert Path("again", name).read_bytes() == (self.folder / name).read_bytes()


@pytest.fixture
def open_app(serve, visit):  # noqa: F811
    return lambda folder: App(visit(serve(folder)), folder)


def test_objects_are_added_and_left_out_and_regions_drawn(open_app, result, command):
    app = open_app(result)
    app.press("a")
    app.click(210, 30)
    assert app.labels()[["image", "class"]].to_numpy().tolist() == [["a.png", ""]]
    assert "1 object added" in app.page.inner_text("#changes") and len(app.table()) == 37
    app.press("]")
    app.drag(200, 20, 221, 41)
    assert app.labels()["top"].iloc[-1] != "" and "38 objects" in app.page.inner_text("#headline")

    app.press("v")
    app.click(30, 90)
    assert re.search(r"area\s+[\d,]+ px²", app.page.inner_text("#details"))
    app.press("x")
    assert app.labels()["class"].iloc[-1] == "remove" and "1 object left out" in app.page.inner_text("#changes")
    app.click(*app.labels().iloc[-1][["row", "col"]])
    app.press("Delete")
    assert len(app.labels()) == 2 and "38 objects" in app.page.inner_text("#headline")

    app.press("g")
    app.drag(2, 2, 238, 180)
    assert app.labels()["class"].iloc[-1] == "region" and app.table("counts.csv")["count"].tolist() == [19, 10]
    app.press("z", "v")
    app.click(150, 30)
    app.press("l")
    assert app.labels()["class"].tolist() == ["", "", "ignore"]
    assert len(app.table()) == 26 and not app.table()["row"].between(120, 180).any()
    app.check_command(command, "objects.csv", "counts.csv")


def test_classes_are_named_merged_split_and_their_members_moved(open_app, result, command):
    app = open_app(result)
    app.press("c")
    tiles = app.page.locator("#sheet .tile")
    assert tiles.count() == 12
    for name in ("red", HOSTILE, "=green"):
        app.enter("e", name)
        app.press("]")
    assert app.sizes() == {"red": 12, HOSTILE: 12, "'=green": 12}
    assert HOSTILE in app.page.inner_text("#palette") and app.page.locator("img[src=x]").count() == 0

    app.page.select_option("#merge", label="red")
    app.settle()
    assert app.sizes() == {"red": 24, HOSTILE: 12} and "12 objects changed class" in app.page.inner_text("#changes")
    app.press("w")
    assert tiles.count() == 12
    app.press("z")
    assert len(app.sizes()) == 3

    app.page.locator("#class-list button", has_text="red").click()
    app.settle()
    tiles.nth(5).hover()
    app.page.mouse.down()
    tiles.nth(6).hover()
    app.page.mouse.up()
    assert "2 objects" in app.page.inner_text("#selection")
    tiles.nth(7).dblclick()
    app.page.wait_for_selector("#details:has-text(': red')")
    app.press("c", "Escape")
    tiles.nth(0).click()
    tiles.nth(2).click(modifiers=["Shift"])
    app.press("2")
    assert app.sizes()[HOSTILE] >= 15 and sum(app.sizes().values()) == 36
    app.press("z", "ArrowRight", "Shift+ArrowRight", "s")
    assert app.sizes()["group A"] >= 2 and app.sizes()["group A"] + app.sizes()["red"] == 12
    app.check_command(command, "objects.csv", "counts.csv")
    assert command("apply", "out", "discs/b.png", "-o", "applied") == 0
    assert HOSTILE in set(pd.read_csv("applied/objects.csv")["name"])
    assert "red <span" in (result / "report.html").read_text()


def test_the_queue_is_answered_by_keys_and_a_second_tab_follows(open_app, visit, result):  # noqa: F811
    app = open_app(result)
    other = App(visit(app.page.url), result)
    app.press("q", "Space")
    app.enter("Enter", "first")
    app.enter("n", "second")
    app.press("1")
    assert app.labels()["class"].tolist() == ["first", "second", "first"]
    assert not app.labels().duplicated(["image", "row", "col"]).any()
    other.page.wait_for_selector("#saved:has-text('3 labels saved')")
    app.page.close()
    other.press("q")
    while "Is this" not in (question := other.page.inner_text("#question")):
        other.press("Space")
    other.press("Enter")
    assert len(other.labels()) == 4 and other.labels()["class"].iloc[-1] in question


def test_whole_pictures_are_taught_too_and_every_screen_fits_a_phone(open_app, command):
    Path("tiles").mkdir()
    for number in range(9):
        row, col = 60 * (number // 3), 60 * (number % 3)
        Image.open("discs/a.png").crop((col, row, col + 60, row + 60)).save(f"tiles/{number}.png")
    shutil.move("tiles/0.png", f"tiles/{HOSTILE}")
    assert command("images", "tiles", "--by", "colour", "-k", "3", "--effort", "quick", "-o", "sorted") == 0
    app = open_app("sorted")
    assert app.page.locator("#pictures .picture-list button").count() == 9
    first = app.page.inner_text("#picture-name")
    app.enter("n", "disc")
    assert app.labels().to_numpy().tolist() == [[first, "disc"]] and app.page.inner_text("#picture-name") != first
    assert app.table("images.csv")["name"].tolist().count("disc") == 3
    app.page.set_viewport_size({"width": 360, "height": 700})
    for screen in "qpc":
        app.press(screen)
        assert app.page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]") == [360, 700]
    app.press("ArrowRight", "x")
    assert app.labels()["class"].tolist().count("remove") == 1
    app.check_command(command, "images.csv")
