"""The architecture of SAM 2.1 tiny (Ravi et al. 2024): a Hiera encoder and a two-way mask decoder.

A token stands for 16 x 16 pixels. The finer features are stored token by token, (4, 64) at stride 8 and (4, 4, 32) at
stride 4, each 4 being a 2 x 2 block. A window is then a list of tokens, and the decoder's upscaling a plain product.
"""

import numpy as np

from cso_ray.networks.graph import Graph, Value

_BACKBONE = "vision_encoder.backbone"
_HEAD_WIDTH = 96
_GLOBAL_BLOCKS = (5, 7, 9)
_DECODER_HEADS = 8
_DECODER_EPSILON = 1e-5


def stem(g: Graph) -> list[Value]:
    """Pixels (H, W, 3) to the first tokens, as cells of 32 x 32 pixels: (cells, 8 x 8, 96)."""
    pixels = g.standardize(g.input("pixels", np.uint8, None, None, 3)).transpose(2, 0, 1).Unsqueeze([0])
    x = pixels.Conv(*g.layer(f"{_BACKBONE}.patch_embed.projection"), strides=[4, 4], pads=[3] * 4)
    x += g.node("Resize", g.weights[f"{_BACKBONE}.pos_embed"], None, None, x.Shape(start=2), axes=[2, 3], mode="cubic")
    x = x.SpaceToDepth(blocksize=8).reshape(64 * 96, -1).transpose(1, 0).reshape(-1, 64, 96)
    return [x + g.weights[f"{_BACKBONE}.pos_embed_window"].reshape(96, 64).T]


def local_blocks(g: Graph) -> list[Value]:
    """Blocks 0 to 3, which never look outside a cell. Gives, for each cell's four tokens, x and the finer features."""

    def finer(x: Value, level: int) -> Value:
        first, first_bias = g.layer(f"vision_encoder.neck.convs.{3 - level}")
        second, second_bias = g.layer(f"mask_decoder.conv_s{level}")
        second = second[:, :, 0, 0]
        return g.linear(x, second @ first[:, :, 0, 0], second @ first_bias + second_bias, exact=True)

    x = _cell_block(g, g.input("cells", np.float32, None, 64, 96), 0, 8)
    stride4 = finer(x, 0).reshape(-1, 2, 2, 2, 2, 2, 2, 32).transpose(0, 1, 4, 2, 5, 3, 6, 7).reshape(-1, 4, 16 * 32)
    x = _cell_block(g, _cell_block(g, x, 1, 8), 2, 4)
    stride8 = finer(x, 1).reshape(-1, 2, 2, 2, 2, 64).transpose(0, 1, 3, 2, 4, 5).reshape(-1, 4, 4 * 64)
    return [_cell_block(g, x, 3, 4), stride8, stride4]


