"""Errors whose message is one plain sentence for the user."""

from typing import Any, NamedTuple


class InputError(ValueError):
    """Bad usage or input. The command prints the message and exits with status 2."""


class ClusterError(InputError):
    """The Ray cluster cannot be reached or cannot do the work."""


class WeightsError(InputError):
    """A network's weights cannot be had. It ends the run, since every other picture needs them too."""


class Failure(NamedTuple):
    """An input that could not be used, while the others were."""

    name: str
    reason: str

    @property
    def message(self) -> str:
        """The reason, with the input's name if it lacks that."""
        return self.reason if self.name in self.reason else f"{self.name}: {self.reason}"


def check_shape(name: str, array: Any, *shape: int | None) -> None:
    """Refuse an array of a model that is empty, or has another shape. None stands for any length."""
    fits = array.ndim == len(shape) and all(want in (None, got) for want, got in zip(shape, array.shape, strict=True))
    if not fits or not array.size:
        raise ValueError(f"its array {name!r} is malformed")


def missing_extra(what: str, extra: str) -> InputError:
    # By path: the project is on no package index, where its name could be anyone's.
    command = f"pip install '.[{extra}]'"
    return InputError(f"{what} needs the {extra} extra; with cso-ray's pip, in its checkout, run: {command}")


def some_of(names: list[str], most: int = 10) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if names[most:] else "")
