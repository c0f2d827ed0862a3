"""Fitting a recogniser to some training faces: a network that names them, or an embedder with their gallery."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import torch

from faceguise.core.names import PLAIN
from faceguise.faces.store import FaceSet
from faceguise.recognition.classifier import classifier_cost, in_batches, train_classifier
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.gallery import Gallery
from faceguise.recognition.networks import Classifier
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.augment import POOL_JITTER, Augment, unchanged
from faceguise.training.batches import from_pixels, to_pixels
from faceguise.training.loop import History, Run

AUGMENTED_COPIES = 4  # of each plain photo, in a pretrained embedder's gallery
COSINE_SCALE = 20  # turns a gallery's scores into logits


@dataclass(frozen=True)
class Recogniser:
    people: Sequence[str]
    logits: Callable[[FaceSet], np.ndarray]  # a row per face, a column per person
    network: Classifier | None = None
    gallery: Gallery | None = None
    history: History = field(default_factory=History)
    cost: dict[str, float] = field(default_factory=dict)

    def test(self, faces: FaceSet) -> tuple[np.ndarray, np.ndarray]:
        """Whether each face is named correctly, and the probability given to the right name."""
        if not len(faces):
            return np.zeros(0, bool), np.zeros(0)
        chances = torch.tensor(self.logits(faces)).softmax(1).numpy()
        truth = faces.table.person.to_numpy(str)[:, None] == np.array(self.people)
        return truth[np.arange(len(faces)), chances.argmax(1)], (chances * truth).sum(1)


def fit_recogniser(
    faces: FaceSet, settings: RecogniserSettings, run: Run, augment: Augment = POOL_JITTER
) -> Recogniser:
    """A network that names people by its last layer, as in the papers. A pretrained one has only a gallery."""
    if settings.pretrained:
        return fit_with_gallery(faces, settings, run, augment)
    network, history = train_classifier(faces, settings, run, augment)

    def logits(probes: FaceSet) -> np.ndarray:
        return in_batches(network, probes, settings.size)

    return Recogniser(faces.people, logits, network, None, history, classifier_cost(settings, len(faces.people)))


def fit_with_gallery(
    faces: FaceSet, settings: RecogniserSettings, run: Run, augment: Augment = POOL_JITTER
) -> Recogniser:
    """An embedder and a gallery, which is what `identify` reads. Arms are both scored and shipped this way."""
    embed: Callable[[FaceSet], np.ndarray]
    if settings.pretrained:
        embedder = load_embedder(settings.embedder)
        network, history, cost, embed = None, History(), embedder.cost, embedder.embed_faces
        faces = _with_copies(faces, augment, run.seed)
    else:
        steps = max(settings.steps, settings.steps_per_person * len(faces.people))
        network, history = train_classifier(faces, settings.model_copy(update={"steps": steps}), run, augment)
        cost = classifier_cost(settings, len(faces.people))
        embed = partial(in_batches, network.embed_views, size=settings.size)
    gallery = replace(Gallery.of(faces.table.person, faces.table.variant, embed(faces)), centred=settings.pretrained)

    def logits(probes: FaceSet) -> np.ndarray:
        return COSINE_SCALE * gallery.scores(embed(probes))

    return Recogniser(gallery.people, logits, network, gallery, history, cost)


def _with_copies(faces: FaceSet, augment: Augment, seed: int) -> FaceSet:
    """A gallery can't be augmented on the fly. Arms that exist only to augment add copies instead."""
    if augment in (POOL_JITTER, unchanged):
        return faces
    torch.manual_seed(seed)
    again = FaceSet.join([faces.where(variant=PLAIN)] * AUGMENTED_COPIES)
    copies = np.concatenate([to_pixels(augment(from_pixels(some.images()))).cpu() for some in again.batches(64)])
    return FaceSet.join([faces, FaceSet.of(copies, again.table.assign(variant="augmented"))])
