"""Trains and scores the recognisers of one method's arms, or of the controls."""

from pathlib import Path

from faceguise.experiment.arms import Arm, ArmScorer, SeedResult, pool_arm
from faceguise.experiment.outcomes import CONTROLS
from faceguise.pipeline.plans import Plan
from faceguise.recognition.settings import RecogniserSettings
from faceguise.workspace.inputs import arm_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import generator_records, pools_by_arm, split_of


def plan(workspace: Workspace, params: Params, name: str, folder: Path) -> Plan:
    scorer = ArmScorer(split_of(workspace), params.block("recogniser", RecogniserSettings), params.seed)
    arms = _arms(workspace, params, name, scorer)
    generators = generator_records(workspace, [name]).values()
    # Where a filter removed nothing, two arms are the same, and one training serves both.
    trained_as = {arm.name: next(other for other in arms if other.same_recipe(arm)) for arm in arms}
    tasks = [(arm.name, task) for arm in arms if trained_as[arm.name] is arm for task in scorer.tasks(arm)]

    def finish(results: list[SeedResult]) -> None:
        for arm in arms:
            seeds = [
                seed for (owner, _), seed in zip(tasks, results, strict=True) if owner == trained_as[arm.name].name
            ]
            record = scorer.record(arm, seeds)
            record.details.validation_chose = any(found.details.validation_chose for found in generators)
            record.save(folder / arm.name)

    return Plan([task for _, task in tasks], finish)


def _arms(workspace: Workspace, params: Params, name: str, scorer: ArmScorer) -> list[Arm]:
    real = scorer.split.gallery
    if name == "controls":
        return [arm_of(workspace, params, control, real) for control in CONTROLS]
    arms = [pool_arm(arm, real, pool) for arm, pool in pools_by_arm(workspace, name).items()]
    # With no tested person at all, the arms stay, so that the default one can be shipped.
    return [arm for arm in arms if len(arm.faces) > len(real) or not len(real)]
