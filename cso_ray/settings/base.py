"""What every settings model shares: strictness, and errors told in a sentence."""

import inspect
from collections.abc import Callable
from difflib import get_close_matches
from threading import RLock
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from cso_ray.errors import InputError

Function = TypeVar("Function", bound=Callable[..., Any])

# A validator is built on first use. In pydantic 2.11, another thread would meanwhile get that of the parent class.
_building = RLock()


class Settings(BaseModel):
    """Flat options. A field's docstring is its help text, and its name is its flag and its YAML key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True, defer_build=True
    )

    @classmethod
    def checked(cls, **values: Any) -> Self:
        """Validate the values, or raise an InputError that names the first bad one."""
        try:
            with _building:
                return cls(**values)
        except ValidationError as error:
            raise InputError(explain(error, list(cls.model_fields))) from None

    def changed(self, **values: Any) -> Self:
        """A validated copy with some values replaced."""
        return self.checked(**{name: getattr(self, name) for name in self.model_fields_set} | values)


def with_options(kind: type[Settings]) -> Callable[[Function], Function]:
    """Spell out a function's `**options` in the signature that `help` and notebooks read."""

    def decorate(function: Any) -> Any:
        signature = inspect.signature(function)
        named = [each for each in signature.parameters.values() if each.kind != each.VAR_KEYWORD]
        named += [
            inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.annotation)
            for name, field in kind.model_fields.items()
            if name not in signature.parameters
        ]
        function.__signature__ = signature.replace(parameters=named)
        return function

    return decorate


def explain(error: ValidationError, known: list[str]) -> str:
    """The first problem of a validation, as a sentence."""
    problems = error.errors()
    first = problems[0]
    if not first["loc"]:
        return first["msg"].removeprefix("Value error, ")
    name = str(first["loc"][0])
    if first["type"] == "extra_forbidden":
        nearest = get_close_matches(name, known, 1, 0.5)
        return f"There is no option {name!r}" + (f"; did you mean {nearest[0]!r}?" if nearest else ".")
    if first["type"] == "missing":
        return f"{name} is required."
    # A union reports each of its alternatives.
    demands = [
        problem["msg"].removeprefix("Value error, ").replace("Input should", "it should").rstrip(".")
        for problem in problems
        if problem["loc"][:1] == first["loc"][:1]
    ]
    return f"{name} cannot be {first['input']!r:.80}: {', or '.join(dict.fromkeys(demands))}."
