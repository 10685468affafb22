"""The outlines and features of a run, kept in its result so that a later run need not make them again.

Each piece of work on files is stored under a hash of what it was asked, with the checksums of those files.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from hashlib import sha256
from typing import Any

from cso_ray.errors import InputError, WeightsError
from cso_ray.io.array_file import array_file_chunks, fingerprint, read_array_file
from cso_ray.io.release import this_release
from cso_ray.io.sources import Source, Version
from cso_ray.io.store import store_at
from cso_ray.parallel.parts import Parts, packed, sources_in
from cso_ray.parallel.runtime import Runtime

KEPT_FILE = "findings.bin"
FORMAT_VERSION = 2
_READ_ONCE = 2**18  # bytes; for a smaller file, opening it again costs more than holding it
_UNSTORED = "~"  # starts the key of work that is too large to store, or is on data in memory

Entry = tuple[list[str], Any]  # the checksums of the files, and the answer


@dataclass
class KeptWork:
    earlier: dict[str, Entry] = field(default_factory=dict)
    used: dict[str, Entry] = field(default_factory=dict)  # by this run
    checksums: dict[tuple[str, Version | None], str] = field(default_factory=dict)

    @classmethod
    def after(cls, earlier: "KeptWork | str | None") -> "KeptWork":
        """For a run that follows another, or the result in a folder. What cannot be read is simply done again."""
        if isinstance(earlier, KeptWork):
            return cls(earlier.earlier | earlier.used, {}, earlier.checksums)
        try:
            version, release, entries = read_array_file(earlier and store_at(earlier).read(KEPT_FILE) or b"")
        except Exception:  # the folder may be missing, or the file anything at all
            return cls()
        return cls(entries if (version, release) == (FORMAT_VERSION, this_release()) else {})

    def __getstate__(self) -> dict[str, Any]:
        stored = {key: entry for key, entry in self.used.items() if not key.startswith(_UNSTORED)}
        return {"earlier": {}, "used": stored, "checksums": self.checksums}

    def files(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        if stored := self.__getstate__()["used"]:
            yield KEPT_FILE, array_file_chunks((FORMAT_VERSION, this_release(), stored))

    def with_checksum(self, origin: Any) -> Any:
        """An origin whose files, which this run has read, are known again wherever they are copied."""
        if isinstance(origin, tuple):
            return getattr(origin, "_make", tuple)(map(self.with_checksum, origin))
        return replace(origin, checksum=self.checksum(origin)) if isinstance(origin, Source) else origin

    def value(self, asked: Any, make: Callable[[], Any]) -> Any:
        """`make()`, which depends only on `asked` and on the files in it."""
        key = _key(asked)
        if not self._has(key, asked):
            answer = make()
            self.used[key] = [self.checksum(source) for source in sources_in(asked)], answer
        return self.used[key][1]

    def map(
        self,
        stage: str,
        function: Callable[..., Any],
        shared: tuple[Any, ...],
        items: Sequence[Any],
        runtime: Runtime,
        *,
        hints: Sequence[Any] | None = None,
        stored: bool = True,
    ) -> Iterator[Any]:
        """For each item, `function(*shared, item)` on the pool, or the InputError that it raised.

        A hint is a further argument that saves work, but does not change the answer.
        """
        recipe = _key((function.__name__, shared))
        keys = [_UNSTORED * (not stored) + _key((recipe, item)) for item in items]
        missing = [at for at, key in enumerate(keys) if not self._has(key, items[at])]
        calls = [(items[at], *([hints[at]] if hints else [])) for at in missing]
        answers = Parts(calls, runtime, always_on_pool=True).map(stage, partial(_answer, function, shared))
        unanswered = set(missing)
        for at, key in enumerate(keys):
            if at in unanswered:
                checksums, answer = next(answers)
                if isinstance(answer, InputError):
                    yield answer
                    continue
                self.checksums.update(zip(map(_identity, sources_in(items[at])), checksums, strict=True))
                self.used[key] = checksums, answer
            yield self.used[key][1]

    def _has(self, key: str, item: Any) -> bool:
        if (entry := self.used.get(key) or self.earlier.get(key)) is None:
            return False
        if entry[0] != [self.checksum(source) for source in sources_in(item)]:
            return False
        self.used[key] = entry
        return True

    def checksum(self, source: Source) -> str:
        if _identity(source) not in self.checksums:
            try:
                self.checksums[_identity(source)] = source.digest()
            except InputError:  # the work itself tells why
                return ""
        return self.checksums[_identity(source)]


def _identity(source: Source) -> tuple[str, Version | None]:
    return source.location, source.version


def _key(asked: Any) -> str:
    text, is_storable = fingerprint(asked)
    return _UNSTORED * (not is_storable) + sha256(text).hexdigest()[:32]


def _answer(function: Callable[..., Any], shared: tuple[Any, ...], _: int, call: tuple[Any, ...]) -> Entry:
    item = packed(call[0], _READ_ONCE)
    try:
        return [source.digest() for source in sources_in(item)], function(*shared, item, *call[1:])
    except WeightsError:
        raise
    except InputError as error:
        return [], InputError(str(error))
