"""The whole of `params.yaml`: checking it, and listing its keys."""

import json
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic import Field

from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.experiment.outcomes import ADAPTED, CONTROLS, PATCH
from faceguise.experiment.pools import PoolSettings
from faceguise.experiment.recommendation import RecommendationSettings
from faceguise.experiment.studies.study import STUDIES, study_class
from faceguise.faces.prepare import FaceSettings
from faceguise.faces.splits import SplitSettings
from faceguise.filtering.automatic import FilterSettings
from faceguise.filtering.verdicts import Verdicts
from faceguise.metrics.features import QualitySettings
from faceguise.recognition.settings import AdaptedArmSettings, RecogniserSettings
from faceguise.synthesis.method import method_class, method_names
from faceguise.tracking.settings import TrackingSettings
from faceguise.tuning.objectives import objective_of
from faceguise.tuning.settings import SweepSettings
from faceguise.workspace.inputs import method_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, validated
from faceguise.workspace.results import FILTERED, REVIEWED, method_of_arm


class AllSettings(Settings):
    """The whole of `params.yaml`."""

    seed: int = Field(ge=0, lt=2**63, description="Seed of every training and pool")
    variants: list[str] = Field(min_length=1, description="What to generate")
    launcher: str = Field(description="Put before the train and pool commands, such as a `torchrun` line")
    faces: FaceSettings
    split: SplitSettings
    methods: dict[str, dict[str, Any] | None] = Field(min_length=1, description="A block for each method to run")
    pool: PoolSettings
    filter: FilterSettings
    recogniser: RecogniserSettings
    adapt: AdaptedArmSettings = AdaptedArmSettings()
    recommendation: RecommendationSettings = RecommendationSettings()
    quality: QualitySettings
    tracking: TrackingSettings = TrackingSettings()
    studies: dict[str, dict[str, Any] | None] = Field(description="A block for each paper's experiment to run")
    sweeps: dict[str, SweepSettings] = Field({}, description="Searches for `faceguise sweep`")


def check_params(workspace: Workspace, params: Params) -> AllSettings:
    settings = validated(AllSettings, params.values)
    for name in params.methods:
        if unknown := set(method_of(workspace, params, name).variants or ()) - set(params.variants):
            raise FaceguiseError(
                f"params.yaml: methods.{name}.variants names {min(unknown)!r}, but `variants` does not."
            )
    for name in settings.studies:
        params.block(f"studies.{name}", study_class(name))
        if name not in params.methods:
            raise FaceguiseError(f"params.yaml: the study {name} needs {name} under `methods` too.")
    pool_arms = [method + ending for method in params.methods for ending in ("", FILTERED, REVIEWED)]
    arms = [*CONTROLS, *pool_arms]
    if settings.adapt.arm:
        _check_arm(workspace, "adapt.arm", settings.adapt.arm, pool_arms)
        arms += [settings.adapt.arm + ADAPTED, PATCH + ADAPTED]
    _check_arm(workspace, "recommendation.ship", settings.recommendation.ship, arms)
    for name, sweep in settings.sweeps.items():
        _check_arm(workspace, f"sweeps.{name}.arm", sweep.arm, arms)
        objective_of(workspace, params, name, sweep).check_space()
    return settings


def _check_arm(workspace: Workspace, key: str, arm: str | None, arms: Sequence[str]) -> None:
    if arm and arm not in arms:
        raise FaceguiseError(f"params.yaml: {key} is {arm!r}, which is not an arm. Choose from {', '.join(arms)}.")
    if arm and arm.endswith(REVIEWED) and not any(Verdicts(workspace.review, method_of_arm(arm)).read().values()):
        raise FaceguiseError(f"params.yaml: {key} is {arm!r}, but no image has been accepted in `faceguise review`.")


def every_key() -> Iterator[dict[str, str]]:
    """A row for each key that `params.yaml` may hold."""
    yield from _keys(AllSettings, "")
    for name in method_names():
        yield from _keys(method_class(name), f"methods.{name}.")
    for name in STUDIES:
        yield from _keys(study_class(name), f"studies.{name}.")
    yield from _keys(SweepSettings, "sweeps.NAME.")


def _keys(kind: type[Settings], prefix: str) -> Iterator[dict[str, str]]:
    for name, field in kind.model_fields.items():
        if field.description is None and isinstance(field.annotation, type) and issubclass(field.annotation, Settings):
            yield from _keys(field.annotation, f"{prefix}{name}.")
            continue
        default = field.default.model_dump(exclude_unset=True) if isinstance(field.default, Settings) else field.default
        yield {
            "Key": prefix + name,
            "Default": "" if field.is_required() else json.dumps(default),
            "Meaning": field.description or "",
        }
