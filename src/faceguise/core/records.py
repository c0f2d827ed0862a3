"""Everything known about one run, as a file. DVC keeps it, and MLflow gets a copy, then or later."""

import functools
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from faceguise.files import check_stamp, read_json, stamp, write_json

FILE_NAME = "run.json"
WEIGHTS_FILE = "weights.safetensors"
GENERATOR_FILE, EMBEDDER_FILE, GALLERY_FILE = "generator.onnx", "embedder.onnx", "gallery.safetensors"

_adapter: Any = functools.cache(TypeAdapter)


@dataclass
class Record:
    """What MLflow shows. Each kind that a later stage reads has a subclass, which gives `details` its type."""

    kind: str  # generator, pool, recogniser, study, report, adapter, sweep or trial
    name: str
    params: dict[str, Any]
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    people: list[str] = field(default_factory=list)  # whose photos it learned from
    details: Any = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)  # who else may appear in its pictures
    donors: list[str] | None = None  # those of `people` whose real variants it saw; all of them, if unknown

    @property
    def failed(self) -> bool:
        return False

    def as_json(self) -> dict[str, Any]:
        return _adapter(type(self)).dump_python(self, mode="json")

    def save(self, folder: Path) -> None:
        """Other files in `folder` count as the run's artifacts."""
        write_json(folder / FILE_NAME, stamp("run") | self.as_json())

    @classmethod
    def load(cls, folder: Path) -> Self:
        """Version 2 only added fields, and those have defaults."""
        content = read_json(folder / FILE_NAME)
        check_stamp(content, "run", folder / FILE_NAME)
        return _adapter(cls).validate_python(content)

    @classmethod
    def under(cls, root: Path) -> dict[Path, Self]:
        """The record in each folder below `root`, drafts aside."""
        folders = (path.parent for path in sorted(root.rglob(FILE_NAME)))
        return {folder: cls.load(folder) for folder in folders if not _is_hidden(folder.relative_to(root))}


def _is_hidden(path: Path) -> bool:
    return any(part.startswith(".") for part in path.parts)


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys, joined by slashes."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}/") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
