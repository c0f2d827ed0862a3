"""Another tool's ONNX embedder, with random weights."""

import numpy as np
import onnx
from onnx import numpy_helper

from faceguise.recognition.embedders import Embedder, EmbedderSettings

BODY = """
    a = Conv <strides = [4, 4], pads = [1, 0, 2, 1]> (scaled, first)
    b = PRelu (a, slopes)
    c = Conv <strides = [2, 2], group = 4> (b, second)
    d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
    e = Flatten (d)
    y = Gemm <transB = 1> (e, last)"""


def embedder(folder, takes="float[N, 3, 48, 48]", start="scaled = Identity (x)", columns=3):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        net ({takes} x) => (float[M, 16] y) <float middle = {{127.5}}, float half = {{0.5}}> {{ {start} {BODY} }}""")
    shapes = {"first": (8, 3, 4, 4), "slopes": (8, 1, 1), "second": (8, 2, 2, 2), "last": (16, 24 * columns)}
    for seed, (name, shape) in enumerate(shapes.items()):
        weights = np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path := folder / f"{len(list(folder.iterdir()))}.onnx")
    return Embedder(path, EmbedderSettings(source=str(path)))
