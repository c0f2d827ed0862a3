"""Painting a variant onto a folder of ordinary photos."""

import itertools
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from faceguise.core import ranks
from faceguise.core.names import variant_name
from faceguise.core.parallel import thread_map
from faceguise.core.progress import track
from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.faces.detector import NO_FACE, Detector, load_detector
from faceguise.files import digest, file_digest, ignore_in_git, locked, model_cache, safe_name, seed_from
from faceguise.photos.catalog import Photo, list_files
from faceguise.photos.images import write_image
from faceguise.photos.originals import open_original
from faceguise.photos.provenance import Origin, free_path
from faceguise.photos.sheets import read_header, read_sheet, write_sheet
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.overlay import Look, Overlay
from faceguise.synthesis.painter import Painter, plan
from faceguise.synthesis.photos import paint_faces

MANIFEST = "manifest.csv"
MANIFEST_COLUMNS = ["source", "output", "status", "reason", "variant", "seed", "faces"]
LOSSY = (".jpg", ".jpeg", ".heic", ".heif")
_CHUNK = 64
Row = dict[str, str | int]


def load_painter(model: str | Path, looks: Mapping[str, Look] | None = None) -> Painter:
    """`overlay`, or the path of an exported generator."""
    if model == "overlay":
        return Overlay(looks)
    if looks:
        raise FaceguiseError(
            "Only the overlay takes a colour, a pattern or a picture. A generator has learned its own."
        )
    return OnnxPainter(Path(model))


def generate(
    photos: str | Path,
    out: str | Path,
    model: str | Path = "overlay",
    variant: str = "mask",
    count: int = 1,
    seed: int = 0,
    aligned: bool = False,
    detector: str | Path | None = None,
    looks: Mapping[str, Look] | None = None,
    maps: str | Path | None = None,
) -> list[Row]:
    """Write `count` paintings of each photo under `out`, and return the rows that `out/manifest.csv` gains.

    The folder `maps` gets a grey picture of where each was changed.
    """
    photos, out, maps = Path(photos), Path(out), Path(maps) if maps else None
    painter, variant, folders = load_painter(model, looks), variant_name(variant), [out, maps] if maps else [out]
    plan([painter], variant)
    if getattr(painter, "people", ()):
        raise FaceguiseError(f"{model} makes new photos of the people it was trained on. It edits no photos.")
    if inside := [folder for folder in folders if folder.resolve().is_relative_to(photos.resolve())]:
        raise FaceguiseError(f"{inside[0]} lies inside {photos}. Choose an output folder outside it.")
    if (out / MANIFEST).exists() and not is_our_manifest(out / MANIFEST):
        raise FaceguiseError(f"{out / MANIFEST} was not written by `generate`, and would be lost. Choose a new folder.")
    if not (files := list_files(photos)):
        raise FaceguiseError(f"{photos} holds no files.")
    for folder in folders if ranks.leads() else ():
        ignore_in_git(folder, MANIFEST, *(f"*_{safe_name(variant)}_*{suffix}" for suffix in (".jpg", ".png")))

    recipe = digest(model if model == "overlay" else file_digest(Path(model)), aligned, *_digests(looks or {}))
    stems = Counter(_stem(photo).casefold() for photo in files if not photo.skipped)
    job = _Job(out, maps, painter, variant, range(seed, seed + count), aligned, recipe, stems, load_detector(detector))

    def paint_chunk(start: int) -> list[Row]:
        return [row for rows in thread_map(job.rows_of, files[start : start + _CHUNK]) for row in rows]

    starts, manifest = range(0, len(files), _CHUNK), list[Row]()
    try:
        for rows in track(ranks.spread(paint_chunk, starts), "Painting", len(starts)):
            manifest += rows
    finally:  # a run that is stopped still lists what it finished
        if manifest and ranks.leads():
            _extend_manifest(out, manifest)
    return manifest


def _digests(looks: Mapping[str, Look]) -> list[str]:
    return [
        digest(variant, look.colour, look.pattern, look.picture and file_digest(look.picture))
        for variant, look in sorted(looks.items())
    ]