def wide_blocks(g: Graph) -> list[Value]:
    """Blocks 4 to 11 and the neck: tokens (1, n, 384) to their embedding (1, n, 256).

    `windows` lists the tokens of each 14 x 14 window, with n for padding, and `places` is its inverse. The coarse pair
    is the same for 7 x 7 windows at half the resolution, where `parents` gives each token's place.
    """
    x = g.input("tokens", np.float32, 1, None, 384)
    windows, places = g.input("windows", np.int64, None, 196), g.input("places", np.int64, 1, None)
    coarse_windows = g.input("coarse_windows", np.int64, None, 49)
    coarse_places = g.input("coarse_places", np.int64, 1, None)
    parents, children = g.input("parents", np.int64, None), g.input("children", np.int64, None, 4)

    def block(x: Value, index: int, windows: Value, places: Value) -> Value:
        name = f"{_BACKBONE}.blocks.{index}"
        y = g.norm(x, f"{name}.layer_norm1")
        parts, width = _query_key_value(g, y, name)
        if index in _GLOBAL_BLOCKS:
            return _finish_block(g, x, _attend(g, parts, width), name)
        # Padding is zero after the norm, so its query, key and value are the biases.
        biases = g.weights[f"{name}.attn.qkv.bias"].reshape(3, 1, width)
        parts = [
            part.reshape(-1, width).Concat(bias, axis=0).Gather(windows)
            for part, bias in zip(parts, biases, strict=True)
        ]
        if f"{name}.proj.weight" in g.weights:
            x = g.linear(y, *g.layer(f"{name}.proj")).Gather(children, axis=1).ReduceMax([2], keepdims=0)
            parts[0] = _pool(parts[0], 14, width)
        return _finish_block(g, x, _attend(g, parts, width).reshape(-1, width).Gather(places), name)

    for index in range(4, 10):
        x = block(x, index, windows, places)
    coarse = block(block(x, 10, windows, coarse_places), 11, coarse_windows, coarse_places)
    x, coarse = (g.linear(y, *g.layer(f"vision_encoder.neck.convs.{i}"), exact=True) for y, i in ((x, 1), (coarse, 0)))
    return [x + coarse.Gather(parents, axis=1) + g.weights["no_memory_embedding"]]


def _cell_block(g: Graph, x: Value, index: int, side: int) -> Value:
    name = f"{_BACKBONE}.blocks.{index}"
    y = g.norm(x, f"{name}.layer_norm1")
    parts, width = _query_key_value(g, y, name)
    if f"{name}.proj.weight" in g.weights:
        x = _pool(g.linear(y, *g.layer(f"{name}.proj")), side, width)
        parts[0] = _pool(parts[0], side, width)
    return _finish_block(g, x, _attend(g, parts, width), name)


def _query_key_value(g: Graph, x: Value, name: str) -> tuple[list[Value], int]:
    weights, biases = (np.split(array, 3) for array in g.layer(f"{name}.attn.qkv"))
    return [g.linear(x, weight, bias) for weight, bias in zip(weights, biases, strict=True)], len(biases[0])


