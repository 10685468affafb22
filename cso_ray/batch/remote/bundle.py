"""What goes to the cluster: the clusterings still to do, and exactly the files that they name."""

import pickle
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from cso_ray.batch.clustering import BatchPlan, Clustering, ClusteringKey
from cso_ray.errors import InputError
from cso_ray.io.sources import Source, disk_version
from cso_ray.io.storage import is_url

PART_BYTES = 90 << 20  # Ray takes 100 MiB in one upload
MAX_UPLOAD_BYTES = 8 << 30  # the head keeps each part in memory for ten minutes
PART = "part"
_MANIFEST = "manifest"


@dataclass(frozen=True)
class Bundle:
    plan: BatchPlan  # its clusterings are the pending ones
    keys: list[ClusteringKey]  # of the whole batch
    members: dict[str, str]  # each local file's name in the zip, by its location on the submitter's disk

    @classmethod
    def of(cls, plan: BatchPlan, pending: list[Clustering]) -> "Bundle":
        files = (file for clustering in pending for file in clustering.existing_files())
        local = dict.fromkeys(file.location for file in files if not is_url(file.location))
        size = sum(path.stat().st_size for path in map(Path, local) if path.exists())
        if size > MAX_UPLOAD_BYTES:
            raise InputError(
                f"The inputs come to {size / 2**30:.1f} GiB, past the limit of {MAX_UPLOAD_BYTES >> 30} GiB for one "
                "submit; put them under an s3:// URL, or use `run --address` on a node of the cluster."
            )
        members = {
            location: f"inputs/{number}{''.join(Path(location).suffixes[-2:])}" for number, location in enumerate(local)
        }
        return cls(replace(plan, clusterings=pending), plan.keys, members)

    def parts(self, scratch: Path, job: str) -> Iterator[tuple[Path, float]]:
        """A folder for Ray to upload, holding each piece of the bundle in turn, with the share that went before it."""
        whole = scratch / "bundle.zip"
        with zipfile.ZipFile(whole, "w", strict_timestamps=False) as archive:
            archive.writestr(_MANIFEST, pickle.dumps(self))
            for location, member in self.members.items():
                # An unreadable file is missing on the cluster too, where it fails alone and by name.
                with suppress(FileNotFoundError, PermissionError):
                    archive.write(location, member)
        size = whole.stat().st_size
        (folder := scratch / "upload").mkdir()  # Ray 2.52 cannot upload a zip to a job server.
        with whole.open("rb") as file:
            for start in range(0, size, PART_BYTES):
                (folder / PART).write_bytes(file.read(PART_BYTES))
                (folder / "job").write_text(f"{job} {start}")  # Ray would not unpack equal content twice.
                yield folder, start / size

    @classmethod
    def unpacked(cls, whole: Path) -> "Bundle":
        """Extract a bundle beside itself. Whoever sent it may run any code here anyway, so it is trusted."""
        with zipfile.ZipFile(whole) as archive:
            archive.extractall(whole.parent)
        whole.unlink()
        return pickle.loads((whole.parent / _MANIFEST).read_bytes())

    def clusterings_in(self, folder: Path, output: str) -> list[Clustering]:
        """The clusterings, reading the files extracted to the folder and the models made in the output."""

        def moved(file: Source) -> Source:
            if file.location in self.members:
                copy = str(folder / self.members[file.location])
                return replace(file, location=copy, version=disk_version(copy))
            return replace(file, location=file.location.replace(self.plan.output, output, 1))

        return [clustering.with_files(moved) for clustering in self.plan.clusterings]
