"""The space in which the swarm searches, and how new samples are mapped into it."""

from dataclasses import dataclass

import numpy as np

from cso_ray.errors import InputError, check_shape
from cso_ray.model.dendrogram import blocks
from cso_ray.model.embedding import interpolate
from cso_ray.vectors import unit_rows


@dataclass(frozen=True)
class FeatureTransform:
    """A linear map of the features; then perhaps a scaling to unit length; then perhaps a spectral embedding."""

    origin: np.ndarray
    axes: np.ndarray
    spherical: bool = False
    exemplars: np.ndarray | None = None
    places: np.ndarray | None = None  # of the exemplars, in the embedding

    def __post_init__(self) -> None:  # it may come from a model file
        check_shape("origin", self.origin, None)
        check_shape("axes", self.axes, len(self.origin), None)
        if self.places is not None:
            check_shape("exemplars", np.asarray(self.exemplars), len(self.places), self.axes.shape[1])
            check_shape("places", self.places, None, None)

    @property
    def width(self) -> int:
        """The columns that `embed` gives."""
        return (self.axes if self.places is None else self.places).shape[1]

    def project(self, features: np.ndarray) -> np.ndarray:
        if features.shape[1] != len(self.origin):
            raise InputError("These pictures have other channels than those that the model was made from.")
        # In float64, equal rows stay equal wherever they stand in the matrix.
        parts = blocks(features)
        projected = np.vstack([((part.astype(float) - self.origin) @ self.axes).astype(np.float32) for part in parts])
        return unit_rows(projected) if self.spherical else projected

    def embed(self, projected: np.ndarray) -> np.ndarray:
        """From what `project` gives to what the swarm clusters."""
        if self.exemplars is None or self.places is None:
            return projected
        return np.vstack([interpolate(block, self.exemplars, self.places) for block in blocks(projected)])
