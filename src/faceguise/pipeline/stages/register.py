"""Copies every record to MLflow, and offers the models for promotion.

It runs every time, since a cache hit or a pull makes no MLflow run. When nothing is new it is quick.
"""

from pathlib import Path

from faceguise.core.records import Record
from faceguise.pipeline.embedder_promotion import offer_adapted_arm
from faceguise.pipeline.promotion import offer_generators
from faceguise.pipeline.recogniser_promotion import offer_recogniser
from faceguise.report.pipeline import read_metrics
from faceguise.tracking.runs import Tracker
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, arm_records, generator_records, pool_records, study_records


def run(workspace: Workspace, params: Params, name: str) -> None:
    """With a name, it logs just that method and its study, and promotes nothing."""
    preparation = Preparation.of(workspace)
    tags = {"data_hash": preparation.hash, "protocol": preparation.protocol}
    methods, studies = ([name], [name]) if name else (params.methods, params.studies)
    generators = generator_records(workspace, methods)
    records: dict[Path, Record] = {
        **generators,
        **pool_records(workspace, methods),
        **study_records(workspace, studies),
    }
    if not name:
        # The headline figures, which the next retraining is compared with. The page stays out: it shows faces.
        arm, figures = read_metrics(metrics_file := workspace.reports / "metrics.json")
        records[metrics_file] = Record("report", "pipeline", {"recommended": arm}, figures)
        records.update(arm_records(workspace, methods))
    with Tracker.open(workspace) as tracker:
        runs = {folder: tracker.log(record, folder, tags) for folder, record in records.items()}
        if not name:
            offer_generators(tracker, params, generators, runs)
            offer_adapted_arm(tracker, params, runs)
            offer_recogniser(tracker, params, tags)
