"""Where things are in a workspace."""

import os
from dataclasses import dataclass
from pathlib import Path

from faceguise.errors import FaceguiseError


@dataclass(frozen=True)
class Workspace:
    root: Path

    @classmethod
    def find(cls) -> Workspace:
        """The one that the current folder is in."""
        if workspace := cls.nearest():
            return workspace
        raise FaceguiseError("This is not a faceguise workspace. Go to one, or make one with `faceguise init DIR`.")

    @classmethod
    def nearest(cls) -> Workspace | None:
        folders = (Path.cwd(), *Path.cwd().parents)
        return next((cls(f) for f in folders if (f / "params.yaml").is_file() and (f / "dvc.yaml").is_file()), None)

    @property
    def home(self) -> Path:
        """Where lasting things go. `dvc exp run --temp` works in a copy that it then deletes."""
        original = Path(os.environ.get("DVC_ROOT", self.root)).resolve()
        return original if self.root.resolve().is_relative_to(original / ".dvc") else self.root

    @property
    def params(self) -> Path:
        return self.root / "params.yaml"

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def snapshot(self) -> Path:
        """The copy of `data/` that DVC versions."""
        return self.root / ".data-snapshot"

    @property
    def data_pointer(self) -> Path:
        return self.root / "data.dvc"

    @property
    def work(self) -> Path:
        return self.root / "work"

    @property
    def faces(self) -> Path:
        return self.work / "faces"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def review(self) -> Path:
        return self.root / "review"

    @property
    def scratch(self) -> Path:
        """Caches and resume checkpoints. Deleting it loses no result."""
        return self.home / ".faceguise"

    @property
    def ahead(self) -> Path:
        """Results that wait for their own stage to collect them."""
        return self.work / ".ahead"

    @property
    def recogniser(self) -> Path:
        return self.work / "recogniser"

    @property
    def adapted_arms(self) -> Path:
        return self.output("arms", "adapted")

    def database(self, name: str) -> str:
        """The address of an SQLite file. It is read as a URL, in which these three characters are special."""
        path = (self.home / name).as_posix()
        return "sqlite:///" + path.replace("%", "%25").replace("?", "%3F").replace("#", "%23")

    def method_file(self, name: str) -> Path:
        """Where the user's own method of that name would be."""
        return self.root / "methods" / f"{name}.py"

    def output(self, kind: str, name: str) -> Path:
        """`kind` is generators, pools, filtered, arms or studies."""
        return self.work / kind / name
