"""features.npy: what was compared, a row for each row of the table."""

import io

import numpy as np

from cso_ray.tasks.outcome import Outcome


def npy_bytes(outcome: Outcome) -> bytes:
    file = io.BytesIO()
    np.save(file, outcome.samples.features.astype(np.float32, copy=False))
    return file.getvalue()
