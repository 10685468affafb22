"""Features from a pretrained vision transformer. They need the extra `deep`."""

from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from itertools import islice
from threading import Lock
from typing import Any

import numpy as np
from PIL import Image

from cso_ray.errors import InputError, missing_extra
from cso_ray.features.crops import Objects, square_around
from cso_ray.features.parameters import Description, FeatureParameters
from cso_ray.features.shape import unit_rows

NOTICEABLE = {"deep": 0.4}
MODEL = "facebook/dinov2-small"
SIDE = 224

_BATCH = 16
_MEAN, _SPREAD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)  # as the model was trained
_loading = Lock()


def describe(objects: Objects, parameters: FeatureParameters) -> Description:
    return {"deep": deep_features(square_around(objects.cutter.display, box) for box in objects.boxes)}


def square(rgb: np.ndarray) -> np.ndarray:
    """An 8-bit RGB picture at the model's size."""
    return np.asarray(Image.fromarray(rgb).resize((SIDE, SIDE), Image.Resampling.BICUBIC, reducing_gap=2))


def deep_features(pictures: Iterable[np.ndarray]) -> np.ndarray:
    """The class token, at unit length, of each of one or more 8-bit RGB pictures."""
    if not (find_spec("torch") and find_spec("transformers")):
        raise missing_extra("--by deep", "deep")
    import torch

    with _loading:
        network = _network()
    squares = map(square, pictures)
    rows = []
    while batch := list(islice(squares, _BATCH)):
        values = (np.stack(batch, dtype=np.float32) / 255 - _MEAN) / _SPREAD
        with torch.inference_mode():
            rows.append(network(pixel_values=torch.from_numpy(values).permute(0, 3, 1, 2)).pooler_output.numpy())
    return unit_rows(np.vstack(rows))


@cache
def _network() -> Any:
    from transformers import AutoModel, logging

    logging.disable_progress_bar()
    try:
        return AutoModel.from_pretrained(MODEL, use_safetensors=True).eval()
    except OSError as error:
        raise InputError(f"The model {MODEL} is neither in the Hugging Face cache nor can be downloaded.") from error
