"""A result's folder in object storage, which has no rename. `store.Store` describes the methods."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http import HTTPStatus
from typing import TypeVar

from cso_ray.io.staging import PRIVATE, STAGING, Content, checksum, write_content
from cso_ray.io.storage import open_store

Answer = TypeVar("Answer")

REQUESTS_AT_ONCE = 10  # the size of botocore's pool of connections
_WRITTEN_BY_ANOTHER = (HTTPStatus.PRECONDITION_FAILED, HTTPStatus.CONFLICT)  # before our request, or during it


class Bucket:
    def __init__(self, url: str) -> None:
        self._files, root = open_store(url)
        self._root = root.rstrip("/")

    def each(self, action: Callable[[str], Answer], names: Iterable[str]) -> list[Answer]:
        # Ctrl-C does not call a request back, so it is awaited: it could otherwise land after the swap is undone.
        threads = ThreadPoolExecutor(REQUESTS_AT_ONCE)
        try:
            return list(threads.map(action, names))
        finally:
            threads.shutdown(cancel_futures=True)

    def read(self, name: str) -> bytes | None:
        try:
            return self._files.cat_file(self._key(name))
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        self.each(lambda key: self._files.pipe_file(key, content), [self._key(name)])

    def create(self, name: str, content: bytes) -> None:
        try:
            self.each(lambda key: self._files.pipe_file(key, content, mode="create"), [self._key(name)])
        except OSError as error:
            # s3fs raises FileExistsError only for Amazon's own wording of a refusal.
            answer = getattr(error.__cause__, "response", None) or {}
            if answer.get("ResponseMetadata", {}).get("HTTPStatusCode") in _WRITTEN_BY_ANOTHER:
                raise FileExistsError(name) from None
            raise

    def stage(self, name: str, content: Content) -> int | None:
        with self._files.open(self._key(name), "wb") as file:
            return write_content(file, content)

    def has(self, name: str) -> bool:
        try:  # `isfile` would take a failed request for an absent file
            return self._files.info(self._key(name))["type"] == "file"
        except FileNotFoundError:
            return False

    def is_taken(self, name: str, leaving: str | None) -> bool:
        return self.has(name)

    def checksum(self, name: str) -> int | None:
        with self._files.open(self._key(name), "rb") as file:
            return checksum(file)

    def predates(self, name: str, other: str) -> bool:
        return self._files.modified(self._key(name)) <= self._files.modified(self._key(other))

    def move(self, origin: str, target: str) -> None:
        self._files.cp_file(self._key(origin), self._key(target))
        self.remove(origin)

    def remove(self, name: str) -> None:
        with suppress(FileNotFoundError):
            self._files.rm_file(self._key(name))

    def clear_staging(self) -> None:
        keys = self._files.find(self._key(PRIVATE))
        self.each(self._files.rm_file, [key for key in keys if self._key(STAGING) in key])

    def _key(self, name: str) -> str:
        return f"{self._root}/{name}"
