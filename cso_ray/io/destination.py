"""Where a single job's result goes, settled before the work begins."""

import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path

from cso_ray.errors import InputError
from cso_ray.io.checkpoints import FolderCheckpoints
from cso_ray.io.protection import protect_inputs
from cso_ray.io.publish import refusal_to_overwrite
from cso_ray.io.staging import PRIVATE
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import published_names, store_at
from cso_ray.settings.search import PlaceSettings, SearchSettings

RESULTS = Path("results")
_IN_EVERY_RESULT = ("result.json", "model.npz", "report.html")


@contextmanager
def destination(location: str | None, name: str, inputs: Iterable[str] = ()) -> Iterator[str]:
    """The given location, known to be writable; or a new folder under results/, which goes again if the job fails."""
    if location is not None:
        _check(location)
        protect_inputs([location], inputs)
        yield os.path.expanduser(location)  # noqa: PTH111
        return
    _check(os.fspath(RESULTS / uuid.uuid4().hex), os.fspath(RESULTS))
    first_result = not RESULTS.exists()
    folder = _claim(name)
    try:
        yield os.fspath(folder)
    except BaseException:
        if not (folder / "result.json").exists():
            shutil.rmtree(folder, ignore_errors=True)
        if first_result:
            with suppress(OSError):
                RESULTS.rmdir()
        raise


@contextmanager
def checkpoints(location: str | None, name: str, settings: PlaceSettings) -> Iterator[FolderCheckpoints | None]:
    """Where a search that was asked to be long keeps its checkpoints, until the job is done.

    A short one keeps none: finding its checkpoint would cost a hash of all the data.
    """
    if not isinstance(settings, SearchSettings) or not (
        settings.max_time or settings.generations or settings.restarts > 1 or settings.effort == "thorough"
    ):
        yield None
        return
    parent = os.path.expanduser(location or RESULTS).rstrip("/")  # noqa: PTH111
    store = FolderCheckpoints(f"{parent}/{PRIVATE}/checkpoints-{name}")
    yield store
    store.clear()


def _claim(name: str) -> Path:
    """Making the folder is what reserves it, so runs that start together get one each."""
    for attempt in count(1):
        folder = RESULTS / (name if attempt == 1 else f"{name}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir(parents=True)
            break
    return folder


def _check(location: str, shown: str | None = None) -> None:
    if not location:
        raise InputError("The output folder's name is empty.")
    with as_input_error(f"The result cannot be written to {shown or location}"):
        store = store_at(location)
        if is_url(location):
            store.write(probe := f"{PRIVATE}/probe-{uuid.uuid4().hex}", b"probe")
            store.remove(probe)
        else:
            folder = Path(location).expanduser().absolute()
            nearest = next(path for path in (folder, *folder.parents) if os.path.lexists(path))
            with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
                file.write(b"probe")
        ours = published_names(location)
        for name in _IN_EVERY_RESULT:
            if name not in ours and store.is_taken(name, None):
                raise refusal_to_overwrite(location, name)
