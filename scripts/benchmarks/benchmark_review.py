"""Time the review app as a user meets it: the real command, and Chromium. Run it on an idle machine.

Usage: python scripts/benchmarks/benchmark_review.py [--pictures 50 1000] [--by shape,colour,size] [--keep FOLDER]

Each picture has 100 drawn seeds of four kinds. With --keep, a later call reuses the pictures and results.
Refits and added objects are timed for the first size only.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

import numpy as np
import requests
from PIL import Image, ImageDraw
from playwright.sync_api import sync_playwright

from cso_ray.io.encode import png_bytes

CELL, ACROSS, REPEATS = 32, 10, 3
KINDS = {
    "red": ((190, 60, 50), 11, 7),
    "blue": ((60, 90, 190), 9, 9),
    "olive": ((130, 140, 50), 6, 12),
    "brown": ((110, 70, 40), 12, 10),
}
COMMAND = [sys.executable, "-m", "cso_ray"]


def draw_seeds(seed):
    """A picture with a row of small seeds below the others, which the run drops, and each large one's kind."""
    random, picture = (
        np.random.default_rng(seed),
        Image.new("RGB", (CELL * ACROSS, CELL * (ACROSS + 1)), (235, 232, 225)),
    )
    kinds, pen = random.choice(list(KINDS), ACROSS**2), ImageDraw.Draw(picture)
    for at, kind in enumerate(kinds):
        (colour, *axes), centre = KINDS[kind], (np.array(divmod(at, ACROSS))[::-1] + 0.5) * CELL
        axes = axes + random.uniform(-1, 1, 2)
        pen.ellipse([*(centre - axes), *(centre + axes)], tuple(random.integers(-20, 20, 3) + colour))
    for col in range(ACROSS):
        pen.circle(((col + 0.5) * CELL, (ACROSS + 0.5) * CELL), 4, KINDS["red"][0])
    return np.asarray(picture), kinds


def made_result(folder, pictures, by):
    """A fresh copy of the result, which is made once."""
    inputs, first, copy = (folder / f"{name}{pictures}" for name in ("seeds", "result", "review"))
    if not first.exists():
        inputs.mkdir(parents=True, exist_ok=True)
        for number in range(pictures):
            (inputs / f"{number}.png").write_bytes(png_bytes(draw_seeds(number)[0]))
        options = ["--segmenter", "threshold", "--min-area", "100", "--by", by, "--backend", "local", "-o", first]
        subprocess.run([*COMMAND, "objects", inputs, *options], check=True, stdout=subprocess.DEVNULL)
    shutil.rmtree(copy, ignore_errors=True)
    return shutil.copytree(first, copy)


@contextmanager
def first_screen(browser, result):
    """The app's address, and the seconds from the command's start until a picture with its outlines is shown."""
    page, start = browser.new_page(), time.perf_counter()
    with subprocess.Popen([*COMMAND, "review", result, "--no-browser"], stdout=subprocess.PIPE, text=True) as process:
        try:
            page.goto(address := process.stdout.readline().split()[-1])
            page.wait_for_function("() => document.getElementById('picture-name').textContent")
            yield address, time.perf_counter() - start
        finally:
            page.close()
            process.kill()


def timed_edit(address, labels):
    """From the edit until the picture's new outlines have arrived."""
    with requests.Session() as client:
        client.trust_env = False  # no proxy
        start = time.perf_counter()
        client.post(f"{address}api/edit", json={"put": labels}).raise_for_status()
        client.post(f"{address}api/refit", json={}).raise_for_status()
        client.get(f"{address}api/picture?name=0.png").raise_for_status()
        return time.perf_counter() - start


def label(name, at):
    return {
        "name": name,
        "image": "0.png",
        "row": at // ACROSS * CELL + CELL // 2,
        "col": at % ACROSS * CELL + CELL // 2,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pictures", nargs="+", type=int, default=[50, 1000])
    parser.add_argument("--by", default="shape,colour,size", help="with deep, a result takes far longer to make")
    parser.add_argument("--keep", type=Path)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        for pictures in arguments.pictures:
            result, openings = made_result((arguments.keep or Path(scratch)).resolve(), pictures, arguments.by), []
            for _ in range(REPEATS):
                with first_screen(browser, result) as (_, seconds):
                    openings.append(seconds)
            print(
                f"{100 * pictures:,} objects in {pictures:,} pictures: first screen {median(openings):.2f} s",
                flush=True,
            )
            if pictures != arguments.pictures[0]:
                continue
            with first_screen(browser, result) as (address, _):
                labels = [label(kind, at) for at, kind in enumerate(draw_seeds(0)[1])]
                timed_edit(address, [])  # waits for the fit that opening the app begins
                first, *later = (timed_edit(address, own) for own in [labels[:12], *([one] for one in labels[12:19])])
                print(f"  refit {median(later):.2f} s; with the first labels {first:.2f} s")
                added = [timed_edit(address, [label("red", ACROSS**2 + col)]) for col in range(5)]
                print(f"  adding an object {median(added):.2f} s; the first {added[0]:.2f} s", flush=True)


if __name__ == "__main__":
    main()
