"""Embedders turn a face into a unit vector. Every one of them runs as an ONNX file."""

import functools
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field

from faceguise.core.parallel import thread_map
from faceguise.core.progress import say
from faceguise.core.runtime import Session
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.faces.cropping import content_id
from faceguise.faces.geometry import EmbedderCrop, Face, cut
from faceguise.faces.store import FaceSet
from faceguise.files import check_stamp, digest, file_digest, model_cache
from faceguise.photos.images import resize

FACENET = "facenet"
MOST_REMEMBERED = 100_000  # embeddings: about 250 MB


class EmbedderSettings(Settings):
    """All but `source` matter only for ONNX files from other tools. The defaults suit ArcFace."""

    source: str = Field(FACENET, description="`facenet`, a FaceNet weights file, or an ONNX file")
    size: int | None = Field(None, ge=16, le=1024, description="Side of its input, if the file does not fix it")
    crop: EmbedderCrop = Field("aligned", description="The face crop that it expects")
    mean: float = Field(127.5, description="Subtracted from each pixel value")
    deviation: float = Field(127.5, gt=0, description="Then divided into it")
    channels: Literal["rgb", "bgr"] = Field("rgb", description="The order of its colours")


class Embedder:
    def __init__(self, path: Path, settings: EmbedderSettings, origin: str = "") -> None:
        self.path, self.settings, self._session = path, settings, Session(path)
        self.metadata = self._session.metadata
        self._remembered: dict[tuple[str, bytes], np.ndarray] = {}
        shape = self._session.inputs[0].shape
        if self.metadata:
            check_stamp(self.metadata, "embedder", path)
        elif len(self._session.inputs) != 1 or len(shape) != 4 or 3 not in (shape[1], shape[3]):
            raise FaceguiseError(f"{path} is no face embedder: it must take one batch of colour images.")
        size = self.metadata.get("size") or settings.size or shape[2]
        if not isinstance(size, int):
            raise FaceguiseError(f"{path} takes images of any size. Give the size that it was trained on.")
        self.size: int = size
        self.crop: EmbedderCrop = self.metadata.get("crop", settings.crop)
        self.cost: dict[str, float] = {
            name: self.metadata[name] for name in ("parameters", "gmac") if name in self.metadata
        }
        options = None if self.metadata else settings.model_dump(exclude={"source"})
        # Embeddings can be compared only if this is equal.
        self.identity = digest(origin or file_digest(path), options)

    def embed(self, crop: np.ndarray) -> np.ndarray:
        batch = resize(crop, self.size)[None]
        if not self.metadata:
            batch = batch[..., ::-1] if self.settings.channels == "bgr" else batch
            batch = (batch.astype(np.float32) - self.settings.mean) / self.settings.deviation
            batch = batch.transpose(0, 3, 1, 2) if self._session.inputs[0].shape[1] == 3 else batch
        vector = self._session(np.ascontiguousarray(batch))[0].ravel()
        return vector / max(np.linalg.norm(vector), np.float32(1e-12))

    def embed_face(self, photo: np.ndarray, face: Face) -> np.ndarray:
        return self.embed(cut(photo, face.frame(self.crop), self.size))

    def embed_faces(self, faces: FaceSet) -> np.ndarray:
        """Arms share most of their faces, so each is embedded once."""

        def crops() -> Iterable[tuple[np.ndarray, np.ndarray]]:
            for some in faces.batches(64):
                yield from zip(some.images(), some.landmarks, strict=True)

        def remembered(face: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            image, landmarks = face
            key = content_id(image), landmarks.tobytes()
            if (vector := self._remembered.get(key)) is None:
                vector = self.embed_face(image, Face.of_crop(len(image), landmarks))
                if len(self._remembered) < MOST_REMEMBERED:
                    self._remembered[key] = vector
            return vector

        return np.stack(list(thread_map(remembered, crops())))


def embedder_name(settings: EmbedderSettings) -> str:
    """For reports and cards: which weights these are, with no path of the user's."""
    file = Path(settings.source) if settings.source.lower().endswith(".onnx") else facenet_weights(settings.source)
    if file is None:
        return "FaceNet, trained on VGGFace2"
    return f"{file.name}, SHA-256 {file_digest(file)}"


def facenet_weights(source: str) -> Path | None:
    """The weights file that `source` names. None stands for the library's own download."""
    named = os.environ.get("FACEGUISE_FACENET") if source == FACENET else source
    if named and not Path(named).is_file():
        raise FaceguiseError(f"There is no embedder at {named}. Give `facenet`, a weights file or an ONNX file.")
    return Path(named) if named else None


@functools.lru_cache(maxsize=2)
def load_embedder(settings: EmbedderSettings) -> Embedder:
    if settings.source.lower().endswith(".onnx"):
        return Embedder(Path(settings.source), settings)
    weights = facenet_weights(settings.source)
    origin = file_digest(weights) if weights else "vggface2"
    path = model_cache() / f"facenet-{origin}-1.onnx"
    if not path.exists():
        from faceguise.recognition import facenet

        network = facenet.load_facenet(weights)
        say("Converting FaceNet to ONNX. This happens once.")
        facenet.write_embedder(network, facenet.SIZE, "stretched", path)
    return Embedder(path, settings, origin)
