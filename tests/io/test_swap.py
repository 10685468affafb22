"""The swap's promises, on a disk and in a bucket, with a fault at every step."""

import errno
import fcntl
import json
import os
import shutil
import signal
import threading
import time
import zlib
from contextlib import suppress
from itertools import count
from pathlib import Path

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

from cso_ray.batch.folder import locked
from cso_ray.errors import InputError
from cso_ray.io import bucket, locks
from cso_ray.io.disk import Disk
from cso_ray.io.publish import publish
from cso_ray.io.store import published_names

OLD = {"result.json": b"old", "a.csv": b"old a", "rows/old.csv": b"old rows"}
NEW = {"result.json": b"new", "a.csv": b"new a", "b.csv": b"new b"}
LAST = {"result.json": b"last", "a.csv": b"last a"}
MINE = {"mine.txt": b"mine"}
EDIT = {"a.csv": b"my edit"}
MANIFEST = ".cso-ray/files.json"


class Faults:
    """Counts the calls that reach the store, as two steps each: before the call takes effect, and after."""

    def __init__(self, monkeypatch, owner, methods):
        self.step, self.inside = None, threading.local()
        for method in methods:
            monkeypatch.setattr(owner, method, self.wrapped(getattr(owner, method)))

    def wrapped(self, method):
        def call(*arguments, **options):
            if self.step is None or getattr(self.inside, "call", False):
                return method(*arguments, **options)
            self.pass_step()
            self.inside.call = True
            try:
                answer = method(*arguments, **options)
            finally:
                self.inside.call = False
            self.pass_step()
            return answer

        return call

    def pass_step(self):
        self.passed += 1
        if self.passed == self.step or (self.kind == "kill" and self.passed > self.step):
            # After a kill no call takes effect, so nothing is cleaned up.
            raise OSError(errno.EIO, "Input/output error") if self.kind == "error" else KeyboardInterrupt

    def run(self, kind, step, action):
        """Whether the action reached the step."""
        self.kind, self.step, self.passed, self.failed = kind, step, 0, False
        try:
            action()
        except (InputError, KeyboardInterrupt):
            assert self.passed >= step
            self.failed = True
        finally:
            self.step = None
        return self.passed >= step


class OnDisk:
    def __init__(self, tmp_path, monkeypatch):
        self.location = tmp_path / "out"
        self.faults = Faults(monkeypatch, os, ["replace", "unlink", "rmdir"])
        for method in ("stage", "read", "checksum"):
            monkeypatch.setattr(Disk, method, self.faults.wrapped(getattr(Disk, method)))

    def everything(self):
        files = filter(Path.is_file, self.location.rglob("*"))
        return {path.relative_to(self.location).as_posix(): path.read_bytes() for path in files}

    def put(self, files):
        for name, content in files.items():
            (self.location / name).parent.mkdir(parents=True, exist_ok=True)
            (self.location / name).write_bytes(content)

    def reset(self, files):
        shutil.rmtree(self.location, ignore_errors=True)
        self.put(files)


class InBucket:
    location = "s3://lab/out"

    def __init__(self, tmp_path, monkeypatch):
        self.files = MemoryFileSystem()
        monkeypatch.setattr(MemoryFileSystem, "store", {})
        monkeypatch.setattr(fsspec, "filesystem", lambda *_, **__: self.files)
        monkeypatch.setattr(bucket, "REQUESTS_AT_ONCE", 1)  # so that the steps come in one order
        self.faults = Faults(monkeypatch, MemoryFileSystem, ["pipe_file", "cp_file", "rm_file", "cat_file", "open"])

    def everything(self):
        return {key.removeprefix("/lab/out/"): file.getvalue() for key, file in self.files.store.items()}

    def put(self, files):
        for name, content in files.items():
            self.files.pipe_file(f"/lab/out/{name}", content)

    def reset(self, files):
        self.files.store.clear()
        self.put(files)


