"""Building a network once, keeping it beside its weights, and running it."""

import hashlib
import os
from contextlib import suppress
from functools import cache
from importlib import import_module
from pathlib import Path
from threading import Lock
from typing import Any
from uuid import uuid4

import numpy as np

from cso_ray.networks.weights import Weights, weights_file

_HERE = Path(__file__).parent
_loading = Lock()


def run(weights: Weights, name: str, int8: bool, threads: int = 1, **inputs: np.ndarray) -> list[np.ndarray]:
    """Run the graph that `name`, "module.function" in this package, builds. Any number of threads may call at once."""
    with _loading:
        session = _session(weights, name, int8, threads)
    return session.run(None, inputs)


@cache
def _session(weights: Weights, name: str, int8: bool, threads: int) -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read on import; the official builds report to Microsoft otherwise
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_mem_pattern = False  # it keeps a plan for each shape of input, and shapes vary
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(_model(weights, name, int8), options, providers=["CPUExecutionProvider"])


def _model(weights: Weights, name: str, int8: bool) -> str | bytes:
    """The path of the stored graph, or a graph just built."""
    file = weights_file(weights)
    module, function = name.split(".")
    code = hashlib.sha256(b"".join((_HERE / f"{part}.py").read_bytes() for part in ("graph", module))).hexdigest()
    # Outside the snapshot, which the hub's tools expect to hold only the publisher's files.
    stored = file.parents[2] / "cso-ray" / f"{function}-{weights.revision[:8]}-{code[:16]}-{8 if int8 else 32}.onnx"
    if stored.exists():
        return str(stored)
    from cso_ray.networks.graph import Graph

    graph = Graph(file, int8)
    model = graph.serialize(getattr(import_module(f"{__package__}.{module}"), function)(graph))
    partial = stored.with_suffix(f".{uuid4().hex}")
    with suppress(OSError):  # a read-only or full folder only makes the next start slower
        stored.parent.mkdir(exist_ok=True)
        try:
            partial.write_bytes(model)
            partial.replace(stored)
        finally:
            partial.unlink(missing_ok=True)
    return model
