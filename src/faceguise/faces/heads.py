"""Whole heads at their photos' own resolution. A face crop is too tight and too small to lift a hat or a mask from."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faceguise.core.names import PLAIN
from faceguise.faces.geometry import Window
from faceguise.faces.store import HEADS_FILE, LANDMARK_COLUMNS, FaceSet
from faceguise.photos.images import encode_image, read_image, resize

HEAD = Window(side=5.6, middle=0.3)
LARGEST_SIDE = 512
MOST_OF_A_VARIANT, MOST_PLAIN_OF_A_PERSON = 600, 3


@dataclass(frozen=True)
class Head:
    image: np.ndarray
    landmarks: np.ndarray  # in pixels

    @classmethod
    def of(cls, photo: np.ndarray, landmarks: np.ndarray) -> Head:
        """The part of the photo around these landmarks, reduced if it is large."""
        left, top, right, bottom = HEAD.bounds(landmarks, photo.shape)
        if right <= left or bottom <= top:
            left, top, right, bottom = 0, 0, photo.shape[1], photo.shape[0]
        extent = np.array([right - left, bottom - top])
        size = np.ceil(extent * min(1, LARGEST_SIDE / extent.max())).astype(int)
        image = resize(photo[top:bottom, left:right], *size.tolist()).copy()
        return cls(image, (landmarks - [left, top]) * size / extent)


class HeadWriter:
    """Collects a bounded number of heads, as JPEGs."""

    def __init__(self) -> None:
        self._rows: list[dict[str, Any]] = []
        self._counts = Counter[tuple[str, ...]]()

    def add(self, face_id: str, person: str, variant: str, head: Head) -> None:
        enough_of_them = variant == PLAIN and person and self._counts[variant, person] >= MOST_PLAIN_OF_A_PERSON
        if enough_of_them or self._counts[variant,] >= MOST_OF_A_VARIANT:
            return
        self._counts.update([(variant,), (variant, person)])
        points = dict(zip(LANDMARK_COLUMNS, head.landmarks.flat, strict=True))
        self._rows.append({"id": face_id, "jpeg": encode_image(head.image, ".jpg", synthetic=False), **points})

    def finish(self, folder: Path, training_ids: Collection[str]) -> None:
        table = pd.DataFrame(self._rows, columns=["id", "jpeg", *LANDMARK_COLUMNS]).drop_duplicates("id")
        table[table.id.isin(training_ids)].to_parquet(folder / HEADS_FILE, index=False, compression=None)


def heads_of(faces: FaceSet, folder: Path | None, most: int) -> tuple[FaceSet, list[Head]]:
    """Some of these faces, and their heads from the prepared faces in `folder`. Without any, crops stand in."""
    if folder and (folder / HEADS_FILE).exists() and len(faces):
        stored = pd.read_parquet(folder / HEADS_FILE).set_index("id")
        if len(chosen := faces.where(id=list(stored.index)).sample(most)):
            return chosen, list(_decoded(stored.loc[chosen.table.id]))
    chosen = faces.sample(most)
    return chosen, [Head(*face) for face in zip(chosen.images(), chosen.landmarks * chosen.size, strict=True)]


def _decoded(rows: pd.DataFrame) -> Iterator[Head]:
    for content, points in zip(rows.jpeg, rows[LANDMARK_COLUMNS].to_numpy(float), strict=True):
        yield Head(read_image(content), points.reshape(5, 2))