@pytest.fixture(params=[OnDisk, InBucket])
def place(request, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "POLL_SECONDS", 0)
    # A killed run's lease runs out at once, and a live one's is never renewed.
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1e-9)
    monkeypatch.setattr(locks, "RENEWALS_PER_LEASE", 1e-12)
    return request.param(tmp_path, monkeypatch)


def visible(place):
    return {name: content for name, content in place.everything().items() if not name.startswith(".cso-ray/")}


def edited_result(place):
    publish(place.location, OLD.items())
    place.put(MINE | EDIT)
    return place.everything()


def cuts(place, kind, start, files):
    """Publish from the same start again and again, with the fault one step later each time."""
    for step in count(1):
        place.reset(start)
        if not place.faults.run(kind, step, lambda: publish(place.location, files.items())):
            assert step > 10
            return
        yield step


def failing():
    yield "a.csv", b"half"
    raise OSError(errno.ENOSPC, "No space left on device")


BEFORE, AFTER = OLD | MINE | EDIT, NEW | MINE | {"a.csv.edited": b"my edit"}


@pytest.mark.parametrize("kind", ["error", "ctrl-c"])
def test_the_old_result_stays_until_the_new_one_is_recorded(place, kind):
    outcomes = []
    for _ in cuts(place, kind, edited_result(place), NEW):
        is_new = published_names(place.location) == sorted(NEW)
        assert visible(place) == (AFTER if is_new else BEFORE)
        assert is_new or place.faults.failed
        outcomes += [is_new] if place.faults.failed else []
        publish(place.location, LAST.items())
        assert visible(place) == LAST | MINE | {"a.csv.edited": b"my edit"}
    assert outcomes == sorted(outcomes) and not outcomes[0]
    assert kind != "error" or outcomes.count(True) == 1  # the answer to the last write was lost


@pytest.mark.parametrize("kind", ["error", "ctrl-c", "kill"])
def test_a_first_result_is_whole_or_has_no_marker(place, kind):
    for _ in cuts(place, kind, {}, NEW):
        assert visible(place) in (NEW, {}) or (kind == "kill" and "result.json" not in visible(place))
        assert publish(place.location, LAST.items()) == [] and visible(place) == LAST


def test_after_a_kill_the_next_run_keeps_the_edit_and_says_so(place):
    for _ in cuts(place, "kill", edited_result(place), NEW):
        assert visible(place) in (BEFORE, AFTER) or "result.json" not in visible(place)
        was_recorded = published_names(place.location) == sorted(NEW)
        notes = publish(place.location, LAST.items())
        assert visible(place) == LAST | MINE | {"a.csv.edited": b"my edit"}
        assert was_recorded or ["a.csv.edited" in note for note in notes] == [True]
        assert not [name for name in place.everything() if "staging" in name]


def test_after_a_kill_even_a_run_that_fails_leaves_a_whole_result(place):
    for _ in cuts(place, "kill", edited_result(place), NEW):
        with pytest.raises(InputError, match="No space"):
            publish(place.location, failing())
        assert visible(place) in (BEFORE, AFTER)


def test_what_the_user_saves_after_a_kill_is_kept(place):
    for _ in cuts(place, "kill", edited_result(place), NEW):
        later = {name: b"later " + name.encode() for name in ("b.csv", "rows/old.csv")}
        place.put(later)
        publish(place.location, LAST.items())
        assert {*later.values(), b"my edit", b"mine"} <= set(visible(place).values())
        assert LAST.items() <= visible(place).items()


def test_a_kill_while_a_killed_swap_is_put_right(place):
    states = {}
    for _ in cuts(place, "kill", edited_result(place), NEW):
        if b'"swap"' in (state := place.everything())[MANIFEST]:
            states[tuple(sorted(name.split("/", 2)[-1] for name in state))] = state

    def recover():
        with suppress(InputError):
            publish(place.location, failing())

    for state in states.values():
        for step in count(1, 2):  # the state after one call is that before the next
            place.reset(state)
            if not place.faults.run("kill", step, recover):
                break
            assert visible(place) in (BEFORE, AFTER) or "result.json" not in visible(place)
            recover()
            assert visible(place) in (BEFORE, AFTER)
    assert len(states) >= len(OLD) + len(NEW)


