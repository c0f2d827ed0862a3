"""The recogniser that users take away: the recommended recipe, fitted on everyone."""

import shutil
from dataclasses import replace
from pathlib import Path

from torch import Tensor, nn

from faceguise.data.geometry import Crop
from faceguise.data.store import FaceSet
from faceguise.recognition.calibration import Searches, summarised
from faceguise.recognition.embedders import Embedder, EmbedderSettings, load_embedder
from faceguise.recognition.facenet import write_embedder
from faceguise.recognition.gallery import FEWEST_TO_CALIBRATE, Gallery
from faceguise.recognition.networks import Classifier
from faceguise.recognition.recogniser import RecogniserSettings, fit_recogniser, in_batches
from faceguise.records import EMBEDDER_FILE, GALLERY_FILE, Record
from faceguise.training.loop import Run
from faceguise.workflows.arms import Arm

STEPS_PER_PERSON = 15


class _Embedding(nn.Module):
    def __init__(self, classifier: Classifier) -> None:
        super().__init__()
        self.classifier = classifier

    def forward(self, images: Tensor) -> Tensor:
        return self.classifier.embed(images)


def fit_final(arm: Arm, settings: RecogniserSettings, crop: Crop, folder: Path, seed: int) -> Record:
    """Write an embedder and a gallery, which `identify` reads as they are."""
    faces, path = arm.faces, folder / EMBEDDER_FILE
    settings = settings.model_copy(update={"steps": max(settings.steps, STEPS_PER_PERSON * len(faces.people))})
    record = Record("recogniser", f"final: {arm.name}", settings.model_dump() | {"arm": arm.name})
    if settings.pretrained:
        embedder = load_embedder(settings.embedder)
        shutil.copyfile(embedder.path, path)
        embedder = Embedder(path, settings.embedder)
    else:
        recogniser = fit_recogniser(faces, settings, Run("Final recogniser", seed), arm.augment)
        assert recogniser.network
        write_embedder(_Embedding(recogniser.network), settings.size, "aligned" if crop == "aligned" else "box", path)
        record.people = faces.people
        record.curves, embedder = recogniser.history.curves, Embedder(path, EmbedderSettings())
    gallery = Gallery.of(embedder, faces.table.person, faces.table.variant, embedder.embed_faces(faces))
    if not settings.pretrained and len(faces.people) >= FEWEST_TO_CALIBRATE:
        gallery = replace(gallery, stranger_scores=_stranger_scores(arm, settings, embedder, seed))
    gallery.embedder["settings"]["source"] = EMBEDDER_FILE  # beside the gallery, wherever the two are copied
    gallery.save(folder / GALLERY_FILE)
    record.metrics = embedder.cost
    return record


def _stranger_scores(arm: Arm, settings: RecogniserSettings, embedder: Embedder, seed: int) -> dict[str, Searches]:
    """Training pushes known people apart, so they are no stand-ins for strangers. A twin is trained without some."""
    strangers = arm.faces.people[::3]
    unknown = arm.faces.where(person=strangers).sample(3000)
    known: FaceSet = arm.faces[~arm.faces.table.person.isin(strangers)]
    twin = fit_recogniser(known, settings, Run("Calibrating", seed), arm.augment).network
    assert twin
    gallery = Gallery.of(
        embedder, known.table.person, known.table.variant, in_batches(twin.embed, known, settings.size)
    )
    scores = gallery.scores(in_batches(twin.embed, unknown, settings.size))
    return {variant: summarised([scores[rows]]) for variant, rows in unknown.table.groupby("variant").indices.items()}
