"""Which release of cso-ray is running, so that a batch can tell its results from those of another."""

from functools import cache
from hashlib import sha256
from pathlib import Path


@cache
def this_release() -> str:
    """A hash of the package's code: a checkout is upgraded without a new version number."""
    files = Path(__file__).parents[1].rglob("*.py")
    return sha256("".join(sorted(file.read_text("utf-8") for file in files)).encode()).hexdigest()[:16]
