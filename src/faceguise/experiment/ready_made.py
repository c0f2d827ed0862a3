"""A pool from images that another tool made. Those made from probes are left out."""

from collections.abc import Sequence
from pathlib import PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from faceguise.core.progress import say, summary
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import FaceCrop, content_id
from faceguise.faces.splits import Split
from faceguise.faces.store import LANDMARK_COLUMNS, FaceSet
from faceguise.photos.catalog import Photo


def ready_made_pool(
    images: Sequence[tuple[Photo, FaceCrop | UnusablePhoto]], split: Split
) -> tuple[FaceSet, list[dict[str, str]]]:
    """The pool, and manifest rows for the files that were left out of it."""
    roles = dict(zip(split.sources.table.person, split.sources.table.role, strict=True))
    real = FaceSet.join([split.training, split.probes, split.unused])
    rows_of_person = real.table.groupby("person").indices
    held_out = {*split.probes.table.id, *split.unused.table.id}
    pixels, rows, skipped = [], list[dict[str, Any]](), []
    for photo, crop in images:
        labels = {"source": photo.source, "person": photo.person, "variant": photo.variant}
        if isinstance(crop, UnusablePhoto):
            skipped.append(labels | {"reason": str(crop)})
            continue
        if photo.person not in roles:
            skipped.append(labels | {"reason": "its person has no plain training photo"})
            continue
        ids = {"id": content_id(crop.image), "source_id": _source_id(photo, crop, real[rows_of_person[photo.person]])}
        if held_out.intersection(ids.values()):
            skipped.append(labels | {"reason": "made from a probe, which must stay unseen"})
            continue
        landmarks = dict(zip(LANDMARK_COLUMNS, crop.landmarks.flat, strict=True))
        pixels.append(crop.image)
        rows.append(labels | ids | landmarks | {"role": roles[photo.person], "use": "train", "seed": 0})

    outcome = summary([""] * len(rows) + [row["reason"] for row in skipped])
    if not rows:
        raise FaceguiseError(f"The folder holds no image for the pool: {outcome}.")
    say(f"Ready-made images: {outcome}.")
    if unnamed := sum(not row["source_id"] for row in rows):
        say(f"{unnamed} of them name no source. Any that were made from probes will flatter this pool.")
    return FaceSet.of(np.stack(pixels), pd.DataFrame(rows)), skipped


def _source_id(photo: Photo, crop: FaceCrop, own: FaceSet) -> str:
    """The person's real photo that it names: `a.jpg` is the source of `a.png` and of `a_surgical.jpg`."""
    named = photo.columns.get("source", "").replace("\\", "/")
    if len(exact := own.where(source=named)):
        return exact.table.id[0]
    stem = PurePosixPath(named or photo.source).stem
    lengths = np.array([_length_as_prefix(PurePosixPath(source).stem, stem) for source in own.table.source])
    if not lengths.any():
        return ""
    # Folders may repeat a name, as in ann/1.jpg and ann/mask/1.jpg. Most of an edit's pixels are its source's.
    namesakes = own[lengths == lengths.max()]
    differences = np.abs(namesakes.images().astype(int) - crop.image)
    return namesakes.table.id[np.quantile(differences, 0.4, axis=(1, 2, 3)).argmin()]


def _length_as_prefix(name: str, stem: str) -> int:
    """0 unless `stem` starts with `name` as a whole word."""
    following = stem[len(name) : len(name) + 1]
    return len(name) if stem.startswith(name) and not following.isalnum() else 0
