"""From photos to a split set of face crops, with a manifest row for every input file."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from faceguise.core.names import PLAIN, person_name
from faceguise.core.progress import say, summary
from faceguise.core.settings import Settings
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.cropping import FaceCrop, content_id, crop_photos
from faceguise.faces.detector import MTCNN, NO_FACE, load_detector
from faceguise.faces.duplicates import group_copies, thumbnails_of
from faceguise.faces.geometry import Crop
from faceguise.faces.heads import HeadWriter
from faceguise.faces.splits import MISSED_FILE, PROBE_COLUMNS, SplitSettings, assign_roles, assign_uses
from faceguise.faces.store import LANDMARK_COLUMNS, USER_COLUMN, FaceSet, ShardWriter
from faceguise.files import atomic, write_json
from faceguise.photos.catalog import Photo
from faceguise.photos.sheets import read_sheet, write_sheet

MANIFEST_COLUMNS = ["source", "person", "variant", "status", "reason", "role", "use", "id", "file"]
USUAL_SIZE, LARGEST_SIZE, SIZE_STEP = 64, 512, 16
NO_SUBJECT = NO_FACE, "several faces"  # how the reasons start for photos that were read


class FaceSettings(Settings):
    size: int | None = Field(
        None,
        ge=32,
        le=LARGEST_SIZE,
        multiple_of=SIZE_STEP,
        description=f"Side of each crop, in pixels. null takes a pretrained recogniser's, or else {USUAL_SIZE}",
    )
    crop: Crop = Field("box", description="`box` around the face, `aligned` by landmarks, or `none` for ready crops")
    detector: str = Field(MTCNN, description="yunet, scrfd, mtcnn or an ONNX file. `init` picks yunet if it can be had")

    def at_least(self, side: int) -> FaceSettings:
        size = max(USUAL_SIZE, math.ceil(side / SIZE_STEP) * SIZE_STEP)
        return self.model_copy(update={"size": min(size, LARGEST_SIZE)})

    def crops_of(self, photos: Sequence[Photo], with_heads: bool = False) -> Iterator[FaceCrop | UnusablePhoto]:
        return crop_photos(photos, self.crop, self.size or USUAL_SIZE, load_detector(self.detector), with_heads)


def prepare(photos: list[Photo], folder: Path, faces: FaceSettings, split: SplitSettings) -> FaceSet:
    for column in split.train_on:
        if not any(column in photo.columns for photo in photos):
            raise FaceguiseError(f"split.train_on names the column {column!r}, which photos.csv does not have.")
    roles = assign_roles([photo for photo in photos if not photo.skipped], split)
    with atomic(folder) as draft:
        draft.mkdir()
        writer, heads = ShardWriter(draft), HeadWriter()
        rows, thumbnails = [], []
        for photo, crop in zip(photos, faces.crops_of(photos, with_heads=True), strict=True):
            row = _labels(photo) | {"role": roles.get(photo.person, ""), "reason": "", "file": photo.content_hash()}
            if isinstance(crop, UnusablePhoto):
                row["reason"] = str(crop)
            else:
                row |= writer.add(crop.image) | dict(zip(LANDMARK_COLUMNS, crop.landmarks.flat, strict=True))
                row |= {"id": content_id(crop.image), "cropped": photo.cropped or faces.crop == "none"}
                if crop.head and _may_teach(row["role"], photo.variant, split):
                    heads.add(row["id"], photo.person, photo.variant, crop.head)
                thumbnails.append(thumbnails_of(crop))
            rows.append(row)
        if not thumbnails:
            raise FaceguiseError(
                f"None of the {len(photos)} files shows a usable face ({summary(row['reason'] for row in rows)}). "
                "If they are face crops already, set faces.crop to none."
            )
        manifest = pd.DataFrame(rows)
        table = _without_copies(manifest, np.stack(thumbnails))
        missed = manifest[manifest.reason.str.startswith(NO_SUBJECT)].drop_duplicates(["person", "file"])
        dealt = pd.concat([table.assign(found=True), missed.assign(found=False, id=missed.file)])
        manifest["use"] = table["use"] = assign_uses(dealt, split)
        writer.finish(
            table.drop(columns=["reason", "near_copy", "file"]).astype({"shard": int, "slot": int, "cropped": bool})
        )
        heads.finish(draft, set(table.id[table.use == "train"]))
        manifest["status"] = np.where(manifest.reason == "", "used", "skipped")
        write_sheet(draft / "manifest.csv", MANIFEST_COLUMNS, manifest[MANIFEST_COLUMNS].fillna("").to_dict("records"))
        missed_probes = manifest[(manifest.use == "probe") & (manifest.reason != "")]
        write_json(draft / MISSED_FILE, missed_probes[PROBE_COLUMNS].to_dict("records"))
    say(f"Prepared {len(manifest)} files: {summary(manifest.reason)}.")
    return FaceSet.open(folder)


def files_by_person(folder: Path) -> list[tuple[str, str]]:
    """The person and the hash of each file that the faces in `folder` were prepared from."""
    rows = read_sheet(folder / "manifest.csv", "source", {})
    return [(row["person"], row["file"]) for _, row in rows if row.get("file")]


def _may_teach(role: str, variant: str, split: SplitSettings) -> bool:
    return role == "donor" or (role == "enrolled" and (variant == PLAIN or split.protocol == "paper"))


def _labels(photo: Photo) -> dict[str, Any]:
    own = {"source": person_name(photo.source), "person": photo.person, "variant": photo.variant}
    return own | {USER_COLUMN + name: value for name, value in photo.columns.items()}


def _without_copies(manifest: pd.DataFrame, thumbnails: np.ndarray) -> pd.DataFrame:
    """The rows to keep. Copies get their reason in `manifest`."""
    table = manifest[manifest.reason == ""].copy()
    copies, table["near_copy"] = group_copies(thumbnails)
    repeated = pd.Series(copies, table.index).duplicated(keep=False)
    for _, same in table[repeated].groupby(copies[repeated]):
        if same.person.nunique() > 1:
            manifest.loc[same.index, "reason"] = "one photo filed under several people: " + ", ".join(same.source[:4])
            continue
        for _, identical in same.groupby("id"):
            if identical.variant.nunique() > 1:
                manifest.loc[identical.index, "reason"] = "one photo filed under several variants"
        for _, alike in same[manifest.reason[same.index] == ""].groupby("variant"):
            manifest.loc[alike.index[1:], "reason"] = f"duplicate: of {alike.source.iloc[0]}"
    return table[manifest.reason[table.index] == ""].copy()
