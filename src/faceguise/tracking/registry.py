"""Registered models: adding versions, moving aliases, and fetching the ONNX file."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
from mlflow.exceptions import MlflowException

from faceguise.core.records import EMBEDDER_FILE, GALLERY_FILE
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, digest, file_digest
from faceguise.tracking.runs import Tracker, safe_key
from faceguise.workspace.layout import Workspace

CHAMPION, CHALLENGER = "champion", "challenger"
_SUCCESSION = "champions"  # a tag listing the versions that have held the title, oldest first
_CONTEST = "contest"  # a tag with a hash of the rivals and photos that were last compared
ROLLED_BACK = "rolled back"


@dataclass(frozen=True)
class Registered:
    """One name in the registry."""

    tracker: Tracker
    name: str

    @classmethod
    def of(cls, tracker: Tracker, subject: str) -> Registered:
        return cls(tracker, f"{tracker.settings.name}-{safe_key(re.sub('[/ ]', '_', subject))}")

    @classmethod
    def named(cls, tracker: Tracker, name: str) -> Registered:
        """One that exists."""
        if name not in (names := sorted(found.name for found in mlflow.search_registered_models())):
            raise FaceguiseError(f"The registry has no model {name!r}. Its models: {', '.join(names) or 'none yet'}.")
        return cls(tracker, name)

    @classmethod
    def all_versions(cls, tracker: Tracker) -> list[tuple[Registered, Any]]:
        return [(cls(tracker, version.name), version) for version in mlflow.search_model_versions()]

    def _model(self) -> Any:
        try:
            return self.tracker.client.get_registered_model(self.name)
        except MlflowException as error:
            if error.error_code == "RESOURCE_DOES_NOT_EXIST":
                return None
            raise

    def versions(self) -> list[Any]:
        return list(self.tracker.client.search_model_versions(f"name = '{self.name}'"))

    def holder(self, alias: str = CHAMPION) -> Any:
        number = (model := self._model()) and model.aliases.get(alias)
        return self.tracker.client.get_model_version(self.name, number) if number else None

    def version_of(self, onnx: Path, gallery: Path | None = None) -> Any:
        wanted = _content_tags(onnx, gallery).items()
        return next((version for version in self.versions() if wanted <= version.tags.items()), None)

    def add(self, onnx: Path, run: str, card: str, variant: str | None = None, gallery: Path | None = None) -> Any:
        """A new version, with no alias yet. `variant` is the one that a generator paints by default."""
        place = f"model-{digest(self.name)[:6]}"
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch) / "model"
            copy = shutil.copyfile(onnx, Path(scratch, onnx.name))  # MLflow misreads a path with `?` or `%`
            save_model(copy, folder, variant, gallery)
            (folder / "card.md").write_text(card, encoding="utf-8")
            if gallery and self.tracker.takes_faces:
                shutil.copyfile(gallery, folder / GALLERY_FILE)
            self.tracker.client.log_artifacts(run, str(folder), place)
        if not self._model():
            self.tracker.client.create_registered_model(self.name)
        tags = _content_tags(onnx, gallery)
        return self.tracker.client.create_model_version(self.name, f"runs:/{run}/{place}", run, tags, description=card)

    def note(self, version: Any, key: str, value: str) -> None:
        self.tracker.client.set_model_version_tag(self.name, version.version, key, value)

    def last_contest(self) -> str | None:
        return model.tags.get(_CONTEST) if (model := self._model()) else None

    def note_contest(self, contest: str) -> None:
        self.tracker.client.set_registered_model_tag(self.name, _CONTEST, contest)

    def challenge(self, version: Any) -> None:
        self.tracker.client.set_registered_model_alias(self.name, CHALLENGER, version.version)

    def promote(self, version: Any) -> None:
        self._set_succession(
            [*(number for number in self._succession() if number != str(version.version)), str(version.version)]
        )
        if (challenger := self.holder(CHALLENGER)) and challenger.version == version.version:
            self.tracker.client.delete_registered_model_alias(self.name, CHALLENGER)

    def roll_back(self) -> str:
        """Give the title back to the previous champion, and return its version."""
        if len(succession := self._succession()) < 2:
            raise FaceguiseError(f"{self.name} has no earlier champion to go back to.")
        self.note(self.holder(), "decision", ROLLED_BACK)
        self._set_succession(succession[:-1])
        return succession[-2]

    def withdraw(self, version: Any) -> None:
        self.tracker.client.delete_model_version(self.name, version.version)
        self._set_succession(self._succession())

    def _succession(self) -> list[str]:
        existing = {str(version.version) for version in self.versions()}
        listed = json.loads(model.tags.get(_SUCCESSION, "[]")) if (model := self._model()) else []
        return [number for number in listed if number in existing]

    def _set_succession(self, numbers: list[str]) -> None:
        self.tracker.client.set_registered_model_tag(self.name, _SUCCESSION, json.dumps(numbers))
        if numbers:
            self.tracker.client.set_registered_model_alias(self.name, CHAMPION, numbers[-1])


def _content_tags(onnx: Path, gallery: Path | None) -> dict[str, str]:
    return {"onnx": file_digest(onnx)} | ({"gallery": file_digest(gallery)} if gallery else {})


def save_model(onnx: Path, folder: Path, variant: str | None = None, gallery: Path | None = None) -> None:
    """Write an MLflow model: of a generator if there is a `variant`, or else of an embedder."""
    import onnxruntime

    from faceguise.core.runtime import Session
    from faceguise.recognition.embedders import Embedder, EmbedderSettings
    from faceguise.recognition.gallery import Gallery

    # Another tool's embedder does not describe its own input, but its gallery does.
    settings = EmbedderSettings(**Gallery.load(gallery).embedder["settings"]) if gallery else EmbedderSettings()
    takes = None if variant else Embedder(onnx, settings).input
    size = takes.side if takes else Session(onnx).metadata["size"]
    side, tensor, schema = -1 if variant else size, mlflow.types.TensorSpec, mlflow.types.Schema
    images = tensor(np.dtype(np.uint8), (-1, side, side, 3))
    if variant:
        outputs = [tensor(images.type, images.shape, "result"), tensor(images.type, (-1, -1, -1), "alpha")]
        options = [mlflow.types.ParamSpec("variant", "string", variant), mlflow.types.ParamSpec("seed", "long", 0)]
        signature = mlflow.models.ModelSignature(schema([images]), schema(outputs), mlflow.types.ParamSchema(options))
    else:
        outputs = [tensor(np.dtype(np.float32), (-1, -1), "embedding")]
        signature = mlflow.models.ModelSignature(schema([images]), schema(outputs))
    mlflow.pyfunc.save_model(
        folder,
        python_model=str(Path(__file__).with_name("served_model.py")),
        artifacts={"onnx": str(onnx)},
        model_config=asdict(takes) | {"dtype": takes.dtype.name} if takes else None,
        signature=signature,
        input_example=np.full((1, size, size, 3), 128, np.uint8),  # grey, since a face would be personal data
        pip_requirements=[f"{module.__name__}=={module.__version__}" for module in (mlflow, np, onnxruntime)],
    )


def fetch_model(uri: str) -> Path:
    """The ONNX file of a registered model, from this workspace's store or from `MLFLOW_TRACKING_URI`."""
    elsewhere = Workspace(Path.cwd()) if os.environ.get("MLFLOW_TRACKING_URI") else None
    with Tracker.open(Workspace.nearest() or elsewhere or Workspace.find()) as tracker:
        return fetch_onnx(tracker, uri)


