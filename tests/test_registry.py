import json
import shutil
import urllib.request
from dataclasses import replace
from importlib import metadata

import mlflow
import numpy as np
import onnx
import pytest
from support import dvc, faceguise, free_port, git, python, started

from faceguise.core.records import Record
from faceguise.errors import FaceguiseError
from faceguise.experiment.generators import GeneratorTrainer
from faceguise.experiment.quality import Evaluator
from faceguise.experiment.records import GeneratorRecord, PoolRecord
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import SplitSettings
from faceguise.files import read_json
from faceguise.pipeline.stages import register
from faceguise.synthesis.method import method_class
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.training_data import painted
from faceguise.tracking.cards import generator_card
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.training.loop import Run
from faceguise.workspace.inputs import evaluator_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation

GLARE = 0.7
GENERATOR = "work/generators/composite/000"


def brighten(folder, glare):
    """Make its masks one flat grey, and brighter with each call."""
    model = onnx.load(folder / GENERATOR / "generator.onnx")
    (textures,) = (weights for weights in model.graph.initializer if weights.data_type == onnx.TensorProto.UINT8)
    layers = onnx.numpy_helper.to_array(textures).copy()
    colours = layers[:, :3]
    colours[:] = np.clip(round((colours.max() if np.ptp(colours) == 0 else 60) + 120 * glare), 0, 255)
    textures.CopyFrom(onnx.numpy_helper.from_array(layers, textures.name))
    onnx.save(model, folder / GENERATOR / "generator.onnx")


def offer(folder, glare, **changes):
    """Register the generator with its colours shifted, and return each version's decision and the champion."""
    brighten(folder, glare)
    record = GeneratorRecord.load(folder / GENERATOR)
    replace(record, params=record.params | {"glare": glare}, **changes).save(folder / GENERATOR)
    register.run(Workspace(folder), Params.read(folder / "params.yaml"), "")
    with Tracker.open(Workspace(folder)) as tracker:
        model = Registered.of(tracker, "mask")
        return {int(v.version): v.tags["decision"] for v in model.versions()}, int(model.holder().version)


def forget_registry(folder):
    (folder / "mlflow.db").unlink()
    shutil.rmtree(folder / "mlartifacts")


def enrol_a_crowd(folder, photos):
    """Five enrolled people are too few for any KID to rank generators."""
    prepare(photos, folder / "work/crowd", FaceSettings(size=32), SplitSettings(donors=0))
    shutil.copytree(folder / "work/crowd", folder / "work/faces", dirs_exist_ok=True)


def test_worse_and_equal_are_refused_better_is_promoted_and_a_rollback_lasts(workspace, orl, monkeypatch):
    forget_registry(workspace)
    # Here real masks are bright ones, so that each version is a known distance from them.
    brighten(workspace, 2 * GLARE)
    truth = OnnxPainter(shutil.copy(workspace / GENERATOR / "generator.onnx", workspace / "truth.onnx"))
    monkeypatch.setattr(Evaluator, "reference", lambda self, variant: painted([truth], self.sources(variant), variant))
    enrol_a_crowd(workspace, orl[1])
    assert offer(workspace, -GLARE)[1] == 1
    decisions, champion = offer(workspace, -0.01)
    assert champion == 1 and decisions[2].startswith("challenger: its KID")
    assert "for version 1" in decisions[2] and "unchanged photos" in decisions[2] and "noise" in decisions[2]
    assert offer(workspace, GLARE)[1] == 3
    assert "Version 1" in faceguise("rollback", "faceguise-mask", cwd=workspace).stdout
    register.run(Workspace(workspace), Params.read(workspace / "params.yaml"), "")
    with Tracker.open(Workspace(workspace)) as tracker:
        model = Registered.of(tracker, "mask")
        assert len(model.versions()) == 3 and int(model.holder().version) == 1
        assert read_json(workspace / "work/faces/about.json")["hash"] in model.holder().description
        with pytest.raises(FaceguiseError, match="no earlier champion"):
            model.roll_back()


def test_a_generator_whose_images_are_further_from_real_than_its_sources_is_barred(workspace, orl):
    enrol_a_crowd(workspace, orl[1])
    assert "than unchanged photos are" in offer(workspace, 5)[0][2]


def test_people_who_taught_a_model_do_not_judge_it(workspace):
    decisions, champion = offer(workspace, 0.01, donors=["s4", "s7", "s17", "s19", "s36"])
    assert champion == 1 and "too few photos of people who taught neither" in decisions[2]


def test_a_generator_with_no_identity_figure_is_barred(workspace):
    pool = PoolRecord.load(workspace / "work/filtered/composite")
    del pool.details["mask"]
    pool.save(workspace / "work/filtered/composite")
    assert "no figure" in offer(workspace, 0.01)[0][2]


def test_a_faulty_generator_is_never_registered(workspace):
    details = GeneratorRecord.load(workspace / GENERATOR).details
    details.variants["mask"].edit = 1
    assert list(offer(workspace, 0.01, details=details)[0]) == [1]


def test_a_card_counts_strangers_and_gives_the_methods_own_size(workspace, tmp_path):
    folder, params = Workspace(workspace), Params.read(workspace / "params.yaml")
    validation, enrolled = (evaluator_of(folder, params, role) for role in ("validation", "enrolled"))
    method = method_class("cyclegan")(steps=1, size=40)
    model = next(method.models(enrolled.data, ["glasses"]))
    taught_by = model.taught_by.assign(person=model.taught_by.table.person.replace("s2", ""))
    trainer = GeneratorTrainer("cyclegan", method, validation, enrolled, "box")
    trainer.train(replace(model, taught_by=taught_by), Run("test"), tmp_path / "out")
    record = GeneratorRecord.load(tmp_path / "out")
    assert (record.params["size"], record.params["crop_size"], record.donors) == (40, 32, ["s6"])
    with Tracker.open(folder) as tracker:
        card = generator_card("name", record, "glasses", 1, Preparation.of(folder), tracker)
    assert "8 people, and 10 photos of strangers" in card and "GMac at 40 px" in card
    assert f"| Commit | {git('rev-parse', 'HEAD', cwd=workspace).stdout.strip()} |" in card


def test_the_registered_recogniser_identifies(workspace, photos):
    done = faceguise("identify", "models:/faceguise-recogniser@champion", photos / "s2/1.pgm", "--json", cwd=workspace)
    assert json.loads(done.stdout)["nearest"] == "s2"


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


def test_registering_works_where_onnx_runtime_is_installed_under_another_name(workspace, monkeypatch):
    def version(name):
        return found("onnxruntime-gpu" if name == "onnxruntime" else name)

    found = metadata.version
    monkeypatch.setattr(metadata, "version", version)
    assert 2 in offer(workspace, 0.01)[0]


def test_pips_cuda_libraries_are_loaded_before_the_first_session(finished):
    script = f"""
import onnxruntime, pathlib
onnxruntime.get_available_providers = lambda: ["CUDAExecutionProvider", "CPUExecutionProvider"]
onnxruntime.preload_dlls = lambda: print("loaded")
from faceguise.core.runtime import Session
Session(pathlib.Path("{GENERATOR}/generator.onnx"))
"""
    assert "loaded" in python(script, cwd=finished).stderr
