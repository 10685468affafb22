"""How a worker learns that it shares the driver's disk, and so can write its results itself."""

import os
import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from cso_ray.io import small_files as store


class Beacon(NamedTuple):
    """A file in the output folder that holds a word made for this run."""

    path: str
    word: bytes

    @classmethod
    def lit(cls, output: str) -> "Beacon":
        beacon = cls(f"{output}/{store.PRIVATE}/beacon", secrets.token_hex(16).encode())
        store.write(*beacon)
        return beacon

    def is_seen(self) -> bool:
        """Seen, and by the same user: what this process wrote there would be the driver's to replace."""
        path = Path(self.path)
        with suppress(OSError):
            same_user = not hasattr(os, "geteuid") or path.stat().st_uid == os.geteuid()
            return same_user and os.access(path.parent, os.W_OK) and path.read_bytes() == self.word
        return False
