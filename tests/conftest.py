import os
import shutil

import hypothesis
import onnx
import pytest
from support import TINY, dvc, faceguise, git

from faceguise import enroll
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.photos.catalog import scan, write_photos_csv
from faceguise.photos.demo import demo_photos
from faceguise.photos.images import read_image
from faceguise.workspace.params import edit_params

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
hypothesis.settings.load_profile("seeded")

for name in ("MLFLOW_TRACKING_URI", "FACEGUISE_OPTUNA_URL", "FACEGUISE_FACENET", "FACEGUISE_EMBEDDER", "DVC_ROOT"):
    os.environ.pop(name, None)
# Tests give the same results with or without downloads. Those that need pretrained files ask for `published`.
MODELS = os.environ.pop("FACEGUISE_MODELS", None)
os.environ["FACEGUISE_DETECTOR"] = "mtcnn"


@pytest.fixture
def published(monkeypatch):
    if not MODELS:
        pytest.skip("needs FACEGUISE_MODELS to name a folder with YuNet and w600k_mbf")
    monkeypatch.setenv("FACEGUISE_MODELS", MODELS)


@pytest.fixture(scope="session")
def orl(tmp_path_factory):
    """All 400 ORL photos, as s<person>/<number>.pgm."""
    folder = tmp_path_factory.mktemp("orl")
    return folder, demo_photos(folder)


@pytest.fixture(scope="session")
def photos(orl, tmp_path_factory):
    """Twelve people with a photos.csv: four donors, three validation people and five enrolled ones."""
    roles = dict.fromkeys([1, 2, 3, 6], "donor") | dict.fromkeys([5, 13, 20], "validation")
    roles |= dict.fromkeys([4, 7, 17, 19, 36], "enrolled")
    folder, chosen = tmp_path_factory.mktemp("photos"), []
    for photo in orl[1]:
        if role := roles.get(int(photo.person[1:])):
            shutil.copytree(photo.path.parent, folder / photo.person, dirs_exist_ok=True)
            chosen.append(type(photo)(folder / photo.source, photo.source, photo.person, photo.variant, role))
    write_photos_csv(folder / "photos.csv", chosen)
    return folder


@pytest.fixture(scope="session")
def faces(photos, tmp_path_factory):
    folder = tmp_path_factory.mktemp("prepared") / "faces"
    return prepare(scan(photos), folder, FaceSettings(size=32), SplitSettings())


@pytest.fixture(scope="session")
def split(faces):
    return Split.of(faces)


@pytest.fixture(scope="session")
def portrait(orl):
    return read_image(orl[0] / "s1" / "1.pgm")


@pytest.fixture(scope="session")
def pixel_embedder(tmp_path_factory):
    """Another tool's ONNX embedder, whose embedding is the face's centred pixels."""
    path = tmp_path_factory.mktemp("embedder") / "pixels.onnx"
    graph = """
        <ir_version: 9, opset_import: ["" : 18]>
        pixels (float[N, 3, 48, 48] x) => (float[N, 432] y) {
            small = AveragePool <kernel_shape = [4, 4], strides = [4, 4]> (x)
            mean = GlobalAveragePool (small)
            centred = Sub (small, mean)
            y = Flatten (centred)
        }"""
    onnx.save(onnx.parser.parse_model(graph), path)
    return path


@pytest.fixture(scope="session")
def enrolled(orl, pixel_embedder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("enrolled")
    for person in range(1, 13):
        shutil.copyfile(orl[0] / f"s{person}/1.pgm", folder / f"s{person}.pgm")
    enroll(folder, path := folder.with_suffix(".gallery"), pixel_embedder)
    return folder, path


@pytest.fixture
def gallery(enrolled, tmp_path):
    return shutil.copyfile(enrolled[1], tmp_path / "people.gallery")


@pytest.fixture(scope="session")
def finished(photos, tmp_path_factory):
    """A workspace after a tiny, real `dvc repro`. Tests that change it take `workspace` instead."""
    folder = tmp_path_factory.mktemp("finished") / "workspace"
    faceguise("init", folder)
    faceguise("import", photos, cwd=folder)
    edit_params(folder / "params.yaml", TINY)
    dvc("repro", cwd=folder)
    git("add", "--all", cwd=folder)
    git("commit", "--message", "First run", cwd=folder)
    return folder


@pytest.fixture
def workspace(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "moved workspace", symlinks=True)


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    if not (program := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("needs chromium or google-chrome on the path")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)
