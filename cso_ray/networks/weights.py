"""The publishers' weights: where they are kept, and how they are fetched."""

import os
from pathlib import Path
from typing import NamedTuple

from cso_ray.errors import WeightsError
from cso_ray.parallel.driver_files import copy_from_driver, has_driver

_FILE = "model.safetensors"


class Weights(NamedTuple):
    repository: str
    revision: str
    alternative: str
    """The option that does the job without this network."""


SAM = Weights("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", "--segmenter threshold")
DINO = Weights(
    "facebook/dinov2-small",
    "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "--by shape (with --segmenter threshold, if labels show what to find)",
)


def download() -> list[Path]:
    """Fetch the weights of every network, unless they are here already, and return their files."""
    return [weights_file(weights) for weights in (SAM, DINO)]


def weights_file(weights: Weights) -> Path:
    """The file in CSO_RAY_MODELS, or else in the Hugging Face cache. Only a missing file causes a request."""
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"  # read on import
    from huggingface_hub import constants, hf_hub_download, try_to_load_from_cache

    folder = os.path.expanduser(os.environ.get("CSO_RAY_MODELS", "")) or None  # noqa: PTH111
    cached = try_to_load_from_cache(weights.repository, _FILE, folder, weights.revision)
    if isinstance(cached, str):
        return Path(cached)
    if has_driver():  # a Ray worker, whose machine may have no internet
        repository = Path(folder or constants.HF_HUB_CACHE, "models--" + weights.repository.replace("/", "--"))
        return copy_from_driver(weights_file, weights, repository / "snapshots" / weights.revision / _FILE)
    try:
        # The models are public, so the user's token is not sent.
        return Path(
            hf_hub_download(weights.repository, _FILE, revision=weights.revision, cache_dir=folder, token=False)
        )
    except Exception as error:  # the errors of the hub, its HTTP client and its transfer library share no base
        reason = error.strerror if isinstance(error, OSError) and error.strerror else "Hugging Face did not serve it"
        raise WeightsError(
            f"The network {weights.repository} is not on this machine and could not be downloaded ({reason}). "
            "Run `cso-ray download` while online (CSO_RAY_MODELS names the folder, which can be copied), "
            f"or use {weights.alternative}, which needs no network."
        ) from error
