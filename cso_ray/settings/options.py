"""The options of the Python functions. Written by scripts/write_from_settings.py."""

from typing import Any, Literal, TypedDict


class PlaceOptions(TypedDict, total=False):
    backend: Literal["auto", "local", "ray"]
    workers: int | None
    address: str | None
    wait: float


class SearchOptions(PlaceOptions, total=False):
    population: int | None
    generations: int | None
    mr: float | None
    smp: int | None
    srd: float | None
    c: float | None
    cdc: float
    spc: bool
    crossover: float
    mutation: float
    evaporation: float
    transition: float
    inertia: float
    seed: int
    algorithm: Literal["cso", "paper", "ga", "aco", "pso"]
    objective: Literal["squared", "distance"]
    effort: Literal["normal", "quick", "thorough"]
    max_time: float | None
    target_cost: float | None
    islands: int | None
    restarts: int
    migration_interval: int | None


class SegmentationOptions(TypedDict, total=False):
    segmenter: Literal["auto", "threshold", "sam"]
    segment_channel: str | None
    threshold: float | None
    foreground: Literal["auto", "light", "dark"]
    min_area: float | None
    max_area: float | None
    border: Literal["keep", "drop"]
    holes: Literal["auto", "fill", "keep"]
    split: Literal["auto", "always", "never"]
    join: Literal["auto", "never"]
    region: Any
    cells: Any
    pixel_size: float | None
    unit: str | None


class FeatureOptions(SearchOptions, total=False):
    export: Any
    channels: str | None
    channel_files: str | None
    z: Literal["max", "each"]
    metadata: Any
    group: str | None
    by: Any
    rotation: Literal["auto", "upright", "any"]
    grid: int


class ObjectsOptions(SegmentationOptions, FeatureOptions, total=False):
    reference: str | None
    mask: Any
    truth: Any
    labels: Any
    preview: bool


class PixelsOptions(SearchOptions, total=False):
    export: Any
    channels: str | None
    channel_files: str | None
    z: Literal["max", "each"]
    space: Literal["values", "lab"]
    position: float


class ImagesOptions(FeatureOptions, total=False):
    truth: Any
    labels: Any
    folders: Literal["none", "copy", "link"]


class TableOptions(SearchOptions, total=False):
    export: Any
    columns: Any
    weight: Any
    scale: Literal["none", "standard", "range"]
    header: bool | None
    decimal: Literal["auto", "point", "comma"]
    encoding: str
    sheet: Any
    truth: Any
    labels: Any


class ApplyOptions(PlaceOptions, SegmentationOptions, total=False):
    reference: str | None
    channels: str | None
    channel_files: str | None
    z: Literal["max", "each"]
    export: Any
    metadata: Any
    group: str | None
    mask: Any
    truth: Any
    unknown: Literal["auto", "never"]
    folders: Literal["none", "copy", "link"]
    header: bool | None
    decimal: Literal["auto", "point", "comma"]
    encoding: str
    sheet: Any
