"""Copies every record to MLflow, and offers each variant's best generator for promotion.

It runs every time, since a cache hit or a pull makes no MLflow run. When nothing is new it is quick.
"""

from pathlib import Path

from faceguise.files import read_json
from faceguise.records import Record, flattened, records_under
from faceguise.tracking.promotion import offer_generators
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import records_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    """With a name, it logs just that method and its study, and promotes nothing."""
    about = read_json(workspace.faces / "about.json")
    tags = {"data_hash": about["hash"], "protocol": about["protocol"]}
    with Tracker.open(workspace) as tracker:
        if name:
            for kind in ("generators", "filtered", "studies"):
                for folder, record in records_under(workspace.output(kind, name)).items():
                    tracker.log(record, folder, tags)
            return
        generators = records_of(workspace, params, "generators")
        records = generators | records_under(workspace.work / "recogniser") | _report(workspace)
        for kind in ("filtered", "arms", "studies"):
            records |= records_of(workspace, params, kind)
        runs = {folder: tracker.log(record, folder, tags) for folder, record in records.items()}
        offer_generators(tracker, params, generators, runs, about)


def _report(workspace: Workspace) -> dict[Path, Record]:
    """The headline figures, which the next retraining is compared with. The page stays out: it shows faces."""
    figures = flattened(read_json(workspace.reports / "metrics.json"))
    arm = figures.pop("recommended/arm")
    return {workspace.reports / "metrics.json": Record("report", "pipeline", {"recommended": arm}, figures)}
