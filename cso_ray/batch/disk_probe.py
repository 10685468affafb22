"""How a worker learns that it shares the driver's disk, and so can write its results itself."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cso_ray.io.staging import PRIVATE
from cso_ray.io.store import write_file


class DiskProbe(NamedTuple):
    """A file in the output folder that holds a random token, new for each run."""

    path: str
    token: bytes

    @classmethod
    def written_to(cls, output: str) -> "DiskProbe":
        probe = cls(f"{output}/{PRIVATE}/disk-probe", secrets.token_hex(16).encode())
        write_file(*probe)
        return probe

    def is_seen(self) -> bool:
        """Whether this process sees the token and is its owner, so that the driver can replace what it writes."""
        path = Path(self.path)
        with suppress(OSError):
            same_user = not hasattr(os, "geteuid") or path.stat().st_uid == os.geteuid()
            return same_user and os.access(path.parent, os.W_OK) and path.read_bytes() == self.token
        return False
