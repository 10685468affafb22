"""Arithmetic on rows of numbers that several layers share."""

import numpy as np


def unit_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-12)
