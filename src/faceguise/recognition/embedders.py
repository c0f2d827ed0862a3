"""Embedders turn a face into a unit vector. Every one of them runs as an ONNX file."""

import functools
import os
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import cv2
import numpy as np
import onnx
from pydantic import Field

from faceguise.core.graphs import quicken
from faceguise.core.parallel import thread_map
from faceguise.core.pretrained import DEFAULT_EMBEDDER, EMBEDDERS, FACENET
from faceguise.core.progress import say
from faceguise.core.runtime import Session
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.faces.cropping import content_id
from faceguise.faces.geometry import EmbedderCrop, Face, Nudge, cut
from faceguise.faces.store import FaceSet
from faceguise.files import check_stamp, digest, file_digest, model_cache
from faceguise.photos.images import resize
from faceguise.recognition.inputs import ARCFACE_SCALING, ImageInput

MOST_REMEMBERED = 100_000  # embeddings: about 250 MB


class EmbedderSettings(Settings):
    """All but `source` matter only for ONNX files from other tools. The defaults suit ArcFace."""

    source: str = Field(DEFAULT_EMBEDDER, description="w600k_mbf, sface, facenet, FaceNet weights or an ONNX file")
    size: int | None = Field(None, ge=16, le=1024, description="Side of its input, if the file does not fix it")
    crop: EmbedderCrop = Field("aligned", description="The face crop that it expects")
    mean: float | None = Field(None, description="Subtracted from each pixel value. null reads it off the graph")
    deviation: float | None = Field(None, gt=0, description="Then divided into it. null likewise")
    channels: Literal["rgb", "bgr"] = Field("rgb", description="The order of its colours")
    border: Literal["black", "repeated"] = Field("black", description="What an aligned crop has beyond the photo")

    def only_source(self, **known: Any) -> EmbedderSettings:
        """For a file whose preprocessing is known."""
        return EmbedderSettings(source=self.source, border=self.border, **known)


class Embedder:
    def __init__(self, path: Path, settings: EmbedderSettings, origin: str = "") -> None:
        self.path, self._session = path, Session(path, rewrite=quicken)
        self.metadata = self._session.metadata
        self._remembered: dict[tuple[str, bytes], np.ndarray] = {}
        if self.metadata:
            check_stamp(self.metadata, "embedder", path)
        # A file of ours describes itself.
        own = {key: value for key, value in self.metadata.items() if key in EmbedderSettings.model_fields}
        given = settings.only_source(**own) if self.metadata else settings
        found = ImageInput.of(onnx.load(path).graph, path, given.size)
        mean, deviation = found.mean if given.mean is None else given.mean, given.deviation or found.deviation
        if (found.mean, found.deviation) != ARCFACE_SCALING and not self.metadata and given.mean is None:
            say(f"{path.name} scales its own input, so it is given (pixels - {mean:g}) / {deviation:g}.")
        self.input = replace(found, mean=mean, deviation=deviation, bgr=given.channels == "bgr")
        self.settings = given.model_copy(update={"mean": mean, "deviation": deviation})
        self.size, self.crop = self.input.side, given.crop
        self.cost: dict[str, float] = {
            name: self.metadata[name] for name in ("parameters", "gmac") if name in self.metadata
        }
        options = None if self.metadata else self.settings.model_dump(exclude={"source", "border"})
        # Embeddings can be compared only if this is equal.
        origin = origin or file_digest(path)
        self.identity = digest(origin, options)
        measured = next((known.cautious_threshold for known in EMBEDDERS.values() if known.sha256[:16] == origin), None)
        self.cautious_threshold: float | None = self.metadata.get("cautious_threshold", measured)

    def embed(self, crop: np.ndarray) -> np.ndarray:
        vector = self._session(self.input.batch_of(resize(crop, self.size)))[0][0].ravel().astype(np.float32)
        return vector / max(np.linalg.norm(vector), np.float32(1e-12))

    def embed_face(self, photo: np.ndarray, face: Face, nudge: Nudge = Nudge()) -> np.ndarray:
        black = self.crop == "aligned" and self.settings.border == "black"  # as in the crops that ArcFace learned from
        border = cv2.BORDER_CONSTANT if black else cv2.BORDER_REPLICATE
        return self.embed(cut(photo, nudge.applied_to(face.frame(self.crop)), self.size, border=border))

    def embed_faces(self, faces: FaceSet) -> np.ndarray:
        """Arms share most of their faces, so each is embedded once."""

        def crops() -> Iterable[tuple[np.ndarray, np.ndarray]]:
            for some in faces.batches(64):
                yield from zip(some.images(), some.landmarks, strict=True)

        def remembered(face: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
            image, landmarks = face
            key = content_id(image), landmarks.tobytes()
            if (vector := self._remembered.get(key)) is None:
                vector = self.embed(cut(image, Face.of_crop(len(image), landmarks).frame(self.crop), self.size))
                if len(self._remembered) < MOST_REMEMBERED:
                    self._remembered[key] = vector
            return vector

        return np.stack(list(thread_map(remembered, crops())))


def embedder_name(settings: EmbedderSettings) -> str:
    """For reports and cards: which weights these are, with no path of the user's."""
    if published := EMBEDDERS.get(settings.source.casefold()):
        return f"{published.file}, SHA-256 {published.sha256[:16]}"
    file = Path(settings.source) if settings.source.lower().endswith(".onnx") else facenet_weights(settings.source)
    if file is None:
        return "FaceNet, trained on VGGFace2"
    return f"{file.name}, SHA-256 {file_digest(file)}"


def facenet_weights(source: str) -> Path | None:
    """The weights file that `source` names. None stands for the published one."""
    named = os.environ.get("FACEGUISE_FACENET") if source.casefold() == FACENET else source
    if named and not Path(named).is_file():
        choices = ", ".join([*EMBEDDERS, FACENET])
        raise FaceguiseError(f"There is no embedder at {named}. Give {choices}, a weights file or an ONNX file.")
    return Path(named) if named else None


@functools.lru_cache(maxsize=2)
def load_embedder(settings: EmbedderSettings) -> Embedder:
    if published := EMBEDDERS.get(settings.source.casefold()):
        return Embedder(published.fetch(), settings.only_source(**published.preprocessing))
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
