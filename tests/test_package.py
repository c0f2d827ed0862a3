import sys
import zipfile

import pytest
from support import REPOSITORY, dvc, python, run, stages_run

pytestmark = pytest.mark.slow


def test_a_wheel_makes_the_same_pipeline_and_an_upgrade_reruns_only_changed_stages(workspace, tmp_path):
    run(sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", tmp_path, cwd=REPOSITORY)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(site := tmp_path / "site")
    installed = {"PYTHONPATH": str(site)}
    assert str(site) in python("import faceguise; print(faceguise.__file__)", **installed).stdout
    run("faceguise", "init", tmp_path / "new", **installed)
    for name in ("dvc.yaml", "MLproject"):
        assert (tmp_path / "new" / name).read_bytes() == (REPOSITORY / name).read_bytes()
    assert "prepare" in dvc("stage", "list", cwd=tmp_path / "new").stdout

    with (site / "faceguise/report/pipeline.html").open("a") as page:
        page.write("\n")
    assert stages_run(dvc("repro", cwd=workspace, **installed)) == {"code", "check", "report", "register"}
