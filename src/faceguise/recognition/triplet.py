"""A FaceNet-style embedder, trained from scratch with the triplet loss."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from faceguise.core.devices import device
from faceguise.faces.store import FaceSet
from faceguise.recognition.classifier import is_large
from faceguise.recognition.networks import NETWORKS, Classifier
from faceguise.recognition.settings import RecogniserSettings
from faceguise.training.batches import Bank
from faceguise.training.loop import Job, Run, Update, fit

MARGIN = 0.2
_PER_PERSON = 4


def fit_triplet_embedder(faces: FaceSet, settings: RecogniserSettings, run: Run) -> Classifier:
    """Use its `embed`. It sees `faces` with no further augmentation."""

    def build() -> Job[Classifier]:
        network = NETWORKS[settings.model](1, settings.size, settings.width)
        optimiser = torch.optim.Adam(network.body.parameters(), settings.rate, fused=True)
        bank, owner = Bank(faces, settings.size), np.searchsorted(faces.people, faces.table.person.to_numpy(str))
        by_person = torch.tensor(owner.argsort(stable=True), device=device())
        counts = torch.tensor(np.bincount(owner), device=device())
        firsts, people_per_step = counts.cumsum(0) - counts, max(2, settings.batch // _PER_PERSON)

        def step(progress: float) -> Iterator[Update]:
            people = torch.randperm(len(counts), device=device())[:people_per_step].repeat_interleave(_PER_PERSON)
            photos = (torch.rand(len(people), device=device()) * counts[people]).long()
            embeddings = network.embed(bank[by_person[firsts[people] + photos]])
            distance, same = 2 - 2 * (embeddings @ embeddings.T).float(), people[:, None] == people
            # Every anchor, positive and negative in the batch, averaged over those that break the margin.
            shortfall = F.relu(distance[:, :, None] - distance[:, None] + MARGIN) * (same[:, :, None] & ~same[:, None])
            yield optimiser, {"triplet": shortfall.sum() / (shortfall > 0).sum().clamp(min=1)}

        return Job(network, [optimiser], step, settings.steps, replayable=bank.on_device)

    return fit(build, replace(run, large=is_large(settings)))[0]
