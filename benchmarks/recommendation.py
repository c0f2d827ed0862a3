"""How good the advice is, from the outcomes that finished workspaces have stored. See docs/benchmarks.md."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import typer

from faceguise.core.tables import markdown_table
from faceguise.experiment.outcomes import Outcomes
from faceguise.experiment.recommendation import recommend, synthesis_helps
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import comparison_of


def top_arm(outcomes: Outcomes, default: str, lead: float = 0) -> str:
    """The most accurate arm, if it leads the default by more than `lead`."""
    variants = outcomes.variants
    top = max(variants.correct, key=variants.mean)
    return top if variants.mean(top) > variants.mean(default) + lead else default


def top_by_person(outcomes: Outcomes, default: str) -> str:
    """Each person counts once, however many photos they have."""
    variants = outcomes.variants
    by_probe = pd.DataFrame({arm: correct.mean(0) for arm, correct in variants.correct.items()})
    accuracy = by_probe.groupby(variants.probes.person.to_numpy()).mean().mean()
    return accuracy.idxmax() if accuracy.max() > accuracy[default] else default


RULES = {
    "Ours": recommend,
    "Top arm": top_arm,
    "A 5-point lead": partial(top_arm, lead=0.05),
    "By person": top_by_person,
}


def shortfalls(outcomes: Outcomes, default: str, rounds: int) -> dict[str, float]:
    """Each rule's points behind the best arm, when half of the people choose and the other half score."""
    random, people = np.random.default_rng(0), outcomes.variants.people
    chosen, every_arm = {name: [] for name in RULES}, []
    for _ in range(rounds):
        left_out = outcomes.probes.person.isin(random.permutation(people)[: len(people) // 2])
        scored = outcomes[left_out].variants
        for name, rule in RULES.items():
            chosen[name].append(scored.mean(rule(outcomes[~left_out], default)))
        every_arm.append([scored.mean(arm) for arm in scored.correct])
    best = np.mean(every_arm, 0).max()
    return {name: 100 * (best - np.mean(scores)) for name, scores in chosen.items()}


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
