"""The fixtures that the tests of batches and of Ray share."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest
import yaml
from namespaces import Machine
from sheets import draw_sheets


def unavailable(reason):
    (pytest.fail if os.environ.get("CSO_RAY_REQUIRE_ALL_TESTS") else pytest.skip)(reason)


@pytest.fixture(scope="session")
def needs():
    """The path of a program, without which the test cannot run."""
    return lambda program: shutil.which(program) or unavailable(f"{program} is not on PATH")


@pytest.fixture(scope="module")
def machine(needs):
    """Namespaces whose only network is loopback. The home is short, as Ray's socket paths must be."""
    for program in ("unshare", "nsenter", "ip"):
        needs(program)
    with tempfile.TemporaryDirectory(prefix="cso", dir="/tmp", ignore_cleanup_errors=True) as home:
        try:
            made = Machine(Path(home))
        except OSError as error:
            unavailable(str(error))
        yield made
        made.close()


@pytest.fixture(scope="session")
def all_sheets(tmp_path_factory):
    return draw_sheets(tmp_path_factory.mktemp("sheets"), 24, cell=64)


@pytest.fixture
def sheets(all_sheets, tmp_path):
    """Copies this many sheets to the test's folder sheets/."""

    def copy(count):
        (tmp_path / "sheets").mkdir(exist_ok=True)
        return [Path(shutil.copy(all_sheets / f"sheet{n}.png", tmp_path / "sheets")) for n in range(count)]

    return copy


@pytest.fixture
def batch(tmp_path):
    """Writes a batch file whose jobs sort sheets/ into four classes unless they say otherwise."""

    def write(*jobs, **top):
        defaults = {"task": "objects", "inputs": ["sheets"], "k": 4, "effort": "quick"}
        (tmp_path / "batch.yaml").write_text(yaml.safe_dump({"defaults": defaults, "jobs": list(jobs)} | top))
        return tmp_path / "batch.yaml"

    return write
