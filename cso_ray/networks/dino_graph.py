"""The architecture of DINOv2 small (Oquab et al. 2023), a vision transformer."""

from functools import partial

import numpy as np

from cso_ray.networks.graph import Graph, Value

_WIDTH, _HEADS, _LAYERS, _PATCH = 384, 6, 12, 14
_TRAINED_SIDE = 37  # patches


def network(g: Graph) -> list[Value]:
    """Patches (crops, rows, columns, 14 x 14 pixels, 3) to tokens (crops, 1 + rows x columns, 384)."""
    patches = g.input("patches", np.uint8, None, None, None, _PATCH**2, 3)
    weight, bias = g.layer("embeddings.patch_embeddings.projection")
    x = g.linear(g.standardize(patches).reshape(0, 0, 0, -1), weight.transpose(0, 2, 3, 1), bias, exact=True)

    positions = g.weights["embeddings.position_embeddings"][0]
    trained = positions[1:].T.reshape(1, _WIDTH, _TRAINED_SIDE, _TRAINED_SIDE)
    resized = g.node("Resize", trained, None, None, patches.Shape(start=1, end=3), axes=[2, 3], mode="cubic")
    x = (x + resized.transpose(0, 2, 3, 1)).reshape(0, -1, _WIDTH)
    shape = g.node("Concat", patches.Shape(end=1), [1, _WIDTH], axis=0)
    x = g.node("Expand", g.weights["embeddings.cls_token"] + positions[0], shape).Concat(x, axis=1)

    for index in range(_LAYERS):
        x = _block(g, x, index)
    return [g.norm(x, "layernorm")]


def _block(g: Graph, x: Value, index: int) -> Value:
    name = f"encoder.layer.{index}"
    # In integers the first layer would cause twice the error of all the others together.
    linear = g.rowwise_linear if index else partial(g.linear, exact=True)

    def scaled(y: Value, layer: str, scale: str) -> Value:
        weight, bias = g.layer(f"{name}.{layer}")
        factor = g.weights[f"{name}.{scale}.lambda1"]
        return linear(y, weight * factor[:, None], bias * factor)

    y = g.norm(x, f"{name}.norm1")
    parts = (linear(y, *g.layer(f"{name}.attention.attention.{part}")) for part in ("query", "key", "value"))
    x += scaled(g.node("MultiHeadAttention", *parts, num_heads=_HEADS), "attention.output.dense", "layer_scale1")
    y = linear(g.norm(x, f"{name}.norm2"), *g.layer(f"{name}.mlp.fc1"))
    return x + scaled(y.Gelu(), "mlp.fc2", "layer_scale2")