def _attend(g: Graph, parts: list[Value], width: int) -> Value:
    return g.node("MultiHeadAttention", *parts, num_heads=width // _HEAD_WIDTH)


def _pool(x: Value, side: int, width: int) -> Value:
    """The maximum of each 2 x 2 block in square windows (n, side x side, width)."""
    x = x.reshape(-1, 2, side * width).ReduceMax([1]).reshape(-1, 2, width).ReduceMax([1])
    return x.reshape(-1, side**2 // 4, width)


def _finish_block(g: Graph, x: Value, attended: Value, name: str) -> Value:
    x += g.linear(attended, *g.layer(f"{name}.attn.proj"))
    y = g.linear(g.norm(x, f"{name}.layer_norm2"), *g.layer(f"{name}.mlp.proj_in")).Gelu()
    return x + g.linear(y, *g.layer(f"{name}.mlp.proj_out"))


def _position_code(g: Graph, points: Value) -> Value:
    """Fourier features of (row, column) in [0, 1]."""
    angles = (points * 2.0 + -1.0).MatMul(2 * np.pi * g.weights["shared_image_embedding.positional_embedding"][::-1])
    return angles.Sin().Concat(angles.Cos(), axis=-1)


def position_code(g: Graph) -> list[Value]:
    return [_position_code(g, g.input("points", np.float32, None, 2))]


def decoder(g: Graph) -> list[Value]:
    """For each prompt and its window: the logits (prompts, 4, tokens x 16) and predicted IoUs of four masks.

    `kinds` says what each point is: 0 outside, 1 inside, 2 and 3 the corners of a box, 4 padding.
    """
    window = g.input("windows", np.int64, None, None)
    image, positions, stride8, stride4 = (
        g.input(name, np.float32, None, width).Gather(window)
        for name, width in (("embedding", 256), ("positions", 256), ("stride8", 4 * 64), ("stride4", 16 * 32))
    )
    image += g.weights["prompt_encoder.no_mask_embed.weight"]
    points, kinds = g.input("points", np.float32, None, None, 2), g.input("kinds", np.int64, None, None)
    meanings = np.vstack([g.weights[f"prompt_encoder.{name}_embed.weight"] for name in ("point", "not_a_point")])
    placed = g.node("Gather", [[1.0]] * 4 + [[0.0]], kinds)
    prompt = _position_code(g, points) * placed + g.node("Gather", meanings, kinds)
    outputs = np.vstack(
        [g.weights[f"mask_decoder.{name}.weight"] for name in ("obj_score_token", "iou_token", "mask_tokens")]
    )
    prompt = g.node("Expand", outputs, points.Shape(end=1).Concat(outputs.shape, axis=0)).Concat(prompt, axis=1)
    tokens, image = _two_way_transformer(g, prompt, image, positions)

    def upscale(x: Value, name: str) -> Value:
        weight, bias = g.layer(f"mask_decoder.{name}")
        return g.linear(x, weight.transpose(2, 3, 1, 0).reshape(-1, len(weight)), np.tile(bias, 4))

    def head(token: int, name: str) -> Value:
        x = tokens.Gather([token], axis=1)
        for layer in ("proj_in", "layers.0"):
            x = g.linear(x, *g.layer(f"mask_decoder.{name}.{layer}"), exact=True).Relu()
        return g.linear(x, *g.layer(f"mask_decoder.{name}.proj_out"), exact=True)

    image = (upscale(image, "upscale_conv1") + stride8).reshape(0, -1, 64)
    image = upscale(g.norm(image, "mask_decoder.upscale_layer_norm").Gelu(), "upscale_conv2")
    image = (image.reshape(0, -1, 16 * 32) + stride4).Gelu().reshape(0, -1, 32)
    filters = g.node("Concat", *(head(2 + i, f"output_hypernetworks_mlps.{i}") for i in range(4)), axis=1)
    quality = head(1, "iou_prediction_head").Sigmoid().reshape(-1, 4)
    return [filters.MatMul(image.transpose(0, 2, 1)), quality]


def _two_way_transformer(g: Graph, prompt: Value, image: Value, positions: Value) -> tuple[Value, Value]:
    def attend(name: str, *inputs: Value) -> Value:
        parts = (g.linear(x, *g.layer(f"{name}.{part}_proj")) for x, part in zip(inputs, "qkv", strict=True))
        return g.linear(g.node("MultiHeadAttention", *parts, num_heads=_DECODER_HEADS), *g.layer(f"{name}.o_proj"))

    def norm(x: Value, name: str) -> Value:
        return g.norm(x, name, _DECODER_EPSILON)

    tokens, root = prompt, "mask_decoder.transformer"
    for index in range(2):
        name = f"{root}.layers.{index}"
        if index == 0:
            tokens = attend(f"{name}.self_attn", tokens, tokens, tokens)
        else:
            tokens += attend(f"{name}.self_attn", tokens + prompt, tokens + prompt, tokens)
        tokens, placed = norm(tokens, f"{name}.layer_norm1"), image + positions
        tokens += attend(f"{name}.cross_attn_token_to_image", tokens + prompt, placed, image)
        tokens = norm(tokens, f"{name}.layer_norm2")
        hidden = g.linear(tokens, *g.layer(f"{name}.mlp.proj_in")).Relu()
        tokens = norm(tokens + g.linear(hidden, *g.layer(f"{name}.mlp.proj_out")), f"{name}.layer_norm3")
        image += attend(f"{name}.cross_attn_image_to_token", placed, tokens + prompt, tokens)
        image = norm(image, f"{name}.layer_norm4")
    tokens += attend(f"{root}.final_attn_token_to_image", tokens + prompt, image + positions, image)
    return norm(tokens, f"{root}.layer_norm_final_attn"), image
