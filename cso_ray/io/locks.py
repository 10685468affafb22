"""One writer at a time, with a lock that does not outlast a killed holder."""

import errno
import math
import os
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path
from threading import Event, Thread

from filelock import lock_descriptor, unlock_descriptor

from cso_ray.io.disk import Disk
from cso_ray.io.store import Store

LEASE_SECONDS = 60.0  # a lease that has not been renewed for this long has lost its holder
RENEWALS_PER_LEASE = 12
POLL_SECONDS = 0.1
# What Lustre, NFS without its lock service, and some FUSE and SMB mounts answer to flock.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOTSUP)

Confirm = Callable[[], None]  # raises if the lock has passed to another run


class StillLocked(Exception):
    """The holder is alive, and the wait for it is over."""


@contextmanager
def holding(
    store: Store, name: str, wait: float = math.inf, waiting: Callable[[], None] = lambda: None
) -> Iterator[Confirm]:
    """Hold the system's lock on this file or, where the system has none, a lease. `waiting` is called on each try."""
    deadline = time.monotonic() + wait

    def pause(holder_lives: bool) -> None:
        if holder_lives and time.monotonic() >= deadline:
            raise StillLocked
        waiting()
        time.sleep(POLL_SECONDS)

    with ExitStack() as stack:
        if not isinstance(store, Disk):
            yield stack.enter_context(_leased(store, name, pause))
        elif stack.enter_context(_flocked(store.root / name, pause)):
            yield lambda: None
        else:
            yield stack.enter_context(_leased(store, f"{name}.lease", pause))


@contextmanager
def _flocked(path: Path, pause: Callable[[bool], None]) -> Iterator[bool]:
    """Gives False on a file system without flock."""
    while True:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("ab") as file:
            try:
                while not lock_descriptor(file.fileno(), blocking=False):
                    pause(True)
            except OSError as error:
                if error.errno not in _NO_FLOCK:
                    raise
                break
            # A run that fails takes its new folder away, with the file that we waited on.
            if path.exists() and os.path.samestat(os.fstat(file.fileno()), path.stat()):
                try:
                    yield True
                finally:
                    unlock_descriptor(file.fileno())  # a forked child would keep it past the close
                return
    yield False


@contextmanager
def _leased(store: Store, name: str, pause: Callable[[bool], None]) -> Iterator[Confirm]:
    """A file that its holder keeps rewriting. Others watch it by their own clocks, so machines need not agree."""
    owner, released = uuid.uuid4().hex.encode(), Event()

    def is_ours() -> bool:
        return (store.read(name) or b"").startswith(owner)

    def confirm() -> None:
        if not is_ours():
            raise OSError("this run stalled for so long that another took over")

    def renew() -> None:
        for renewal in count():
            if released.wait(LEASE_SECONDS / RENEWALS_PER_LEASE):
                return
            with suppress(Exception):  # the next try may get through
                confirm()
                store.write(name, b"%s %d" % (owner, renewal))

    renewing = Thread(target=renew, daemon=True)
    try:
        _take_lease(store, name, owner, pause)
        renewing.start()
        yield confirm
    finally:
        released.set()
        if renewing.is_alive():
            renewing.join()
        with suppress(Exception):  # it runs out by itself
            if is_ours():
                store.remove(name)


def _take_lease(store: Store, name: str, owner: bytes, pause: Callable[[bool], None]) -> None:
    seen, since = None, time.monotonic()
    while True:
        with suppress(FileExistsError):
            return store.create(name, owner)
        token = store.read(name)
        if token == owner:  # the request was sent again, after its answer was lost
            return None
        renewed = seen is not None and token is not None and token != seen
        if token != seen:
            seen, since = token, time.monotonic()
        elif time.monotonic() - since > LEASE_SECONDS:
            store.remove(name)
        pause(renewed)
