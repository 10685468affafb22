"""Writing a result's files so that a folder holds the earlier result or the new one, whole."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from cso_ray.errors import InputError
from cso_ray.io.disk import Disk
from cso_ray.io.locks import holding
from cso_ray.io.staging import PRIVATE, Kept
from cso_ray.io.staging import Content as Content
from cso_ray.io.storage import as_input_error, is_url
from cso_ray.io.store import store_at
from cso_ray.io.swap import InTheWay, swap_in

_LOCK = f"{PRIVATE}/lock"


def publish(location: str | os.PathLike[str], files: Iterable[tuple[str, Content]]) -> list[str]:
    """Replace the result in a folder or under an s3:// URL. Any failure leaves the earlier result as it was.

    Returns a note for the user on each edited file that was kept.
    """
    location = os.fspath(location)
    store = store_at(location)
    new_folder = store.root if isinstance(store, Disk) and not os.path.lexists(store.root) else None
    try:
        with holding(store, _LOCK) as confirm:
            try:
                return kept_notes(location, swap_in(store, files, confirm))
            except BaseException:
                if new_folder:
                    _remove_if_unused(new_folder)
                raise
    except InTheWay as error:
        raise refusal_to_overwrite(location, str(error)) from None
    except Exception as error:
        if isinstance(error, OSError) or is_url(location):  # a bucket's client has errors of many types
            with as_input_error(f"The result cannot be written to {location}"):
                raise
        raise


def kept_notes(location: str, kept: Kept) -> list[str]:
    return [f"You had edited {name}; your version is kept as {location.rstrip('/')}/{other}." for name, other in kept]


def refusal_to_overwrite(location: str, name: str) -> InputError:
    return InputError(f"{location} holds a {name} that is not part of an earlier result; choose another output folder.")


def _remove_if_unused(folder: Path) -> None:
    with suppress(OSError):
        leftovers = list((folder / PRIVATE).iterdir())
        if all(path.name.startswith("lock") for path in leftovers):
            for path in leftovers:
                path.unlink()
            (folder / PRIVATE).rmdir()
            folder.rmdir()
