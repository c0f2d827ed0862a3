"""Tuning FaceNet so that a disguised face lands where the same face lands plain. It needs no labels."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, Field
from torch import nn
from torch.nn import functional as F

from faceguise.api.generate import load_painter
from faceguise.core.devices import autocast, describe_device, device
from faceguise.core.progress import say, summary
from faceguise.core.records import EMBEDDER_FILE, FILE_NAME, Record
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import content_id, crop_photos
from faceguise.faces.geometry import Face, cut
from faceguise.faces.store import LANDMARK_COLUMNS, FaceSet, ShardWriter
from faceguise.files import digest, ignore_in_git
from faceguise.photos.catalog import list_files, scan
from faceguise.recognition import facenet
from faceguise.recognition.embedders import FACENET, facenet_weights
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, paint_crop, plan
from faceguise.synthesis.training_data import painted
from faceguise.training.augment import Jitter
from faceguise.training.batches import from_pixels, resized
from faceguise.training.loop import Job, Run, Update, fit

FEWEST_FACES = 40
_JITTER = Jitter(degrees=6, shift=0.03, zoom=0.08, brightness=0.15, flip=True)
_TEMPERATURE = 0.08


class AdaptSettings(Settings):
    embedder: str = Field(FACENET, description="`facenet` or a FaceNet weights file")
    variants: list[str] = Field(["mask", "mask", "sunglasses"], min_length=1, description="Repeat one to favour it")
    models: list[str] = Field([], description="Generators that paint them; the overlay paints the rest")
    steps: int = Field(900, ge=1, description="Training steps")
    batch: int = Field(16, ge=2, description="Faces in a step")
    rate: float = Field(1e-4, gt=0, description="Learning rate")
    plain_share: float = Field(0.25, ge=0, lt=1, description="Share of each batch left plain, against forgetting")
    most_faces: int = Field(4000, ge=FEWEST_FACES, description="Photos beyond this many are left out")
    seed: int = Field(0, description="Seed of every random draw")


class AdapterDetails(BaseModel):
    data_hash: str = ""


@dataclass
class AdapterRecord(Record):
    details: AdapterDetails = field(default_factory=AdapterDetails)


def adapt(
    photos: str | Path, out: str | Path, settings: AdaptSettings = AdaptSettings(), aligned: bool = False
) -> AdapterRecord:
    """Write `out/embedder.onnx` and its record."""
    photos, out = Path(photos), Path(out)
    _refuse_to_overwrite(out)
    if settings.embedder.lower().endswith(".onnx"):
        raise FaceguiseError("An ONNX embedder can't be trained. Give `facenet` or a FaceNet weights file.")
    people = sorted({photo.person for photo in scan(photos)} - {""})
    painters = [*map(load_painter, settings.models), Overlay()]
    for variant in settings.variants:
        plan(painters, variant)
    ignore_in_git(out, EMBEDDER_FILE, FILE_NAME, ".resume-*")
    say(describe_device())
    network = facenet.for_tuning(facenet.load_facenet(facenet_weights(settings.embedder)))
    network.to(device()).to(memory_format=torch.channels_last)
    with tempfile.TemporaryDirectory() as scratch:
        faces = _crops(photos, Path(scratch), settings.most_faces, aligned)
        held_out = np.random.default_rng(0).permutation(len(faces)) < min(60, len(faces) // 5)
        checked, taught = faces[held_out], faces[~held_out]
        targets = torch.from_numpy(_embeddings(network, taught)).to(device())
        before = _simulated_scores(network, checked, painters, settings.variants)
        resume_from = out / f".resume-{digest(settings, faces.table.id.tolist())}.safetensors"
        run = Run("Adapting", settings.seed, resume_from, save_every_s=60, large=True)
        network, history = fit(lambda: _job(network, taught, targets, painters, settings), run)
        after = _simulated_scores(network, checked, painters, settings.variants)
    facenet.write_embedder(network, facenet.SIZE, "stretched", out / EMBEDDER_FILE)
    metrics = {f"{name}_before": value for name, value in before.items()} | after
    metrics |= {"training_s": history.seconds, "faces": len(taught)}
    details = AdapterDetails(data_hash=digest(faces.table.id.tolist()))
    record = AdapterRecord(
        "adapter", "adapted FaceNet", settings.model_dump(), metrics, history.curves, people, details
    )
    record.save(out)
    resume_from.unlink(missing_ok=True)
    return record


def _refuse_to_overwrite(out: Path) -> None:
    """Only an earlier adaptation is replaced."""
    with suppress(FaceguiseError, OSError, ValueError):
        if Record.load(out).kind == "adapter":
            return
    if taken := [out / name for name in (EMBEDDER_FILE, FILE_NAME) if (out / name).exists()]:
        raise FaceguiseError(f"{taken[0]} was not written by `adapt`, and would be lost. Choose a new folder.")


def _crops(photos: Path, folder: Path, most: int, aligned: bool) -> FaceSet:
    files = list_files(photos)
    files = [files[row] for row in sorted(np.random.default_rng(0).permutation(len(files))[:most])]
    writer, rows, reasons = ShardWriter(folder), [], []
    for crop in crop_photos(files, "none" if aligned else "box", facenet.SIZE):
        reasons.append(str(crop) if isinstance(crop, UnusablePhoto) else "")
        if not isinstance(crop, UnusablePhoto):
            place = writer.add(crop.image) | dict(zip(LANDMARK_COLUMNS, crop.landmarks.flat, strict=True))
            rows.append(place | {"id": content_id(crop.image), "person": ""})
    say(f"Files: {summary(reasons)}.")
    if len(rows) < FEWEST_FACES:
        raise FaceguiseError(f"Adapting needs at least {FEWEST_FACES} faces, and thousands to work well.")
    writer.finish(pd.DataFrame(rows))
    return FaceSet.open(folder)


def _as_facenet_sees(images: np.ndarray, landmarks: np.ndarray) -> torch.Tensor:
    frames = (Face.of_crop(facenet.SIZE, points).frame("stretched") for points in landmarks)
    return from_pixels(np.stack([cut(image, frame, facenet.SIZE) for image, frame in zip(images, frames, strict=True)]))


@torch.no_grad()
def _embeddings(network: nn.Module, faces: FaceSet) -> np.ndarray:
    with autocast():
        return np.concatenate(
            [network(_as_facenet_sees(b.images(), b.landmarks)).float().cpu() for b in faces.batches(32)]
        )


def _simulated_scores(
    network: nn.Module, faces: FaceSet, painters: list[Painter], variants: Sequence[str]
) -> dict[str, float]:
    """How close held-out faces stay to themselves when painted. It shows that training worked, no more."""
    plain = _embeddings(network, faces)
    return {
        f"simulated_cosine/{variant}": float(
            (_embeddings(network, painted(painters, faces, variant)) * plain).sum(1).mean()
        )
        for variant in sorted(set(variants))
    }


def _job(
    network: nn.Module, faces: FaceSet, targets: torch.Tensor, painters: list[Painter], settings: AdaptSettings
) -> Job:
    tuned = [weights for weights in network.parameters() if weights.requires_grad]
    optimiser = torch.optim.AdamW(tuned, settings.rate, weight_decay=0, fused=True)
    landmarks, plain = faces.landmarks, round(settings.plain_share * settings.batch)

    def step(progress: float) -> Iterator[Update]:
        network.eval()  # no dropout
        rows, seeds = torch.randint(len(faces), (settings.batch,)), torch.randint(2**31, (settings.batch,)).tolist()
        images = faces.images(rows.numpy())
        for place in range(plain, settings.batch):
            variant = settings.variants[seeds[place] % len(settings.variants)]
            images[place] = paint_crop(painters, images[place], landmarks[rows[place]], variant, seeds[place])[0]
        batch = _JITTER(_as_facenet_sees(images, landmarks[rows.numpy()]))
        batch[::3] = resized(resized(batch[::3], int(torch.randint(40, 120, ()))), facenet.SIZE)  # small, soft faces
        batch[::5] = batch[::5].mean(1, keepdim=True)  # and grey ones
        embeddings = network(batch).float()
        # A likeness to every other face too, so that people stay apart.
        wanted = (targets[rows] @ targets.T / _TEMPERATURE).float().softmax(1)
        yield (
            optimiser,
            {
                "cosine": 1 - (embeddings * targets[rows]).sum(1).mean(),
                "contrast": 0.1 * F.cross_entropy((embeddings @ targets.T).float() / _TEMPERATURE, wanted),
            },
        )

    return Job(network, [optimiser], step, settings.steps)
