"""Each `run` imports a small package afresh, as a new process would, and says whether its kernel was compiled."""

import importlib
import shutil
import sys
from collections import namedtuple

import numba
import numpy as np
import pytest
from llvmlite import binding

from cso_ray.kernels import compile as compiling
from cso_ray.kernels import fingerprint, simd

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
        add = self.kernel()
        return add(argument), "compiled" if add.stats.cache_misses else "loaded"


@pytest.fixture
def toy(tmp_path, monkeypatch):
    toy = Toy(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(compiling, "cache_folder", lambda: toy.cache)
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


def test_two_first_runs_at_once_keep_their_own_code(toy, monkeypatch):
    shutil.rmtree(toy.cache)
    first, others = toy.kernel(), [toy.kernel(), toy.kernel()]
    replace = type(toy.cache).replace

    def let_the_others_finish(draft, path):
        while others:
            others.pop()(0.5 if others else 0)
        return replace(draft, path)

    monkeypatch.setattr(type(toy.cache), "replace", let_the_others_finish)
    assert first(0) == 11111
    assert [toy.run(), toy.run(0.5)] == [(11111, "loaded"), (11111.5, "loaded")]
    assert [path.suffix for path in toy.cache.glob("*/*")] == [".kernel"] * 2


def test_a_cache_that_cannot_be_written_stops_nothing(toy):
    shutil.rmtree(toy.cache)
    toy.cache.touch()
    assert toy.run() == (11111, "compiled")


@pytest.mark.parametrize("name", ["lanes", "store_columns"])
def test_hosts_of_different_vector_widths_share_no_code(name, monkeypatch):
    """With NUMBA_CPU_NAME=generic, numba takes them for one processor."""

    def on_host(*features):
        monkeypatch.setattr(binding, "get_host_cpu_features", lambda: dict.fromkeys(features, True))
        monkeypatch.setattr(numba.extending, "lower_builtin", lambda *_: lambda function: function)
        monkeypatch.setattr(numba.extending, "type_callable", lambda *_: lambda function: function)
        module = importlib.util.module_from_spec(simd.__spec__)
        simd.__spec__.loader.exec_module(module)
        return fingerprint.fingerprint(getattr(module, name), (), "generic")

    assert on_host("avx") == on_host("avx") != on_host("avx", "avx512f")


def test_the_order_of_an_arguments_fields_counts():
    types = [numba.typeof(namedtuple("Pair", fields)(np.ones(1), np.ones(1))) for fields in ("a b", "b a")]
    assert len({fingerprint.fingerprint(None, [kind], "generic") for kind in types}) == 2
