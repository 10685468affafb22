import asyncio
import os
import threading
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from PIL import Image, ImageDraw

from cso_ray.cli.main import run
from cso_ray.review import server
from cso_ray.review.session import Session

COLOURS = ("#d02020", "#2040d0", "#20a040")
CELL = 60


def draw_discs(path, shift):
    """Three rows of six discs, a colour to a row, and a small red disc below them."""
    picture = Image.new("RGB", (6 * CELL, 4 * CELL), "white")
    for row in range(3):
        for col in range(6):
            ImageDraw.Draw(picture).circle(
                (CELL * (col + 0.5), CELL * (row + 0.5)), 15 + (col + shift) % 4, COLOURS[row]
            )
    ImageDraw.Draw(picture).circle((30, 210), 8, COLOURS[0])
    picture.save(path)


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Runs a command in this process, in a folder with discs/a.png and discs/b.png."""
    monkeypatch.chdir(tmp_path)
    Path("discs").mkdir()
    for shift, name in enumerate("ab"):
        draw_discs(f"discs/{name}.png", shift)
    return lambda *words: run(list(map(os.fspath, words)))


@pytest.fixture
def result(command):
    """The folder of a result with 36 discs in 3 classes. The small discs were dropped."""
    options = ["--segmenter", "threshold", "--by", "colour", "--min-area", "400", "--effort", "quick", "-k", "3"]
    assert command("objects", "discs", *options, "-o", "out") == 0
    return Path("out")


@contextmanager
def running(folder):
    loop, context = asyncio.new_event_loop(), server.serving(Session(os.fspath(folder)))
    thread = threading.Thread(target=loop.run_forever)
    thread.start()
    try:
        yield asyncio.run_coroutine_threadsafe(context.__aenter__(), loop).result()
    finally:
        asyncio.run_coroutine_threadsafe(context.__aexit__(None, None, None), loop).result()
        asyncio.run_coroutine_threadsafe(loop.shutdown_default_executor(), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


@pytest.fixture
def serve(command, monkeypatch):
    """Starts the real server on a result, and gives its address."""
    monkeypatch.setattr(server, "_IDLE_SECONDS", 0.1)
    with ExitStack() as stack:
        yield lambda folder: stack.enter_context(running(folder))
