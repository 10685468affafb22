"""A batch file's YAML, with the place of every value.

Scalars stay text, as on the command line, and each option's type reads them. So a job may be named `no` or `007`,
and `1e-4` is a number.
"""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from cso_ray.errors import InputError
from cso_ray.io.storage import as_input_error
from cso_ray.settings.batch import MAX_BATCH_BYTES, MAX_NESTING, MAX_VALUES

_TOO_DEEP = f"The nesting passes the limit of {MAX_NESTING} levels."
_NULLS = ("", "~", "null", "Null", "NULL")
# Text copied from a page or a document has spaces that YAML takes for letters. Within a name they may be meant.
_ODD_SPACE = r"[\xa0\u2000-\u200b\u202f\u3000]"
_MISPLACED_SPACE = re.compile(rf"(?:^ *-?|[: ]){_ODD_SPACE}|{_ODD_SPACE}(?:$|[#:])")


@dataclass(frozen=True, slots=True)
class Node:
    value: "str | None | list[Node] | dict[str, Node]"
    place: str  # FILE:LINE:COLUMN; in a mapping, that of the key
    size: int = 1  # values, with aliases written out
    depth: int = 0

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """Give this value's place to any InputError."""
        try:
            yield
        except InputError as error:
            raise self.error(str(error)) from None

    def mapping(self, what: str) -> "dict[str, Node]":
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error(f"{what} should be lines of `key: value`.")
        return self.value or {}


def read_document(path: Path) -> Node:
    with as_input_error(f"{path} cannot be read"), path.open("rb") as file:
        text = file.read(MAX_BATCH_BYTES + 1)
    if len(text) > MAX_BATCH_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_BATCH_BYTES >> 20} MiB for a batch file.")
    try:
        return _Reader(str(path), text).document()
    except yaml.MarkedYAMLError as error:
        raise _not_yaml(path, text, error) from None
    except yaml.reader.ReaderError as error:
        raise InputError(f"{path} is not UTF-8 text, at byte {error.position}: {error.reason}.") from None


def _not_yaml(path: Path, text: bytes, error: yaml.MarkedYAMLError) -> InputError:
    row, column = (error.problem_mark.line, error.problem_mark.column) if error.problem_mark else (0, 0)
    lines = [line.decode(errors="replace") for line in text.splitlines()[: row + 1]]
    # The parser often stumbles only on a line after such a space.
    for number, line in enumerate(lines, 1):
        if odd := _MISPLACED_SPACE.search(re.split(r"""["']|(?:^| )#""", line)[0]):
            return InputError(f"{path}:{number}:{odd.end()}: {_odd_space(odd[0])}")
    line = "".join(lines[row:])
    problem = f"{line.strip(' ')!r:.80} is not valid YAML: {error.problem}."
    if "nesting depth" in problem:  # The parser reads ahead, and may meet its own limit first.
        problem = _TOO_DEEP
    elif "\t" in line:
        problem += " Indent with spaces, not tabs."
    elif "alias" in (error.context or ""):
        problem += " Put a glob that starts with * in quotes."
    return InputError(f"{path}:{row + 1}:{column + 1}: {problem}")


def _odd_space(text: str) -> str:
    space = re.findall(_ODD_SPACE, text)[0]
    return f"YAML does not take the {unicodedata.name(space).lower()} (U+{ord(space):04X}) for a space; retype it."


class _Reader:
    """Builds nodes from the parser's events, so that a limit is met before anything large is built."""

    def __init__(self, file: str, text: bytes) -> None:
        self._file = file
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Node] = {}
        self._values = 0

    def document(self) -> Node:
        roots = (self._node(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        filled = (root for root in roots if root.value is not None)
        root = next(filled, Node(None, f"{self._file}:1:1"))
        if second := next(filled, None):
            raise second.error("A second YAML document starts here; a batch file holds one.")
        return root

    def _node(self, event: Any, level: int) -> Node:
        here = Node(None, f"{self._file}:{event.start_mark.line + 1}:{event.start_mark.column + 1}")
        if isinstance(event, yaml.AliasEvent):
            if (node := self._anchors.get(event.anchor or "")) is None:
                raise here.error(f"No earlier value is named &{event.anchor}; put a glob that starts with * in quotes.")
            self._count(here, node.size, level + node.depth)
            return node
        self._count(here, 1, level)
        if isinstance(event, yaml.ScalarEvent):
            if not event.style and (odd := _MISPLACED_SPACE.search(event.value)):
                raise here.error(_odd_space(odd[0]))
            node = here if not event.style and event.value in _NULLS else Node(event.value, here.place)
        else:
            children = []
            while not isinstance(child := next(self._events), yaml.CollectionEndEvent):
                children.append(self._node(child, level + 1))
            value = _mapping(children) if isinstance(event, yaml.MappingStartEvent) else children
            size, depth = sum(c.size for c in children), max((c.depth for c in children), default=0)
            node = Node(value, here.place, size + 1, depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _count(self, here: Node, values: int, level: int) -> None:
        self._values += values
        if self._values > MAX_VALUES:
            raise here.error(f"With its aliases written out, the file passes the limit of {MAX_VALUES:,} values.")
        if level > MAX_NESTING:
            raise here.error(_TOO_DEEP)


def _mapping(children: list[Node]) -> dict[str, Node]:
    own: dict[str, Node] = {}
    for key, node in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key.value, str):
            raise key.error("A key should be a word.")
        name = key.value.lower().replace("-", "_")
        if name in own:
            raise key.error(f"The key {name!r:.80} is repeated; it was first given at {own[name].place}.")
        own[name] = Node(node.value, key.place, node.size, node.depth)
    merged: dict[str, Node] = {}
    if merge := own.pop("<<", None):
        for node in merge.value if isinstance(merge.value, list) else [merge]:
            merged = node.mapping("What << merges") | merged
    return merged | own
