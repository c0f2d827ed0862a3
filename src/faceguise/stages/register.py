"""Copies every record to MLflow, and offers each variant's best generator for promotion.

It runs every time, since a cache hit or a pull makes no MLflow run. When nothing is new it is quick.
"""

from faceguise.files import read_json
from faceguise.records import records_under
from faceguise.tracking.promotion import offer_generators
from faceguise.tracking.runs import Tracker
from faceguise.tracking.settings import TrackingSettings
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import records_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    settings, about = params.block("tracking", TrackingSettings), read_json(workspace.faces / "about.json")
    generators = records_of(workspace, params, "generators")
    records = generators | records_under(workspace.work / "recogniser")
    for kind in ("filtered", "arms", "studies"):
        records |= records_of(workspace, params, kind)
    with Tracker.open(workspace, settings) as tracker:
        tags = {"data_hash": about["hash"], "protocol": about["protocol"]}
        runs = {folder: tracker.log(record, folder, tags) for folder, record in records.items()}
        offer_generators(tracker, params, generators, runs, about)
