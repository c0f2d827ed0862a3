"""Offering an adapted embedder to the registry."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from faceguise.core.records import EMBEDDER_FILE
from faceguise.experiment import champions
from faceguise.experiment.champions import Decision
from faceguise.experiment.outcomes import ADAPTED
from faceguise.experiment.records import ArmRecord
from faceguise.pipeline.promotion import announce
from faceguise.pipeline.recogniser_promotion import EVIDENCE_FILE, Evidence, decide
from faceguise.tracking.cards import adapted_arm_card, embedder_card
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, comparison_of

if TYPE_CHECKING:
    from faceguise.api.adaptation import AdapterRecord

SUBJECT = "embedder"


def offer_adapted_arm(tracker: Tracker, params: Params, runs: Mapping[Path, str]) -> None:
    """The very file that was scored is offered."""
    if not params.get("adapt.arm"):
        return
    arm = params.get("adapt.arm") + ADAPTED
    model, folder = Registered.of(tracker, SUBJECT), tracker.workspace.adapted_arms / arm
    if (version := model.version_of(folder / EMBEDDER_FILE)) and "decision" in version.tags:
        return

    comparison, preparation = comparison_of(tracker.workspace, params), Preparation.of(tracker.workspace)
    evidence = Evidence.of(comparison.outcomes, arm, preparation.hash, people=[])  # it has no gallery
    tracker.client.log_dict(runs[folder], evidence.model_dump(), EVIDENCE_FILE)
    if not version:
        card = adapted_arm_card(model.name, ArmRecord.load(folder), comparison, preparation, tracker)
        version = model.add(folder / EMBEDDER_FILE, runs[folder], card)
    decision = decide(model, evidence, champions.adaptation_fault(comparison.outcomes, arm))
    announce(model, version, decision, champions.list_gains(comparison.outcomes, arm))


def offer_unscored(tracker: Tracker, record: AdapterRecord, folder: Path) -> None:
    """What `faceguise adapt` wrote. No probe has scored it, so it displaces nothing."""
    model, onnx = Registered.of(tracker, SUBJECT), folder / EMBEDDER_FILE
    run = tracker.log(record, None, {"data_hash": record.details.data_hash})
    version = model.version_of(onnx) or model.add(onnx, run, embedder_card(model.name, record, tracker))
    if "decision" not in version.tags:
        first = model.holder() is None
        decision = Decision(first, "nobody held the title" if first else "the holder stands")
        announce(model, version, decision, "No real disguise has scored it: `faceguise audit` does that.")
