"""An int8 copy of a generator, kept only where it is faster and paints the same."""

import logging
import timeit
from pathlib import Path

import numpy as np
from onnxruntime import quantization

from faceguise.synthesis.onnx_generator import OnnxPainter, style_of

MOST_DIFFERENCE = 1.0  # grey levels, averaged over the image
LEAST_GAIN = 1.1


class _Calibration(quantization.CalibrationDataReader):
    def __init__(self, batches: list[dict[str, np.ndarray]]) -> None:
        self._batches = iter(batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._batches, None)


def quantise(source: Path, target: Path, crops: np.ndarray) -> str:
    """Write `target` if it is worth having, and return a sentence on the outcome."""
    original = OnnxPainter(source)
    choices, style_size = len(original.people or original.variants), original.metadata["style_size"]
    batches = [
        {"image": crop[None], "variant": np.array([seed % choices]), "style": style_of(seed, style_size)[None]}
        for seed, crop in enumerate(crops)
    ]
    logging.getLogger().setLevel(logging.ERROR)  # the quantiser advises through the root logger
    quantization.quantize_static(
        source,
        target,
        _Calibration(batches[::2]),
        op_types_to_quantize=["Conv"],
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    sessions, unseen = (original.session, OnnxPainter(target).session), batches[1::2] or batches
    results = [np.concatenate([session(*batch.values())[0] for batch in unseen]).astype(float) for session in sessions]
    seconds = [min(timeit.repeat(lambda run=run: run(*unseen[0].values()), number=5)) for run in sessions]  # type: ignore[misc]
    difference, gain = np.abs(results[0] - results[1]).mean(), seconds[0] / seconds[1]
    worthwhile = difference <= MOST_DIFFERENCE and gain >= LEAST_GAIN
    if not worthwhile:
        target.unlink()
    outcome = f"written as {target.name}" if worthwhile else "not written"
    return f"int8 runs at {gain:.2f} times the speed and differs by {difference:.2f} grey levels: {outcome}."
