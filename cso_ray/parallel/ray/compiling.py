"""Lets one worker of a machine compile a kernel, while the others wait and then load it from numba's cache."""

import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from cso_ray.kernels.compile import KernelCache

_LONGEST_COMPILE_SECONDS = 60


def compile_in_turn() -> None:
    """From now on, this process holds a machine-wide lock from a cache miss until the kernel is saved."""
    lock = FileLock(Path(tempfile.gettempdir(), "cso-ray-compile.lock"), _LONGEST_COMPILE_SECONDS, mode=0o666)
    load, save = KernelCache.load_overload, KernelCache.save_overload

    def load_or_take_turn(*arguments: Any) -> Any:
        if (kernel := load(*arguments)) is not None:
            return kernel
        with suppress(OSError):  # Without the lock the kernel is merely compiled twice.
            lock.acquire()
        if (kernel := load(*arguments)) is not None:
            lock.release()
        return kernel

    def save_and_pass_turn(*arguments: Any) -> None:
        try:
            save(*arguments)
        finally:
            lock.release()

    KernelCache.load_overload = load_or_take_turn  # type: ignore[method-assign,assignment]
    KernelCache.save_overload = save_and_pass_turn  # type: ignore[method-assign,assignment]
