"""A person's traces in MLflow."""

from collections.abc import Iterator
from functools import partial

from faceguise.forgetting.traces import Trace, files
from faceguise.tracking.registry import Registered
from faceguise.tracking.runs import Tracker


def runs_of(tracker: Tracker, person: str) -> Iterator[Trace]:
    pseudonym, versions = tracker.pseudonym(person), Registered.all_versions(tracker)
    for run, name, folder in tracker.every_run():
        taught = pseudonym in tracker.people_of(run)
        if not taught and pseudonym not in tracker.people_of(run, "shown"):
            continue
        for model, version in versions:
            if taught and version.run_id == run:
                yield Trace(f"version {version.version} of {model.name}", partial(model.withdraw, version))
        if folder is None:
            yield Trace(f"any artifacts of the run {run} ({name}) on the tracking server", None)
        else:
            doomed = [*folder.glob("*.png"), *(folder.glob("model-*") if taught else ())]
            yield from files(f"artifacts of the run {run} ({name})", doomed)
