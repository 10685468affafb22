"""Write docs/api.md from the docstrings of the public API. A test checks that it is current."""

import ast
import inspect
import re
from functools import cached_property
from pathlib import Path
from textwrap import dedent, fill

import cso_ray
from cso_ray.batch.summary import BatchResult

PAGE = Path(__file__).parent.parent / "docs" / "api.md"
# Functions first. BatchResult is not exported, but run_batch returns it.
PUBLIC = sorted([*(getattr(cso_ray, name) for name in cso_ray.__all__), BatchResult], key=inspect.isclass)

INTRODUCTION = """\
# Python reference

<!-- Written by scripts/write_api_page.py from the docstrings. -->

[Python](python.md) shows these at work, and [Settings](settings.md) lists the `**options`. Examples assume
`import numpy as np` and `from cso_ray import *`, in the root of the checkout.
"""


def parameters(function):
    """As written, less the types: `inspect.signature` would spell out every option."""
    arguments = ast.parse(dedent(inspect.getsource(function))).body[0].args
    arguments.args = [argument for argument in arguments.args if argument.arg != "self"]
    for argument in ast.walk(arguments):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    return ast.unparse(arguments).replace("'", '"')


def table(head, rows):
    lines = [" | ".join(" ".join(cell.split()).replace("|", r"\|") for cell in row) for row in (head, *rows)]
    lines.insert(1, " | ".join(["---"] * len(head)))
    return "\n".join(f"| {line} |" for line in lines)


def section(title, body):
    """One section of a docstring in NumPy's style."""
    if title == "Examples":
        return f"```pycon\n{body}\n```"
    entries = re.findall(r"^(\S.*?)(?: : (.*))?$((?:\n .*)*)", body, re.M)
    return table((title, "Type", "Meaning"), [(f"`{name}`", kind, meaning) for name, kind, meaning in entries])


def members(owner):
    for name, member in vars(owner).items():
        if name.startswith("_"):
            continue
        if inspect.isfunction(member):
            yield f"`{name}({parameters(inspect.unwrap(member))})`", member.__doc__ or ""
        elif isinstance(member, property | cached_property):
            yield f"`{name}`", member.__doc__ or ""


def entry(public):
    summary, *sections = re.split(r"\n\n(\w+)\n-+\n", inspect.getdoc(public).replace("``", "`"))
    parts = [f"## {public.__name__}"]
    if inspect.isfunction(public) or "Parameters" in sections:
        call = f"{public.__name__}({parameters(public.__init__ if inspect.isclass(public) else public)})"
        parts.append(f"```text\n{fill(call, 100, subsequent_indent='    ', break_on_hyphens=False)}\n```")
    parts += [summary, *map(section, sections[::2], sections[1::2])]
    if inspect.isclass(public) and (rows := list(members(public))):
        parts.append(table(("Member", "Meaning"), rows))
    return "\n\n".join(parts) + "\n"


def page():
    contents = fill(", ".join(f"[`{each.__name__}`](#{each.__name__.lower()})" for each in PUBLIC), 120)
    return "\n".join([INTRODUCTION, contents + "\n", *map(entry, PUBLIC)])


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
