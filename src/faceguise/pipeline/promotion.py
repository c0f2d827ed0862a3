"""Offering each variant's generators to the registry."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from faceguise.core.progress import say
from faceguise.core.records import GENERATOR_FILE
from faceguise.experiment import champions
from faceguise.experiment.champions import Decision, Kids
from faceguise.experiment.records import GeneratorRecord
from faceguise.files import digest, file_digest
from faceguise.tracking.cards import generator_card
from faceguise.tracking.registry import ROLLED_BACK, Registered, fetch_onnx
from faceguise.tracking.runs import Tracker, safe_key
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, pool_record

DEFAULT_METHOD = "composite"  # among the generators of one run, it stands until another beats it
MEASURED = "measured_on"  # a version's tag: real, simulated or nothing


@dataclass(frozen=True)
class Candidate:
    record: GeneratorRecord
    variant: str
    onnx: Path
    run: str
    identity: float | None

    @property
    def method(self) -> str:
        return self.record.details.method


def offer_generators(
    tracker: Tracker, params: Params, records: Mapping[Path, GeneratorRecord], runs: Mapping[Path, str]
) -> None:
    """Hold a contest for each variant whose generators or photos have changed since its last one."""
    by_subject = defaultdict(list)
    for folder, record in records.items():
        pool = pool_record(tracker.workspace, record.details.method)
        for variant, fault in record.faults(pool.least_edit).items():
            if not fault:
                makes = record.details.makes
                subject = f"{variant}-{tracker.pseudonym(makes[0])[:8]}" if len(makes) == 1 else variant
                candidate = Candidate(
                    record, variant, folder / GENERATOR_FILE, runs[folder], pool.identity_kept(variant)
                )
                by_subject[subject].append(candidate)

    data_hash = Preparation.of(tracker.workspace).hash
    for subject, candidates in by_subject.items():
        model = Registered.of(tracker, subject)
        entries = [(file_digest(candidate.onnx), candidate.identity) for candidate in candidates]
        contest = digest(entries, data_hash, tracker.settings.least_identity, params.get("quality"))
        if model.last_contest() != contest:
            _hold_contest(model, params, sorted(candidates, key=lambda candidate: candidate.method != DEFAULT_METHOD))
            model.note_contest(contest)


def _hold_contest(model: Registered, params: Params, candidates: Sequence[Candidate]) -> None:
    tracker, variant = model.tracker, candidates[0].variant
    by_method = {candidate.method: candidate for candidate in candidates}
    kids = _score(tracker, params, variant, {name: (found.onnx, found.run) for name, found in by_method.items()})
    faults = {
        name: champions.generator_fault(name, found.identity, tracker.settings.least_identity, kids)
        for name, found in by_method.items()
    }
    best = by_method[champions.best_generator(faults, kids)]
    if not (version := model.version_of(best.onnx)):
        card = generator_card(
            model.name, best.record, variant, best.identity, Preparation.of(tracker.workspace), tracker
        )
        version = model.add(best.onnx, best.run, card, next(iter(best.record.details.makes), variant))
    measured = bool(kids and kids.ranks and not kids.simulated)
    if measured or MEASURED not in version.tags:
        model.note(version, MEASURED, "real" if measured else "simulated" if kids and kids.ranks else "nothing")

    holder = model.holder()
    if version.tags.get("decision") == ROLLED_BACK or (holder and holder.version == version.version):
        return
    if fault := faults[best.method]:
        decision = Decision(False, fault)
    elif holder is None:
        decision = Decision(True, "it passed its checks, and nobody held the title")
    else:
        title = f"version {holder.version}"
        holder_file = fetch_onnx(tracker, f"models:/{model.name}/{holder.version}")
        together = _score(
            tracker, params, variant, {best.method: (best.onnx, best.run), title: (holder_file, holder.run_id)}
        )
        decision = champions.against_generator(
            best.method, title, together, measured, _was_measured(tracker, holder, variant)
        )
    announce(model, version, decision, f"It is {best.method}'s. {champions.list_rivals(faults, kids)}")


def _score(tracker: Tracker, params: Params, variant: str, rivals: Mapping[str, tuple[Path, str]]) -> Kids | None:
    """Each rival's KID on the enrolled people who taught none of them. A rival is an ONNX file and its run."""
    # Imported here, so that a run with nothing new never loads PyTorch.
    from faceguise.synthesis.onnx_generator import OnnxPainter
    from faceguise.workspace.inputs import evaluator_of

    evaluator = evaluator_of(tracker.workspace, params, "enrolled")
    painters = {name: OnnxPainter(file) for name, (file, _) in rivals.items()}
    people = set(evaluator.plain.people)
    for name, (_, run) in rivals.items():
        if made := painters[name].people:  # it makes only those whom it learned, so their probes are the test
            people &= set(made)
        else:
            donors = tracker.people_of(run, "donors")
            people = {person for person in people if tracker.pseudonym(person) not in donors}
    evaluator = evaluator.among(people)
    if not evaluator.can_score(variant):
        return None
    paintings = {name: evaluator.paint([painter], variant, params.seed) for name, painter in painters.items()}
    return evaluator.compare(paintings, variant)


def _was_measured(tracker: Tracker, version: Any, variant: str) -> bool:
    if MEASURED in version.tags:
        return version.tags[MEASURED] == "real"
    # A version from before that tag says so on its card.
    has_kid = safe_key(f"{variant}/kid") in tracker.client.get_run(version.run_id).data.metrics
    return has_kid and "KID against real" in (version.description or "")


def announce(model: Registered, version: Any, decision: Decision, evidence: str = "") -> None:
    (model.promote if decision.promoted else model.challenge)(version)
    model.note(version, "decision", text := f"{decision}. {evidence}".strip())
    say(f"Version {version.version} of {model.name} is {text}")
