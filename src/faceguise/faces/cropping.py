"""From a labelled photo to its face crop, the same way for every command."""

import hashlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faceguise.core.parallel import thread_map
from faceguise.core.progress import track
from faceguise.errors import UnusablePhoto, one_file
from faceguise.faces.detector import Detector
from faceguise.faces.geometry import Crop, Face, cut
from faceguise.faces.heads import Head
from faceguise.photos.catalog import Photo
from faceguise.photos.images import read_image, resize

# Enough pixels for any crop of a portrait, and a sixteenth of the work on a 48-megapixel photo.
DECODED_SIDE = 1600


@dataclass(frozen=True)
class FaceCrop:
    image: np.ndarray
    landmarks: np.ndarray  # as fractions of the crop
    scene: np.ndarray  # the whole photo, tiny
    head: Head | None = None

    @classmethod
    def of(cls, photo: np.ndarray, face: Face, crop: Crop, size: int, with_head: bool = False) -> FaceCrop:
        frame = face.frame(crop)
        head = Head.of(photo, face.landmarks) if with_head else None
        return cls(cut(photo, frame, size), face.landmarks_in(frame), resize(photo, 16), head)


def content_id(image: np.ndarray) -> str:
    return hashlib.sha256(image.tobytes()).hexdigest()[:16]


def find_subject(photo: Photo, detector: Detector, cropped: bool = False) -> tuple[np.ndarray, Face]:
    """The photo's pixels, and the face of the person it is of."""
    if photo.skipped:
        raise UnusablePhoto(photo.skipped)
    image = read_image(photo.path, None if photo.box else DECODED_SIDE)
    if photo.box or photo.cropped or cropped:
        return image, detector.face_in(image, photo.box)
    return image, detector.main_face(image)


def crop_photos(
    photos: Sequence[Photo], crop: Crop, size: int, detector: Detector, with_heads: bool = False
) -> Iterator[FaceCrop | UnusablePhoto]:
    """Each photo's crop, or the reason that it has none."""

    def attempt(photo: Photo) -> FaceCrop | UnusablePhoto:
        try:
            with one_file():
                return FaceCrop.of(*find_subject(photo, detector, crop == "none"), crop, size, with_heads)
        except UnusablePhoto as error:
            return UnusablePhoto(str(error))  # a fresh one, whose traceback holds no pixels

    return track(thread_map(attempt, photos), "Finding faces", len(photos))
