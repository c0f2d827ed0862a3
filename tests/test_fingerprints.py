import json
import shutil

import pytest
from support import REPOSITORY, faceguise

from faceguise.core.fingerprints import fingerprint
from faceguise.pipeline.stages.train import resume_folder
from faceguise.workspace.keys import files_key, study_key
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

HELPER = '"""Helps."""\n\nSIZE = 1\n\n\ndef used():\n    return SIZE\n\n\ndef unused():\n    return 2\n'
IMPORTS = {
    "from pkg.inner.helper import used": "used()",
    "from pkg.inner.helper import used as other": "other()",
    "from .inner.helper import used": "used()",
    "from pkg.inner import used": "used()",  # which takes it from the helper
    "from .inner import helper": "helper.used()",
    "import pkg.inner.helper": "pkg.inner.helper.used()",
    "import pkg.inner.helper as short": "short.used()",
    "from pkg.inner.helper import *": "used()",
}


@pytest.fixture
def hashed(tmp_path_factory):
    def of(main, helper):
        package = tmp_path_factory.mktemp("code") / "pkg"
        (package / "inner").mkdir(parents=True)
        (package / "inner/__init__.py").write_text("from .helper import used")
        (package / "inner/helper.py").write_text(helper)
        (package / "main.py").write_text(main)
        return fingerprint("pkg.main", "run", package=package)

    return of


@pytest.mark.parametrize("line", IMPORTS)
@pytest.mark.parametrize("template", ["{line}\ndef run():\n    {call}", "def run():\n    {line}\n    {call}"])
def test_every_kind_of_import_is_followed_and_comments_are_not(line, template, hashed):
    main = template.format(line=line, call=IMPORTS[line])
    reworded = HELPER.replace("Helps", "Aids").replace("SIZE = 1", "SIZE = (1)  # why")
    assert hashed(main, HELPER) == hashed(main, reworded) != hashed(main, HELPER.replace("SIZE = 1", "SIZE = 0"))


def test_code_that_is_never_reached_plays_no_part(hashed):
    main = "from pkg.inner.helper import used\ndef run():\n    used()"
    assert hashed(main, HELPER) == hashed(main, HELPER.replace("return 2", "return 3"))


def test_comments_change_no_key_and_the_gallery_changes_no_generators(tmp_path):
    package = shutil.copytree(REPOSITORY / "src/faceguise", tmp_path / "site/faceguise")
    faceguise("init", workspace := tmp_path / "workspace")
    shutil.copy(REPOSITORY / "params.yaml", workspace)

    def keys():
        faceguise("stage", "code", cwd=workspace, PYTHONPATH=str(package.parent))
        return {path.name: path.read_text() for path in (workspace / "work/code").iterdir()}

    def changed_by(file, old, new):
        before = keys()
        assert old in (text := (package / file).read_text())
        (package / file).write_text(text.replace(old, new))
        return {name for name, key in keys().items() if key != before[name]}

    before = keys()
    for path in package.rglob("*.py"):
        path.write_text("# A comment.\n" + path.read_text())
    assert keys() == before
    assert changed_by("recognition/gallery.py", "DAMPING = 2.0", "DAMPING = 1.0") - {"check", "study"} == {
        "adapt",
        "filter",
        "recognise",
        "final",
    }
    assert "train" in changed_by("training/loop.py", "EMA_RAMP = 4", "EMA_RAMP = 5")
    assert changed_by("synthesis/methods/dcgan.py", "NOISE = 100", "NOISE = 99") == {"method-dcgan"}
    assert changed_by("report/base.html", "<body>", "<body><hr>") == {"report"}


@pytest.mark.parametrize("model", ["embedder", "Embedder"])
def test_replaced_weights_change_the_keys_of_recognisers_and_studies(model, tmp_path):
    recogniser = {"model": model, "embedder": {"source": "weights.onnx"}}
    params = Params({"studies": {"dcgan": {"embedder": recogniser["embedder"]}, "pix2pix": {"recogniser": recogniser}}})
    workspace, keys = Workspace(tmp_path), []
    for weights in ("old", "new"):
        (tmp_path / "weights.onnx").write_text(weights)
        keys += [files_key(workspace, recogniser), *(study_key(workspace, params, name) for name in params.studies)]
    assert len(set(keys)) == 6


def test_other_triples_resume_no_checkpoint(tmp_path):
    (tmp_path / "work/faces").mkdir(parents=True)
    about = {"demo": False, "hash": "0", "protocol": "strict", "crop": "box"}
    (tmp_path / "work/faces/about.json").write_text(json.dumps(about))
    (tmp_path / "triples").mkdir()
    params, folders = Params({"methods": {"mask_autoencoder": {"folder": "triples"}}}), []
    for content in ("old", "new", "new"):
        (tmp_path / "triples/1.png").write_text(content)
        folders.append(resume_folder(Workspace(tmp_path), params, "mask_autoencoder"))
    assert folders[0] != folders[1] == folders[2]
