"""The JSON Schema of a batch file, for editors."""

from typing import Any

from cso_ray.batch.options import SETTINGS
from cso_ray.settings.batch import SWEPT, JobSettings

# The options that also take a list, in the place of text joined by commas.
_JOINED = ("by", "columns", "region")


def batch_schema() -> dict[str, Any]:
    job = {name: _described(name, field) for name, field in JobSettings.model_json_schema()["properties"].items()}
    options = {
        name: _described(name, field)
        for kind in reversed(SETTINGS.values())
        for name, field in kind.model_json_schema()["properties"].items()
    }
    references = {name: {"$ref": f"#/$defs/{name}"} for name in sorted(job | options)}
    keys_by_task = [
        {
            "if": {"properties": {"task": {"const": task}}, "required": ["task"]},
            "then": {"propertyNames": {"enum": sorted({*job, *kind.model_fields})}},
        }
        for task, kind in SETTINGS.items()
    ]
    closed = {"type": "object", "additionalProperties": False}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "cso-ray batch",
        **closed,
        "required": ["jobs"],
        "properties": {
            "output": {"type": "string", "default": "results", "description": "A folder or an s3:// URL."},
            "defaults": {**closed, "properties": {name: ref for name, ref in references.items() if name != "name"}},
            "jobs": {
                "type": "array",
                "minItems": 1,
                "items": {**closed, "required": ["name"], "properties": references, "allOf": keys_by_task},
            },
        },
        "$defs": dict(sorted((options | job).items())),
    }


def _described(name: str, field: dict[str, Any]) -> dict[str, Any]:
    notes = {key: field[key] for key in ("description", "default") if key in field}
    value = {key: item for key, item in field.items() if key not in ("title", *notes)}
    if name in SWEPT:
        value = {"anyOf": [value, {"type": "array", "items": value, "minItems": 1, "uniqueItems": True}]}
    elif name in _JOINED:
        value = {"anyOf": [value, {"type": "array"}]}
    elif name == "inputs":
        value = {"anyOf": [value, {"type": "string"}]}
    return notes | value
