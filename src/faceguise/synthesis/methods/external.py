"""Images that another tool made, scored as a pool like our own."""

from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd
from pydantic import DirectoryPath, Field

from faceguise.data.catalog import Photo, scan
from faceguise.data.cropping import content_id, crop_photos
from faceguise.data.prepare import FaceSettings
from faceguise.data.splits import Split
from faceguise.data.store import LANDMARK_COLUMNS, FaceSet
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.names import variant_name
from faceguise.progress import say, summary
from faceguise.synthesis.method import Method


class External(Method):
    folder: DirectoryPath = Field(
        description="Laid out like data/. A `source` column, or the file's name, gives each source"
    )
    variant: str | None = Field(None, description="The variant of every image, if the folders do not say")

    def ready_made(self, split: Split, faces: FaceSettings) -> tuple[FaceSet, list[dict[str, str]]]:
        photos, roles = scan(self.folder), dict(zip(split.sources.table.person, split.sources.table.role, strict=True))
        real = FaceSet.join([split.training, split.validation_probes, split.test_probes]).table
        by_person, held_out = dict(iter(real.groupby("person"))), set(real.id[real.use != "train"])
        images, rows, skipped = [], list[dict[str, Any]](), []
        for photo, crop in zip(photos, crop_photos(photos, faces.crop, faces.size), strict=True):
            row = {
                "source": photo.source,
                "person": photo.person,
                "variant": variant_name(self.variant or photo.variant),
            }
            if isinstance(crop, UnusablePhoto):
                skipped.append(row | {"reason": str(crop)})
            elif photo.person not in roles:
                skipped.append(row | {"reason": "its person has no plain training photo"})
            elif {source := _source_id(photo, by_person[photo.person]), content_id(crop.image)} & held_out:
                skipped.append(row | {"reason": "made from a probe, which must stay unseen"})
            else:
                images.append(crop.image)
                rows.append(
                    row
                    | {"id": content_id(crop.image), "source_id": source, "role": roles[photo.person], "use": "train"}
                )
                rows[-1] |= {"seed": 0} | dict(zip(LANDMARK_COLUMNS, crop.landmarks.flat, strict=True))
        outcome = summary([""] * len(rows) + [row["reason"] for row in skipped])
        if not rows:
            raise FaceguiseError(f"{self.folder} holds no image for the pool: {outcome}.")
        say(f"{self.folder}: {outcome}.")
        if unnamed := sum(not row["source_id"] for row in rows):
            say(f"{unnamed} of them name no source. Any that were made from probes will flatter this pool.")
        return FaceSet.of(np.stack(images), pd.DataFrame(rows)), skipped


def _source_id(photo: Photo, own: pd.DataFrame) -> str:
    """The person's real photo that it names: `a.jpg` is the source of `a.png` and of `a_surgical.jpg`."""
    stem = PurePosixPath(photo.columns.get("source", photo.source).replace("\\", "/")).stem
    stems = dict(zip((Path(source).stem for source in own.source), own.id, strict=True))
    named = [name for name in stems if stem.startswith(name) and not stem[len(name) : len(name) + 1].isalnum()]
    return stems[max(named, key=len)] if named else ""
