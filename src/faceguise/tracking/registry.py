"""Registered models: adding versions, moving aliases, and fetching the ONNX file."""

import json
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import mlflow
import numpy as np
from mlflow.exceptions import MlflowException

from faceguise.errors import FaceguiseError
from faceguise.files import atomic, digest, file_digest
from faceguise.tracking.runs import Tracker, safe_key
from faceguise.workspace.layout import Workspace

CHAMPION, CHALLENGER = "champion", "challenger"
_SUCCESSION = "champions"  # a tag listing the versions that have held the title, oldest first


@dataclass(frozen=True)
class Registered:
    """One name in the registry."""

    tracker: Tracker
    name: str

    @classmethod
    def of(cls, tracker: Tracker, subject: str) -> "Registered":
        return cls(tracker, f"{tracker.settings.name}-{safe_key(re.sub('[/ ]', '_', subject))}")

    @classmethod
    def named(cls, tracker: Tracker, name: str) -> "Registered":
        """One that exists."""
        if name not in (names := sorted(found.name for found in mlflow.search_registered_models())):
            raise FaceguiseError(f"The registry has no model {name!r}. Its models: {', '.join(names) or 'none yet'}.")
        return cls(tracker, name)

    @classmethod
    def all_versions(cls, tracker: Tracker) -> list[tuple["Registered", Any]]:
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

    def version_of(self, onnx: Path) -> Any:
        content = file_digest(onnx)
        return next((version for version in self.versions() if version.tags.get("onnx") == content), None)

    def add(self, onnx: Path, run: str, card: str, variant: str | None = None) -> Any:
        """A new version, with no alias yet. `variant` is the one that a generator paints by default."""
        with tempfile.TemporaryDirectory() as scratch:
            _save_model(onnx, Path(scratch) / "model", variant)
            (Path(scratch) / "model" / "card.md").write_text(card, encoding="utf-8")
            place = f"model-{digest(self.name)[:6]}"
            self.tracker.client.log_artifacts(run, str(Path(scratch) / "model"), place)
        if not self._model():
            self.tracker.client.create_registered_model(self.name)
        tags = {"onnx": file_digest(onnx)}
        return self.tracker.client.create_model_version(self.name, f"runs:/{run}/{place}", run, tags, description=card)

    def note(self, version: Any, key: str, value: str) -> None:
        self.tracker.client.set_model_version_tag(self.name, version.version, key, value)

    def challenge(self, version: Any) -> None:
        self.tracker.client.set_registered_model_alias(self.name, CHALLENGER, version.version)

    def crown(self, version: Any) -> None:
        self._set_succession(
            [*(number for number in self._succession() if number != str(version.version)), str(version.version)]
        )
        if (challenger := self.holder(CHALLENGER)) and challenger.version == version.version:
            self.tracker.client.delete_registered_model_alias(self.name, CHALLENGER)

    def roll_back(self) -> str:
        """Give the title back to the previous champion, and return its version."""
        if len(succession := self._succession()) < 2:
            raise FaceguiseError(f"{self.name} has no earlier champion to go back to.")
        self.note(self.holder(), "decision", "rolled back")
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


def _save_model(onnx: Path, folder: Path, variant: str | None) -> None:
    from faceguise.runtime import Session

    size = Session(onnx).metadata["size"]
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
        signature=signature,
        input_example=np.full((1, size, size, 3), 128, np.uint8),  # grey, since a face would be personal data
        pip_requirements=[f"{name}=={metadata.version(name)}" for name in ("mlflow", "numpy", "onnxruntime")],
    )


def fetch_model(uri: str) -> Path:
    """The ONNX file of a registered model, from this workspace's store or from `MLFLOW_TRACKING_URI`."""
    elsewhere = Workspace(Path.cwd()) if os.environ.get("MLFLOW_TRACKING_URI") else None
    with Tracker.open(Workspace.nearest() or elsewhere or Workspace.find()) as tracker:
        return fetch_onnx(tracker, uri)


def fetch_onnx(tracker: Tracker, uri: str) -> Path:
    """A local copy of the ONNX file of `models:/NAME@ALIAS` or `models:/NAME/VERSION`."""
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
    path = tracker.workspace.scratch / "models" / f"{version.tags['onnx']}.onnx"
    if not path.exists():
        with atomic(path) as draft:
            downloaded = mlflow.artifacts.download_artifacts(version.source, dst_path=str(draft.parent))
            shutil.move(next(Path(downloaded).rglob("*.onnx")), draft)
    return path
