import json
import shutil
import urllib.request
from dataclasses import replace

import mlflow
import numpy as np
import onnx
import pytest
from support import dvc, faceguise, free_port, started

from faceguise.errors import FaceguiseError
from faceguise.files import read_json
from faceguise.records import Record
from faceguise.stages import register
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

GENERATOR = "work/generators/composite/000"


def offer(folder, glare, **changes):
    """Register the generator with its colours shifted, and return each version's decision and the champion."""
    model = onnx.load(folder / GENERATOR / "generator.onnx")
    (bias,) = (weights for weights in model.graph.initializer if weights.name.endswith("head.bias"))
    shifted = onnx.numpy_helper.to_array(bias) + np.float32(glare) * (np.arange(20) < 12)
    bias.CopyFrom(onnx.numpy_helper.from_array(shifted, bias.name))
    onnx.save(model, folder / GENERATOR / "generator.onnx")
    record = Record.load(folder / GENERATOR)
    replace(record, params=record.params | {"glare": glare}, **changes).save(folder / GENERATOR)
    register.run(Workspace(folder), Params.read(folder / "params.yaml"), "")
    with Tracker.open(Workspace(folder)) as tracker:
        model = Registered.of(tracker, "mask")
        return {int(v.version): v.tags["decision"] for v in model.versions()}, int(model.holder().version)


def test_worse_is_refused_better_is_promoted_and_a_rollback_lasts(workspace):
    for name in ("mlflow.db", "mlartifacts"):
        (shutil.rmtree if name == "mlartifacts" else type(workspace).unlink)(workspace / name)
    assert offer(workspace, 1)[1] == 1
    decisions, champion = offer(workspace, 2)
    assert champion == 1 and decisions[2].startswith("challenger: its KID")
    assert offer(workspace, -3)[1] == 3
    assert "Version 1" in faceguise("rollback", "faceguise-mask", cwd=workspace).stdout
    register.run(Workspace(workspace), Params.read(workspace / "params.yaml"), "")
    with Tracker.open(Workspace(workspace)) as tracker:
        model = Registered.of(tracker, "mask")
        assert len(model.versions()) == 3 and int(model.holder().version) == 1
        assert read_json(workspace / "work/faces/about.json")["hash"] in model.holder().description
        with pytest.raises(FaceguiseError, match="no earlier champion"):
            model.roll_back()


def test_people_who_taught_a_model_do_not_judge_it(workspace):
    decisions, champion = offer(workspace, 0.01, people=["s13", "s20"])
    assert champion == 1 and "too few validation photos" in decisions[2]


def test_a_faulty_generator_is_never_registered(workspace):
    details = Record.load(workspace / GENERATOR).details
    details["variants"]["mask"]["fault"] = "it copies its input"
    assert list(offer(workspace, 0.01, details=details)[0]) == [1]


def test_the_champion_loads_as_a_pyfunc(workspace, faces):
    with Tracker.open(Workspace(workspace)):
        model = mlflow.pyfunc.load_model("models:/faceguise-mask@champion")
    painted = model.predict(crops := faces[:2].images(), params={"seed": 1})
    assert painted["result"].shape == crops.shape and (painted["result"] != crops).any()


def test_any_name_makes_a_run_and_an_interrupted_log_is_redone(workspace, monkeypatch):
    record = Record("pool", "a/b: 100%", {"x (y)": 1}, {"glasses+mask@1/kid": 0.5, "glasses_mask_1/kid": 0.7})
    with Tracker.open(Workspace(workspace)) as tracker:
        with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
            patch.setattr(tracker.client, "log_batch", lambda *_: 1 / 0)
            tracker.log(record, None, {})
        assert not tracker.client.search_runs([tracker.experiment], "attributes.status = 'RUNNING'")
        run = tracker.client.get_run(tracker.log(record, None, {}))
    assert sorted(run.data.metrics.values()) == [0.5, 0.7] and run.info.status == "FINISHED"


def test_a_server_that_is_down_stops_the_run_at_once(workspace):
    done = dvc("repro", cwd=workspace, fails=True, MLFLOW_TRACKING_URI=f"http://me:secret@127.0.0.1:{free_port()}")
    assert "does not answer" in done.stderr and "secret" not in done.output and "prepare" not in done.stdout


@pytest.mark.slow
def test_the_champion_is_served(finished, faces):
    command = [
        "mlflow",
        "models",
        "serve",
        "-m",
        "models:/faceguise-mask@champion",
        "--env-manager",
        "local",
        "--host",
        "127.0.0.1",
        "--port",
    ]
    with started(*command, port := free_port(), port=port, MLFLOW_TRACKING_URI=f"sqlite:///{finished}/mlflow.db"):
        body = json.dumps({"inputs": faces[:1].images().tolist(), "params": {"variant": "glasses"}}).encode()
        request = urllib.request.Request(
            f"http://127.0.0.1:{port}/invocations", body, {"Content-Type": "application/json"}
        )
        answer = json.load(urllib.request.urlopen(request))
    assert np.shape(answer["predictions"]["result"]) == (1, 32, 32, 3)
