import os
import tempfile

import platformdirs
import pytest

from cso_ray.kernels import machine_code

pytestmark = pytest.mark.skipif(os.name != "posix", reason="the private folder rests on POSIX owners")


@pytest.fixture
def private(tmp_path, monkeypatch):
    """Where the cache should go when neither the package nor the home folder can be written."""
    blocked = tmp_path / "file"
    blocked.touch()
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    monkeypatch.setattr(machine_code, "_HERE", blocked)
    monkeypatch.setattr(platformdirs, "user_cache_dir", lambda name: blocked / name)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return tmp_path / f"cso-ray-{os.getuid()}"


def test_a_read_only_install_keeps_its_kernels_from_run_to_run(private):
    assert machine_code.cache_folder.__wrapped__() == machine_code.cache_folder.__wrapped__() == private


@pytest.mark.parametrize("flaw", ["open to others", "a link"])
def test_a_folder_that_others_could_fill_is_not_used(private, flaw):
    if flaw == "a link":
        private.symlink_to(tempfile.mkdtemp())
    else:
        private.mkdir()
        private.chmod(0o777)
    assert machine_code.cache_folder.__wrapped__().resolve() != private.resolve()
