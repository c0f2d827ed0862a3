"""Other people's pretrained files: where each comes from, on what terms, and what it expects."""

import hashlib
import io
import os
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from faceguise.core.progress import say
from faceguise.errors import FaceguiseError, Unavailable
from faceguise.files import atomic, model_cache

DEFAULT_EMBEDDER, FACENET = "w600k_mbf", "facenet"
FOLDER_VARIABLE = "FACEGUISE_MODELS"
PATIENCE_S = 15  # for a server that sends nothing


@dataclass(frozen=True)
class Pretrained:
    file: str
    url: str  # of the file, or of a zip archive that holds it
    sha256: str
    terms: str
    preprocessing: Mapping[str, Any] = field(default_factory=dict)
    cautious_threshold: float | None = None  # keeps strangers out of a gallery that is too small to calibrate

    def on_disk(self) -> Path | None:
        """In the user's folder, or else whole in the cache."""
        if (folder := os.environ.get(FOLDER_VARIABLE)) and (own := Path(folder, self.file)).is_file():
            if not self.is_published(own.read_bytes()):
                raise FaceguiseError(f"{own} is not the published file, whose SHA-256 is {self.sha256}. Replace it.")
            return own
        cached = model_cache() / self.file
        return cached if cached.is_file() and self.is_published(cached.read_bytes()) else None

    def fetch(self) -> Path:
        return self.on_disk() or self._download()

    def is_published(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256

    def _download(self) -> Path:
        import requests  # slow to import, and seldom needed

        try:
            response = requests.get(self.url, timeout=PATIENCE_S)
            response.raise_for_status()
            content = self._unpacked(response.content) if self.url.endswith(".zip") else response.content
        except (OSError, zipfile.BadZipFile) as error:
            raise self._unavailable(type(error).__name__) from error
        if not self.is_published(content):
            raise self._unavailable("what came has another checksum")
        with atomic(path := model_cache() / self.file) as draft:
            draft.write_bytes(content)
        say(f"Downloaded {self.file}. Its terms: {self.terms}.")
        return path

    def _unavailable(self, cause: str) -> Unavailable:
        advice = f"Get it from {self.url}, and name its folder in {FOLDER_VARIABLE}."
        return Unavailable(f"{self.file} could not be downloaded ({cause}). {advice}")

    def _unpacked(self, content: bytes) -> bytes:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            return b"".join(archive.read(name) for name in archive.namelist() if Path(name).name == self.file)


_BUFFALO = "https://github.com/deepinsight/insightface/releases/download/v0.7/buffalo_sc.zip"
_INSIGHTFACE_TERMS = "non-commercial research only, by InsightFace"

DETECTORS = {
    "yunet": Pretrained(
        "face_detection_yunet_2023mar.onnx",
        "https://huggingface.co/opencv/face_detection_yunet/resolve/main/face_detection_yunet_2023mar.onnx",
        "8f2383e4dd3cfbb4553ea8718107fc0423210dc964f9f4280604804ed2552fa4",
        "MIT",
        {"channels": "bgr", "mean": 0, "deviation": 1},
    ),
    "scrfd": Pretrained(
        "det_500m.onnx",
        _BUFFALO,
        "5e4447f50245bbd7966bd6c0fa52938c61474a04ec7def48753668a9d8b4ea3a",
        _INSIGHTFACE_TERMS,
        {"channels": "rgb", "mean": 127.5, "deviation": 128},
    ),
}
EMBEDDERS = {
    "w600k_mbf": Pretrained(
        "w600k_mbf.onnx",
        _BUFFALO,
        "9cc6e4a75f0e2bf0b1aed94578f144d15175f357bdc05e815e5c4a02b319eb4f",
        f"{_INSIGHTFACE_TERMS}. `--embedder sface` is freely licensed",
        {"channels": "rgb", "mean": 127.5, "deviation": 127.5},
        cautious_threshold=0.35,
    ),
    "sface": Pretrained(
        "face_recognition_sface_2021dec.onnx",
        "https://huggingface.co/opencv/face_recognition_sface/resolve/main/face_recognition_sface_2021dec.onnx",
        "0ba9fbfa01b5270c96627c4ef784da859931e02f04419c829e83484087c34e79",
        "Apache 2.0",
        {"channels": "rgb", "mean": 0, "deviation": 1},
    ),
}
# PyTorch weights, which `recognition.facenet` converts along with their preprocessing.
FACENET_WEIGHTS = Pretrained(
    "20180402-114759-vggface2.pt",
    "https://github.com/timesler/facenet-pytorch/releases/download/v2.2.9/20180402-114759-vggface2.pt",
    "281cebca8662831adb987a874bdcb36e73f5b1c6dc5ee5878f305e985625d99b",
    "MIT",
)
