"""Training a network from scratch to name the people in some faces."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.core.devices import autocast, device, torch_threads
from faceguise.core.parallel import thread_map
from faceguise.faces.store import FaceSet
from faceguise.metrics.cost import LARGE_STEP_GMAC, count_cost
from faceguise.recognition.networks import NETWORKS, Classifier
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.augment import Augment
from faceguise.training.batches import Bank, from_pixels
from faceguise.training.loop import History, Job, Run, Update, fit, warm_cosine


def train_classifier(
    faces: FaceSet, settings: RecogniserSettings, run: Run, augment: Augment
) -> tuple[Classifier, History]:
    return fit(lambda: classifier_job(faces, settings, augment), replace(run, large=is_large(settings)))


def classifier_cost(settings: RecogniserSettings, people: int = 100) -> dict[str, float]:
    """Counted on the meta device, which needs no memory for weights."""
    with torch.device("meta"):
        network = NETWORKS[settings.model](people, settings.size, settings.width)
        return count_cost(network, torch.zeros(1, 3, settings.size, settings.size))


def is_large(settings: RecogniserSettings) -> bool:
    return not settings.pretrained and classifier_cost(settings)["gmac"] * settings.batch > LARGE_STEP_GMAC


def fills_cores(settings: RecogniserSettings) -> bool:
    """A large network trains on every core, and a pretrained one embeds on every core."""
    return settings.pretrained or is_large(settings)


def in_batches(network: Callable[[Tensor], Tensor], faces: FaceSet, size: int) -> np.ndarray:
    @torch.no_grad()
    def outputs(batch: FaceSet) -> np.ndarray:
        with autocast():
            return network(from_pixels(batch.images(), size)).float().cpu().numpy()

    with torch_threads(1):
        return np.concatenate(list(thread_map(outputs, faces.batches(64))))


def balanced_rows(faces: FaceSet) -> Callable[[int], Tensor]:
    """Draws people equally often, and each person's variants equally often, whatever the pool's size."""
    table = faces.table
    photos = table.groupby(["person", "variant"]).person.transform("size")
    variants = table.groupby("person").variant.transform("nunique")
    edges = torch.tensor((1 / photos / variants).to_numpy(float)).cumsum(0).to(device())

    def draw(count: int) -> Tensor:
        places = torch.rand(count, device=device()) * edges[-1]
        return torch.searchsorted(edges, places).clamp(max=len(edges) - 1)

    return draw


class Plateau(nn.Module):
    """Cuts the rate when the loss has not fallen for a while. A module, so that it is checkpointed."""

    CUT = 0.8
    SMOOTHING = 0.1  # the newest loss's share of the running mean
    FIRST_LOSS = 10.0  # above any that training starts with

    factor: Tensor
    loss: Tensor
    lowest_loss: Tensor
    steps_waited: Tensor

    def __init__(self, patience: int) -> None:
        super().__init__()
        self.patience = patience
        self.register_buffer("factor", torch.tensor(1.0))
        self.register_buffer("loss", torch.tensor(self.FIRST_LOSS))
        self.register_buffer("lowest_loss", torch.tensor(self.FIRST_LOSS))
        self.register_buffer("steps_waited", torch.tensor(0))

    def note(self, loss: Tensor) -> None:
        self.loss += self.SMOOTHING * (loss - self.loss)
        self.steps_waited += 1
        # No branches, so that a GPU can replay it.
        fell = self.loss < self.lowest_loss
        stalled = ~fell & (self.steps_waited >= self.patience)
        self.lowest_loss.clamp_(max=self.loss)
        self.factor *= torch.where(stalled, self.CUT, 1)
        self.steps_waited *= ~(fell | stalled)

    def rate(self, progress: float) -> float:
        return float(self.factor)


def classifier_job(faces: FaceSet, settings: RecogniserSettings, augment: Augment) -> Job[Classifier]:
    network = NETWORKS[settings.model](len(faces.people), settings.size, settings.width)
    network.evens_light = settings.even_light
    sample = from_pixels(faces.sample(256).images()).cpu()
    network.mean, network.deviation = sample.mean((0, 2, 3))[:, None, None], sample.std((0, 2, 3))[:, None, None] + 1e-3
    bank, draw = Bank(faces, settings.size), balanced_rows(faces)
    labels = torch.from_numpy(np.searchsorted(faces.people, faces.table.person.to_numpy(str))).to(device())
    optimiser = (
        torch.optim.AdamW(network.parameters(), settings.rate, weight_decay=0.05, fused=True)
        if settings.optimiser == "adam"
        else torch.optim.SGD(network.parameters(), settings.rate, momentum=0.5, fused=True)
    )
    plateau = Plateau(max(10, settings.steps // 20))

    def step(progress: float) -> Iterator[Update]:
        rows = draw(settings.batch)
        loss = F.cross_entropy(network(augment(bank[rows])), labels[rows], label_smoothing=0.1)
        yield optimiser, {"cross-entropy": loss}
        if settings.schedule == "plateau":
            plateau.note(loss.detach())

    rate = plateau.rate if settings.schedule == "plateau" else warm_cosine
    return Job(network, [optimiser], step, settings.steps, [plateau], rate, replayable=bank.on_device)
