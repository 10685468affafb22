"""Writing an ONNX graph as Python expressions over a publisher's weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper
from safetensors.numpy import load_file

_RUNTIME_OPS = {"BiasGelu", "DynamicQuantizeMatMul", "MatMulIntegerToFloat", "MultiHeadAttention"}
# Without VNNI, x86 adds pairs of products in 16 bits. With 7-bit weights that sum cannot overflow.
_WEIGHT_LIMIT = 63
_IMAGENET_MEAN, _IMAGENET_STD = 255 * np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Methods with capitals are ONNX operators: `x.Softmax(axis=-1)`."""

    graph: "Graph"
    name: str

    def __getattr__(self, operator: str) -> Any:
        if not operator[0].isupper():
            raise AttributeError(operator)
        return lambda *inputs, **attributes: self.graph.node(operator, self, *inputs, **attributes)

    def __add__(self, other: Any) -> "Value":
        return self.Add(other)

    def __mul__(self, other: Any) -> "Value":
        return self.Mul(other)

    def reshape(self, *shape: int) -> "Value":
        """As in numpy, but 0 keeps the length of that axis."""
        return self.Reshape(shape)

    def transpose(self, *axes: int) -> "Value":
        return self.Transpose(perm=axes)


class Graph:
    """Collects nodes and constants. With `int8`, large products are done in integers."""

    def __init__(self, file: Path, int8: bool) -> None:
        self.weights = load_file(file)
        self.int8 = int8
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []
        self._inputs: list[ValueInfoProto] = []

    def input(self, name: str, dtype: type, *shape: int | None) -> Value:
        self._inputs.append(
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape)
        )
        return Value(self, name)

    def node(self, operator: str, *inputs: Any, **attributes: Any) -> Value:
        """Inputs that are not values become constants; None leaves an optional input out."""
        names = [self._name(item) for item in inputs]
        output = f"v{len(self._nodes)}"
        domain = "com.microsoft" if operator in _RUNTIME_OPS else ""
        self._nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return Value(self, output)

    def _name(self, item: Any) -> str:
        if item is None:
            return ""
        if isinstance(item, Value):
            return item.name
        array = np.asarray(item)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self._constants.append(numpy_helper.from_array(array, f"c{len(self._constants)}"))
        return self._constants[-1].name

    def serialize(self, outputs: Sequence[Value]) -> bytes:
        declared = [helper.make_tensor_value_info(value.name, TensorProto.FLOAT, None) for value in outputs]
        graph = helper.make_graph(self._nodes, "network", self._inputs, declared, self._constants)
        opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.microsoft", 1)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=10).SerializeToString()

    def layer(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        return self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]

    def standardize(self, pixels: Value) -> Value:
        """8-bit RGB, channels last, as both networks saw it in training."""
        return (pixels.Cast(to=TensorProto.FLOAT) + -_IMAGENET_MEAN) * (1 / _IMAGENET_STD)

    def norm(self, x: Value, name: str, epsilon: float = 1e-6) -> Value:
        return x.LayerNormalization(*self.layer(name), epsilon=epsilon)

    def linear(self, x: Value, weight: np.ndarray, bias: np.ndarray, *, exact: bool = False) -> Value:
        """x @ weight.T + bias. In int8 all rows of x share one scale, so each depends a little on the rest."""
        weight = weight.reshape(len(weight), -1)
        if exact or not self.int8:
            return x.MatMul(weight.T) + bias
        return x.DynamicQuantizeMatMul(*_quantize(weight), None, bias)

    def rowwise_linear(self, x: Value, weight: np.ndarray, bias: np.ndarray) -> Value:
        """Like `linear`, with a scale for each row: slower, more accurate, and independent of the other rows."""
        if not self.int8:
            return self.linear(x, weight, bias)
        peak = x.Abs().ReduceMax([-1]) + 1e-12
        step, zero = 1 / 127, np.uint8(128)
        integers, scales = _quantize(weight)
        return x.Div(peak).QuantizeLinear(step, zero).MatMulIntegerToFloat(integers, step, scales, zero) * peak + bias


def _quantize(weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The transposed weight in integers, and the scale of each output."""
    scales = np.maximum(np.abs(weight).max(1), 1e-12) / _WEIGHT_LIMIT
    return np.rint(weight.T / scales).astype(np.int8), scales
