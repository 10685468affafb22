"""Opening s3:// URLs, and turning storage errors into one-line messages without credentials."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from cso_ray.errors import InputError, missing_extra

_SECRET_VARIABLES = ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN")
# A user and password, or a signed link's query. Any other ? is a wildcard, as in year=202?/month=01.
_CREDENTIALS = re.compile(r"^s3://[^/]*[:@]|\?(.*&)?(x-amz-|[\w-]*(signature|key|secret|token|password))[\w-]*=", re.I)
CHANGED = "has changed since it was read"


def is_url(location: str) -> bool:
    return "://" in location


def open_store(url: str) -> tuple[Any, str]:
    """The fsspec file system of an s3:// URL, and the path within it."""
    # Neither message repeats the URL, which may hold a password or a signature.
    if not url.startswith("s3://"):
        raise InputError("The only URLs that can be read or written are those that start with s3://.")
    if _CREDENTIALS.search(url):
        raise InputError("An s3:// URL cannot hold credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.")
    import fsspec

    try:
        # Other processes write to the same bucket, so a remembered listing would go stale.
        return fsspec.filesystem("s3", use_listings_cache=False), url.removeprefix("s3://").rstrip("/")
    except ImportError:
        raise missing_extra("An s3:// URL", "s3") from None


def reason(error: BaseException) -> str:
    """What a library's error says, on one line and without credentials."""
    if type(error).__name__ == "FileExpired":  # from s3fs, which is too slow to import for this
        return f"it {CHANGED}"
    text = getattr(error, "strerror", None) or str(error) or type(error).__name__
    text = re.sub(r"://[^/\s]*@", "://", text)
    for secret in filter(None, map(os.environ.get, _SECRET_VARIABLES)):
        text = text.replace(secret, "***")
    return " ".join(text.split())[:200].rstrip(".")


@contextmanager
def as_input_error(what: str) -> Iterator[None]:
    """Turn any failure into an InputError: decoders meet damaged files with errors of every type."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what}: {reason(error)}.") from None
