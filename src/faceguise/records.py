"""Everything known about one run, as a file. DVC keeps it, and MLflow gets a copy, then or later."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from faceguise.files import check_stamp, read_json, stamp, write_json

FILE_NAME = "run.json"
WEIGHTS_FILE = "weights.safetensors"
GENERATOR_FILE, EMBEDDER_FILE, GALLERY_FILE = "generator.onnx", "embedder.onnx", "gallery.safetensors"


@dataclass
class Record:
    kind: str  # generator, pool, recogniser, study, report, adapter, sweep or trial
    name: str
    params: dict[str, Any]
    metrics: dict[str, float] = field(default_factory=dict)
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    people: list[str] = field(default_factory=list)  # whose photos it learned from
    details: dict[str, Any] = field(default_factory=dict)
    shown: list[str] = field(default_factory=list)  # who else may appear in its pictures

    def save(self, folder: Path) -> None:
        """Other files in `folder` count as the run's artifacts."""
        write_json(folder / FILE_NAME, stamp("run") | asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Record":
        content = read_json(folder / FILE_NAME)
        check_stamp(content, "run", folder / FILE_NAME)
        return cls(**{name: value for name, value in content.items() if name not in stamp("run")})


def records_under(root: Path) -> dict[Path, Record]:
    found = (path.parent for path in sorted(root.rglob(FILE_NAME)))
    whole = (folder for folder in found if not any(part.startswith(".") for part in folder.relative_to(root).parts))
    return {folder: Record.load(folder) for folder in whole}


def flattened(values: dict[str, Any], prefix: str = "") -> dict[str, Any]:
    """Nested keys, joined by slashes."""
    flat: dict[str, Any] = {}
    for key, value in values.items():
        flat |= flattened(value, f"{prefix}{key}/") if isinstance(value, dict) else {f"{prefix}{key}": value}
    return flat
