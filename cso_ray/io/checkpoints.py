"""Where a long search keeps its place."""

import io
import zipfile
from dataclasses import dataclass
from hashlib import sha256
from typing import TYPE_CHECKING

from cso_ray.io import small_files as store
from cso_ray.io.release import this_release

if TYPE_CHECKING:
    import numpy as np

FORMAT_VERSION = 1
_VERSION = "checkpoint_format_version"


@dataclass(frozen=True)
class FolderCheckpoints:
    """One .npz per search, in a folder or under an s3:// URL that holds nothing else."""

    location: str

    def load(self, key: str) -> "dict[str, np.ndarray] | None":
        """None if the checkpoint is missing, damaged or of another format: the search then starts afresh."""
        import numpy as np

        try:
            with np.load(io.BytesIO(store.read(self._file(key)) or b""), allow_pickle=False) as archive:
                arrays = dict(archive)
        except (EOFError, ValueError, zipfile.BadZipFile):
            return None
        return arrays if arrays.pop(_VERSION, None) == FORMAT_VERSION else None

    def save(self, key: str, arrays: "dict[str, np.ndarray]") -> None:
        import numpy as np

        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **{_VERSION: np.array(FORMAT_VERSION)}, **arrays)
        store.write(self._file(key), file.getvalue())

    def clear(self) -> None:
        store.remove_folder(str(self.location))

    def _file(self, key: str) -> str:
        # A search that another release began would end at an answer that neither gives.
        return f"{self.location}/{sha256((this_release() + key).encode()).hexdigest()[:32]}.npz"
