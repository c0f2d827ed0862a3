"""In which galleries do paintings beat a flat patch? WORKSPACE has a pretrained recogniser. See docs/benchmarks.md."""

from pathlib import Path

import typer

from faceguise.core.tables import markdown_table, points
from faceguise.experiment.arms import ArmScorer, control_arm, pool_arm
from faceguise.experiment.outcomes import PATCH, Outcomes
from faceguise.faces.store import FaceSet
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.training_data import TrainingData
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import pools_by_arm, split_of


def main(folder: Path):
    workspace = Workspace(folder)
    params, split = Params.read(workspace.params), split_of(workspace)
    scorer = ArmScorer(split, params.block("recogniser", RecogniserSettings), params.seed)
    pools = {method: pools_by_arm(workspace, method)[f"{method}-filtered"] for method in ("overlay", "composite")}
    pools["composite, one painting"] = pools["composite"][~pools["composite"].table.source_id.duplicated()]
    pools["both"] = FaceSet.join([pools["overlay"], pools["composite"]])
    rows = []
    for title, real in (
        ("Every photo", split.gallery),
        ("One", split.gallery[~split.gallery.table.person.duplicated()]),
    ):
        arms = [control_arm(PATCH, real, TrainingData.of(split), params.variants)]
        arms += [pool_arm(name, real, pool.where(source_id=list(real.table.id))) for name, pool in pools.items()]
        variants = Outcomes.of([scorer.score(arm) for arm in arms]).variants
        rows.append({"Enrolled": title} | {name: points(variants.gain(name, PATCH)) for name in pools})
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
