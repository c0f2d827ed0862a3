"""Tuning an embedder so that a disguised face lands where the same face lands plain. It needs no labels."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from pydantic import BaseModel, Field
from torch.nn import functional as F

from faceguise.api.enrolment import embedder_settings
from faceguise.api.generate import load_painter
from faceguise.core.devices import autocast, describe_device, device
from faceguise.core.names import PLAIN
from faceguise.core.progress import say, summary
from faceguise.core.records import EMBEDDER_FILE, FILE_NAME, Record
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import content_id, crop_photos
from faceguise.faces.detector import Detector, load_detector
from faceguise.faces.geometry import Face, cut
from faceguise.faces.store import LANDMARK_COLUMNS, FaceSet, ShardWriter
from faceguise.files import digest, ignore_in_git
from faceguise.photos.catalog import NOT_A_PHOTO, Photo
from faceguise.photos.importer import Photos, labelled
from faceguise.recognition.embedders import EmbedderSettings, embedder_name
from faceguise.recognition.tunable import Tunable, load_tunable
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, paint_crop, plan
from faceguise.synthesis.training_data import painted
from faceguise.training.augment import Jitter
from faceguise.training.batches import from_pixels, resized
from faceguise.training.loop import Job, Run, Update, fit

FEWEST_FACES = 40
ONE_PERSON = 0.6  # the least length of the mean embedding of one person's photos
_SIDE = 160  # of the crops that are painted
_JITTER = Jitter(degrees=6, shift=0.03, zoom=0.08, brightness=0.15, flip=True)
_TEMPERATURE = 0.08


class AdaptSettings(Settings):
    embedder: str | EmbedderSettings | None = Field(None, description="The one to tune, if not the default")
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
    photos: Photos,
    out: str | Path,
    settings: AdaptSettings = AdaptSettings(),
    aligned: bool = False,
    detector: str | Path | None = None,
) -> AdapterRecord:
    """Write `out/embedder.onnx` and its record."""
    _refuse_to_overwrite(out := Path(out))
    painters = [*map(load_painter, settings.models), Overlay()]
    for variant in settings.variants:
        plan(painters, variant)
    base = embedder_settings(settings.embedder)
    network = load_tunable(base).to(device()).to(memory_format=torch.channels_last)
    ignore_in_git(out, EMBEDDER_FILE, FILE_NAME, ".resume-*")
    say(describe_device())
    with labelled(photos) as files, tempfile.TemporaryDirectory() as scratch:
        faces = _crops(files, Path(scratch), settings.most_faces, aligned, load_detector(detector))
        plain = faces.where(variant=PLAIN)
        checked = plain.sample(min(60, len(plain) // 5))
        lessons = Lessons.of(faces[~faces.table.id.isin(checked.table.id)], network)
        original = _embeddings(network, checked)
        before = _simulated_scores(network, checked, original, painters, settings.variants)
        data_hash = digest(faces.table.id.tolist())
        labels = faces.table[["person", "variant"]].to_numpy().tolist()
        resume_from = out / f".resume-{digest(settings, embedder_name(base), data_hash, labels)}.safetensors"
        run = Run("Adapting", settings.seed, resume_from, save_every_s=60, large=True)
        network, history = fit(lambda: _job(network, lessons, painters, settings), run)
        after = _simulated_scores(network, checked, original, painters, settings.variants)
        plain_cosine = float((_embeddings(network, checked) * original).sum(1).mean())
    network.write(out / EMBEDDER_FILE)
    metrics = {f"{name}_before": value for name, value in before.items()} | after
    metrics |= {"plain_cosine": plain_cosine, "training_s": history.seconds, "faces": len(lessons.faces)}
    params = settings.model_dump() | {"embedder": embedder_name(base)}
    people = sorted({photo.person for photo in files} - {""})
    record = AdapterRecord(
        "adapter", "adapted embedder", params, metrics, history.curves, people, AdapterDetails(data_hash=data_hash)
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


def _crops(files: Sequence[Photo], folder: Path, most: int, aligned: bool, detector: Detector) -> FaceSet:
    # A photo needs no name here, so one that the layout can't label is still used.
    files = [photo if photo.skipped == NOT_A_PHOTO else replace(photo, skipped="") for photo in files]
    files = [files[row] for row in sorted(np.random.default_rng(0).permutation(len(files))[:most])]
    writer, rows, reasons = ShardWriter(folder), [], []
    for photo, crop in zip(files, crop_photos(files, "none" if aligned else "box", _SIDE, detector), strict=True):
        reasons.append(str(crop) if isinstance(crop, UnusablePhoto) else "")
        if not isinstance(crop, UnusablePhoto):
            place = writer.add(crop.image) | dict(zip(LANDMARK_COLUMNS, crop.landmarks.flat, strict=True))
            rows.append(place | {"id": content_id(crop.image), "person": photo.person, "variant": photo.variant})
    say(f"Files: {summary(reasons)}.")
    if sum(row["variant"] == PLAIN for row in rows) < FEWEST_FACES:
        raise FaceguiseError(f"Adapting needs at least {FEWEST_FACES} plain faces, and thousands to work well.")
    writer.finish(pd.DataFrame(rows))
    return FaceSet.open(folder)


def _as_seen_by(network: Tunable, images: np.ndarray, landmarks: np.ndarray) -> torch.Tensor:
    frames = (Face.of_crop(_SIDE, points).frame(network.crop) for points in landmarks)
    return from_pixels(np.stack([cut(image, frame, network.size) for image, frame in zip(images, frames, strict=True)]))


@torch.no_grad()
def _embeddings(network: Tunable, faces: FaceSet) -> np.ndarray:
    with autocast():
        return np.concatenate([network(_as_seen_by(network, b.images(), b.landmarks)).cpu() for b in faces.batches(16)])


@dataclass(frozen=True)
class Lessons:
    """Faces, and where each should land: where the original embedder puts its person's plain photos."""

    faces: FaceSet
    targets: torch.Tensor

    @classmethod
    def of(cls, faces: FaceSet, network: Tunable) -> Lessons:
        plain = faces.where(variant=PLAIN)
        own = _embeddings(network, plain)
        means = pd.DataFrame(own).groupby(plain.table.person).mean().drop("", errors="ignore")
        # A folder may be an album and no person. Its photos then have little in common, and their mean is short.
        means = means[np.linalg.norm(means, axis=1) > ONE_PERSON]
        shared = means.reindex(plain.table.person).fillna(0).to_numpy()
        real = faces[(faces.table.variant != PLAIN) & faces.table.person.isin(means.index)]
        targets = np.concatenate([own + shared, means.loc[real.table.person].to_numpy()])
        return cls(
            FaceSet.join([plain, real]), F.normalize(torch.tensor(targets, dtype=torch.float32, device=device()))
        )


