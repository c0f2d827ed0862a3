"""Painting a variant onto ordinary photos, at their own resolution."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from faceguise.core import ranks
from faceguise.core.names import variant_name
from faceguise.core.parallel import thread_map
from faceguise.core.progress import track
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.detector import Detector
from faceguise.faces.geometry import Face, cut, paste
from faceguise.files import safe_name, seed_from
from faceguise.photos.catalog import Photo, list_files
from faceguise.photos.images import is_ours, read_image, write_image
from faceguise.photos.sheets import write_sheet
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, plan

MANIFEST_COLUMNS = ["source", "output", "status", "reason", "variant", "seed", "faces"]
LARGEST_CROP = 512
_CHUNK = 64


def load_painter(model: str | Path) -> Painter:
    """`overlay`, or the path of an exported generator."""
    return Overlay() if model == "overlay" else OnnxPainter(Path(model))


def paint_photo(
    photo: np.ndarray, faces: Sequence[Face], painters: Sequence[Painter], variant: str, seed: int
) -> np.ndarray:
    """A copy of `photo` in which every face wears the variant. Pixels outside the edits keep their values."""
    result = photo.copy()
    for number, face in enumerate(faces):
        for painter, part in plan(painters, variant):
            style = seed_from(seed, number, part)
            if painter.crop is None:
                result = painter.paint(result, face.landmarks, part, style)[0]
                continue
            frame = face.frame(painter.crop)
            size = min(max(math.ceil(math.hypot(*frame[:, 0])), 32), LARGEST_CROP)
            crop = cut(result, frame, size)
            paste(result, frame, crop, *painter.paint(crop, face.landmarks_in(frame) * size, part, style))
    return result


def generate(
    photos: Path,
    out: Path,
    model: str | Path = "overlay",
    variant: str = "mask",
    count: int = 1,
    seed: int = 0,
    aligned: bool = False,
) -> list[dict[str, str | int]]:
    """Write `count` paintings of each photo under `out`, and return the rows of `out/manifest.csv`."""
    painters, variant = [load_painter(model)], variant_name(variant)
    plan(painters, variant)
    if getattr(painters[0], "people", ()):
        raise FaceguiseError(f"{model} makes new photos of the people it was trained on. It edits no photos.")
    if out.resolve().is_relative_to(photos.resolve()):
        raise FaceguiseError(f"{out} lies inside {photos}. Choose an output folder outside it.")
    if not (files := list_files(photos)):
        raise FaceguiseError(f"{photos} holds no files.")
    detector, stems = Detector(), Counter(_stem(photo).casefold() for photo in files if not photo.skipped)

    def paint_file(photo: Photo) -> list[dict[str, str | int]]:
        try:
            if photo.skipped:
                raise UnusablePhoto(photo.skipped)
            image = read_image(photo.path)
            if not (faces := [detector.face_in(image)] if aligned else detector.faces(image)):
                raise UnusablePhoto("no face found")
            # Two files with one stem keep their extensions in their names.
            stem = _stem(photo) if stems[_stem(photo).casefold()] == 1 else photo.source
            suffix = ".jpg" if photo.path.suffix.lower() in (".jpg", ".jpeg", ".heic", ".heif") else ".png"
            outputs = [f"{stem}_{safe_name(variant)}_{seed + copy}{suffix}" for copy in range(count)]
            if taken := [name for name in outputs if (out / name).exists() and not is_ours(out / name)]:
                raise UnusablePhoto(f"output name taken by a photo that faceguise did not make: {taken[0]}")
        except UnusablePhoto as error:
            return [{"source": photo.source, "output": "", "status": "skipped", "reason": str(error)}]
        rows: list[dict[str, str | int]] = []
        for style, name in enumerate(outputs, seed):
            write_image(out / name, paint_photo(image, faces, painters, variant, seed_from(style, photo.source)))
            rows.append({"source": photo.source, "output": name, "status": "generated", "reason": ""})
            rows[-1] |= {"variant": variant, "seed": style, "faces": len(faces)}
        return rows

    def paint_chunk(start: int) -> list[dict[str, str | int]]:
        return [row for rows in thread_map(paint_file, files[start : start + _CHUNK]) for row in rows]

    starts = range(0, len(files), _CHUNK)
    manifest = [row for rows in track(ranks.spread(paint_chunk, starts), "Painting", len(starts)) for row in rows]
    if ranks.leads():
        write_sheet(out / "manifest.csv", MANIFEST_COLUMNS, manifest)
    return manifest


def _stem(photo: Photo) -> str:
    return str(PurePosixPath(photo.source).with_suffix(""))
