"""From a folder of faces to a tuned embedder. It needs no labels."""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from pydantic import BaseModel, Field

from faceguise.api.enrolment import embedder_settings
from faceguise.api.generate import load_painter
from faceguise.core.devices import describe_device
from faceguise.core.names import PLAIN
from faceguise.core.progress import say, summary
from faceguise.core.records import EMBEDDER_FILE, FILE_NAME, Record
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import content_id, crop_photos
from faceguise.faces.detector import Detector, load_detector
from faceguise.faces.store import LANDMARK_COLUMNS, FaceSet, ShardWriter
from faceguise.files import digest, ignore_in_git
from faceguise.photos.catalog import NOT_A_PHOTO, Photo
from faceguise.photos.importer import Photos, labelled
from faceguise.recognition.embedders import EmbedderSettings, embedder_name
from faceguise.recognition.finetuning import Disguise, Lessons, embeddings_of, fine_tune
from faceguise.recognition.settings import TuningSettings
from faceguise.recognition.tunable import Tunable, load_tunable
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, paint_crop, plan
from faceguise.synthesis.training_data import painted
from faceguise.training.loop import Run

FEWEST_FACES = 40
_SIDE = 160  # of the crops that are painted


class AdaptSettings(TuningSettings):
    embedder: str | EmbedderSettings | None = Field(None, description="The one to tune, if not the default")
    variants: list[str] = Field(["mask", "mask", "sunglasses"], min_length=1, description="Repeat one to favour it")
    models: list[str] = Field([], description="Generators that paint them; the overlay paints the rest")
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
    network = load_tunable(base)
    ignore_in_git(out, EMBEDDER_FILE, FILE_NAME, ".resume-*")
    say(describe_device())
    with labelled(photos) as files, tempfile.TemporaryDirectory() as scratch:
        faces = _crops(files, Path(scratch), settings.most_faces, aligned, load_detector(detector))
        plain = faces.where(variant=PLAIN)
        checked = plain.sample(min(60, len(plain) // 5))
        lessons = Lessons.of(faces[~faces.table.id.isin(checked.table.id)], network)
        original = embeddings_of(network, checked)
        before = _simulated_scores(network, checked, original, painters, settings.variants)
        data_hash = digest(faces.table.id.tolist())
        labels = faces.table[["person", "variant"]].to_numpy().tolist()
        resume_from = out / f".resume-{digest(settings, embedder_name(base), data_hash, labels)}.safetensors"
        run = Run("Adapting", settings.seed, resume_from, save_every_s=60, large=True)
        history = fine_tune(network, lessons, settings, run, _disguise(painters, settings.variants))
        after = _simulated_scores(network, checked, original, painters, settings.variants)
        plain_cosine = float((embeddings_of(network, checked) * original).sum(1).mean())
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


def _simulated_scores(
    network: Tunable, faces: FaceSet, plain: np.ndarray, painters: list[Painter], variants: Sequence[str]
) -> dict[str, float]:
    """How close held-out faces stay to `plain` when painted. It shows that training worked, no more."""
    worn = {variant: embeddings_of(network, painted(painters, faces, variant)) for variant in sorted(set(variants))}
    return {f"simulated_cosine/{variant}": float((rows * plain).sum(1).mean()) for variant, rows in worn.items()}


def _disguise(painters: list[Painter], variants: Sequence[str]) -> Disguise:
    def paint(image: np.ndarray, landmarks: np.ndarray, seed: int) -> np.ndarray:
        return paint_crop(painters, image, landmarks, variants[seed % len(variants)], seed)[0]

    return paint
