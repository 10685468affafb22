"""How kernels are compiled, and where the machine code is kept."""

import atexit
import hashlib
import os
import pickle
import shutil
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
from numba.core import event
from numba.core.caching import NullCache
from numba.core.compiler import CompileResult
from numba.core.serialize import dumps
from numba.core.sigutils import normalize_signature
from numba.misc.appdirs import user_cache_dir

from cso_ray.kernels.fingerprint import fingerprint, source_digest

_HERE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size
# No kernel allocates, so none needs numba's reference counts; without them it compiles and runs faster.
_COMMON = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


@cache
def cache_folder() -> Path:
    """The first writable place of NUMBA_CACHE_DIR, the package and the user's cache; else one among temporary files."""
    for place in filter(None, (numba.config.CACHE_DIR, _HERE / "__pycache__", user_cache_dir("cso-ray"))):
        with suppress(OSError):
            Path(place).mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=place).close()
            return Path(place)
    with suppress(OSError, AttributeError):  # Windows has no getuid
        private = Path(tempfile.gettempdir(), f"cso-ray-{os.getuid()}")
        private.mkdir(0o700, exist_ok=True)
        # What is cached gets run, so nobody else may have a way in.
        if (found := private.lstat()).st_uid == os.getuid() and found.st_mode == stat.S_IFDIR | 0o700:
            return private
    temporary = tempfile.mkdtemp(prefix="cso-ray-")
    atexit.register(shutil.rmtree, temporary, ignore_errors=True)
    return Path(temporary)


class KernelCache(NullCache):
    """One file for each fingerprint, written whole and read only if its checksum holds.

    numba's own cache numbers its files in an index, which two processes can fill with each other's code.
    """

    def __init__(self, compiled: Any) -> None:
        self._compiled = compiled

    def _path(self, signature: Any, codegen: Any) -> Path:
        key = fingerprint(self._compiled, normalize_signature(signature)[0], codegen.magic_tuple())
        return cache_folder() / "cso-ray" / f"{self._compiled.__name__}-{key}.kernel"

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load its whole compiler. Kernels that allocate nothing need none of it.
        path = self._path(signature, context.codegen())
        with suppress(OSError):
            stored = path.read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == _checksum(path, payload):
                return CompileResult._rebuild(context, *pickle.loads(payload))
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        if result.library.has_dynamic_globals:  # such code holds addresses of this process
            return
        path, payload = self._path(signature, result.codegen), dumps(result._reduce())
        draft = path.with_suffix(f".{os.urandom(8).hex()}")
        with suppress(OSError):  # on a full disk, the next run compiles again
            try:
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.write_bytes(_checksum(path, payload) + payload)
                draft.replace(path)
            finally:
                draft.unlink(missing_ok=True)


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()


def _compiled(function: Callable[..., Any], **options: bool) -> Any:
    source_digest(function.__code__.co_filename)  # now, while the file still holds what was imported
    return numba.njit(**_COMMON, **options)(function)


def kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls: on first use, without the GIL, cached on disk."""
    compiled = _compiled(function)
    compiled._cache = KernelCache(compiled)
    return compiled


def inner(function: Callable[..., Any]) -> Any:
    """Compile a function that only kernels call."""
    return _compiled(function, no_cpython_wrapper=True)


def inline(function: Callable[..., Any]) -> Any:
    """An `inner` function small enough to be copied into its callers' loops."""
    return _compiled(function, no_cpython_wrapper=True, forceinline=True)


def on_compile(callback: Callable[[], None]) -> None:
    """Have `callback` called whenever a kernel is not in the cache and has to be compiled."""

    class Announcer(event.Listener):
        def on_start(self, _: event.Event) -> None:
            callback()

        def on_end(self, _: event.Event) -> None:
            pass

    event.register("numba:compile", Announcer())
