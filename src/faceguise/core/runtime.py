"""ONNX Runtime sessions, and conversion from PyTorch."""

import functools
import json
import logging
import sys
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
import onnxruntime

from faceguise.core import ranks
from faceguise.errors import FaceguiseError
from faceguise.files import atomic

if TYPE_CHECKING:
    import torch

METADATA_KEY = "faceguise"


def providers() -> list[tuple[str, dict[str, int]]]:
    """This rank's own GPU, if ONNX Runtime can use one, and then the CPU."""
    wanted = {"CUDAExecutionProvider": {"device_id": ranks.local_rank()}, "CPUExecutionProvider": {}}
    return [(name, options) for name, options in wanted.items() if name in onnxruntime.get_available_providers()]


@functools.cache
def _load_cuda_libraries() -> None:
    """pip puts them where ONNX Runtime does not look, unless PyTorch has loaded them."""
    if "CUDAExecutionProvider" in onnxruntime.get_available_providers():
        with redirect_stdout(sys.stderr):  # it prints its warnings
            onnxruntime.preload_dlls()


class Session:
    """An ONNX model. Each call uses one core: callers spread their calls with `thread_map`."""

    def __init__(self, path: Path, rewrite: Callable[[onnx.ModelProto], None] | None = None) -> None:
        if not path.is_file():
            raise FaceguiseError(f"There is no model file at {path}.")
        _load_cuda_libraries()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = 3
        try:
            source: Path | bytes = path
            if rewrite:
                rewrite(model := onnx.load(path))
                source = model.SerializeToString()
            self._session = onnxruntime.InferenceSession(source, options, providers=providers())
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise FaceguiseError(f"{path} is not a usable ONNX model: {error}") from error
        self.inputs, self.outputs = self._session.get_inputs(), self._session.get_outputs()
        written = self._session.get_modelmeta().custom_metadata_map
        self.metadata: dict[str, Any] = json.loads(written.get(METADATA_KEY, "{}"))

    def __call__(self, *arrays: np.ndarray) -> list[np.ndarray]:
        return self._session.run(None, {spec.name: a for spec, a in zip(self.inputs, arrays, strict=True)})


def write_onnx(
    network: torch.nn.Module,
    inputs: Mapping[str, np.ndarray],
    outputs: Sequence[str],
    path: Path,
    metadata: Mapping[str, Any] | None = None,
    free_sides: bool = False,
    hidden: Sequence[str] = (),
) -> None:
    """Convert `network` to one self-contained file that takes any batch, and with `free_sides` any image size.

    Its last outputs may be `hidden`: they stay in the graph under those names, and the file does not return them.
    """
    import onnx_ir.passes.common
    import torch

    examples = tuple(torch.from_numpy(np.array(array)) for array in inputs.values())
    shapes = tuple({0: "batch"} for _ in examples)
    if free_sides:
        shapes[0].update({1: "height", 2: "width"})
    # The exporter registers a mock GPU. If autograd started after that, no forked worker could train.
    with torch.enable_grad():
        torch.zeros((), requires_grad=True).clone().backward()
    for talkative in ("torch.onnx", "onnxscript"):
        logging.getLogger(talkative).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        program = torch.onnx.export(
            network.eval(),
            examples,
            input_names=list(inputs),
            output_names=[*outputs, *hidden],
            dynamic_shapes=shapes,
            verbose=False,
        )
    assert program is not None
    for _ in hidden:
        program.model.graph.outputs.pop()
    # The exporter records the absolute paths of our source files.
    onnx_ir.passes.common.ClearMetadataAndDocStringPass()(program.model)
    program.model.metadata_props[METADATA_KEY] = json.dumps(metadata or {})
    with atomic(path) as draft:
        program.save(draft, external_data=False)
