"""Making a workspace and adding photos to it, when things go wrong."""

import shutil

import onnx
import pytest
from support import contents, dvc, faceguise, python, read_rows

from faceguise.photos.images import read_image, resize, write_image
from faceguise.workspace.crops import face_settings
from faceguise.workspace.params import Params


def tracked(workspace):
    return contents(workspace / "data"), *((workspace / name).read_text() for name in ("data.dvc", "params.yaml"))


def test_an_import_that_dvc_refuses_changes_nothing(workspace, orl, tmp_path):
    shutil.copytree(orl[0] / "s9", tmp_path / "new/s9/cap")
    before = tracked(workspace)
    (workspace / ".dvc/config.local").write_text("[no such section]")
    assert "dvc commit" in faceguise("import", tmp_path / "new", cwd=workspace, fails=True).stderr
    assert tracked(workspace) == before and not (workspace / "data/s9").exists()


@pytest.mark.parametrize("stop", ["os._exit(1)", "os.kill(os.getpid(), signal.SIGTERM)"])
def test_repeating_an_interrupted_init_gives_what_an_unbroken_one_does(stop, orl, pixel_embedder, tmp_path):
    for person in ("s1", "s2"):
        write_image(tmp_path / f"in/{person}/1.png", resize(read_image(orl[0] / person / "1.pgm"), 276, 336))
    write_image(tmp_path / "in/s2/cap/2.png", resize(read_image(orl[0] / "s2/2.pgm"), 276, 336))
    script = """
import os, signal, sys
from faceguise.cli.main import main
from faceguise.workspace import creation
load = creation.load_embedder
creation.load_embedder = lambda settings: {} or load(settings)
sys.argv[1:] = "init", "{}", "--photos", "in"
main()
"""
    options = {"cwd": tmp_path, "FACEGUISE_EMBEDDER": str(pixel_embedder)}
    python(script.format(None, "unbroken"), **options)
    python(script.format(stop, "broken"), fails=True, **options)
    python(script.format(None, "broken"), **options)
    params = Params.read(tmp_path / "broken/params.yaml")
    assert params == Params.read(tmp_path / "unbroken/params.yaml")
    assert (params.get("recogniser.model"), params.variants) == ("embedder", ["cap"])


def test_init_records_the_detector_and_gives_the_embedder_faces_of_its_size(pixel_embedder, tmp_path):
    large = onnx.load(pixel_embedder)
    for side in large.graph.input[0].type.tensor_type.shape.dim[2:]:
        side.dim_value = 100
    onnx.save(large, tmp_path / "mine.onnx")
    faceguise("init", "study", "--embedder", "mine.onnx", cwd=tmp_path)
    params = Params.read(tmp_path / "study/params.yaml")
    assert params.get("faces.detector") == "mtcnn" and face_settings(params).size == 112
    assert face_settings(params.changed({"faces.size": 32})).size == 32
    assert params.get("recogniser.embedder.source") == str(tmp_path / "mine.onnx")
    assert "no embedder" in faceguise("init", "other", "--embedder", "wrong", cwd=tmp_path, fails=True).stderr
    assert not (tmp_path / "other").exists()


def test_photos_added_to_the_demo_as_its_report_says_join_its_faces(orl, tmp_path):
    faceguise("init", tmp_path / "demo")
    faceguise("generate", orl[0] / "s1/1.pgm", "--out", tmp_path / "masked")
    (tmp_path / "demo/data/s1/mask").mkdir(parents=True)
    shutil.copy(tmp_path / "masked/1_mask_0.png", tmp_path / "demo/data/s1/mask")
    dvc("repro", "check", cwd=tmp_path / "demo")
    rows = read_rows(tmp_path / "demo/work/faces/manifest.csv")
    assert len(rows) == 401 and (rows[-1]["variant"], rows[-1]["use"]) == ("mask", "probe")


@pytest.mark.slow
def test_a_workspace_may_lie_at_any_path(workspace, tmp_path):
    odd = workspace.rename(tmp_path / "why? a%20b #1")
    (odd / "mlflow.db").unlink()
    shutil.rmtree(odd / "mlartifacts")
    assert "faceguise-mask is champion" in dvc("repro", cwd=odd).stderr
    faceguise("sweep", "--trials", 1, cwd=odd)
    faceguise("generate", "data/s1", "--out", "out", "--model", "models:/faceguise-mask@champion", cwd=odd)
    assert (odd / "optuna.db").exists() and (odd / "mlflow.db").exists() and list(tmp_path.iterdir()) == [odd]
