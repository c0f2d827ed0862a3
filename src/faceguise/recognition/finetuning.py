"""Tuning a pretrained embedder so that a disguised face lands where the same face lands plain."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import torch
from torch.nn import functional as F

from faceguise.core.devices import autocast, device
from faceguise.core.names import PLAIN
from faceguise.faces.geometry import Face, cut
from faceguise.faces.store import FaceSet
from faceguise.recognition.settings import TuningSettings
from faceguise.recognition.tunable import Tunable
from faceguise.training.augment import Jitter
from faceguise.training.batches import from_pixels, resized
from faceguise.training.loop import History, Job, Run, Update, fit

ONE_PERSON = 0.6  # the least length of the mean embedding of one person's photos
_JITTER = Jitter(degrees=6, shift=0.03, zoom=0.08, brightness=0.15, flip=True)
_TEMPERATURE = 0.08
# From a plain crop, its landmarks and a seed to a disguised crop.
Disguise = Callable[[np.ndarray, np.ndarray, int], np.ndarray]


def _as_seen_by(network: Tunable, images: np.ndarray, landmarks: np.ndarray) -> torch.Tensor:
    frames = (Face.of_crop(images.shape[1], points).frame(network.crop) for points in landmarks)
    return from_pixels(np.stack([cut(image, frame, network.size) for image, frame in zip(images, frames, strict=True)]))


@torch.no_grad()
def embeddings_of(network: Tunable, faces: FaceSet) -> np.ndarray:
    batches = (_as_seen_by(network, some.images(), some.landmarks) for some in faces.batches(16))
    with autocast():
        return np.concatenate([network(batch).cpu() for batch in batches])


@dataclass(frozen=True)
class Lessons:
    """Faces, and where each should land: where the original embedder puts its person's plain photos."""

    faces: FaceSet
    targets: torch.Tensor

    @classmethod
    def of(cls, faces: FaceSet, network: Tunable) -> Lessons:
        """A variant is left out unless its person or the photo that it was made from is known."""
        plain = faces.where(variant=PLAIN)
        own = pd.DataFrame(embeddings_of(network, plain))
        means = own.groupby(plain.table.person).mean().drop("", errors="ignore")
        # A folder may be an album and no person. Its photos then have little in common, and their mean is short.
        means = means[np.linalg.norm(means, axis=1) > ONE_PERSON]
        sources = faces.table.get("source_id", faces.table.id).fillna(faces.table.id)
        of_source = own.groupby(plain.table.id).mean().reindex(sources).fillna(0).to_numpy()
        targets = of_source + means.reindex(faces.table.person).fillna(0).to_numpy()
        known = targets.any(1)
        return cls(faces[known], F.normalize(torch.tensor(targets[known], dtype=torch.float32, device=device())))


def fine_tune(
    network: Tunable, lessons: Lessons, settings: TuningSettings, run: Run, disguise: Disguise | None = None
) -> History:
    """With `disguise`, plain faces are painted afresh at each step. Without, the lessons hold the paintings."""
    original = [weights.detach().clone() for weights in network.parameters()]
    _, history = fit(lambda: _job(network, lessons, settings, disguise), run)
    # As in WiSE-FT (Wortsman et al., 2022). A few thousand faces also undo some of what millions have taught.
    with torch.no_grad():
        for tuned, before in zip(network.parameters(), original, strict=True):
            if tuned.requires_grad:
                tuned.lerp_(before, 1 - settings.strength)
    return history


def _job(network: Tunable, lessons: Lessons, settings: TuningSettings, disguise: Disguise | None) -> Job:
    optimiser = torch.optim.AdamW(network.parameter_groups(settings.rate), weight_decay=0, fused=True)
    faces, targets, landmarks = lessons.faces, lessons.targets, lessons.faces.landmarks
    is_plain, left_plain = (faces.table.variant == PLAIN).to_numpy(), round(settings.plain_share * settings.batch)
    plain = np.flatnonzero(is_plain)
    worn = np.arange(len(faces)) if disguise or is_plain.all() else np.flatnonzero(~is_plain)
    everyone = targets[plain.tolist()]

    def step(progress: float) -> Iterator[Update]:
        rows = np.concatenate([_drawn(plain, left_plain), _drawn(worn, settings.batch - left_plain)])
        images, wanted = faces.images(rows), targets[rows.tolist()]
        if disguise:
            for place in left_plain + np.flatnonzero(is_plain[rows[left_plain:]]):
                images[place] = disguise(images[place], landmarks[rows[place]], int(torch.randint(2**31, ())))
        embeddings = network(_degraded(_as_seen_by(network, images, landmarks[rows])))
        # A likeness to every other face too, so that people stay apart.
        likeness, wanted_likeness = ((vectors @ everyone.T).float() / _TEMPERATURE for vectors in (embeddings, wanted))
        contrast = F.cross_entropy(likeness, wanted_likeness.softmax(1))
        yield optimiser, {"cosine": 1 - (embeddings * wanted).sum(1).mean(), "contrast": 0.1 * contrast}

    return Job(network, [optimiser], step, settings.steps)


def _drawn(rows: np.ndarray, count: int) -> np.ndarray:
    return rows[torch.randint(len(rows), (count,)).numpy()]


def _degraded(batch: torch.Tensor) -> torch.Tensor:
    batch, size = _JITTER(batch), batch.shape[-1]
    small = int(torch.randint(size // 4, 3 * size // 4, ()))
    batch[::3] = resized(resized(batch[::3], small), size)  # small, soft faces
    batch[::5] = batch[::5].mean(1, keepdim=True)  # and grey ones
    return batch
