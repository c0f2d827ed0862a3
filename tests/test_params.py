import pytest
from support import REPOSITORY, faceguise, python

from faceguise.errors import FaceguiseError
from faceguise.pipeline.parameters import check_params
from faceguise.workspace.creation import TEMPLATE
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params

TEXT = (TEMPLATE / "params.yaml").read_text()


def checked(folder, content):
    (folder / "params.yaml").write_bytes(content)
    return check_params(Workspace(folder), Params.read(folder / "params.yaml"))


@pytest.mark.parametrize("path", [REPOSITORY / "params.yaml", TEMPLATE / "params.yaml"])
def test_shipped_params_are_valid_as_windows_editors_save_them(path, tmp_path):
    text = path.read_text()
    assert checked(tmp_path, text.replace("\n", "\r\n").replace("box", "Box").encode("utf-8-sig")) == checked(
        tmp_path, text.encode()
    )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("per_photo:", "per_foto:", "pool.per_foto is not a parameter. Did you mean per_photo"),
        ("steps: null", "step: 5", "methods.composite.step is not a parameter. Did you mean steps"),
        ("donors: 0.5", "donors: 50", "split.donors is 50. It should be less than 1"),
        ("  overlay:", "  overlai:", "There is no method 'overlai'"),
        ("  crop: box", "\tcrop: box", "not tabs"),
        ("studies: {}", "studies: {dcgan: {}}", "needs dcgan under `methods`"),
        ("      rate:", "      rat:", "sweeps.composite can't be run.*Did you mean rate"),
        ("high: 0.8", "high: 8", "sweeps.composite can't be run.*style_noise is 8"),
        ("sweeps:\n  composite:", "sweeps:\n  compsite:", "There is no method 'compsite'"),
        ("    space:", "    arm: overly\n    space:", "sweeps.composite.arm is 'overly', which is not an arm"),
        ("ship: null", "ship: dcgan", "recommendation.ship is 'dcgan', which is not an arm"),
    ],
)
def test_a_wrong_parameter_names_its_fix(old, new, message, tmp_path):
    with pytest.raises(FaceguiseError, match=message):
        checked(tmp_path, TEXT.replace(old, new).encode())


def test_edits_keep_comments_and_exponents_are_numbers(tmp_path):
    checked(tmp_path, TEXT.replace("seeds: 3", "rate: 1e-4").encode())
    edit_params(tmp_path / "params.yaml", {"variants": ["007"], "pool.per_photo": 9})
    edited = (tmp_path / "params.yaml").read_text()
    settings = checked(tmp_path, edited.encode())
    assert (settings.variants, settings.pool.per_photo, settings.recogniser.rate) == (["007"], 9, 1e-4)
    assert edited.count("#") == TEXT.count("#")


def test_every_key_is_listed_with_its_meaning():
    assert "Training steps, shared by all repainted variants" in faceguise("params", "methods.composite").stdout


def test_a_new_workspace_has_no_data_hashes():
    assert "md5:" not in (TEMPLATE / "data.dvc").read_text()


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("cli.main", "numpy"),
        ("pipeline.scheduling", "numpy"),
        ("pipeline.stages.register", "torch"),
        ("pipeline.stages.code", "mlflow"),
        ("api.identify", "torch"),
    ],
)
def test_quick_paths_import_nothing_heavy(module, unwanted):
    assert python(f"import sys, faceguise.{module}; print({unwanted!r} in sys.modules)").stdout == "False\n"


def test_telemetry_is_off():
    script = """
import os, faceguise, dvc.analytics, huggingface_hub.constants, mlflow.telemetry.utils
print(dvc.analytics.is_enabled(), huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY, end=" ")
print(mlflow.telemetry.utils.is_telemetry_disabled())
"""
    switches = [
        "MLFLOW_DISABLE_TELEMETRY",
        "HF_HUB_DISABLE_TELEMETRY",
        "DVC_NO_ANALYTICS",
        "DO_NOT_TRACK",
        "CI",
        "PYTEST_CURRENT_TEST",
    ]
    assert (
        python(f"import os\nfor name in {switches}: os.environ.pop(name, None)" + script).stdout == "False True True\n"
    )
