"""An input that is replaced during a run is never mixed with what was read of it before."""

import os
import shutil
from functools import partial

import numpy as np
import pytest
from PIL import Image

import cso_ray
from cso_ray.errors import InputError
from cso_ray.io.discovery import find_one

CHANGED = "has changed since it was read"


def written_over(path):
    path.write_bytes(b"b" * 50_000)
    os.utime(path, (1, 1))


def swapped_for_its_double(path):
    """Another file of the same size and time."""
    other = path.with_name("other")
    other.write_bytes(b"b" * 50_000)
    while shutil.copystat(path, other) or other.stat().st_ctime_ns == path.stat().st_ctime_ns:
        pass
    other.replace(path)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.csv").write_bytes(b"a" * 50_000)
    return tmp_path / "a.csv"


@pytest.mark.parametrize("change", [written_over, swapped_for_its_double, lambda path: path.write_bytes(b"")])
def test_a_later_read_is_refused_here_and_on_a_worker(path, change):
    source = find_one(path, [".csv"])
    change(path)
    for reader in source, source.packed():
        with pytest.raises(InputError, match=f"^a.csv {CHANGED}"):
            reader.read()


@pytest.mark.parametrize("size", [-1, 20_000])
def test_a_file_that_is_written_over_while_it_is_open_is_refused(path, size):
    with find_one(path, [".csv"]).open() as file:
        file.read(10)
        written_over(path)
        with pytest.raises(InputError, match=CHANGED):
            file.read(size)


def test_new_permissions_or_links_are_no_change(path):
    source = find_one(path, [".csv"])
    path.chmod(0o400)
    path.with_name("link").hardlink_to(path)
    assert source.read() == b"a" * 50_000


@pytest.mark.parametrize("cluster", [cso_ray.cluster_objects, partial(cso_ray.cluster_images, folders="copy")])
def test_old_outlines_are_not_drawn_on_a_new_picture(cluster, letters, tmp_path):
    for name, turn in ("a.png", 0), ("b.png", 180):
        Image.open(letters).rotate(turn).save(tmp_path / name)
    result = cluster(tmp_path, k=2, effort="quick")
    Image.new("RGB", (9, 9)).save(tmp_path / "b.png")
    with pytest.raises(InputError, match=f"b.png {CHANGED}"):
        result.save(tmp_path / "out")
    assert not (tmp_path / "out/result.json").exists()


@pytest.mark.parametrize("ending", ["npy", "csv"])
def test_old_classes_are_not_written_beside_new_rows(tmp_path, ending):
    save = np.save if ending == "npy" else lambda path, rows: np.savetxt(path, rows, delimiter=",")
    rows = np.random.default_rng(0).random((40, 2))
    for name in "ab":
        save(tmp_path / f"{name}.{ending}", rows)
    (tmp_path / "notes.docx").touch()
    result = cso_ray.cluster_table(tmp_path, k=2)
    assert result.notes[0] == "Passed over: 1 .docx file."
    save(tmp_path / f"b.{ending}", rows[:30])
    with pytest.raises(InputError, match=f"b.{ending} {CHANGED}"):
        result.save(tmp_path / "out")
