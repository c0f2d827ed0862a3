"""A workspace's adapted arms: the one that `adapt.arm` names, and its control."""

from functools import partial
from pathlib import Path

from faceguise.core.devices import most_workers
from faceguise.core.fingerprints import fingerprint
from faceguise.core.parallel import Task, run_tasks
from faceguise.experiment.adaptation import Adapted
from faceguise.experiment.arms import ArmScorer
from faceguise.experiment.outcomes import ADAPTED, PATCH
from faceguise.experiment.records import ArmRecord
from faceguise.faces.splits import Split
from faceguise.files import digest
from faceguise.recognition.embedders import embedder_name
from faceguise.recognition.settings import AdaptedArmSettings, RecogniserSettings
from faceguise.training.loop import Run
from faceguise.workspace.inputs import arm_of
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import split_of


def score_adapted_arms(workspace: Workspace, params: Params, folder: Path) -> None:
    """Each gets a subfolder with its embedder and its record."""
    names = [params.get("adapt.arm"), PATCH]
    tasks = [Task(partial(_score_resumably, workspace, params, name, folder / (name + ADAPTED))) for name in names]
    used = run_tasks(tasks, "Adapting", most_workers())
    # These stay, since any pool's change reruns the stage, and most leave these images as they were.
    for stale in set(used[0].parent.glob("*.safetensors")) - set(used):
        stale.unlink()


def _score_resumably(workspace: Workspace, params: Params, name: str, folder: Path) -> Path:
    """Returns its checkpoint, whose name changes with all that shapes the training."""
    split, embedder = split_of(workspace), params.block("recogniser", RecogniserSettings).embedder
    images = arm_of(workspace, params, name, split.training).faces.digest()
    key = digest(images, embedder, embedder_name(embedder), params.get("adapt"), params.seed, fingerprint(__name__))
    checkpoint = workspace.scratch / "adapt" / f"{key}.safetensors"
    run = Run(f"Adapting on {name}", params.seed, checkpoint, save_every_s=60)
    score_adapted(workspace, params, name, split, run, folder).save(folder)
    return checkpoint


def score_adapted(workspace: Workspace, params: Params, name: str, split: Split, run: Run, folder: Path) -> ArmRecord:
    """Tune on all that models may learn from, donors' real variants too. Then score the arm's usual gallery."""
    settings, tuning = params.block("recogniser", RecogniserSettings), params.block("adapt", AdaptedArmSettings)
    adapted = Adapted.fit(settings, tuning, arm_of(workspace, params, name, split.training).faces, run, folder)
    arm = arm_of(workspace, params, name + ADAPTED, split.gallery)
    return adapted.noted_in(ArmScorer(split, adapted.recogniser, params.seed).score(arm))