@dataclass(frozen=True)
class _Job:
    out: Path
    maps: Path | None
    painter: Painter
    variant: str
    seeds: range
    aligned: bool
    recipe: str  # what shapes a painting, but is not in its name
    stems: Counter[str]
    detector: Detector

    def rows_of(self, photo: Photo) -> list[Row]:
        try:
            with one_file():
                return self._paint(photo)
        except UnusablePhoto as error:
            return [{"source": photo.source, "output": "", "status": "skipped", "reason": str(error)}]

    def _paint(self, photo: Photo) -> list[Row]:
        if photo.skipped:
            raise UnusablePhoto(photo.skipped)
        with open_original(photo.path) as original:
            faces = [self.detector.face_in(original.rgb())] if self.aligned else self.detector.faces(original.rgb())
            if not faces:
                raise UnusablePhoto(NO_FACE)
            source = file_digest(photo.path)
            origin = Origin(source=source, recipe=digest(source, self.recipe))
            fits_jpeg = original.white == 255 and original.pixels.shape[2] != 4
            suffix = ".jpg" if fits_jpeg and photo.path.suffix.lower() in LOSSY else ".png"
            paths = {seed: self._path(photo, seed, suffix, origin) for seed in self.seeds}
            rows = []
            for seed, path in paths.items():
                pixels = original.pixels if seed == self.seeds[-1] else original.pixels.copy()
                edit_map = np.zeros(pixels.shape[:2], np.uint8) if self.maps else None
                style = seed_from(seed, photo.source)
                paint_faces(pixels, faces, [self.painter], self.variant, style, original.white, edit_map)
                write_image(path, pixels, origin=origin, profile=original.profile)
                row: Row = {"source": photo.source, "output": path.relative_to(self.out).as_posix()}
                row |= {"status": "generated", "reason": "", "variant": self.variant, "seed": seed, "faces": len(faces)}
                rows.append(row | self._write_map(edit_map, path, origin))
        return rows

    def _write_map(self, edit_map: np.ndarray | None, painting: Path, origin: Origin) -> Row:
        """It is named as its painting is. Its own recipe keeps it from replacing that, should they share a folder."""
        if edit_map is None or not (maps := self.maps):
            return {}
        stem = painting.relative_to(self.out).with_suffix("")
        origin = Origin(source=origin.source, recipe=digest(origin.recipe, "map"))
        path = free_path(lambda tag: maps / f"{stem}{tag}.png", origin)
        write_image(path, edit_map[..., None], origin=origin)
        return {"map": path.relative_to(maps).as_posix()}

    def _path(self, photo: Photo, seed: int, suffix: str, origin: Origin) -> Path:
        """Two files with one stem keep their extensions in their names."""
        stem = _stem(photo) if self.stems[_stem(photo).casefold()] == 1 else photo.source
        return free_path(lambda tag: self.out / f"{stem}{tag}_{safe_name(self.variant)}_{seed}{suffix}", origin)


def _stem(photo: Photo) -> str:
    return str(PurePosixPath(photo.source).with_suffix(""))


def is_our_manifest(path: Path) -> bool:
    return set(MANIFEST_COLUMNS) <= set(read_header(path, "source"))


def _extend_manifest(out: Path, new: Sequence[Row]) -> None:
    """Earlier runs' rows stay, with any columns that the user has added."""
    with locked(model_cache() / digest(out.resolve())):  # kept elsewhere, so that the folder holds no clutter
        earlier = [row for _, row in read_sheet(out / MANIFEST, "source", {})] if (out / MANIFEST).exists() else []
        tried = {row["source"] for row in new}
        rows: dict[tuple[object, object], Row] = {}
        still_true: list[Mapping[str, Any]] = [
            old for old in earlier if old.get("output") or old.get("source") not in tried
        ]
        for row in [*still_true, *new]:
            key = row.get("source"), row.get("output")
            rows[key] = {**rows.get(key, {}), **row}
        columns = dict.fromkeys(itertools.chain(MANIFEST_COLUMNS, *earlier, *new))
        write_sheet(out / MANIFEST, list(columns), rows.values())
