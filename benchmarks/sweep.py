"""Compares a sweep's winner with the defaults, on people whom the sweep never saw. See docs/benchmarks.md."""

import subprocess
import time
from pathlib import Path

import typer

from faceguise.core.tables import markdown_table, points
from faceguise.experiment.outcomes import Outcomes
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params
from faceguise.workspace.results import comparison_of, pool_record

REPOSITORY = Path(__file__).parents[1]
ARMS = {"composite": "composite-filtered", "recogniser": "overlay-filtered"}


def measured(workspace: Workspace) -> tuple[Outcomes, dict[str, float]]:
    subprocess.run(["dvc", "repro", "--quiet"], cwd=workspace.root, check=True)
    outcomes = comparison_of(workspace, Params.read(workspace.params)).outcomes.variants
    kids = {f"KID of {variant}": pool.kid for variant, pool in pool_record(workspace, "composite").details.items()}
    return outcomes, kids


def main(name: str, folder: Path, trials: int = 20):
    """NAME is composite or recogniser, with the demo's search space. FOLDER is a workspace, whose settings change."""
    workspace, arm = Workspace(folder.resolve()), ARMS[name]
    sweep = Params.read(REPOSITORY / "params.yaml").get(f"sweeps.{name}")
    edit_params(workspace.params, {f"sweeps.{name}": sweep, "recommendation.validation_people": False})
    before, kids_before = measured(workspace)
    start = time.perf_counter()
    subprocess.run(["faceguise", "sweep", name, "--trials", str(trials), "--apply"], cwd=folder, check=True)
    seconds = time.perf_counter() - start
    after, kids_after = measured(workspace)

    both = Outcomes(before.probes, {"defaults": before.correct[arm], "winner": after.correct[arm]})
    rows = [
        {"Settings": settings, "Accuracy": f"{both.mean(settings):.1%}"} | kids
        for settings, kids in (("defaults", kids_before), ("winner", kids_after))
    ]
    print(markdown_table(rows))
    print(f"The winner gains {points(both.gain('winner', 'defaults'))} points. The sweep took {seconds:.0f} s.")


if __name__ == "__main__":
    typer.run(main)
