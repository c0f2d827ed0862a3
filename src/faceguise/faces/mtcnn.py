"""MTCNN (Zhang et al., 2016) with facenet-pytorch's weights, run by ONNX Runtime.

The library's own cascade needs PyTorch and is several times slower, so its three networks are converted once.
"""

import functools
import math
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np

from faceguise.core.runtime import Session, write_onnx
from faceguise.faces.geometry import Face, cut, squared, suppress
from faceguise.files import model_cache
from faceguise.photos.images import brightened, resize

if TYPE_CHECKING:
    import torch

WORKING_SIDE = 1280  # larger photos are reduced, as far as their smallest faces allow
PYRAMID_STEP = 0.709
MIN_CONFIDENCE = 0.8
MAX_CANDIDATES = 300


@functools.cache
def _network(name: str) -> Session:
    path = model_cache() / f"mtcnn-{name.lower()}-1.onnx"
    if not path.exists():
        _convert(name, path)
    return Session(path)


def pretrained_stage(name: str) -> torch.nn.Module:
    """PNet, RNet or ONet."""
    import torch
    from facenet_pytorch.models import mtcnn

    # These files are part of the pinned package, and in a format that PyTorch 2.16 reads only in this way.
    state = torch.load(Path(mtcnn.__file__).parents[1] / "data" / f"{name.lower()}.pt", weights_only=False)
    network: torch.nn.Module = getattr(mtcnn, name)(pretrained=False)
    network.load_state_dict(state)
    return network


def _convert(name: str, path: Path) -> None:
    import torch

    class FromPixels(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = pretrained_stage(name)

        def forward(self, pixels: torch.Tensor) -> Any:
            return self.network((pixels.permute(0, 3, 1, 2).float() - 127.5) / 128)

    size = 24 if name == "RNet" else 48
    outputs = ["shift", "landmarks", "score"] if name == "ONet" else ["shift", "score"]
    example = np.zeros((2, size, size, 3), np.uint8)
    write_onnx(FromPixels(), {"pixels": example}, outputs, path, free_sides=name == "PNet")


class Mtcnn:
    SURE = BEYOND_DOUBT = 0.999

    def __init__(self) -> None:
        self._propose, self._refine, self._output = (_network(name) for name in ("PNet", "RNet", "ONet"))

    def find(self, image: np.ndarray, smallest_px: float) -> list[Face]:
        return self._at_working_size(image, smallest_px, lambda working, px: self._search(working, max(24, px), 0.6))

    def find_patiently(self, image: np.ndarray, smallest_px: float) -> list[Face]:
        def search(working: np.ndarray, _: float) -> list[Face]:
            finest = max(16, 0.03 * min(working.shape[:2]))
            return self._search(working, finest, 0.3) or self._search(brightened(working), finest, 0.3)

        return self._at_working_size(image, math.inf, search)

    def describe(self, image: np.ndarray, box: np.ndarray) -> Face:
        centre, size = (box[:2] + box[2:]) / 2, box[2:] - box[:2]
        zooms = np.array([[0.7], [0.85], [1.0], [1.25]])  # users' boxes are tighter or looser than MTCNN's
        boxes, landmarks, scores = self._describe(
            image, np.hstack([centre - zooms * size / 2, centre + zooms * size / 2])
        )
        weights = scores**4 if scores.max() > 0.01 else None
        return Face(np.average(boxes, 0, weights), np.average(landmarks, 0, weights), float(scores.max()))

    def glance(self, image: np.ndarray, box: np.ndarray) -> Face:
        (found,), (landmarks,), (score,) = self._describe(image, box[None])
        return Face(found, landmarks, float(score))

    def refined(self, image: np.ndarray, face: Face) -> Face:
        """Its last network has had a close look already."""
        return face

    def _at_working_size(
        self, image: np.ndarray, smallest_px: float, search: Callable[[np.ndarray, float], list[Face]]
    ) -> list[Face]:
        height, width = image.shape[:2]
        reduction = max(WORKING_SIDE / max(height, width), 24 / smallest_px)
        scale = min(reduction, max(1, 80 / min(height, width)))
        if min(height, width) * scale < 12:
            return []
        found = search(resize(image, round(width * scale), round(height * scale)), smallest_px * scale)
        return [Face(face.box / scale, face.landmarks / scale, face.confidence) for face in found]

    def _search(self, image: np.ndarray, smallest_px: float, threshold: float) -> list[Face]:
        boxes = self._candidates(image, smallest_px, threshold)
        if not len(boxes):
            return []
        shifts, scores = self._refine(_patches(image, boxes, 24))
        keep = suppress(boxes, scores[:, 1], threshold, 0.6)
        if not len(keep):
            return []
        boxes, landmarks, scores = self._describe(image, squared(_shifted(boxes[keep], shifts[keep])))
        faces: list[Face] = []
        for index in suppress(boxes, scores, MIN_CONFIDENCE, 0.4):
            centre = landmarks[index].mean(0)
            if not any((face.box[:2] < centre).all() and (centre < face.box[2:]).all() for face in faces):
                faces.append(Face(boxes[index], landmarks[index], float(scores[index])))
        return faces

    def _candidates(self, image: np.ndarray, smallest_px: float, threshold: float) -> np.ndarray:
        height, width = image.shape[:2]
        border = 3  # lets the 12 px window overhang, for faces that fill the photo
        scale, level, boxes, scores = 12 / smallest_px, image, [], []
        while min(height, width) * scale >= 12 - 2 * border + 1:
            level = resize(level, round(width * scale), round(height * scale))
            padded = cv2.copyMakeBorder(level, border, border, border, border, cv2.BORDER_REPLICATE)
            shift, score = (output[0] for output in self._propose(padded[None]))
            rows, columns = np.nonzero(score[1] > threshold)
            corner = np.column_stack([columns, rows]) * 2 - border
            boxes.append(_shifted(np.hstack([corner, corner + 12]) / scale, shift[:, rows, columns].T))
            scores.append(score[1, rows, columns])
            scale *= PYRAMID_STEP
        if not boxes:
            return np.empty((0, 4))
        found = np.concatenate(boxes)
        return squared(found[suppress(found, np.concatenate(scores), threshold, 0.55)[:MAX_CANDIDATES]])

    def _describe(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shifts, points, scores = self._output(_patches(image, boxes, 48))
        relative = points.reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = boxes[:, None, :2] + relative * (boxes[:, None, 2:] - boxes[:, None, :2])
        return _shifted(boxes, shifts), landmarks, scores[:, 1]


def _patches(image: np.ndarray, boxes: np.ndarray, size: int) -> np.ndarray:
    frames = np.zeros((len(boxes), 2, 3))
    frames[:, [0, 1], [0, 1]] = boxes[:, 2:] - boxes[:, :2]
    frames[:, :, 2] = boxes[:, :2]
    return np.stack([cut(image, frame, size, densest=2) for frame in frames])


def _shifted(boxes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return boxes + shifts * np.tile(boxes[:, 2:] - boxes[:, :2], 2)
