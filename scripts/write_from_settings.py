"""Write the files that are made from the settings models. A test checks that they are current."""

import json
from pathlib import Path
from types import UnionType
from typing import Annotated, Literal, Union, get_args, get_origin

from cso_ray.batch.schema import batch_schema
from cso_ray.cli.flags import MAIN, SECTION_ORDER, section
from cso_ray.settings.apply import ApplySettings
from cso_ray.settings.features import FeatureSettings
from cso_ray.settings.search import PlaceSettings, SearchSettings
from cso_ray.settings.segmentation import SegmentationSettings
from cso_ray.tasks.job import TASKS

ROOT = Path(__file__).parent.parent
MODELS = TASKS | {"apply": ApplySettings}
# Python takes more for these than text.
PYTHON_TYPES = dict.fromkeys(
    [
        "mask",
        "export",
        "truth",
        "labels",
        "metadata",
        "by",
        "columns",
        "weight",
        "sheet",
        "region",
        "cells",
    ],
    "Any",
)
BOUNDS = {"ge": "≥", "gt": ">", "le": "≤", "lt": "<"}

INTRODUCTION = """\
# Settings

<!-- Written by scripts/write_from_settings.py from cso_ray/settings/. -->

An option has one name everywhere: `--max-time 5` on the command line is `max_time: 5` in a batch file and
`max_time=5` in Python. Where no default is listed, the option is off, or its value follows from the data and the
algorithm; `result.json` records the settings of each run.

Every command below also takes `-o FOLDER` or `-o s3://BUCKET/PREFIX`; by default it makes a new folder under
`results/`. Writing to the folder of an earlier result replaces that result and leaves other files alone.

A search that is asked to be long (`--max-time`, `--generations`, `--restarts` or `--effort thorough`) saves its place
as it goes. If it is cut short, the same command takes it up from there.

`apply` reads and segments new inputs with the options of the model's own run, unless you give others. A mask, a truth
file, a pixel size and where the work runs are never taken from a model.

| Exit status | Meaning |
|---|---|
| 0 | Done |
| 1 | Some inputs or jobs failed; the rest are done |
| 2 | Bad usage or input, or the result could not be written; standard error says why |
| 70 | A fault in cso-ray itself, with a traceback |
| 130, 143 | Interrupted by Ctrl-C, or by SIGTERM |
"""


def values(field):
    kinds = {field.annotation, *get_args(field.annotation)}
    if get_origin(field.annotation) is Literal:
        return ", ".join(f"`{choice}`" for choice in get_args(field.annotation))
    if not kinds & {int, float}:
        return "flag" if bool in kinds else "text" if str in kinds else "`auto` or an integer"
    bounds = [
        f"{sign} {getattr(rule, name):,g}"
        for rule in field.metadata
        for name, sign in BOUNDS.items()
        if hasattr(rule, name)
    ]
    return f"{'integer' if int in kinds else 'number'} {' and '.join(bounds)}".strip()


def row(name, field):
    flag = "-k" if name == "k" else "--" + name.replace("_", "-")
    default = "" if field.default is None or field.default is False else f"`{field.default}`"
    return f"| `{flag}` | {values(field)} | {default} | {' '.join(field.description.split())} |"


def table(title, fields):
    head = [f"## {title}", "", "| Option | Values | Default | Meaning |", "|---|---|---|---|"]
    return "\n".join([*head, *(row(name, field) for name, field in fields.items())]) + "\n"


def page():
    parts = [INTRODUCTION]
    for command, model in MODELS.items():
        parts.append(
            table(f"`{command}`", {name: f for name, f in model.model_fields.items() if section(name) == MAIN})
        )
    for title in SECTION_ORDER[1:]:
        fields = {name: field for name, field in MODELS["objects"].model_fields.items() if section(name) == title}
        takers = [f"`{command}`" for command, model in MODELS.items() if fields.keys() <= model.model_fields.keys()]
        parts.append(table(title, fields).replace("\n\n", f"\n\nFor {', '.join(takers)}.\n\n", 1))
    return "\n".join(parts)


def type_text(annotation):
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return type_text(arguments[0])
    if origin in (Union, UnionType):
        return " | ".join(map(type_text, arguments))
    if origin is Literal:
        return f"Literal[{', '.join(map(json.dumps, arguments))}]"
    return "None" if annotation is type(None) else annotation.__name__


def typed_options():
    """A TypedDict for each settings model, from which editors complete `**options`."""
    text = '"""The options of the Python functions. Written by scripts/write_from_settings.py."""\n\n'
    text += "from typing import Any, Literal, TypedDict\n"
    written = []
    for model in (PlaceSettings, SearchSettings, SegmentationSettings, FeatureSettings, *MODELS.values()):
        above = [base for base in written if issubclass(model, base)]
        bases = [base for base in above if not any(other is not base and issubclass(other, base) for other in above)]
        names = [kind.__name__.replace("Settings", "Options") for kind in (model, *bases)]
        text += f"\n\nclass {names[0]}({', '.join(names[1:]) or 'TypedDict'}, total=False):\n"
        for name, field in model.model_fields.items():
            if name != "k" and not any(name in base.model_fields for base in bases):
                text += f"    {name}: {PYTHON_TYPES.get(name) or type_text(field.annotation)}\n"
        written.append(model)
    return text


def files():
    return {
        ROOT / "docs/settings.md": page(),
        ROOT / "cso_ray/settings/options.py": typed_options(),
        ROOT / "configs/batch.schema.json": json.dumps(batch_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for path, text in files().items():
        path.write_text(text, "utf-8")
