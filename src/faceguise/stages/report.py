"""Writes the report, and the metrics and plots that DVC shows."""

import pandas as pd

from faceguise.data.sheets import write_sheet
from faceguise.data.store import FaceSet
from faceguise.files import read_json, write_json
from faceguise.progress import say
from faceguise.report.pipeline import Findings
from faceguise.workflows.comparison import compare_arms
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import records_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    generators, pools, arms = (records_of(workspace, params, kind) for kind in ("generators", "filtered", "arms"))
    findings = Findings(
        about=read_json(workspace.faces / "about.json"),
        variants=params.variants,
        faces=FaceSet.open(workspace.faces).table,
        skipped=pd.read_csv(workspace.faces / "manifest.csv", usecols=["reason"], keep_default_na=False).reason,
        comparison=compare_arms(list(arms.values())),
        generators=list(generators.values()),
        pools=pools,
        arms=list(arms.values()),
    )
    findings.write_page(workspace.reports / "index.html")
    write_json(workspace.reports / "metrics.json", findings.metrics())
    write_sheet(workspace.reports / "arms.csv", ["arm", "accuracy"], findings.accuracy_rows())
    write_sheet(workspace.reports / "validation.csv", ["step", "kid", "generator"], findings.validation_rows())
    say("\n".join([*findings.verdict(), f"The report is {workspace.reports / 'index.html'}"]))
