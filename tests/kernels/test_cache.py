"""Each `run` imports a small package afresh, as a new process would, and says whether its kernel was compiled."""

import importlib
import os
import shutil
import subprocess
import sys
from collections import namedtuple

import numpy as np
import pytest

from cso_ray.kernels import compile as compiling
from cso_ray.kernels import fingerprint, machine_code, simd

SOURCES = {
    "__init__": "",
    "sizes": "import numpy as np\nSIDE = 1\nMARGIN = 10\nTABLE = np.array([100])\nDEEP = 1000\nUNUSED = 5\n",
    "helper": """
from cso_ray.kernels.compile import inner
from toy.sizes import DEEP

@inner
def helper(x):
    return x + DEEP + 10000
""",
    "main": """
import toy.sizes
from cso_ray.kernels.compile import kernel
from toy.helper import helper
from toy.sizes import SIDE, TABLE

@kernel
def add(x):
    return helper(x) + SIDE + toy.sizes.MARGIN + TABLE[0]
""",
}


class Toy:
    def __init__(self, folder):
        self.package, self.cache = folder / "toy", folder / "cache"
        self.compilations = []
        self.package.mkdir()
        for name, text in SOURCES.items():
            (self.package / f"{name}.py").write_text(text)

    def edit(self, name, old, new):
        path = self.package / f"{name}.py"
        path.write_text(path.read_text().replace(old, new))

    def kernel(self):
        for name in [name for name in sys.modules if name.partition(".")[0] == "toy"]:
            del sys.modules[name]
        fingerprint.source_digest.cache_clear()
        return importlib.import_module("toy.main").add

    def run(self, argument=0):
        add, before = self.kernel(), len(self.compilations)
        return add(argument), "compiled" if len(self.compilations) > before else "loaded"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    toy = Toy(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(machine_code, "cache_folder", lambda: toy.cache)
    monkeypatch.setattr(compiling, "_listeners", [lambda: toy.compilations.append(1)])
    assert toy.run() == (11111, "compiled")
    return toy


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        (("sizes", "SIDE = 1", "SIDE = 2"), (11112, "compiled")),
        (("sizes", "MARGIN = 10", "MARGIN = 20"), (11121, "compiled")),
        (("sizes", "[100]", "[200]"), (11211, "compiled")),
        (("sizes", "DEEP = 1000", "DEEP = 2000"), (12111, "compiled")),
        (("helper", "10000", "20000"), (21111, "compiled")),
        (("sizes", "UNUSED = 5", "UNUSED = 6"), (11111, "loaded")),
    ],
)
def test_an_edit_recompiles_only_what_depends_on_it(toy, edit, expected):
    toy.edit(*edit)
    assert toy.run() == expected


def test_running_code_is_not_stored_under_a_later_edit(toy):
    shutil.rmtree(toy.cache)
    running = toy.kernel()
    toy.edit("helper", "10000", "20000")
    assert running(0) == 11111
    assert toy.run() == (21111, "compiled")


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda data: data[: len(data) // 2], lambda data: data[:999] + bytes(64) + data[1063:]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_file_is_replaced(toy, damage):
    (path,) = toy.cache.rglob("*.kernel")
    path.write_bytes(damage(path.read_bytes()))
    assert [toy.run(), toy.run()] == [(11111, "compiled"), (11111, "loaded")]


def test_first_runs_at_once_compile_once_and_later_ones_need_no_numba(toy):
    shutil.rmtree(toy.cache)
    code = "import sys, toy.main; print(toy.main.add(0), 'numba' in sys.modules)"
    options = {
        "env": os.environ | {"NUMBA_CACHE_DIR": str(toy.cache)},
        "cwd": toy.package.parent,
        "stdout": subprocess.PIPE,
    }
    runs = [subprocess.Popen([sys.executable, "-B", "-c", code], **options) for _ in range(3)]
    assert sorted(run.communicate()[0] for run in runs) == [b"11111 False\n", b"11111 False\n", b"11111 True\n"]


def test_each_type_of_argument_has_its_own_code(toy):
    assert [toy.run(0.5), toy.run(np.int64(1)), toy.run(0.25)] == [
        (11111.5, "compiled"),
        (11112, "loaded"),
        (11111.25, "loaded"),
    ]


def test_a_cache_that_cannot_be_written_stops_nothing(toy):
    shutil.rmtree(toy.cache)
    toy.cache.touch()
    assert toy.run() == (11111, "compiled")


def test_hosts_of_different_vector_widths_share_no_code(monkeypatch):
    def on_host(lanes):
        monkeypatch.setattr(simd, "LANES", lanes)
        return fingerprint.fingerprint(simd.store_columns, ())

    assert on_host(8) == on_host(8) != on_host(16)
    monkeypatch.setattr(fingerprint, "host", lambda: ("x86_64", "another", "+avx"))
    other = on_host(8)
    monkeypatch.undo()
    assert other != on_host(8)


def test_the_order_of_an_arguments_fields_counts():
    kinds = [((namedtuple("Pair", fields), 2),) for fields in ("a b", "b a")]
    assert len({fingerprint.fingerprint(None, kind) for kind in kinds}) == 2


Mixed = namedtuple("Mixed", "flag values small")


@compiling.kernel
def _summed(mixed, large, out):
    for row in range(mixed.values.shape[0]):
        for column in range(mixed.values.shape[1]):
            out[row] += mixed.values[row, column] * mixed.small * mixed.flag
    return mixed.values.size, large - np.uint64(1), mixed.small, not mixed.flag


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::2, 1:], np.s_[:0]])
@pytest.mark.parametrize("order", "CF")
def test_arguments_and_results_cross_whole(view, order):
    """This rests on numba's calling convention and on numpy's layout of an array. If either moves, mend jit.py."""
    values = np.arange(24, dtype=np.int16).reshape(6, 4).copy(order)[view]
    out = np.zeros(len(values))
    assert _summed(Mixed(True, values, np.float32(0.5)), np.uint64(2**64 - 1), out) == (
        values.size,
        2**64 - 2,
        0.5,
        False,
    )
    assert out.tolist() == (values.sum(axis=1) / 2).tolist()


@compiling.kernel
def _stepped(step):
    return len(range(0, 9, step))


def test_an_exception_in_a_kernel_is_raised():
    assert _stepped(2) == 5
    with pytest.raises(RuntimeError, match="_stepped"):
        _stepped(0)
