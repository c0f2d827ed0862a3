"""MTCNN (Zhang et al., 2016) with facenet-pytorch's weights, run by ONNX Runtime.

The library's own cascade needs PyTorch and is several times slower, so its three networks are converted once.
"""

import functools
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from faceguise.core.runtime import Session, write_onnx
from faceguise.errors import UnusablePhoto
from faceguise.faces.geometry import TYPICAL_LANDMARKS, Face, cut
from faceguise.files import model_cache
from faceguise.photos.catalog import Box
from faceguise.photos.images import resize

NO_FACE = "no face found"
WORKING_SIDE = 1280  # larger photos are reduced before the search
PYRAMID_STEP = 0.709
MIN_CONFIDENCE = 0.8
MAX_CANDIDATES = 300
# A rival this prominent, relative to the main face, makes it unclear whose photo this is.
RIVAL_PROMINENCE = 0.85


@functools.cache
def _network(name: str) -> Session:
    path = model_cache() / f"mtcnn-{name.lower()}-1.onnx"
    if not path.exists():
        _convert(name, path)
    return Session(path)


def _convert(name: str, path: Path) -> None:
    import torch
    from facenet_pytorch.models import mtcnn

    # These files are part of the pinned package, and in a format that PyTorch 2.16 reads only in this way.
    state = torch.load(Path(mtcnn.__file__).parents[1] / "data" / f"{name.lower()}.pt", weights_only=False)

    class FromPixels(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = getattr(mtcnn, name)(pretrained=False)
            self.network.load_state_dict(state)

        def forward(self, pixels: torch.Tensor) -> Any:
            return self.network((pixels.permute(0, 3, 1, 2).float() - 127.5) / 128)

    size = 24 if name == "RNet" else 48
    outputs = ["shift", "landmarks", "score"] if name == "ONet" else ["shift", "score"]
    example = np.zeros((2, size, size, 3), np.uint8)
    write_onnx(FromPixels(), {"pixels": example}, outputs, path, free_sides=name == "PNet")


class Detector:
    """Finds faces and their five landmarks. One instance serves many threads."""

    def __init__(self) -> None:
        self._propose, self._refine, self._output = (_network(name) for name in ("PNet", "RNet", "ONet"))

    def faces(self, image: np.ndarray, smallest: float = 0.05) -> list[Face]:
        """Faces wider than `smallest` times the photo's shorter side, the most prominent first."""
        height, width = image.shape[:2]
        scale = min(WORKING_SIDE / max(height, width), max(1, 80 / min(height, width)))
        if min(height, width) * scale < 12:
            return []
        working = resize(image, round(width * scale), round(height * scale))
        side = min(working.shape[:2])
        found = self._search(working, max(24, smallest * side), 0.6)
        if not found:  # dark, covered and small faces need a slower, more patient look
            stretched = cv2.normalize(np.sqrt(working, dtype=np.float32), None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
            finest = max(16, 0.03 * side)
            found = self._search(working, finest, 0.3) or self._search(stretched, finest, 0.3)
        faces = [Face(face.box / scale, face.landmarks / scale, face.confidence) for face in found]
        return sorted(faces, key=lambda face: -_prominence(face, image))

    def main_face(self, image: np.ndarray) -> Face:
        """The face of the person whom the photo is of."""
        faces = self.faces(image, smallest=0.15)
        if not faces:
            raise UnusablePhoto(NO_FACE)
        if len(faces) > 1 and _prominence(faces[1], image) > RIVAL_PROMINENCE * _prominence(faces[0], image):
            raise UnusablePhoto("several faces, none clearly the subject: crop it, or give its box in photos.csv")
        return faces[0]

    def face_in(self, image: np.ndarray, box: Box | None = None) -> Face:
        """Landmarks for a face whose box is known. With no box, the whole image is the face."""
        corners = np.array(box or (0, 0, image.shape[1], image.shape[0]), float)
        centre, size = (corners[:2] + corners[2:]) / 2, corners[2:] - corners[:2]
        if (centre < 0).any() or (centre > image.shape[1::-1]).any():
            raise UnusablePhoto("its face box lies outside the photo")
        zooms = np.array([[0.7], [0.85], [1.0], [1.25]])  # users' boxes are tighter or looser than MTCNN's
        boxes, landmarks, scores = self._describe(
            image, np.hstack([centre - zooms * size / 2, centre + zooms * size / 2])
        )
        if scores.max() < 0.2:
            return Face(corners, corners[:2] + TYPICAL_LANDMARKS * size, float(scores.max()), corners)
        return Face(np.average(boxes, 0, scores**4), np.average(landmarks, 0, scores**4), float(scores.max()), corners)

    def _search(self, image: np.ndarray, smallest_px: float, threshold: float) -> list[Face]:
        boxes = self._candidates(image, smallest_px, threshold)
        if not len(boxes):
            return []
        shifts, scores = self._refine(_patches(image, boxes, 24))
        keep = _suppress(boxes, scores[:, 1], threshold, 0.6)
        if not len(keep):
            return []
        boxes, landmarks, scores = self._describe(image, _squared(_shifted(boxes[keep], shifts[keep])))
        faces: list[Face] = []
        for index in _suppress(boxes, scores, MIN_CONFIDENCE, 0.4):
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
        return _squared(found[_suppress(found, np.concatenate(scores), threshold, 0.55)[:MAX_CANDIDATES]])

    def _describe(self, image: np.ndarray, boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        shifts, points, scores = self._output(_patches(image, boxes, 48))
        relative = points.reshape(-1, 2, 5).transpose(0, 2, 1)
        landmarks = boxes[:, None, :2] + relative * (boxes[:, None, 2:] - boxes[:, None, :2])
        return _shifted(boxes, shifts), landmarks, scores[:, 1]


def _prominence(face: Face, image: np.ndarray) -> float:
    """Large and central faces score high."""
    off_centre = np.linalg.norm((face.box[:2] + face.box[2:]) / 2 / image.shape[1::-1] - 0.5)
    return float((face.box[3] - face.box[1]) * (1 - off_centre))


def _patches(image: np.ndarray, boxes: np.ndarray, size: int) -> np.ndarray:
    frames = np.zeros((len(boxes), 2, 3))
    frames[:, [0, 1], [0, 1]] = boxes[:, 2:] - boxes[:, :2]
    frames[:, :, 2] = boxes[:, :2]
    return np.stack([cut(image, frame, size, densest=2) for frame in frames])


def _shifted(boxes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return boxes + shifts * np.tile(boxes[:, 2:] - boxes[:, :2], 2)


def _squared(boxes: np.ndarray) -> np.ndarray:
    centre = (boxes[:, :2] + boxes[:, 2:]) / 2
    half = (boxes[:, 2:] - boxes[:, :2]).max(1, keepdims=True) / 2
    return np.hstack([centre - half, centre + half])


def _suppress(boxes: np.ndarray, scores: np.ndarray, threshold: float, overlap: float) -> np.ndarray:
    """Indices of the boxes that survive non-maximum suppression, best first."""
    rectangles = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])
    return np.array(cv2.dnn.NMSBoxes(rectangles.tolist(), scores.tolist(), threshold, overlap), int)
