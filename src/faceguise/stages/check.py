"""Stops a run that can't work, before any training."""

import json
from collections.abc import Iterator
from typing import Any

from pydantic import Field

from faceguise.data.prepare import FaceSettings
from faceguise.data.splits import Split, SplitSettings
from faceguise.errors import FaceguiseError
from faceguise.files import write_text
from faceguise.filtering.pools import FilterSettings
from faceguise.metrics.features import QualitySettings
from faceguise.names import PLAIN
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.settings import Settings
from faceguise.studies.study import STUDIES, study_class
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import method_class, method_names
from faceguise.synthesis.overlay import Overlay
from faceguise.tracking.settings import TrackingSettings
from faceguise.tuning.settings import SweepSettings
from faceguise.workflows.pools import PoolSettings, eligible
from faceguise.workspace.inputs import method_of, split_of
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
            raise FaceguiseError(
                f"params.yaml: methods.{name}.variants names {min(unknown)!r}, but `variants` does not."
            )
    for name in settings.studies:
        params.block(f"studies.{name}", study_class(name))
        if name not in params.methods:
            raise FaceguiseError(f"params.yaml: the study {name} needs {name} under `methods` too.")
    return settings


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
