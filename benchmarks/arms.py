"""Each arm of finished workspaces, and its paired gain over the flat patch. See docs/benchmarks.md."""

from pathlib import Path

import typer

from faceguise.core.tables import markdown_table, percent, points
from faceguise.experiment.outcomes import ADAPTED, PATCH
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import comparison_of


def main(folders: list[Path]):
    for workspace in map(Workspace, folders):
        comparison = comparison_of(workspace, Params.read(workspace.params))
        variants = comparison.outcomes.variants
        rows = [
            {
                "Arm": arm,
                "Real variants": percent(scores.variants),
                "Plain": percent(scores.plain),
                "Over the patch": points(variants.gain(arm, PATCH + ADAPTED * arm.endswith(ADAPTED))),
                "Over none": points(variants.gain(arm, "none")),
            }
            for arm, scores in comparison.arms.items()
        ]
        print(f"{workspace.root.name}: {len(variants)} probes, {comparison.recommended} is recommended")
        print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
