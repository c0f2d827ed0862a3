"""The gate between a newly trained generator and the `champion` alias."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from faceguise.progress import say
from faceguise.records import EMBEDDER_FILE, GENERATOR_FILE, Record
from faceguise.tracking.cards import embedder_card, generator_card
from faceguise.tracking.registry import Registered, fetch_onnx
from faceguise.tracking.runs import Tracker
from faceguise.workspace.params import Params


def offer_generators(
    tracker: Tracker, params: Params, records: Mapping[Path, Record], runs: Mapping[Path, str], about: dict[str, Any]
) -> None:
    """Register each variant's best generator, unless it is registered already, and decide on its title."""
    pools = tracker.workspace.work / "filtered"
    candidates: dict[str, list[tuple[tuple[bool, float], Path, str, float | None]]] = {}
    for folder, record in records.items():
        for variant, scores in record.details["variants"].items():
            if not scores["fault"]:
                kept = Record.load(pools / record.details["method"]).details.get(variant, {}).get("identity_kept")
                order = (kept is not None and kept < tracker.settings.least_identity), scores.get("kid", float("inf"))
                only = record.details["makes"]
                subject = f"{variant}-{tracker.pseudonym(only[0])[:8]}" if len(only) == 1 else variant
                candidates.setdefault(subject, []).append((order, folder, variant, kept))

    for subject, entries in candidates.items():
        _, folder, variant, kept = min(entries, key=lambda entry: entry[0])
        model, record, onnx = Registered.of(tracker, subject), records[folder], folder / GENERATOR_FILE
        if not (version := model.version_of(onnx)):
            card = generator_card(model.name, record, variant, kept, about, tracker.commit, tracker.settings)
            version = model.add(onnx, runs[folder], card, next(iter(record.details["makes"]), variant))
        if "decision" not in version.tags:
            _announce(model, version, *_decide(model, version, params, onnx, variant, kept))


def offer_embedder(tracker: Tracker, record: Record, folder: Path) -> None:
    """Register an adapted embedder. Only real disguises can rank two, so a later one stays a challenger."""
    model, onnx = Registered.of(tracker, "embedder"), folder / EMBEDDER_FILE
    run = tracker.log(record, None, {"data_hash": record.details["data_hash"]})
    version = model.version_of(onnx) or model.add(
        onnx, run, embedder_card(model.name, record, tracker.commit, tracker.settings)
    )
    if "decision" not in version.tags:
        first = model.holder() is None
        _announce(
            model, version, first, "nobody held the title" if first else "compare the two with `faceguise evaluate`"
        )


def _announce(model: Registered, version: Any, promoted: bool, reason: str) -> None:
    (model.crown if promoted else model.challenge)(version)
    model.note(version, "decision", decision := f"{'champion' if promoted else 'challenger'}: {reason}")
    say(f"Version {version.version} of {model.name} is {decision}.")


def _decide(
    model: Registered, version: Any, params: Params, onnx: Path, variant: str, kept: float | None
) -> tuple[bool, str]:
    tracker = model.tracker
    if kept is not None and kept < tracker.settings.least_identity:
        return False, f"only {kept:.0%} of its images keep the person, and {tracker.settings.least_identity:.0%} must"
    holder = model.holder()
    if holder is None or holder.version == version.version:
        return True, "it passed its checks, and nobody held the title"
    # Imported here, so that a run with nothing new never loads PyTorch.
    from faceguise.workspace.rescoring import rescore

    taught = tracker.people_of(holder.run_id) | tracker.people_of(version.run_id)
    files = [onnx, fetch_onnx(tracker, f"models:/{model.name}/{holder.version}")]
    scores = rescore(tracker.workspace, params, files, variant, lambda person: tracker.pseudonym(person) not in taught)
    if scores is None:
        return False, "too few validation photos of people who taught neither it nor the champion"
    return scores[0] < scores[1], f"its KID is {scores[0]:.4f}, and that of version {holder.version} is {scores[1]:.4f}"
