"""The images that each arm adds to the real photos."""

import pandas as pd

from faceguise.data.store import FaceSet
from faceguise.errors import FaceguiseError
from faceguise.filtering.verdicts import KEPT, Verdicts
from faceguise.workspace.layout import Workspace

FILTERED, REVIEWED = "-filtered", "-reviewed"


def judged_pool(workspace: Workspace, method: str) -> FaceSet:
    """A pool, with the automatic filter's scores and verdicts as columns."""
    pool = FaceSet.open(workspace.output("pools", method))
    path = workspace.output("filtered", method) / "scores.parquet"
    if not path.exists() or not (scores := pd.read_parquet(path)).id.equals(pool.table.id):
        raise FaceguiseError(f"The pool of {method} is not filtered yet. Run `dvc repro` first.")
    return FaceSet(pd.concat([pool.table, scores.drop(columns="id")], axis=1), pool.shards)


def pools_by_arm(workspace: Workspace, method: str) -> dict[str, FaceSet]:
    """A method that made nothing has no arms, and one that nobody reviewed has no reviewed arm."""
    pool = judged_pool(workspace, method)
    if not len(pool):
        return {}
    arms = {method: pool, method + FILTERED: pool.where(verdict=KEPT)}
    verdicts = pool.table.id.map(Verdicts(workspace.review, method).read())
    return arms | ({method + REVIEWED: pool[verdicts.eq(True)]} if verdicts.notna().any() else {})


def method_of_arm(arm: str) -> str:
    return arm.removesuffix(FILTERED).removesuffix(REVIEWED)
