"""Writes the report, and the metrics and plots that DVC shows."""

import pandas as pd

from faceguise.core.progress import say
from faceguise.files import write_json
from faceguise.photos.sheets import write_sheet
from faceguise.report.pipeline import Findings
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import (
    Preparation,
    arm_records,
    comparison_of,
    generator_records,
    pool_records,
    reviewed_images,
)


def run(workspace: Workspace, params: Params, name: str) -> None:
    findings = Findings(
        preparation=Preparation.of(workspace),
        variants=params.variants,
        files=pd.read_csv(workspace.faces / "manifest.csv", dtype=str, keep_default_na=False),
        comparison=comparison_of(workspace, params),
        generators=generator_records(workspace, params.methods),
        pools=pool_records(workspace, params.methods),
        arms=list(arm_records(workspace, params.methods).values()),
        reviews={method: reviewed_images(workspace, method) for method in params.methods},
    )
    findings.write_page(workspace.reports / "index.html")
    write_json(workspace.reports / "metrics.json", findings.metrics())
    write_sheet(workspace.reports / "arms.csv", ["arm", "accuracy"], findings.accuracy_rows())
    write_sheet(workspace.reports / "validation.csv", ["step", "kid", "generator"], findings.validation_rows())
    say("\n".join([*findings.advice(), f"The report is {workspace.reports / 'index.html'}"]))
