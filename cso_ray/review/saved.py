"""A result as its tables and label images hold it. The app shows this at once, while the first fit is under way."""

import json
from collections import defaultdict
from dataclasses import dataclass
from itertools import accumulate, takewhile
from pathlib import Path

import numpy as np
import pyarrow as pa
import tifffile
from pyarrow import csv

from cso_ray.features.measure import SIZE_POWERS
from cso_ray.io.csv_cells import unguarded
from cso_ray.io.fields import group_fields
from cso_ray.model.stored import find_model, read_model
from cso_ray.search.solution import Solution
from cso_ray.segmentation.outlines import Outlines
from cso_ray.segmentation.regions import Regions
from cso_ray.tasks.job import Job
from cso_ray.tasks.object_outputs import BOX
from cso_ray.tasks.outcome import Outcome, Samples, Scene

_TEXT_COLUMNS = ("image", "name", "doubt", "reason", "unit")
_NOT_MEASUREMENTS = ("object", "class", "confidence", "novelty", "row", "col", *BOX)


@dataclass(kw_only=True, eq=False)
class SavedOutcome(Outcome):
    """It has no features, and its scenes have no outlines until they are asked for."""

    folder: Path
    pictures: list[Scene]

    def outlines(self, scene: Scene) -> Outlines:
        return Outlines.of(Regions(tifffile.imread(self.folder / f"{scene.stem}.objects.tif")))


def read_saved(folder: str, job: Job) -> SavedOutcome:
    """Raises whatever the files' readers raise, if the user has changed those files."""
    root = Path(folder)
    record, columns = json.loads((root / "result.json").read_bytes()), _read(root / f"{job.task}.csv")
    origins = {
        origin.name: origin for origin in group_fields(job.inputs, job.settings.channel_files, job.settings.z)[0]
    }
    per_picture = _read(root / "counts.csv") if job.task == "objects" else columns
    pictures = []
    for name in per_picture["image"]:
        file, _, page = (name, "", "") if name in origins else name.rpartition(" page ")
        stem = origins[file].stem + f".page{page}" * bool(page)
        pictures.append(Scene(name, stem, origins[file], int(page or 1) - 1))
    if job.task == "objects":
        pictures = _with_objects(pictures, per_picture, root)
        if columns["image"].tolist() != [scene.name for scene in pictures for _ in scene.rows]:
            raise ValueError("objects.csv and counts.csv disagree")
    model, counts, classes = read_model(find_model(folder)), np.array(record["counts"], int), columns["class"]
    if np.bincount(classes, minlength=len(counts) + 1)[1:].tolist() != record["counts"]:
        raise ValueError("the table and result.json disagree")
    hidden = {*_NOT_MEASUREMENTS, *(SIZE_POWERS if len(set(columns.get("unit", ()))) > 1 else ())}
    measured = takewhile(lambda name: name not in _TEXT_COLUMNS, list(columns)[1:])  # sums and metadata follow
    traits = {name: columns[name] for name in measured if name not in hidden and columns[name].dtype != object}
    return SavedOutcome(
        settings=job.settings,
        solution=Solution(model.centres, classes - 1, record["cost"], record["inertia"], record["jc"]),
        model=model,
        counts=counts,
        samples=Samples(classes, columns["confidence"], np.empty((len(classes), 0)), traits),
        columns=columns,
        scenes=pictures if job.task == "objects" else [],
        notes=record["notes"],
        facts=record,
        folder=root,
        pictures=pictures,
    )


def _with_objects(pictures: list[Scene], per_picture: dict[str, np.ndarray], root: Path) -> list[Scene]:
    dropped: dict[str, dict[str, list[list[int]]]] = defaultdict(lambda: defaultdict(list))
    if (root / "dropped.csv").exists():
        table = _read(root / "dropped.csv")
        for image, reason, *box in zip(*(table[name].tolist() for name in ("image", "reason", *BOX)), strict=True):
            dropped[image][reason].append(box)
    counts = per_picture["count"].tolist()
    doubts = per_picture.get("doubt", [""] * len(counts))
    return [
        scene._replace(
            rows=range(end - count, end),
            doubt=doubt,
            dropped={reason: np.array(boxes) for reason, boxes in dropped[scene.name].items()},
        )
        for scene, count, end, doubt in zip(pictures, counts, accumulate(counts), doubts, strict=True)
    ]


def _read(path: Path) -> dict[str, np.ndarray]:
    text = csv.ConvertOptions(column_types=dict.fromkeys(_TEXT_COLUMNS, pa.string()))
    table = csv.read_csv(path, parse_options=csv.ParseOptions(newlines_in_values=True), convert_options=text)
    return {name: _as_array(table[name].combine_chunks()) for name in table.column_names}


def _as_array(column: pa.Array) -> np.ndarray:
    if pa.types.is_integer(column.type) or pa.types.is_floating(column.type):
        # `to_numpy` would import pandas, which takes longer than all the rest.
        return np.from_dlpack(column) if not column.null_count else np.array(column.to_pylist(), float)
    coded = column.cast(pa.string()).dictionary_encode(null_encoding="encode")
    words = np.array([unguarded(word or "") for word in coded.dictionary.to_pylist()], object)
    return words[np.from_dlpack(coded.indices).astype(int)]
