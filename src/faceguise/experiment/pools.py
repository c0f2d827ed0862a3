"""Making a pool: every plain training photo, painted in every variant."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from faceguise.core import ranks
from faceguise.core.parallel import thread_map
from faceguise.core.progress import track
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError
from faceguise.faces.cropping import content_id
from faceguise.faces.geometry import cut, invert, paste
from faceguise.faces.store import USER_COLUMN, FaceSet, ShardWriter
from faceguise.files import seed_from
from faceguise.photos.sheets import write_sheet
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.painter import Painter, can_paint, paint_crop

MANIFEST_COLUMNS = ["id", "source", "person", "variant", "seed"]
POOL_COLUMNS = ["source_id", "seed"]
Image = tuple[dict[str, Any], np.ndarray]  # a table row and its pixels


class PoolSettings(Settings):
    per_photo: int = Field(4, ge=1, le=1000, description="Images of each variant from each plain photo")
    only: dict[str, dict[str, str]] = Field({}, description="Limit a variant to rows with these `photos.csv` values")


def eligible(sources: FaceSet, variant: str, settings: PoolSettings) -> FaceSet:
    for part in {variant, *variant.split("+")}:
        for column, value in settings.only.get(part, {}).items():
            if USER_COLUMN + column not in sources.table:
                raise FaceguiseError(f"pool.only names the column {column!r}, which photos.csv does not have.")
            sources = sources[sources.table[USER_COLUMN + column].fillna("").str.casefold() == value.casefold()]
    return sources


def paint_all(
    painters: Sequence[Painter], sources: FaceSet, variants: Sequence[str], settings: PoolSettings, seed: int
) -> Iterator[Image]:
    """Each image depends on its source, variant and seed alone, so any number of ranks makes the same pool."""
    by_person = {person: painter for painter in painters for person in getattr(painter, "people", ())}

    def paint(job: tuple[str, dict[str, Any], np.ndarray, np.ndarray]) -> list[Image]:
        variant, row, image, landmarks = job
        chosen = [by_person[row["person"]]] if by_person else painters
        made = []
        for copy in range(settings.per_photo):
            style = seed_from(seed, row["id"], variant, copy) % 2**31
            result = _paint(chosen, image, landmarks, variant, style, row["person"])
            made.append(
                (row | {"id": content_id(result), "source_id": row["id"], "variant": variant, "seed": style}, result)
            )
        return made

    def paint_batch(batch: tuple[str, FaceSet]) -> list[Image]:
        variant, faces = batch
        jobs = zip([variant] * len(faces), faces.table.to_dict("records"), faces.images(), faces.landmarks, strict=True)
        return [image for made in thread_map(paint, jobs) for image in made]

    sources = sources.where(person=list(by_person)) if by_person else sources
    batches = [
        (variant, faces)
        for variant in variants
        if can_paint(painters, variant)
        for faces in eligible(sources, variant, settings).batches(max(2, 256 // settings.per_photo))
    ]
    for images in track(ranks.spread(paint_batch, batches), "Painting", len(batches)):
        yield from images


def _paint(
    painters: Sequence[Painter], image: np.ndarray, landmarks: np.ndarray, variant: str, seed: int, person: str
) -> np.ndarray:
    """A generator with no style input gives one result per crop, so it is shown a slightly different crop."""
    if not any(isinstance(painter, OnnxPainter) and painter.metadata["style_size"] == 1 for painter in painters):
        return paint_crop(painters, image, landmarks, variant, seed, person)[0]
    size, random = len(image), np.random.default_rng(seed)
    frame = np.column_stack([np.eye(2) * size, random.integers(-size // 32, size // 32 + 1, 2)])
    shifted, result = cut(image, frame, size), image.copy()
    moved = landmarks + invert(frame)[:, 2]
    paste(result, frame, shifted, *paint_crop(painters, shifted, moved, variant, seed, person))
    return result


def in_memory(images: Iterable[Image], like: FaceSet) -> FaceSet:
    if not (made := list(images)):
        return like[:0].assign(source_id="", seed=0)
    return FaceSet.of(np.stack([image for _, image in made]), pd.DataFrame([row for row, _ in made]))


def rows_of(faces: FaceSet) -> Iterator[Image]:
    for some in faces.batches(256):
        yield from zip(some.table.to_dict("records"), some.images(), strict=True)


def write_pool(images: Iterable[Image], folder: Path, skipped: Sequence[dict[str, str]] = ()) -> None:
    if not ranks.leads():
        for _ in images:  # the leader waits for this rank's share
            pass
        return
    writer = ShardWriter(folder)
    rows = [row | writer.add(image) for row, image in images]
    writer.finish(pd.DataFrame(rows) if rows else pd.DataFrame(columns=POOL_COLUMNS))
    write_sheet(folder / "manifest.csv", [*MANIFEST_COLUMNS, "reason"], [*rows, *skipped])
