"""How good the advice is, from the outcomes that finished workspaces have stored. See docs/benchmarks.md."""

from pathlib import Path

import numpy as np
import typer

from faceguise.core.tables import markdown_table
from faceguise.experiment.outcomes import Outcomes
from faceguise.experiment.recommendation import recommend, synthesis_helps
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import comparison_of


def shortfalls(outcomes: Outcomes, default: str, rounds: int) -> dict[str, float]:
    """Half of the people choose, and the other half score the choice and every arm."""
    random, people = np.random.default_rng(0), outcomes.variants.people
    chosen, every_arm = [], []
    for _ in range(rounds):
        left_out = outcomes.probes.person.isin(random.permutation(people)[: len(people) // 2])
        scored = outcomes[left_out].variants
        chosen.append(scored.mean(recommend(outcomes[~left_out], default)))
        every_arm.append([scored.mean(arm) for arm in scored.correct])
    return {
        "Behind the best arm": 100 * (np.mean(every_arm, 0).max() - np.mean(chosen)),
        "Behind each half's own best": 100 * (np.max(every_arm, 1).mean() - np.mean(chosen)),
    }


def false_claims(outcomes: Outcomes, default: str, rounds: int) -> float:
    """Each person's outcomes are dealt to the arms at random, so that no arm is truly better than another."""
    random, variants, claims = np.random.default_rng(0), outcomes.variants, 0
    stacked = np.stack(list(variants.correct.values()))
    for _ in range(rounds):
        shuffled = stacked.copy()
        for rows in variants.probes.groupby("person").indices.values():
            shuffled[..., rows] = random.permutation(stacked[..., rows])
        null = Outcomes(variants.probes, dict(zip(variants.correct, shuffled, strict=True)))
        claims += synthesis_helps(null, recommend(null, default))
    return claims / rounds


def main(workspaces: list[Path], rounds: int = 500):
    rows = []
    for folder in workspaces:
        comparison = comparison_of(Workspace(folder), Params.read(folder / "params.yaml"))
        outcomes, variants = comparison.outcomes, comparison.outcomes.variants
        best = max(variants.correct, key=variants.mean)
        row = {"Workspace": folder.name, "People": len(variants.people), "Photos": len(variants)}
        row["Recommended"] = f"{comparison.recommended}, {variants.mean(comparison.recommended):.1%}"
        row["Best"] = f"{best}, {variants.mean(best):.1%}"
        row |= shortfalls(outcomes, comparison.default, rounds)
        row["False claims"] = f"{false_claims(outcomes, comparison.default, rounds):.1%}"
        rows.append(row)
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
