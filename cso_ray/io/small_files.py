"""A batch's own small files, on a disk or in a bucket."""

import shutil

from cso_ray.io.staging import PRIVATE as PRIVATE
from cso_ray.io.storage import blaming, is_url, open_store
from cso_ray.io.store import store_at


def read(location: str) -> bytes | None:
    folder, _, name = location.rpartition("/")
    with blaming(f"{location} cannot be read"):
        return store_at(folder).read(name)


def write(location: str, content: bytes) -> None:
    """All of it or nothing."""
    folder, _, name = location.rpartition("/")
    with blaming(f"{location} cannot be written"):
        store_at(folder).write(name, content)


def remove_folder(location: str) -> None:
    if not is_url(location):
        shutil.rmtree(location, ignore_errors=True)
        return
    store, path = open_store(location)
    for key in store.find(path):
        store.rm_file(key)


def bucket_marks(url: str, depth: int | None = None) -> dict[str, str]:
    """The ETag of each object under a URL, by its URL."""
    store, path = open_store(url)
    with blaming(f"{url} cannot be read"):
        return {f"s3://{key}": facts["ETag"] for key, facts in store.find(path, depth, detail=True).items()}
