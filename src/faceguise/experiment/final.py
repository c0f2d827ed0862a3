"""The recogniser that users take away: the recommended recipe, fitted on everyone."""

import shutil
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from faceguise.core.devices import most_workers
from faceguise.core.parallel import Task, run_tasks
from faceguise.core.records import EMBEDDER_FILE, GALLERY_FILE
from faceguise.experiment.arms import Arm
from faceguise.experiment.records import ArmRecord
from faceguise.faces.geometry import Crop
from faceguise.recognition.calibration import FEWEST_TO_CALIBRATE, Searches, summarised
from faceguise.recognition.classifier import fills_cores
from faceguise.recognition.embedders import Embedder, EmbedderSettings, embedder_name, load_embedder
from faceguise.recognition.facenet import write_embedder
from faceguise.recognition.gallery import Gallery
from faceguise.recognition.networks import Classifier
from faceguise.recognition.recogniser import COSINE_SCALE, fit_with_gallery
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.loop import Run

MOST_STRANGER_FACES = 3000


class _Embedding(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier.embed_views(images)


def fit_final(
    arm: Arm,
    settings: RecogniserSettings,
    crop: Crop,
    detector: str,
    files: Iterable[tuple[str, str]],
    folder: Path,
    seed: int,
) -> ArmRecord:
    """Write an embedder and a gallery, which `identify` reads as they are. `files` are for `Gallery.with_files`."""
    large = fills_cores(settings)
    tasks: list[Task[Any]] = [Task(partial(_fit_and_export, arm, settings, crop, folder, seed), multithreaded=large)]
    if not settings.pretrained and len(arm.faces.people) >= FEWEST_TO_CALIBRATE:
        tasks.append(Task(partial(_stranger_scores, arm, settings, seed), multithreaded=large))
    (record, gallery), *calibration = run_tasks(tasks, "Final recogniser", most_workers())
    gallery = replace(gallery.with_files(files), stranger_scores=next(iter(calibration), {}), detector=detector)
    gallery.embedder["settings"]["source"] = EMBEDDER_FILE  # beside the gallery, wherever the two are copied
    gallery.embedder["settings"]["border"] = "repeated"  # as in prepared faces
    gallery.save(folder / GALLERY_FILE)
    return record


def _fit_and_export(
    arm: Arm, settings: RecogniserSettings, crop: Crop, folder: Path, seed: int
) -> tuple[ArmRecord, Gallery]:
    recogniser = fit_with_gallery(arm.faces, settings, Run("Final recogniser", seed), arm.augment)
    assert recogniser.gallery
    params = settings.model_dump() | {"arm": arm.name, "images": len(arm.faces), "seed": seed}
    record = ArmRecord("recogniser", f"final: {arm.name}", params, recogniser.cost, recogniser.history.curves)
    path = folder / EMBEDDER_FILE
    if recogniser.network:
        write_embedder(_Embedding(recogniser.network), settings.size, "aligned" if crop == "aligned" else "box", path)
        embedder = Embedder(path, EmbedderSettings())
        record.people, record.metrics = arm.faces.people, embedder.cost
        return record, recogniser.gallery.made_by(embedder)
    pretrained = load_embedder(settings.embedder)
    shutil.copyfile(pretrained.path, path)
    record.details.embedder = embedder_name(settings.embedder)
    return record, recogniser.gallery.made_by(Embedder(path, pretrained.settings))


def _stranger_scores(arm: Arm, settings: RecogniserSettings, seed: int) -> dict[str, Searches]:
    """Training pushes known people apart, so they are no stand-ins for strangers. A twin is trained without some."""
    strangers = arm.faces.table.person.isin(arm.faces.people[::3])
    twin = fit_with_gallery(arm.faces[~strangers], settings, Run("Calibrating", seed), arm.augment)
    unknown = arm.faces[strangers].sample(MOST_STRANGER_FACES)
    scores = twin.logits(unknown) / COSINE_SCALE
    return {variant: summarised([scores[rows]]) for variant, rows in unknown.table.groupby("variant").indices.items()}
