import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from cso_ray.errors import InputError
from cso_ray.io.publish import publish

FIRST = {"result.json": b"1", "a.csv": b"1", "rows/old.csv": b"1"}
SECOND = {"result.json": b"2", "a.csv": b"2", "b.csv": b"2"}


def content(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and ".cso-ray" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def test_a_rerun_removes_its_stale_files_and_keeps_the_users(tmp_path):
    publish(tmp_path, FIRST.items())
    (tmp_path / "mine.annotated.png").write_bytes(b"mine")
    publish(tmp_path, SECOND.items())
    assert content(tmp_path) == SECOND | {"mine.annotated.png": b"mine"}
    assert not (tmp_path / "rows").exists()


def test_an_output_that_the_user_has_edited_is_kept(tmp_path):
    for edit in (b"one", b"two"):
        publish(tmp_path, FIRST.items())
        (tmp_path / "a.csv").write_bytes(edit)
    publish(tmp_path, SECOND.items())
    assert content(tmp_path) == SECOND | {"a.csv.edited": b"one", "a.csv.edited1": b"two"}


def test_a_failure_while_writing_leaves_things_as_they_were(tmp_path):
    def failing():
        yield "a.csv", b"2"
        raise OSError(28, "No space left on device")

    publish(tmp_path / "old", FIRST.items())
    for folder in ("old", "new"):
        with pytest.raises(InputError, match="No space left"):
            publish(tmp_path / folder, failing())
    assert content(tmp_path / "old") == FIRST
    assert not (tmp_path / "new").exists()


def test_a_killed_run_is_cleared_up_by_the_next(tmp_path):
    publish(tmp_path, FIRST.items())
    dying = "publish(sys.argv[1], (('half.csv', b'') if n else os._exit(9) for n in (1, 0)))"
    subprocess.run([sys.executable, "-c", f"import os, sys; from {publish.__module__} import *; {dying}", tmp_path])
    assert content(tmp_path) == FIRST and list(tmp_path.rglob("half.csv"))
    publish(tmp_path, SECOND.items())
    assert content(tmp_path) == SECOND and not list(tmp_path.rglob("half.csv"))


def test_concurrent_runs_leave_one_whole_result(tmp_path):
    results = [{name: bytes([n]) for name in ("result.json", f"own{n}", *"abcdefgh")} for n in range(16)]
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(lambda files: publish(tmp_path / "out", files.items()), results))
    assert content(tmp_path / "out") in results


def test_no_name_leads_out_of_the_folder(tmp_path):
    outside = tmp_path / "outside"
    outside.write_bytes(b"mine")
    with pytest.raises(InputError, match="leads out"):
        publish(tmp_path / "out", [("../outside", b"")])
    publish(tmp_path / "out", FIRST.items())
    (tmp_path / "out/link").symlink_to(tmp_path)
    manifest = {"format_version": 1, "files": [*FIRST, "../outside", str(outside), "link/outside"]}
    (tmp_path / "out/.cso-ray/files.json").write_text(json.dumps(manifest))
    publish(tmp_path / "out", SECOND.items())
    assert outside.read_bytes() == b"mine"


def test_links_and_chunks(tmp_path):
    (tmp_path / "photo").write_bytes(b"photo")
    publish(tmp_path / "out", [("classes/1/photo", tmp_path / "photo"), ("rows.csv", iter([b"a", b"b"]))])
    assert content(tmp_path / "out") == {"classes/1/photo": b"photo", "rows.csv": b"ab"}
    assert (tmp_path / "out/classes/1/photo").is_symlink()
    publish(tmp_path / "out", SECOND.items())
    assert (tmp_path / "photo").exists()


def test_a_link_that_the_user_replaced_by_a_file_is_kept_and_so_is_the_reverse(tmp_path):
    (tmp_path / "photo").write_bytes(b"photo")
    out = tmp_path / "out"
    publish(out, [("link", tmp_path / "photo"), ("file", b"ours")])
    for name in ("link", "file"):
        (out / name).unlink()
    (out / "link").write_bytes(b"retouched")
    (out / "file").symlink_to(tmp_path / "photo")
    assert len(publish(out, SECOND.items())) == 2
    assert content(out) == SECOND | {"link.edited": b"retouched", "file.edited": b"photo"}