def test_a_file_of_the_users_is_never_overwritten(place):
    publish(place.location, OLD.items())
    place.put({"b.csv": b"mine"})
    with pytest.raises(InputError, match="b.csv that is not part"):
        publish(place.location, NEW.items())
    assert visible(place) == OLD | {"b.csv": b"mine"}


def first_release_manifest(names, checksums):
    return {MANIFEST: json.dumps({"format_version": 1, "files": sorted(names), "crc32": checksums}).encode()}


@pytest.mark.parametrize("kind", ["error", "kill"])
def test_a_result_of_the_first_release_is_replaced_and_its_edit_kept(place, kind):
    checksums = {name: zlib.crc32(content) for name, content in OLD.items()} if isinstance(place, OnDisk) else {}
    for step in count(1):
        place.reset(OLD | first_release_manifest(OLD, checksums))
        time.sleep(0.001)
        place.put(EDIT)
        was_cut = place.faults.run(kind, step, lambda: publish(place.location, NEW.items()))
        publish(place.location, LAST.items())
        assert visible(place) == LAST | {"a.csv.edited": b"my edit"}
        if not was_cut:
            break


def test_an_edit_outlives_a_swap_that_the_first_release_left_half_done(place):
    place.reset(EDIT | first_release_manifest(OLD | NEW, {}))
    publish(place.location, LAST.items())
    assert visible(place) == LAST | {"a.csv.edited": b"my edit"}


@pytest.mark.parametrize("place", [InBucket], indirect=True)
def test_a_request_in_flight_at_ctrl_c_ends_before_the_swap_is_undone(place, monkeypatch):
    edited_result(place)
    copy = MemoryFileSystem.cp_file

    def slow_copy(files, origin, target):
        if origin.endswith("/new/b.csv"):
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            time.sleep(0.2)
        copy(files, origin, target)

    monkeypatch.setattr(MemoryFileSystem, "cp_file", slow_copy)
    with pytest.raises(KeyboardInterrupt):
        publish(place.location, NEW.items())
    time.sleep(0.3)
    assert visible(place) == BEFORE


@pytest.mark.parametrize("place", [InBucket], indirect=True)
def test_a_run_that_stalls_past_its_lease_leaves_the_next_runs_result_alone(place):
    def stalling():
        yield from NEW.items()
        publish(place.location, LAST.items())

    with pytest.raises(InputError, match="another took over"):
        publish(place.location, stalling())
    assert visible(place) == LAST


@pytest.fixture(params=[errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def no_flock(request, monkeypatch):
    def refuse(*_):
        raise OSError(request.param, os.strerror(request.param))

    monkeypatch.setattr(fcntl, "flock", refuse)


def test_without_flock_the_locks_of_a_run_killed_on_another_node_run_out(no_flock, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "LEASE_SECONDS", 0.1)
    (tmp_path / ".cso-ray").mkdir()
    for name in ("batch.lock", "lock", "batch.lock.lease", "lock.lease"):  # the first release left the first two
        (tmp_path / ".cso-ray" / name).write_text("4242\nanother-node\n")
    with locked(str(tmp_path), 0, print):
        publish(tmp_path, NEW.items())
    assert published_names(tmp_path) == sorted(NEW) and not list(tmp_path.rglob("*.lease"))


def test_without_flock_a_live_run_keeps_its_lock(no_flock, tmp_path, monkeypatch):
    monkeypatch.setattr(locks, "RENEWALS_PER_LEASE", 1000)
    with locked(str(tmp_path), 0, print), pytest.raises(InputError, match="Another run"):
        locked(str(tmp_path), 0, print).__enter__()
