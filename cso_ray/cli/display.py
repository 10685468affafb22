"""What the terminal shows: lines of text, and progress."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING, TextIO

if TYPE_CHECKING:
    from cso_ray.parallel.runtime import Progress

_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """One line in which a file's name cannot steer the terminal."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], text)


def say(text: str = "", stream: TextIO | None = None) -> None:
    stream = stream or sys.stdout
    encoding = stream.encoding or "utf-8"
    try:
        print(printable(text).encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)
    except BrokenPipeError:  # the reader has gone, as `head` does; the job should still finish
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def complain(text: str) -> None:
    say("cso-ray: " + " ".join(text.strip().splitlines()), sys.stderr)


@cache  # once, however many kernels follow
def _announce_compiling() -> None:
    say("Compiling for this machine. This happens once; later runs start quickly.")


@contextmanager
def progress() -> Iterator["Progress"]:
    """A live bar on a terminal; elsewhere, a line as each stage begins. Either way, compiling is announced."""
    from cso_ray.kernels.compile import on_compile

    on_compile(_announce_compiling)
    if not sys.stdout.isatty():
        begun = set()

        def announce(stage: str, share: float | None) -> None:
            if stage not in begun:
                begun.add(stage)
                say(f"{stage}...")

        yield announce
        return

    from rich import progress as bars

    columns = bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.TaskProgressColumn()
    with bars.Progress(bars.SpinnerColumn(), *columns, bars.TimeElapsedColumn(), transient=True) as bar:
        task = bar.add_task("Starting", total=None)

        def show(stage: str, share: float | None) -> None:
            bar.tasks[0].total = None if share is None else 1.0 + 1e-9  # reaching the total would stop the clock
            bar.update(task, description=printable(stage), completed=share or 0)

        yield show
