"""Generators as ONNX files that stand alone: writing them, checking them against PyTorch, and running them."""

import copy
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from faceguise.core.graphs import take_as_input
from faceguise.core.runtime import Session, write_onnx
from faceguise.errors import FaceguiseError
from faceguise.faces.geometry import BOX_MARGIN, Crop, Window
from faceguise.files import check_stamp, stamp

if TYPE_CHECKING:
    from faceguise.synthesis.method import Generator

TOLERANCE = 0.1  # mean difference from PyTorch, in grey levels
LANDMARKS = "landmarks"  # the value in the graph that better ones can replace
CROP_CONVENTIONS = {
    "box": f"a square around the face box, {1 + BOX_MARGIN:g} times its longer side",
    "aligned": "aligned to ArcFace's five-point template",
    "none": "a face crop like those that it was trained on",
}


def style_of(seed: int, size: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_normal(size, np.float32)


def write_generator(generator: Generator, path: Path, crop: Crop, samples: np.ndarray, **metadata: Any) -> float:
    """Export, and return how far ONNX Runtime is from PyTorch on `samples`, at two sizes and batch sizes."""
    import torch

    from faceguise.photos.images import resize_all
    from faceguise.synthesis.method import OnPixels

    network = OnPixels(copy.deepcopy(generator).cpu()).eval()
    choices = len(metadata["people"] or metadata["variants"])

    def inputs(images: np.ndarray) -> dict[str, np.ndarray]:
        styles = np.stack([style_of(seed, generator.style_size) for seed in range(len(images))])
        return {"image": images, "variant": np.arange(len(images)) % choices, "style": styles}

    header = stamp("generator") | {"size": generator.size, "style_size": generator.style_size, "crop": crop}
    header |= {"crop_convention": CROP_CONVENTIONS[crop]} | metadata
    reaches = {metadata["variants"][index]: window for index, window in generator.reaches().items()}
    header |= {"reaches": reaches} if reaches else {}
    example = inputs(np.zeros((2, generator.size + 8, generator.size + 16, 3), np.uint8))
    write_onnx(network, example, ["result", "alpha"], path, header, free_sides=True, hidden=[LANDMARKS] * bool(reaches))
    session, differences = Session(path), []
    for batch in (inputs(samples[:3]), inputs(resize_all(samples[-1:], 100))):
        with torch.no_grad():
            expected = network(*map(torch.tensor, batch.values()))[:2]
        actual = session(*batch.values())
        differences += [np.abs(a.astype(float) - e.numpy()).mean() for a, e in zip(actual, expected, strict=True)]
    return float(max(differences))


class OnnxPainter:
    """A `Painter` from an exported generator."""

    def __init__(self, path: Path) -> None:
        self.session = Session(path)
        self.metadata = self.session.metadata
        check_stamp(self.metadata, "generator", path)
        self.variants: Sequence[str] = self.metadata["variants"]
        self.people: Sequence[str] = self.metadata["people"]
        self._reaches = {name: Window(*window) for name, window in self.metadata.get("reaches", {}).items()}
        self._fitting = Session(path, partial(take_as_input, LANDMARKS)) if self._reaches else self.session

    def crop_for(self, variant: str) -> Crop | None:
        return None if variant in self._reaches else self.metadata["crop"]

    def paint(
        self, image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str = ""
    ) -> tuple[np.ndarray, np.ndarray]:
        if self.people and person not in self.people:
            raise FaceguiseError("This model makes new photos of the people it was trained on, and edits no others.")
        index = self.people.index(person) if self.people else self.variants.index(variant)
        style = style_of(seed, self.metadata["style_size"])
        choices = np.array([index], np.int64), style[None]
        if variant not in self._reaches:
            result, alpha = self.session(image[None], *choices)
            return result[0], alpha[0]
        result, alpha = image.copy(), np.zeros(image.shape[:2], np.uint8)
        left, top, right, bottom = self._reaches[variant].bounds(landmarks, image.shape)
        if right > left and bottom > top:
            part, points = np.s_[top:bottom, left:right], (landmarks - [left, top]).astype(np.float32)
            result[part], alpha[part] = self._fitting(image[part][None], *choices, points[None])
        return result, alpha
