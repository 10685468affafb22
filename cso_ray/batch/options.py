"""The options of a batch's jobs: defaults, sweeps, and errors that point at the line."""

from collections.abc import Collection, Iterator
from difflib import get_close_matches
from itertools import product
from math import prod
from typing import Any, TypeVar

from pydantic import ValidationError

from cso_ray.batch.document import Node
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.base import Settings, explain
from cso_ray.settings.batch import MAX_SWEEP, SWEPT
from cso_ray.settings.search import PlaceSettings
from cso_ray.tasks.job import TASKS

Options = dict[str, Node]
AnySettings = TypeVar("AnySettings", bound=Settings)

SETTINGS: dict[str, type[Settings]] = {**TASKS, "apply": ApplySettings}
ALL_OPTIONS = {name for kind in SETTINGS.values() for name in kind.model_fields}


def refuse_unknown(options: Options, known: Collection[str], owner: str) -> None:
    for name, node in options.items():
        if name in known:
            continue
        if name == "sweep":
            raise node.error("There is no key 'sweep'; to sweep, give k, seed or algorithm a list: `k: [3, 4, 5]`.")
        if name in ALL_OPTIONS:
            raise node.error(f"The option {name!r} does not belong to {owner}.")
        nearest = get_close_matches(name[:80], sorted(known), 1, 0.5)
        raise node.error(
            f"There is no key {name!r:.80} in {owner}" + (f"; did you mean {nearest[0]!r}?" if nearest else ".")
        )


def only(options: Options, names: Collection[str]) -> Options:
    return {name: node for name, node in options.items() if name in names}


def validated(kind: type[AnySettings], options: Options, owner: Node) -> AnySettings:
    try:
        return kind(**{name: node.plain() for name, node in options.items()})
    except ValidationError as error:
        name = next(iter(error.errors()[0]["loc"]), "")
        node = options.get(str(name), owner)
        empty = node is not owner and node.value is None
        raise node.error(f"{name} has no value." if empty else explain(error, list(kind.model_fields))) from None


def swept(kind: type[Settings], options: Options, owner: Node) -> Iterator[tuple[str, Settings]]:
    """The settings for each combination of the listed values, with its name, such as `k=3,seed=1`."""
    lists = {name: node.value for name, node in only(options, SWEPT).items() if isinstance(node.value, list)}
    names = [name for name in SWEPT if name in lists]
    for name in names:
        if not lists[name]:
            raise options[name].error(f"The list of values for {name} is empty.")
    if (size := prod(map(len, lists.values()))) > MAX_SWEEP:
        raise owner.error(f"The sweep has {size:,} combinations, past the limit of {MAX_SWEEP:,}.")
    seen = set()
    for nodes in product(*(lists[name] for name in names)):
        settings = validated(kind, options | dict(zip(names, nodes, strict=True)), owner)
        point = ",".join(f"{name}={getattr(settings, name)}" for name in names)
        if point in seen:
            raise owner.error(f"The sweep lists {point} twice.")
        seen.add(point)
        yield point, settings


def check_defaults(defaults: Options, used: Collection[str]) -> None:
    """Check the value of each default that no job takes, which nothing else would."""
    for name, node in defaults.items():
        if name in ALL_OPTIONS and name not in used:
            kind = next(kind for kind in SETTINGS.values() if name in kind.model_fields)
            list(swept(kind, {name: node}, node))


def place_settings(mentions: list[Options], root: Node, overrides: dict[str, Any]) -> PlaceSettings:
    """Where the batch runs. It has one pool, so its defaults and jobs must agree on that."""
    agreed: Options = {}
    for options in mentions:
        for name, node in only(options, PlaceSettings.model_fields).items():
            if agreed.setdefault(name, node).plain() != node.plain():
                raise node.error(f"All jobs share one pool, so {name} cannot differ from {agreed[name].place}.")
    written = validated(PlaceSettings, agreed, root).model_dump(exclude_unset=True)
    # An address and the local backend exclude each other, so either on the command line lifts the other.
    if overrides.get("address"):
        written.pop("backend", None)
    if overrides.get("backend") == "local":
        written.pop("address", None)
    return PlaceSettings.checked(**written | overrides)
