"""Another tool's ONNX network as a PyTorch module, whose tuned weights go back into the same graph."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import onnx
import torch
from onnx import helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.graphs import constants_of
from faceguise.errors import FaceguiseError

# The inputs that are learned. Batch statistics and all other constants stay as they are.
_LEARNED = {"Conv": (1, 2), "Gemm": (1, 2), "MatMul": (1,), "PRelu": (1,), "BatchNormalization": (1, 2)}


def _padded(x: Tensor, pads: list[int], value: float = 0) -> tuple[Tensor, list[int]]:
    """The input and the padding that is left to do. PyTorch pads both sides alike."""
    top, left, bottom, right = pads
    return (
        (x, [top, left])
        if (top, left) == (bottom, right)
        else (F.pad(x, (left, right, top, bottom), value=value), [0, 0])
    )


def _conv(x: Tensor, weight: Tensor, bias: Tensor | None = None, **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4))
    return F.conv2d(x, weight, bias, given.get("strides", 1), padding, given.get("dilations", 1), given.get("group", 1))


def _max_pool(x: Tensor, **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4), -torch.inf)
    return F.max_pool2d(
        x, given["kernel_shape"], given.get("strides", 1), padding, ceil_mode=bool(given.get("ceil_mode"))
    )


def _average_pool(x: Tensor, **given: Any) -> Tensor:
    x, padding = _padded(x, given.get("pads", [0] * 4))
    rounds_up, counts_padding = bool(given.get("ceil_mode")), bool(given.get("count_include_pad"))
    return F.avg_pool2d(x, given["kernel_shape"], given.get("strides", 1), padding, rounds_up, counts_padding)


def _gemm(x: Tensor, weight: Tensor, bias: Tensor | float = 0, **given: Any) -> Tensor:
    return given.get("alpha", 1) * (x @ (weight.T if given.get("transB") else weight)) + given.get("beta", 1) * bias


def _batch_norm(x: Tensor, scale: Tensor, shift: Tensor, mean: Tensor, variance: Tensor, **given: Any) -> Tensor:
    return F.batch_norm(x, mean, variance, scale, shift, eps=given.get("epsilon", 1e-5))


def _reshape(x: Tensor, shape: Tensor, **_: Any) -> Tensor:
    """The batch stays the batch, whatever size the file fixes for it."""
    sides = [side or x.shape[axis] for axis, side in enumerate(shape.tolist())]
    return x.reshape(len(x), *sides[1:])


def _norm(x: Tensor, axes: Tensor | list[int] | None = None, keepdims: int = 1, **_: Any) -> Tensor:
    return torch.linalg.vector_norm(x, dim=axes.tolist() if isinstance(axes, Tensor) else axes, keepdim=bool(keepdims))


def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None, **given: Any) -> Tensor:
    return x.clamp(given.get("min", low), given.get("max", high))


_OPERATORS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "AveragePool": _average_pool,
    "BatchNormalization": _batch_norm,
    "Cast": lambda x, **_: x,  # everything is computed in floats
    "Clip": _clip,
    "Concat": lambda *parts, axis: torch.cat(parts, axis),
    "Conv": _conv,
    "Div": torch.div,
    "Dropout": lambda x, *_, **__: x,
    "Flatten": lambda x, axis=1: x.flatten(axis),
    "Gemm": _gemm,
    "GlobalAveragePool": lambda x: x.mean((2, 3), keepdim=True),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: (alpha * x + beta).clamp(0, 1),
    "HardSwish": F.hardswish,
    "Identity": lambda x: x,
    "LeakyRelu": lambda x, alpha=0.01: F.leaky_relu(x, alpha),
    "MatMul": torch.matmul,
    "MaxPool": _max_pool,
    "Mul": torch.mul,
    "PRelu": lambda x, slopes: F.prelu(x, slopes.flatten().to(x.dtype)),
    "ReduceL2": _norm,
    "Relu": F.relu,
    "Reshape": _reshape,
    "Sigmoid": torch.sigmoid,
    "Sub": torch.sub,
    "Transpose": lambda x, perm: x.permute(perm),
}


class OnnxNetwork(nn.Module):
    """The first `frozen_share` of its nodes learn nothing. They hold few weights, and take much of the time."""

    def __init__(self, path: Path, frozen_share: float = 0.2) -> None:
        super().__init__()
        self._model = onnx.load(path)
        graph = self._model.graph
        self._nodes = [node for node in graph.node if node.op_type != "Constant"]
        if unknown := sorted({node.op_type for node in self._nodes} - set(_OPERATORS)):
            raise FaceguiseError(f"{path} can't be tuned, since it has these operators: {', '.join(unknown)}.")
        self._attributes = [{one.name: helper.get_attribute_value(one) for one in n.attribute} for n in self._nodes]
        constants, stored = constants_of(graph), {tensor.name for tensor in graph.initializer}
        learned = stored & {
            name
            for node in self._nodes[int(frozen_share * len(self._nodes)) :]
            for place, name in enumerate(node.input)
            if place in _LEARNED.get(node.op_type, ())
        }
        self._names = list(constants)
        self.weights = nn.ParameterList(
            nn.Parameter(torch.tensor(value, dtype=torch.float32 if value.dtype.kind == "f" else None), name in learned)
            for name, value in constants.items()
        )
        self._input = next(value.name for value in graph.input if value.name not in constants)

    def forward(self, batch: Tensor) -> Tensor:
        values = dict(zip(self._names, self.weights, strict=True)) | {self._input: batch}
        for node, attributes in zip(self._nodes, self._attributes, strict=True):
            inputs = (values[name] if name else None for name in node.input)
            values[node.output[0]] = _OPERATORS[node.op_type](*inputs, **attributes)
        return values[self._model.graph.output[0].name]

    def tuned_model(self) -> onnx.ModelProto:
        weights = dict(zip(self._names, self.weights, strict=True))
        for tensor in self._model.graph.initializer:
            if weights[tensor.name].requires_grad:
                value = weights[tensor.name].detach().cpu().contiguous().numpy()
                stored_as = helper.tensor_dtype_to_np_dtype(tensor.data_type)
                tensor.CopyFrom(numpy_helper.from_array(value.astype(stored_as), tensor.name))
        return self._model
