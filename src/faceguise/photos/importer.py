"""Copying photos from anywhere into the folder layout. The originals are only ever read."""

import filecmp
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from faceguise.core.names import PLAIN
from faceguise.core.parallel import thread_map
from faceguise.core.progress import say, track
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.files import atomic, file_digest, safe_name
from faceguise.photos import archives
from faceguise.photos.catalog import EXAMPLES, SHEET_NAME, Photo, list_files, read_photos_csv, scan, write_photos_csv
from faceguise.photos.images import read_image
from faceguise.photos.layouts import LAYOUTS, from_pattern, recognise_layout

FORMATS = ("folders", *LAYOUTS)


def import_photos(
    source: Path, data: Path, format: str | None = None, pattern: str | None = None, sheet: Path | None = None
) -> list[Photo]:
    """Copy `source` into `data`, and return a row for every input file. Repeating it copies nothing twice."""
    if format and format not in FORMATS:
        raise FaceguiseError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if sum(option is not None for option in (format, pattern, sheet)) > 1:
        raise FaceguiseError("Give only one of --format, --pattern and --csv.")
    if source.is_dir() and data.resolve().is_relative_to(source.resolve()):
        raise FaceguiseError(f"{source} contains the workspace's data folder. Import from a folder outside it.")
    with tempfile.TemporaryDirectory() as scratch:
        if archives.is_archive(source):
            archives.unpack(source, Path(scratch))
            source = Path(scratch) if sheet else _without_wrapper(Path(scratch))
        photos = read_photos_csv(sheet, source) if sheet else _label(source, format, pattern)
        photos = list(track(thread_map(_checked, photos), "Checking photos", len(photos)))
        if all(photo.skipped for photo in photos):
            example = f" For example, {photos[0].source}: {photos[0].skipped}." if photos else ""
            raise FaceguiseError(f"Found no photo to import.{example}")
        _update_sheet(data, [_copy(photo, data) for photo in photos if not photo.skipped])
    return photos


def _without_wrapper(root: Path) -> Path:
    """Archives usually wrap everything in one folder, which is no person."""
    tops = {photo.source.split("/")[0] for photo in list_files(root) if not photo.skipped}
    return root / min(tops) if len(tops) == 1 and (root / min(tops)).is_dir() else root


def _label(source: Path, format: str | None, pattern: str | None) -> list[Photo]:
    files = list_files(source)
    if pattern:
        return list(map(from_pattern(pattern).label, files))
    has_sheet = any(photo.source.casefold() == SHEET_NAME for photo in files)
    if format is None and not has_sheet and (format := recognise_layout(files)):
        say(f"The files follow the {format} layout.")
    return list(map(LAYOUTS[format].label, files)) if format in LAYOUTS else scan(source)


def _checked(photo: Photo) -> Photo:
    try:
        if not photo.skipped:
            read_image(photo.path, longest_side=64)
    except UnusablePhoto as error:
        return replace(photo, skipped=str(error))
    return photo


def _copy(photo: Photo, data: Path) -> Photo:
    folder = data / (safe_name(photo.person) or EXAMPLES)
    if photo.variant != PLAIN or not photo.person:
        folder /= safe_name(photo.variant)
    target = folder / safe_name(photo.path.name)
    if photo.box:  # one group photo may be listed once per face
        target = target.with_stem(f"{target.stem}-{photo.box[0]:.0f}x{photo.box[1]:.0f}")
    if target.exists() and not filecmp.cmp(photo.path, target, shallow=False):
        target = target.with_stem(f"{target.stem}-{file_digest(photo.path)[:8]}")
    if not target.exists():
        with atomic(target) as draft:
            shutil.copyfile(photo.path, draft)
    return replace(photo, path=target, source=target.relative_to(data).as_posix())


def _update_sheet(data: Path, copies: list[Photo]) -> None:
    """Keep what the folder layout can't say: roles, boxes and other columns."""
    sheet = data / SHEET_NAME
    if sheet.exists() or any(photo.role or photo.box or photo.cropped or photo.columns for photo in copies):
        rows = read_photos_csv(sheet) if sheet.exists() else []
        replaced = {photo.source for photo in copies}
        kept = [row for row in rows if row.source not in replaced]
        write_photos_csv(sheet, kept + list({photo.source: photo for photo in copies}.values()))
