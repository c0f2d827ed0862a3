"""The job that CI runs when photos, parameters or code have changed."""

import os
import tempfile
from pathlib import Path

from faceguise.core.tables import markdown_table
from faceguise.report.pipeline import read_metrics
from faceguise.tracking.runs import Tracker, safe_key
from faceguise.workspace import repository
from faceguise.workspace.creation import create_workspace
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import edit_params
from faceguise.workspace.versioning import catch_up, version_of


def retrain(workspace: Workspace, main_branch: str) -> str:
    """Reproduce, and return a comparison with the last published run. It holds no faces and no names."""
    with Tracker.open(workspace) as tracker:
        before = tracker.latest_metrics("report")
    has_remote = bool(repository.dvc(workspace, "remote", "list", capture=True).strip())
    publishes = repository.run(workspace, ["git", "branch", "--show-current"], capture=True).strip() == main_branch
    if has_remote and version_of(workspace):
        repository.dvc(workspace, "fetch", "data.dvc")
    catch_up(workspace)
    # Off the main branch it stops short of `register`, the only stage that changes what others use.
    repository.dvc(workspace, "repro", *["--pull"] * has_remote, *([] if publishes else ["report", "final"]))
    if publishes and has_remote:
        repository.dvc(workspace, "push", "--run-cache")

    arm, now = read_metrics(workspace.reports / "metrics.json")
    rows = [
        {
            "Metric": key,
            "Before": (old := before.get(safe_key(key))),
            "Now": value,
            "Change": None if old is None else value - old,
        }
        for key, value in now.items()
    ]
    outcome = (
        "Runs are logged, and models were offered for promotion."
        if publishes
        else f"Only {main_branch} pushes and promotes."
    )
    baseline = "" if before else " No earlier run was found to compare with."
    return f"## Retraining\n\nThe recommended arm is {arm}. {outcome}{baseline}\n\n{markdown_table(rows)}\n"


def retrain_demo() -> str:
    """The same job on the demo's photos. It leaves the workspace and any team server alone."""
    os.environ.pop("MLFLOW_TRACKING_URI", None)
    with tempfile.TemporaryDirectory() as scratch:
        workspace = create_workspace(Path(scratch))
        edit_params(workspace.params, {"variants": ["glasses", "mask"]})
        return retrain(workspace, "main") + "\nThis is the demo, on the ORL faces. Nothing was kept.\n"
