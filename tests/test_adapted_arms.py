"""Tuning a pretrained recogniser in the pipeline."""

import json

import numpy as np
import optuna
import pandas as pd
import pytest
from small_embedder import embedder
from support import dvc, faceguise, stages_run

from faceguise import FaceguiseError, Identifier
from faceguise.core.records import Record
from faceguise.experiment.adaptation import Adapted
from faceguise.experiment.champions import adaptation_fault
from faceguise.experiment.outcomes import Outcomes
from faceguise.pipeline.stages import adapt, check
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params
from faceguise.workspace.results import split_of

ARM = "overlay-adapted"


@pytest.fixture
def tuning(workspace, tmp_path):
    recogniser = {"model": "embedder", "embedder": {"source": str(embedder(tmp_path).path)}}
    edit_params(workspace / "params.yaml", {"recogniser": recogniser, "adapt": {"arm": "overlay", "steps": 20}})
    return workspace


def outcomes(tuned, untuned, patch, plain=1.0):
    """Each arm names the masked photos of that share of 40 people."""
    probes = pd.DataFrame(
        {"person": np.tile(np.arange(40), 2).astype(str), "variant": np.repeat(["mask", "plain"], 40)}
    )
    shares = {ARM: (tuned, plain), "overlay": (untuned, 1), "patch-adapted": (patch, 1)}
    named = {arm: np.hstack([np.arange(40) < 40 * share for share in both]) for arm, both in shares.items()}
    return Outcomes(probes, {arm: row[None].astype(float) for arm, row in named.items()})


def test_a_tuned_embedder_must_beat_the_original_and_not_lose_to_flat_patches():
    assert not adaptation_fault(outcomes(0.9, 0.5, 0.9), ARM)
    assert "does not beat the original" in adaptation_fault(outcomes(0.55, 0.5, 0.5), ARM)
    assert "flat patches" in adaptation_fault(outcomes(0.9, 0.5, 0.95), ARM)
    assert "on plain photos" in adaptation_fault(outcomes(0.9, 0.5, 0.5, plain=0.6), ARM)
    assert "no tested person" in adaptation_fault(outcomes(0.9, 0.5, 0.5).plain, ARM)


def test_the_tuning_sees_donors_real_variants_and_no_probe(tuning, monkeypatch):
    seen, fit, place = [], Adapted.fit, Workspace(tuning)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # so that it trains in this process
    monkeypatch.setattr(Adapted, "fit", lambda *given: seen.append(given[2].table) or fit(*given))
    adapt.run(place, Params.read(place.params), "")
    split = split_of(place)
    real_variants = set(split.training.where(variant="glasses").table.id)
    assert len(seen) == 2 and real_variants
    for table in seen:
        assert real_variants <= set(table.id) and not set(split.probes.table.id) & {*table.id, *table.source_id}


@pytest.mark.parametrize(
    ("change", "message"),
    [({"recogniser.model": "cnn"}, "Set recogniser.model"), ({"adapt.arm": "patch"}, "Choose from overlay, ")],
)
def test_check_refuses_what_cannot_be_tuned(change, message, tuning):
    with pytest.raises(FaceguiseError, match=message):
        check.run(Workspace(tuning), Params.read(tuning / "params.yaml").changed(change), "")


def test_an_earlier_pipeline_file_is_named_as_the_cause(tuning):
    edit_params(tuning / "dvc.yaml", {"stages.adapt": None})
    with pytest.raises(FaceguiseError, match="no adapt stage"):
        check.run(Workspace(tuning), Params.read(tuning / "params.yaml"), "")


@pytest.mark.slow
def test_the_adapted_arm_is_scored_offered_shipped_and_swept(tuning, photos):
    done = dvc("repro", cwd=tuning)
    assert {ARM, "patch-adapted"} <= set(json.loads((tuning / "reports/metrics.json").read_text())["arms"])
    assert "patch-adapted (control)" in (tuning / "reports/index.html").read_text()
    assert "Tuning the embedder on “overlay”" in done.stderr
    assert "faceguise-embedder is challenger: it does not beat the original" in done.stderr
    with Tracker.open(Workspace(tuning)) as tracker:
        model = Registered.of(tracker, "embedder")
        assert model.holder() is None and "Tuned on flat patches" in model.holder("challenger").description

    edit_params(tuning / "params.yaml", {"recommendation.ship": ARM})
    assert "adapt" not in stages_run(dvc("repro", cwd=tuning))
    final = Record.load(tuning / "work/recogniser")
    assert final.details["embedder"].endswith("adapted") and len(final.people) == 12
    identifier = Identifier(tuning / "work/recogniser")
    assert identifier.embedder.metadata and next(identifier.files(photos / "s2/1.pgm")).nearest

    edit_params(tuning / "params.yaml", {"sweeps.adapt": {"space": {"rate": [0.001, 0.01]}, "trials": 3}})
    assert "wins: validation_error" in faceguise("sweep", "adapt", "--apply", cwd=tuning).stderr
    trials = optuna.load_study(study_name=None, storage=f"sqlite:///{tuning}/optuna.db").trials
    assert {trial.params["rate"] for trial in trials if trial.values} == {0.0001, 0.001, 0.01}

    faceguise("forget", "s1", "--yes", cwd=tuning)
    assert not list(tuning.glob("work/arms/adapted/*/embedder.onnx")) and not (tuning / ".faceguise/adapt").exists()
