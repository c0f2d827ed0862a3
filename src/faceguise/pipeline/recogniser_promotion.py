"""Offering the final recogniser to the registry.

It is fitted on everyone, so nobody is left to score it. Its recipe's outcomes on the probes are the evidence.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from faceguise.core.names import PLAIN
from faceguise.core.records import EMBEDDER_FILE, GALLERY_FILE
from faceguise.experiment import champions
from faceguise.experiment.champions import HOLDER, NEW, Decision
from faceguise.experiment.outcomes import Outcomes
from faceguise.experiment.records import ArmRecord
from faceguise.files import digest
from faceguise.pipeline.promotion import announce
from faceguise.recognition.gallery import Gallery
from faceguise.tracking.cards import recogniser_card
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, comparison_of

EVIDENCE_FILE = "evidence.json"


class Evidence(BaseModel):
    """Kept with a version's run, for its successors to be compared with. People and photos are hashes."""

    data_hash: str
    people_hash: str
    probes: dict[str, list[str]]
    correct: list[list[float]]

    @classmethod
    def of(cls, outcomes: Outcomes, arm: str, data_hash: str, people: list[str]) -> Evidence:
        probes = outcomes.probes
        columns = {
            "source": [digest(source, person) for source, person in zip(probes.source, probes.person, strict=True)],
            "person": [Tracker.pseudonym(person) for person in probes.person],
            "variant": list(probes.variant),
        }
        return cls(
            data_hash=data_hash, people_hash=digest(people), probes=columns, correct=outcomes.correct[arm].tolist()
        )

    @property
    def measured(self) -> bool:
        return any(variant != PLAIN for variant in self.probes["variant"])

    def beside(self, holder: Evidence) -> Outcomes:
        """The probes of both, with as many seeds as both have."""
        ours, theirs = (pd.DataFrame(side.probes, dtype=str).reset_index() for side in (self, holder))
        shared = ours.merge(theirs, on=["source", "person", "variant"], suffixes=("_new", "_holder"))
        seeds = min(len(self.correct), len(holder.correct))
        new = np.array(self.correct)[:seeds, shared.index_new]
        return Outcomes(shared, {NEW: new, HOLDER: np.array(holder.correct)[:seeds, shared.index_holder]})


def offer_recogniser(tracker: Tracker, params: Params, tags: Mapping[str, str]) -> None:
    folder, model = tracker.workspace.recogniser, Registered.of(tracker, "recogniser")
    onnx, gallery_file = folder / EMBEDDER_FILE, folder / GALLERY_FILE
    record, gallery = ArmRecord.load(folder), Gallery.load(gallery_file)
    # A pretrained embedder learned from nobody here, but `forget` must find the gallery.
    run = tracker.log(replace(record, people=gallery.people), folder, tags)
    if (version := model.version_of(onnx, gallery_file)) and "decision" in version.tags:
        return

    comparison, preparation = comparison_of(tracker.workspace, params), Preparation.of(tracker.workspace)
    arm = record.params["arm"]
    evidence = Evidence.of(comparison.outcomes, arm, preparation.hash, gallery.people)
    tracker.client.log_dict(run, evidence.model_dump(), EVIDENCE_FILE)
    if not version:
        card = recogniser_card(model.name, record, comparison.arms[arm], len(gallery.people), preparation, tracker)
        version = model.add(onnx, run, card, gallery=gallery_file)
    announce(model, version, decide(model, evidence, champions.recogniser_fault(comparison.outcomes, arm)))


def decide(model: Registered, ours: Evidence, fault: str) -> Decision:
    holder: Any = model.holder()
    if fault:
        return Decision(False, fault)
    if holder is None:
        return Decision(True, "it passed its checks, and nobody held the title")
    if not (stored := model.tracker.read_dict(holder.run_id, EVIDENCE_FILE)):
        return Decision(True, f"it passed its checks, and no probe ever scored version {holder.version}")
    theirs = Evidence.model_validate(stored)
    return champions.against_recogniser(
        f"version {holder.version}",
        ours.beside(theirs),
        same_people=ours.people_hash == theirs.people_hash,
        same_photos=ours.data_hash == theirs.data_hash,
        measured=ours.measured,
        holder_measured=theirs.measured,
    )
