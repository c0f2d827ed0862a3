"""Stops a run that can't work, before any training."""

from typing import Any

from pydantic import Field

from faceguise.data.prepare import FaceSettings
from faceguise.data.splits import Split, SplitSettings
from faceguise.errors import FaceguiseError
from faceguise.files import write_text
from faceguise.filtering.pools import FilterSettings
from faceguise.metrics.features import QualitySettings
from faceguise.names import PLAIN
from faceguise.progress import say
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.settings import Settings
from faceguise.stages.inputs import method_of, split_of
from faceguise.studies.study import study_class
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.overlay import Overlay
from faceguise.tracking.settings import TrackingSettings
from faceguise.tuning.settings import SweepSettings
from faceguise.workflows.pools import PoolSettings, eligible
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, validated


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
    quality: QualitySettings
    tracking: TrackingSettings = TrackingSettings()
    studies: dict[str, dict[str, Any] | None] = Field(description="A block for each paper's experiment to run")
    sweeps: dict[str, SweepSettings] = Field({}, description="Searches for `faceguise sweep`")


def check_params(workspace: Workspace, params: Params) -> AllSettings:
    settings = validated(AllSettings, params.values)
    for name in params.methods:
        if unknown := set(method_of(workspace, params, name).variants or ()) - set(params.variants):
            raise FaceguiseError(f"params.yaml: methods.{name}.variants names {min(unknown)!r}, but `variants` does not.")
    for name in settings.studies:
        params.block(f"studies.{name}", study_class(name))
    return settings


def run(workspace: Workspace, params: Params, name: str) -> None:
    settings, split = check_params(workspace, params), split_of(workspace)
    _check_people(split)
    lessons = Lessons.of(split)
    for variant in params.variants:
        eligible(split.sources, variant, settings.pool)
        if variant == PLAIN or not (lessons.lessons_for(variant) or "external" in params.methods):
            raise FaceguiseError(_nothing_teaches(variant, split))
    for recogniser in (settings.recogniser, settings.filter.judge):
        if recogniser.pretrained:
            load_embedder(recogniser.embedder)
    if settings.filter.judge.pretrained and settings.filter.judge.embedder == settings.recogniser.embedder:
        say("The filter's judge is also the recogniser, if that is pretrained. The report flags the filtered arms.")
    write_text(workspace.work / "checked", "The parameters and the photos suit each other.\n")


def _check_people(split: Split) -> None:
    if len(people := split.sources.people) < 2:
        raise FaceguiseError(
            f"Found plain photos of {len(people)} people, and recognition needs at least 2. "
            "Put each person's photos in data/<person>/. See work/faces/manifest.csv for what was skipped."
        )
    if not len(split.sources.where(role=["donor", "enrolled"])):
        raise FaceguiseError("Everyone drew the validation role. Set split.validation to 0, or add people.")
    if len(split.test_probes) and len(split.gallery.where(role="enrolled").people) < 2:
        raise FaceguiseError(
            "Fewer than 2 enrolled people have plain photos, so a test would mean nothing. "
            "Add people, lower split.donors, or give roles in photos.csv."
        )


def _nothing_teaches(variant: str, split: Split) -> str:
    if len(split.test_probes.where(variant=variant)) + len(split.validation_probes.where(variant=variant)):
        return (
            f"Only people who are tested show the variant {variant!r}, so nobody can teach it. Add strangers' photos "
            f"to data/_examples/{variant}/, make one of them a donor in photos.csv, or take it out of `variants`."
        )
    return (
        f"params.yaml lists the variant {variant!r}, but no photo shows it, and the overlay draws only "
        f"{', '.join(Overlay.variants)}. Fix its name, or add photos to data/_examples/{variant}/."
    )
