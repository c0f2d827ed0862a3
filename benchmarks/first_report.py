"""Times a new workspace on the 400 ORL photos, from `init` to its first report. Run it on a quiet machine."""

import json
import subprocess
import tempfile
import time
from pathlib import Path

import typer

from faceguise.core.tables import markdown_table
from faceguise.photos.catalog import write_photos_csv
from faceguise.photos.demo import demo_photos
from faceguise.workspace.params import edit_params

# Changes to what `init` writes. `embedder` needs its pretrained file.
RECIPES = {
    "cnn": {"recogniser.model": "cnn"},
    "embedder": {"recogniser.model": "embedder"},
    "one-seed": {"recogniser.model": "cnn", "recogniser.seeds": 1},
    "half-steps": {
        "recogniser": {"model": "cnn", "steps": 250, "steps_per_person": 7},
        "methods.composite.steps": 1000,
    },
}


def first_report(photos: Path, workspace: Path, recipe: str) -> dict[str, object]:
    start = time.time()
    subprocess.run(["faceguise", "init", workspace, "--photos", photos], check=True)
    edit_params(workspace / "params.yaml", RECIPES[recipe])
    subprocess.run(["dvc", "repro", "--quiet"], cwd=workspace, check=True)
    written = (workspace / "reports/index.html").stat().st_mtime
    row = {"Recipe": recipe, "To the report, s": round(written - start), "In all, s": round(time.time() - start)}
    recommended = json.loads((workspace / "reports/metrics.json").read_text())["recommended"]
    return row | {"Glasses": f"{recommended['variants']:.1%}", "Plain": f"{recommended['plain']:.1%}"}


def main(recipes: list[str] | None = None):
    with tempfile.TemporaryDirectory() as scratch:
        (photos := Path(scratch) / "photos").mkdir()
        write_photos_csv(photos / "photos.csv", demo_photos(photos))
        print(markdown_table([first_report(photos, Path(scratch) / name, name) for name in recipes or RECIPES]))


if __name__ == "__main__":
    typer.run(main)
