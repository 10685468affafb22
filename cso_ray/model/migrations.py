"""Stored models of every earlier format, brought to the present one a version at a time."""

from typing import Any

import numpy as np

from cso_ray.settings.apply import INHERITED

Fields = dict[str, Any]


def _from_1(old: Fields) -> Fields:
    """Format 1 held every setting of its run, untyped facts, and flat arrays."""
    task, settings, facts = old["task"], old["settings"], old["facts"]
    kept = {name: value for name, value in settings.items() if name in INHERITED}
    if settings["algorithm"] == "paper":
        kept["objective"] = "distance"
    if task == "objects":
        kept["segmenter"] = "threshold"
    if task != "table":
        kept |= {"z": "each", "channel_files": "none"}
    new = {"task": task, "settings": kept}
    if task == "pixels":
        return new | {"centres": old["centres"], "space": facts["space"]}
    if task == "table":
        return new | {"centres": old["centres"], "scale": old["scale"], "columns": facts["columns"]}
    if "centres" not in old:
        return new | {"centres": np.empty((0, 1))}
    transform = {name: old[name] for name in ("origin", "axes", "exemplars", "places") if name in old}
    parameters = {name: settings[name] for name in ("by", "rotation", "grid")}
    return new | {
        "centres": old["centres"],
        "parameters": parameters | {"upright_span": 4.4, "round_span": 4.4, "deep_view": "class token"},
        "parts": facts["parts"],
        "transform": transform | {"spherical": bool(old["spherical"])},
        "from_masks": bool(settings.get("mask")),
        "plain_background": bool(facts.get("plain")),
    }


_STEPS = [_from_1]
FORMAT_VERSION = len(_STEPS) + 1


def migrated(fields: Fields, version: int) -> Fields:
    for step in _STEPS[version - 1 :]:
        fields = step(fields)
    return fields
