"""Matrix products that round alike wherever they run."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from threading import Lock

from threadpoolctl import ThreadpoolController

_controller = cache(ThreadpoolController)
_limit, _limit_lock, _limit_holders = ExitStack(), Lock(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """BLAS rounds by its number of threads, and a job must give the same bytes here as on a worker.

    The limit is the whole process's, so jobs that run side by side share it, and the last to end lifts it.
    """
    global _limit_holders
    with _limit_lock:
        if not _limit_holders:
            _limit.enter_context(_controller().limit(limits=1, user_api="blas"))
        _limit_holders += 1
    try:
        yield
    finally:
        with _limit_lock:
            _limit_holders -= 1
            if not _limit_holders:
                _limit.close()
