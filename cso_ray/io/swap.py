"""Replacing one result by another, in any store. The caller holds the lock.

The new files are staged, and the manifest records the plan. The old files move out, with `result.json` first, and the
new ones move in, with `result.json` last. So wherever the swap is cut:

- a folder that has a `result.json` holds a whole result;
- no file is deleted before the new result is whole, and none that the user wrote or edited is deleted at all;
- the manifest and the files tell how to finish or undo it, which this run does if it can, and otherwise the next.
"""

import uuid
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import replace
from itertools import count

from cso_ray.errors import InputError
from cso_ray.io.locks import Confirm
from cso_ray.io.staging import MANIFEST, MARKER, Content, Kept, Manifest, Swap, is_inside
from cso_ray.io.store import Store

_EDITED = -1  # a checksum that no file has


class InTheWay(Exception):
    """A file of the user's has a name that the result needs."""


def swap_in(store: Store, files: Iterable[tuple[str, Content]], confirm: Confirm) -> Kept:
    earlier, kept = _recover(store)
    try:
        swap = _stage(store, files)
        confirm()
        earlier, swap = _plan(store, earlier, swap)
        store.write(MANIFEST, replace(earlier, swap=swap).encoded())
        _marker_first(store, swap.old, lambda name: store.move(name, swap.backup(name)))
        confirm()
        _marker_last(store, swap.new, lambda name: store.move(swap.staged(name), name))
        confirm()
        kept += swap.kept.items()
        store.write(MANIFEST, Manifest(swap.new, kept).encoded())
    except BaseException:
        with suppress(Exception):  # what is left undone here, the next run does
            confirm()
            _undo(store, Manifest.decoded(store.read(MANIFEST)))
            store.clear_staging()
        raise
    with suppress(Exception):
        store.clear_staging()
    return kept


def _stage(store: Store, files: Iterable[tuple[str, Content]]) -> Swap:
    swap = Swap(uuid.uuid4().hex[:12], {}, {}, {})
    for name, content in files:
        if not is_inside(name) or name in swap.new:
            raise InputError(f"A result cannot hold {name!r}: the name is repeated or leads out of its folder.")
        swap.new[name] = store.stage(swap.staged(name), content)
    return swap


def _plan(store: Store, earlier: Manifest, swap: Swap) -> tuple[Manifest, Swap]:
    """Find the earlier files and the edits among them. The manifest comes back with every checksum that it lacked."""
    names = _filtered(store, store.has, earlier.files)
    spelt = {name.casefold(): name for name in names}
    added = sorted(swap.new.keys() - names)
    if taken := _filtered(store, lambda name: store.is_taken(name, spelt.get(name.casefold())), added):
        raise InTheWay(taken[0])
    found = dict(zip(names, store.each(store.checksum, names), strict=True))
    edited = {name for name in names if found[name] != earlier.files[name]}
    # The first release recorded no checksums in a bucket, where the manifest of a whole result was written last.
    if set(earlier.files.values()) == {None} and len(names) == len(earlier.files):
        edited -= set(_filtered(store, lambda name: store.predates(name, MANIFEST), edited))
    written = {name: (earlier.files[name] or _EDITED) if name in edited else found[name] for name in names}
    kept = {name: _free_name(store, name) for name in sorted(edited)}
    return Manifest(written), replace(swap, old=found, kept=kept)


def _recover(store: Store) -> tuple[Manifest, Kept]:
    """Put right what a killed run has left. Returns the manifest after that, and the edits that were set aside."""
    manifest = Manifest.decoded(store.read(MANIFEST))
    kept: Kept = []
    if (swap := manifest.swap) and _has_finished(store, swap):
        kept += swap.kept.items()
        manifest = Manifest(swap.new)
        store.write(MANIFEST, manifest.encoded())
    elif swap:
        kept += _undo(store, manifest)
        manifest = Manifest(manifest.files)
    store.clear_staging()
    return manifest, kept


def _has_finished(store: Store, swap: Swap) -> bool:
    """Whether every file has moved in. Undoing a swap puts its files back in the staging folder."""
    return not any(store.each(store.has, map(swap.staged, swap.new))) and all(store.each(store.has, swap.new))


def _undo(store: Store, manifest: Manifest) -> Kept:
    """Bring the earlier result back. This may itself be cut at any point, and run again."""
    if not (swap := manifest.swap):
        return []
    moved = _filtered(store, lambda name: store.has(swap.backup(name)), swap.old)
    in_place = {name.casefold() for name in swap.old.keys() - moved}
    arrived = [name for name in swap.new if name.casefold() not in in_place]
    kept: Kept = []

    def take_out(name: str) -> None:
        # A move that was cut leaves a copy of the old file. Anything else was saved by the user after the cut.
        if store.checksum(name) in [files[name] for files in (swap.old, swap.new) if name in files]:
            store.move(name, swap.staged(name))
        else:
            store.move(name, other := _free_name(store, name))
            kept.append((name, other))

    _marker_first(store, _filtered(store, store.has, dict.fromkeys(arrived + moved)), take_out)
    _marker_last(store, moved, lambda name: store.move(swap.backup(name), name))
    store.write(MANIFEST, Manifest(manifest.files).encoded())
    return kept


def _free_name(store: Store, name: str) -> str:
    candidates = (f"{name}.edited{number or ''}" for number in count())
    return next(candidate for candidate in candidates if not store.is_taken(candidate, None))


def _filtered(store: Store, test: Callable[[str], bool], names: Iterable[str]) -> list[str]:
    names = list(names)
    return [name for name, passed in zip(names, store.each(test, names), strict=True) if passed]


def _marker_first(store: Store, names: Collection[str], action: Callable[[str], None]) -> None:
    store.each(action, [MARKER] if MARKER in names else [])
    store.each(action, [name for name in names if name != MARKER])


def _marker_last(store: Store, names: Collection[str], action: Callable[[str], None]) -> None:
    store.each(action, [name for name in names if name != MARKER])
    store.each(action, [MARKER] if MARKER in names else [])
