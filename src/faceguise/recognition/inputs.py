"""The input that an ONNX embedder takes, and how a face crop becomes it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx

from faceguise.core.graphs import input_scaling
from faceguise.errors import FaceguiseError

ARCFACE_SCALING = 127.5, 127.5
_TYPES = {"float32", "float16", "float64", "uint8"}


@dataclass(frozen=True)
class ImageInput:
    height: int
    width: int
    channels_first: bool
    batch: int  # 1, unless the file insists on more
    dtype: np.dtype
    mean: float
    deviation: float
    bgr: bool = False

    @classmethod
    def of(cls, graph: onnx.GraphProto, path: Path, size: int | None) -> ImageInput:
        """What the graph itself tells. `size` is for sides that it leaves free."""
        weights = {tensor.name for tensor in graph.initializer}  # old exporters list them as inputs too
        inputs = [value for value in graph.input if value.name not in weights]
        shape = [side.dim_value for side in inputs[0].type.tensor_type.shape.dim] if len(inputs) == 1 else []
        if len(shape) != 4 or 3 not in (shape[1], shape[3]):
            raise FaceguiseError(f"{path} is no face embedder: it must take one batch of colour images.")
        dtype = onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type)
        if dtype.name not in _TYPES:
            raise FaceguiseError(f"{path} takes {dtype.name} pixels. It must take one of {', '.join(sorted(_TYPES))}.")
        channels_first = shape[1] == 3
        height, width = (side if side > 0 else size for side in (shape[2:] if channels_first else shape[1:3]))
        if not height or not width:
            raise FaceguiseError(f"{path} takes images of any size. Give the size that it was trained on.")
        scaling = (0.0, 1.0) if dtype == np.uint8 else _scaling_left_to_do(graph, inputs[0].name)
        return cls(height, width, channels_first, max(shape[0], 1), dtype, *scaling)

    @property
    def side(self) -> int:
        """Of the square crop. A narrower input is its middle, as ArcFace's 112x96 template is."""
        return max(self.height, self.width)

    @property
    def window(self) -> tuple[slice, slice]:
        top, left = (self.side - self.height) // 2, (self.side - self.width) // 2
        return slice(top, top + self.height), slice(left, left + self.width)

    def batch_of(self, crop: np.ndarray) -> np.ndarray:
        pixels = crop[self.window][..., :: -1 if self.bgr else 1]
        if self.dtype != np.uint8:
            pixels = (pixels.astype(np.float32) - self.mean) / self.deviation
        pixels = pixels.transpose(2, 0, 1) if self.channels_first else pixels
        return np.ascontiguousarray(np.broadcast_to(pixels, (self.batch, *pixels.shape)), self.dtype)


def _scaling_left_to_do(graph: onnx.GraphProto, name: str) -> tuple[float, float]:
    """A graph that centres or shrinks its input shows which range it expects."""
    mean, deviation = input_scaling(graph, name)
    if mean > 20 or deviation > 20:
        return 0.0, 1.0
    return (0.0, 255.0) if 0.3 < mean < 0.7 else ARCFACE_SCALING
