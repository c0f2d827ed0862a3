"""A workspace that the first release made, opened by today's code."""

import io
import json
import shutil
import subprocess
import tarfile

import mlflow
import pytest
from support import REPOSITORY, TINY, dvc, faceguise, git, python, read_rows, stages_run

from faceguise import Identifier
from faceguise.core.records import Record
from faceguise.experiment.records import ArmRecord, GeneratorRecord, PoolRecord
from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import Verdicts
from faceguise.photos.images import read_image
from faceguise.recognition.gallery import Gallery
from faceguise.synthesis.methods.composite.networks import CompositeGenerator
from faceguise.workspace.params import edit_params

pytestmark = pytest.mark.slow
RELEASE = "5127ff6"
CHAMPION = "models:/faceguise-mask@champion"
RELEASED_KEYS = {
    "methods.composite": {"steps": 120, "width": 8},
    "recogniser": {"steps": 20, "seeds": 1, "size": 32, "width": 8},
}
REVIEW = """
import pathlib, faceguise.data.store as store, faceguise.filtering.verdicts as verdicts
images = store.FaceSet.open(pathlib.Path("work/pools/overlay")).where(variant="glasses").table.id[-40:]
verdicts.Verdicts(pathlib.Path("review"), "overlay").update({image: row > 4 for row, image in enumerate(images)})
"""


@pytest.fixture(scope="module")
def released(photos, pixel_embedder, tmp_path_factory):
    archive = subprocess.run(["git", "archive", RELEASE], cwd=REPOSITORY, capture_output=True)
    if archive.returncode:
        pytest.skip(f"needs the commit {RELEASE} in git's history")
    root = tmp_path_factory.mktemp("release")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as tar:
        tar.extractall(root / "code", filter="data")
    folder, old = root / "workspace", {"PYTHONPATH": str(root / "code/src")}
    faceguise("init", folder, **old)
    old["cwd"] = folder
    faceguise("import", photos, **old)
    edit_params(folder / "params.yaml", TINY | RELEASED_KEYS)
    dvc("repro", **old)
    python(REVIEW, **old)
    faceguise("enroll", photos, "--out", "staff.gallery", "--embedder", pixel_embedder, "--augment", "mask", **old)
    faceguise("export", **old)
    faceguise("generate", photos / "s4", "--out", root / "painted", "--model", CHAMPION, **old)
    for gallery in ("staff.gallery", "export"):
        (root / f"{gallery}.json").write_text(faceguise("identify", gallery, photos / "s4", "--json", **old).stdout)
    git("add", "--all", cwd=folder)
    git("commit", "--message", "First run", cwd=folder)
    return folder


def holds(stored, opened):
    if isinstance(stored, dict):
        return all(holds(value, opened[key]) for key, value in stored.items())
    return stored == opened


def test_what_the_release_stored_opens_whole(released, photos, tmp_path):
    workspace = shutil.copytree(released, tmp_path / "workspace", symlinks=True)
    kinds = {"generators": GeneratorRecord, "filtered": PoolRecord, "arms": ArmRecord, "recogniser": Record}
    for output, kind in kinds.items():
        assert (records := kind.under(workspace / "work" / output))
        for folder, record in records.items():
            stored = json.loads((folder / "run.json").read_text())
            assert holds(stored, record.as_json() | {"format": "faceguise-run", "version": 1})
    assert FaceSet.open(workspace / "work/faces").images().shape == (120, 32, 32, 3)
    assert CompositeGenerator.load(workspace / "work/generators/composite/000/weights.safetensors").size == 32
    assert list(Verdicts(workspace / "review", "overlay").read().values()) == [False] * 5 + [True] * 35

    for gallery in ("staff.gallery", "export"):
        before = [json.loads(line) for line in (released.parent / f"{gallery}.json").read_text().splitlines()]
        now = Identifier(workspace / gallery).files(photos / "s4")
        assert [(match.person, match.score) for match in now] == [(match["person"], match["score"]) for match in before]
    old = Gallery.load(workspace / "staff.gallery")
    faceguise("enroll", "--out", "staff.gallery", "--remove", "s1", cwd=workspace)
    assert (Gallery.load(workspace / "staff.gallery").embeddings == old.embeddings[old.person != "s1"]).all()

    faceguise("generate", photos / "s4", "--out", tmp_path / "painted", "--model", CHAMPION, cwd=workspace)
    assert len(paintings := list((released.parent / "painted").glob("*.png"))) == 10
    assert all((read_image(path) == read_image(tmp_path / "painted" / path.name)).all() for path in paintings)
    faceguise("export", "--out", "again", cwd=workspace)
    assert read_rows(workspace / "again/manifest.csv") == read_rows(workspace / "export/manifest.csv")


def test_the_releases_workspace_runs_as_it_is_and_keeps_its_registry_and_verdicts(released, tmp_path):
    workspace = shutil.copytree(released, tmp_path / "workspace", symlinks=True)
    assert {"train@composite", "final", "report"} <= stages_run(dvc("repro", cwd=workspace))
    assert "overlay-reviewed" in json.loads((workspace / "reports/metrics.json").read_text())["arms"]
    client = mlflow.MlflowClient(f"sqlite:///{workspace}/mlflow.db")
    assert "nobody held the title" in client.get_model_version("faceguise-mask", "1").tags["decision"]
    assert "champion" in client.get_registered_model("faceguise-recogniser").aliases
    assert stages_run(dvc("repro", cwd=workspace)) == {"code", "register"}
    dropped = shutil.copyfile(workspace / "data/s1/1.pgm", workspace / "data/s1/dropped.pgm")
    dvc("checkout", "--force", cwd=workspace)
    assert dropped.exists() and ".data-snapshot" not in git("status", "--short", cwd=workspace).stdout