def _simulated_scores(
    network: Tunable, faces: FaceSet, plain: np.ndarray, painters: list[Painter], variants: Sequence[str]
) -> dict[str, float]:
    """How close held-out faces stay to `plain` when painted. It shows that training worked, no more."""
    worn = {variant: _embeddings(network, painted(painters, faces, variant)) for variant in sorted(set(variants))}
    return {f"simulated_cosine/{variant}": float((rows * plain).sum(1).mean()) for variant, rows in worn.items()}


def _job(network: Tunable, lessons: Lessons, painters: list[Painter], settings: AdaptSettings) -> Job:
    optimiser = torch.optim.AdamW(network.parameter_groups(settings.rate), weight_decay=0, fused=True)
    faces, targets, left_plain = lessons.faces, lessons.targets, round(settings.plain_share * settings.batch)
    landmarks, paintable = faces.landmarks, (faces.table.variant == PLAIN).to_numpy()

    def step(progress: float) -> Iterator[Update]:
        rows = torch.randint(len(faces), (settings.batch,)).numpy()
        seeds, images = torch.randint(2**31, (settings.batch,)).tolist(), faces.images(rows)
        for place in left_plain + np.flatnonzero(paintable[rows[left_plain:]]):
            variant = settings.variants[seeds[place] % len(settings.variants)]
            images[place] = paint_crop(painters, images[place], landmarks[rows[place]], variant, seeds[place])[0]
        batch = _JITTER(_as_seen_by(network, images, landmarks[rows]))
        small = int(torch.randint(network.size // 4, 3 * network.size // 4, ()))
        batch[::3] = resized(resized(batch[::3], small), network.size)  # small, soft faces
        batch[::5] = batch[::5].mean(1, keepdim=True)  # and grey ones
        embeddings = network(batch)
        # A likeness to every other face too, so that people stay apart.
        wanted = (targets[rows] @ targets.T / _TEMPERATURE).float().softmax(1)
        contrast = F.cross_entropy((embeddings @ targets.T).float() / _TEMPERATURE, wanted)
        yield optimiser, {"cosine": 1 - (embeddings * targets[rows]).sum(1).mean(), "contrast": 0.1 * contrast}

    return Job(network, [optimiser], step, settings.steps)