def fetch_onnx(tracker: Tracker, uri: str) -> Path:
    """A local copy of the ONNX file of `models:/NAME@ALIAS` or `models:/NAME/VERSION`, with any gallery beside it."""
    if not (parts := re.fullmatch(r"models:/([\w.-]+)(?:@([\w-]+)|/(\d+))", uri)):
        raise FaceguiseError(f"{uri} is not of the form models:/NAME@champion or models:/NAME/3.")
    model = Registered.named(tracker, parts[1])
    version = (
        model.holder(parts[2]) if parts[2] else next((v for v in model.versions() if str(v.version) == parts[3]), None)
    )
    if version is None or "onnx" not in version.tags:
        raise FaceguiseError(
            f"{model.name} has no {parts[2] or 'version ' + parts[3]}. `faceguise ui` shows its versions."
        )
    cache = tracker.workspace.scratch / "models"
    if "gallery" in version.tags:
        path = cache / f"{version.tags['onnx']}-{version.tags['gallery']}" / EMBEDDER_FILE
    else:
        path = cache / f"{version.tags['onnx']}.onnx"
    if not path.exists():
        with atomic(path) as draft:
            downloaded = Path(mlflow.artifacts.download_artifacts(version.source, dst_path=str(draft.parent)))
            shutil.move(next(downloaded.rglob("*.onnx")), draft)
            if (downloaded / GALLERY_FILE).exists():
                shutil.move(downloaded / GALLERY_FILE, path.with_name(GALLERY_FILE))
    return path
