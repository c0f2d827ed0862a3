"""Fitting a recogniser to one arm's training faces: a network from scratch, or a gallery of a pretrained one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.data.store import FaceSet
from faceguise.devices import autocast, device
from faceguise.metrics.cost import count_cost
from faceguise.names import PLAIN
from faceguise.recognition.embedders import EmbedderSettings, load_embedder
from faceguise.recognition.gallery import Gallery
from faceguise.recognition.networks import NETWORKS, Classifier
from faceguise.settings import Settings
from faceguise.training.augment import LIGHT, unchanged
from faceguise.training.batches import Bank, from_pixels, to_pixels
from faceguise.training.loop import History, Job, Run, Update, fit, warm_cosine

Augment = Callable[[Tensor], Tensor]


class RecogniserSettings(Settings):
    PRESETS: ClassVar = {
        "disguise-paper": {
            "model": "squeezenet",
            "size": 224,
            "steps": 3000,
            "batch": 64,
            "rate": 3e-4,
            "schedule": "plateau",
        },
        "single-photo-paper": {
            "model": "single_photo_cnn",
            "size": 256,
            "width": 32,
            "steps": 3000,
            "rate": 0.01,
            "optimiser": "sgd",
        },
        "mask-paper": {"model": "mask_cnn", "size": 80, "width": 64, "steps": 6000, "batch": 5, "rate": 1e-3},
        "vgg-paper": {"model": "vgg16", "size": 112, "width": 64, "steps": 5000, "batch": 64, "rate": 1e-4},
    }

    preset: Literal["disguise-paper", "single-photo-paper", "mask-paper", "vgg-paper"] | None = Field(
        None, description="A paper's recogniser at its published size"
    )
    model: Literal["cnn", "squeezenet", "single_photo_cnn", "mask_cnn", "vgg16", "embedder"] = Field(
        "cnn", description="A network to train, or `embedder` for a pretrained one"
    )
    embedder: EmbedderSettings = Field(
        EmbedderSettings(),
        description="The pretrained one: source, size, crop, mean, deviation and channels",
    )
    seeds: int = Field(3, ge=1, le=50, description="Trainings of each arm")
    steps: int = Field(500, ge=1, description="Training steps, the same in every arm")
    batch: int = Field(32, ge=2, description="Faces in a step")
    size: int = Field(48, ge=16, le=512, description="Side of the network's input")
    width: int = Field(16, ge=2, le=256, description="Channels of its first layer")
    rate: float = Field(0.004, gt=0, description="Learning rate")
    even_light: bool = Field(False, description="Divide each face by its local brightness first")
    optimiser: Literal["adam", "sgd"] = Field("adam", description="`sgd` has a momentum of 0.5")
    schedule: Literal["cosine", "plateau"] = Field("cosine", description="`plateau` cuts the rate by a fifth")

    @property
    def pretrained(self) -> bool:
        return self.model == "embedder"


@dataclass(frozen=True)
class Recogniser:
    people: Sequence[str]
    logits: Callable[[FaceSet], np.ndarray]  # a row per face, a column per person
    network: Classifier | None = None
    history: History = field(default_factory=History)
    cost: dict[str, float] = field(default_factory=dict)

    def judge(self, faces: FaceSet, among: Sequence[str] | None = None) -> tuple[np.ndarray, np.ndarray]:
        """Whether each face is named correctly, and the probability given to the right name."""
        if not len(faces):
            return np.zeros(0, bool), np.zeros(0)
        allowed = np.isin(self.people, self.people if among is None else among)
        chances = torch.tensor(np.where(allowed, self.logits(faces), -np.inf)).softmax(1).numpy()
        truth = faces.table.person.to_numpy(str)[:, None] == np.array(self.people)
        return truth[np.arange(len(faces)), chances.argmax(1)], (chances * truth).sum(1)


def fit_recogniser(faces: FaceSet, settings: RecogniserSettings, run: Run, augment: Augment = LIGHT) -> Recogniser:
    if settings.pretrained:
        return _fit_gallery(faces, settings.embedder, augment, run.seed)
    network, history = fit(lambda: _job(faces, settings, augment), run)
    cost = count_cost(network, torch.zeros(1, 3, settings.size, settings.size, device=device()))
    return Recogniser(faces.people, lambda probes: in_batches(network, probes, settings.size), network, history, cost)


@torch.no_grad()
def in_batches(network: Callable[[Tensor], Tensor], faces: FaceSet, size: int) -> np.ndarray:
    with autocast():
        return np.concatenate([network(from_pixels(b.images(), size)).float().cpu() for b in faces.batches(64)])


def balanced_rows(faces: FaceSet) -> Callable[[int], Tensor]:
    """Draws people equally often, and each person's variants equally often, whatever the pool's size."""
    table = faces.table
    photos = table.groupby(["person", "variant"]).person.transform("size")
    variants = table.groupby("person").variant.transform("nunique")
    edges = torch.tensor((1 / photos / variants).to_numpy(float)).cumsum(0)
    return lambda count: torch.searchsorted(edges, torch.rand(count) * edges[-1]).clamp(max=len(edges) - 1)


class Plateau(nn.Module):
    """Cuts the rate by a fifth when the loss has not fallen for a while. A module, so that it is checkpointed."""

    def __init__(self, patience: int) -> None:
        super().__init__()
        self.patience = patience
        self.state: Tensor
        self.register_buffer("state", torch.tensor([1.0, 10.0, 10.0, 0.0]))

    def note(self, loss: float) -> None:
        factor, smooth, best, waited = self.state.tolist()
        smooth += 0.1 * (loss - smooth)
        waited = 0 if smooth < best else waited + 1
        factor *= 0.8 if waited >= self.patience else 1
        self.state.copy_(torch.tensor([factor, smooth, min(best, smooth), waited % self.patience]))

    def rate(self, progress: float) -> float:
        return float(self.state[0])


def _job(faces: FaceSet, settings: RecogniserSettings, augment: Augment) -> Job[Classifier]:
    network = NETWORKS[settings.model](len(faces.people), settings.size, settings.width)
    network.evens_light = settings.even_light
    sample = from_pixels(faces.sample(256).images()).cpu()
    network.mean, network.deviation = sample.mean((0, 2, 3))[:, None, None], sample.std((0, 2, 3))[:, None, None] + 1e-3
    bank, draw = Bank(faces, settings.size), balanced_rows(faces)
    labels = torch.from_numpy(np.searchsorted(faces.people, faces.table.person.to_numpy(str))).to(device())
    optimiser: Any = (
        torch.optim.AdamW(network.parameters(), settings.rate, weight_decay=0.05, fused=True)
        if settings.optimiser == "adam"
        else torch.optim.SGD(network.parameters(), settings.rate, momentum=0.5)
    )
    plateau = Plateau(max(10, settings.steps // 20))

    def step(progress: float) -> Iterator[Update]:
        rows = draw(settings.batch)
        loss = F.cross_entropy(network(augment(bank[rows])), labels[rows], label_smoothing=0.1)
        yield optimiser, {"cross-entropy": loss}
        if settings.schedule == "plateau":
            plateau.note(loss.item())

    rate = plateau.rate if settings.schedule == "plateau" else warm_cosine
    return Job(network, [optimiser], step, settings.steps, [plateau], rate)


def _fit_gallery(faces: FaceSet, settings: EmbedderSettings, augment: Augment, seed: int) -> Recogniser:
    """A gallery can't be augmented on the fly. The controls that exist only to augment add copies instead."""
    embedder = load_embedder(settings)
    if set(faces.table.variant) == {PLAIN} and augment not in (LIGHT, unchanged):
        torch.manual_seed(seed)
        again = FaceSet.join([faces] * 4)
        copies = np.concatenate([to_pixels(augment(from_pixels(b.images()))).cpu() for b in again.batches(64)])
        faces = FaceSet.join([faces, FaceSet.of(copies, again.table.assign(variant="augmented"))])
    gallery = Gallery.of(embedder, faces.table.person, faces.table.variant, embedder.embed_faces(faces))
    return Recogniser(
        gallery.people, lambda probes: 20 * gallery.scores(embedder.embed_faces(probes)), cost=embedder.cost
    )
