"""Stops a run that can't work, before any training."""

from faceguise.core.devices import describe_device
from faceguise.core.names import PLAIN
from faceguise.core.progress import say
from faceguise.errors import FaceguiseError
from faceguise.experiment.pools import eligible
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.files import write_text
from faceguise.pipeline.parameters import check_params
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.settings import RecogniserSettings
from faceguise.recognition.tunable import load_tunable
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData
from faceguise.tuning.objectives import Objective, objective_of
from faceguise.workspace.creation import is_example_sweep
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation, split_of


def run(workspace: Workspace, params: Params, name: str) -> None:
    settings, split = check_params(workspace, params), split_of(workspace)
    _check_people(split)
    data = TrainingData.of(split)
    for variant in params.variants:
        eligible(split.sources, variant, settings.pool)
        if variant == PLAIN or not (data.learnable_as(variant) or "external" in params.methods):
            raise FaceguiseError(_nothing_teaches(variant, split))
    for recogniser in (settings.recogniser, settings.filter.judge):
        if recogniser.pretrained and (size := load_embedder(recogniser.embedder).size) > data.size:
            say(f"The embedder takes {size} px, and sees enlarged {data.size} px crops. Raise faces.size.")
    if settings.adapt.arm:
        _check_adaptable(workspace, settings.recogniser)
    for name, sweep in settings.sweeps.items():
        _check_sweep(objective_of(workspace, params, name, sweep))
    say(describe_device())
    write_text(workspace.work / "checked", "The parameters and the photos suit each other.\n")


def _check_adaptable(workspace: Workspace, recogniser: RecogniserSettings) -> None:
    if not recogniser.pretrained:
        raise FaceguiseError("params.yaml: adapt.arm tunes a pretrained recogniser. Set recogniser.model to embedder.")
    if not Params.read(workspace.root / "dvc.yaml").get("stages.adapt"):
        raise FaceguiseError("dvc.yaml has no adapt stage. Delete it, and `faceguise init .` writes today's.")
    load_tunable(recogniser.embedder)


def _check_sweep(objective: Objective) -> None:
    """Mending the split later would retrain everything. But a sweep that only came as an example stops no run."""
    if not (obstacle := objective.obstacle()):
        return
    if not (is_example_sweep(objective.params, objective.name) or Preparation.of(objective.workspace).demo):
        raise FaceguiseError(f"{obstacle} To run without it, delete sweeps.{objective.name} from params.yaml.")
    say(obstacle)


def _check_people(split: Split) -> None:
    if len(people := split.sources.people) < 2:
        raise FaceguiseError(
            f"Found plain photos of {len(people)} people, and recognition needs at least 2. "
            "Put each person's photos in data/<person>/. See work/faces/manifest.csv for what was skipped."
        )
    if not len(split.sources.where(role=["donor", "enrolled"])):
        raise FaceguiseError("Everyone drew the validation role. Set split.validation to 0, or add people.")
    if len(split.probes) + len(split.missed) and len(split.gallery.people) < 2:
        raise FaceguiseError(
            "Fewer than 2 tested people have plain photos, so a test would mean nothing. "
            "Add people, lower split.donors, or give roles in photos.csv."
        )


def _nothing_teaches(variant: str, split: Split) -> str:
    if len(FaceSet.join([split.probes, split.unused]).where(variant=variant)):
        return (
            f"Only people who are tested show the variant {variant!r}, so nobody can teach it. Add strangers' photos "
            f"to data/_examples/{variant}/, make one of them a donor in photos.csv, or take it out of `variants`."
        )
    return (
        f"params.yaml lists the variant {variant!r}, but no photo shows it, and the overlay draws only "
        f"{', '.join(Overlay.variants)}. Fix its name, or add photos to data/_examples/{variant}/."
    )
