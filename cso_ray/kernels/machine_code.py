"""A kernel's machine code: where it is kept, and how it is loaded."""

import atexit
import ctypes
import hashlib
import json
import os
import shutil
import stat
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from llvmlite import binding

_HERE = Path(__file__).parent
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_LONGEST_COMPILE_SECONDS = 60
# numba's convention: the result's address, an exception's, then the arguments. A status above 0 is an exception.
_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_char_p)
_engines: list[Any] = []  # the code lives as long as its engine


class MachineCode(NamedTuple):
    symbol: str
    arguments: str  # formats of the module struct
    result: str
    needs_numba: bool  # whether it calls helpers that only an imported numba provides
    object_file: bytes


def cached(name: str, compile_anew: Callable[[], MachineCode]) -> MachineCode:
    """The code of this name. Of several processes that lack it, one compiles it while the others wait."""
    path = cache_folder() / "cso-ray" / f"{name}.kernel"
    if code := _read(path):
        return code
    from filelock import FileLock

    lock = FileLock(path.with_name("compile.lock"), _LONGEST_COMPILE_SECONDS)
    with suppress(OSError, NotImplementedError):  # without the lock, it is merely compiled twice
        lock.acquire()
    try:
        return _read(path) or _write(path, compile_anew())
    finally:
        lock.release()


def loaded(code: MachineCode) -> Any:
    if code.needs_numba:
        from cso_ray.kernels.jit import provide_helpers

        provide_helpers()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), host_machine())
    engine.add_object_file(binding.ObjectFileRef.from_data(code.object_file))
    engine.finalize_object()
    _engines.append(engine)
    return _ENTRY(engine.get_function_address(code.symbol))


@cache
def host() -> tuple[str, str, str]:
    """This machine's triple, processor and features."""
    return binding.get_process_triple(), binding.get_host_cpu_name(), binding.get_host_cpu_features().flatten()


def host_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    triple, processor, features = host()
    target = binding.Target.from_triple(triple)
    relocation = "static" if target.name.startswith("x86") else "pic" if target.name.startswith("ppc") else "default"
    return target.create_target_machine(processor, features, 3, relocation, "jitdefault", jit=True)


@cache
def cache_folder() -> Path:
    """The first writable place of NUMBA_CACHE_DIR, the package and the user's cache; else one among temporary files."""
    for place in filter(None, _places()):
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


def _places() -> Iterator[str | Path | None]:
    yield os.environ.get("NUMBA_CACHE_DIR")
    yield _HERE / "__pycache__"
    from platformdirs import user_cache_dir

    yield user_cache_dir("cso-ray")


def _read(path: Path) -> MachineCode | None:
    with suppress(OSError):
        stored = path.read_bytes()
        checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum == _checksum(path, payload):
            header, _, object_file = payload.partition(b"\n")
            return MachineCode._make([*json.loads(header), object_file])
    return None


def _write(path: Path, code: MachineCode) -> MachineCode:
    payload, draft = (
        json.dumps(code[:-1]).encode() + b"\n" + code.object_file,
        path.with_suffix(f".{os.urandom(8).hex()}"),
    )
    with suppress(OSError):  # on a full disk, the next run compiles again
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(_checksum(path, payload) + payload)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    return code


def _checksum(path: Path, payload: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + payload).digest()
