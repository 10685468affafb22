"""The checkpoints of long searches."""

import io
import zipfile
from dataclasses import dataclass
from hashlib import sha256

import numpy as np

from cso_ray.io.release import this_release
from cso_ray.io.store import read_file, remove_folder, write_file

FORMAT_VERSION = 1
_VERSION = "checkpoint_format_version"


@dataclass(frozen=True)
class FolderCheckpoints:
    """One .npz per search, in a folder or under an s3:// URL that holds nothing else."""

    location: str

    def load(self, key: str) -> dict[str, np.ndarray] | None:
        """None if the checkpoint is missing, damaged or of another format: the search then starts afresh."""
        try:
            with np.load(io.BytesIO(read_file(self._file(key)) or b""), allow_pickle=False) as archive:
                arrays = dict(archive)
        except (EOFError, ValueError, zipfile.BadZipFile):
            return None
        return arrays if arrays.pop(_VERSION, None) == FORMAT_VERSION else None

    def save(self, key: str, arrays: dict[str, np.ndarray]) -> None:
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **{_VERSION: np.array(FORMAT_VERSION)}, **arrays)
        write_file(self._file(key), file.getvalue())

    def clear(self) -> None:
        remove_folder(str(self.location))

    def _file(self, key: str) -> str:
        # Keyed by release: resuming another release's search would give an answer that neither release gives.
        return f"{self.location}/{sha256((this_release() + key).encode()).hexdigest()[:32]}.npz"
