"""Reading what the stages have written. Results of methods that are switched off may linger, and are passed over."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd
from pydantic import BaseModel

from faceguise.core.records import Record
from faceguise.errors import FaceguiseError
from faceguise.experiment.comparison import Comparison, compare_arms
from faceguise.experiment.recommendation import RecommendationSettings
from faceguise.experiment.records import ArmRecord, GeneratorRecord, PoolRecord, StudyRecord
from faceguise.faces.geometry import Crop
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.files import read_json, write_json
from faceguise.filtering.verdicts import KEPT, Verdicts
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

FILTERED, REVIEWED = "-filtered", "-reviewed"
SCORES_FILE = "scores.parquet"


class Preparation(BaseModel):
    """What is known of the prepared faces as a whole."""

    demo: bool
    hash: str
    protocol: str
    crop: Crop

    @classmethod
    def of(cls, workspace: Workspace) -> Preparation:
        return cls.model_validate(read_json(workspace.faces / "about.json"))

    def save(self, workspace: Workspace) -> None:
        write_json(workspace.faces / "about.json", self.model_dump())


def split_of(workspace: Workspace) -> Split:
    return Split.open(workspace.faces)


def _records[Kind: Record](
    workspace: Workspace, kind: type[Kind], output: str, names: Iterable[str]
) -> dict[Path, Kind]:
    return {folder: record for name in names for folder, record in kind.under(workspace.output(output, name)).items()}


def generator_records(workspace: Workspace, methods: Iterable[str]) -> dict[Path, GeneratorRecord]:
    return _records(workspace, GeneratorRecord, "generators", methods)


def pool_records(workspace: Workspace, methods: Iterable[str]) -> dict[Path, PoolRecord]:
    return _records(workspace, PoolRecord, "filtered", methods)


def pool_record(workspace: Workspace, method: str) -> PoolRecord:
    return PoolRecord.load(workspace.output("filtered", method))


def arm_records(workspace: Workspace, methods: Iterable[str]) -> dict[Path, ArmRecord]:
    return _records(workspace, ArmRecord, "arms", ["controls", *methods, workspace.adapted_arms.name])


def study_records(workspace: Workspace, studies: Iterable[str]) -> dict[Path, StudyRecord]:
    return _records(workspace, StudyRecord, "studies", studies)


def comparison_of(workspace: Workspace, params: Params) -> Comparison:
    records = list(arm_records(workspace, params.methods).values())
    return compare_arms(records, params.block("recommendation", RecommendationSettings))


def with_scores(pool: FaceSet, scores: pd.DataFrame) -> FaceSet:
    return FaceSet(pd.concat([pool.table, scores], axis=1), pool.shards)


def filtered_pool(workspace: Workspace, method: str) -> FaceSet:
    """A pool, with the automatic filter's scores and verdicts as columns."""
    pool = FaceSet.open(workspace.output("pools", method))
    path = workspace.output("filtered", method) / SCORES_FILE
    if not path.exists() or not (scores := pd.read_parquet(path)).id.equals(pool.table.id):
        raise FaceguiseError(f"The pool of {method} is not filtered yet. Run `dvc repro` first.")
    return with_scores(pool, scores.drop(columns="id"))


def pools_by_arm(workspace: Workspace, method: str) -> dict[str, FaceSet]:
    """The images that each of a method's arms adds. An arm that would add none is no arm."""
    pool = filtered_pool(workspace, method)
    accepted = pool.table.id.map(Verdicts(workspace.review, method).read()).eq(True)
    arms = {method: pool, method + FILTERED: pool.where(verdict=KEPT), method + REVIEWED: pool[accepted]}
    return {name: images for name, images in arms.items() if len(images)}


def reviewed_images(workspace: Workspace, method: str) -> pd.DataFrame:
    """The rows of a pool that have a person's verdict, with the column `accepted`."""
    table = FaceSet.open(workspace.output("pools", method)).table.drop_duplicates("id")
    return table.assign(accepted=table.id.map(Verdicts(workspace.review, method).read())).dropna(subset="accepted")


def method_of_arm(arm: str) -> str:
    return arm.removesuffix(FILTERED).removesuffix(REVIEWED)
