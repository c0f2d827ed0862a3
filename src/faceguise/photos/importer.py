"""Finding and labelling the photos to import. The originals are only ever read."""

import re
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path, PurePosixPath

from faceguise.core.parallel import thread_map
from faceguise.core.progress import say, track
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.files import safe_name
from faceguise.photos import archives
from faceguise.photos.catalog import (
    EXAMPLES,
    Photo,
    by_layout,
    find_sheet,
    is_camera_name,
    is_variant_folder,
    list_files,
    read_photos_csv,
    scan,
)
from faceguise.photos.images import read_image
from faceguise.photos.layouts import LAYOUTS, NOTES, from_pattern, recognise_layout

FOLDERS, ONE_PERSON = "folders", "one-person"
FORMATS = (FOLDERS, ONE_PERSON, *LAYOUTS)
_NOT_A_NAME = re.compile(
    r"\d|\b(front|frontal|side|left|right|profile|neutral|smile|plain|mask|glasses)\b", re.IGNORECASE
)


Photos = str | Path | Sequence[Photo]


@contextmanager
def photos_in(
    source: Path, format: str | None = None, pattern: str | None = None, sheet: Path | None = None
) -> Iterator[list[Photo]]:
    """As `labelled`, with each file opened once to see that it is a photo."""
    with labelled(source, format, pattern, sheet) as photos:
        photos = list(track(thread_map(_checked, photos), "Checking photos", len(photos)))
        if all(photo.skipped for photo in photos):
            example = f" For example, {photos[0].source}: {photos[0].skipped}." if photos else ""
            raise FaceguiseError(f"Found no photo to import.{example}")
        yield photos


@contextmanager
def labelled(
    source: Photos, format: str | None = None, pattern: str | None = None, sheet: Path | None = None
) -> Iterator[list[Photo]]:
    """A row for every input file, unless they are labelled already. An archive's files last as long as the block."""
    if not isinstance(source, str | Path):
        yield list(source)
        return
    source = Path(source)
    if format and format not in FORMATS:
        raise FaceguiseError(f"There is no format {format!r}. Choose from {', '.join(FORMATS)}.")
    if sum(option is not None for option in (format, pattern, sheet)) > 1:
        raise FaceguiseError("Give only one of --format, --pattern and --csv.")
    with tempfile.TemporaryDirectory() as scratch:
        root, packed = source, archives.is_archive(source)
        if packed:
            root = Path(scratch, "unpacked", safe_name(source.stem.removesuffix(".tar")))
            root.mkdir(parents=True)
            archives.unpack(source, root)
        yield read_photos_csv(sheet, root) if sheet else _label(root, format, pattern, packed)


def _label(root: Path, format: str | None, pattern: str | None, packed: bool) -> list[Photo]:
    files = list_files(root)
    if pattern:
        return list(map(from_pattern(pattern).label, files))
    wrapper = _only_folder(root, files) if packed else None
    if format is None and not find_sheet(wrapper or root):
        if format := recognise_layout(files):
            say(f"The files follow the {format} layout.")
        elif wrapper and _is_one_person(wrapper):
            format = ONE_PERSON
    if format in LAYOUTS:
        return list(map(LAYOUTS[format].label, files))
    folder = wrapper or root
    if format == ONE_PERSON:
        person = safe_name(folder.resolve().name)
        return [by_layout(replace(photo, source=f"{person}/{photo.source}")) for photo in list_files(folder)]
    return scan(folder)


def _only_folder(root: Path, files: list[Photo]) -> Path | None:
    """Archives usually wrap everything in one folder."""
    tops = {photo.source.split("/")[0] for photo in files if not photo.skipped}
    only = root / min(tops) if len(tops) == 1 else None
    return only if only and only.is_dir() and only.name != EXAMPLES and not is_variant_folder(only.name) else None


def _is_one_person(folder: Path) -> bool:
    """Whether an archive's only folder is a person's, or a wrapper around several people."""
    files = [photo for photo in list_files(folder) if not photo.skipped and photo.path.suffix.lower() not in NOTES]
    places = [PurePosixPath(photo.source) for photo in files]
    stems = [place.stem for place in places if len(place.parts) == 1]
    subfolders = {place.parts[0] for place in places if len(place.parts) > 1}
    if subfolders and all(map(is_variant_folder, subfolders)):
        return True
    if EXAMPLES in subfolders or not stems:
        return False
    named_for_folder = all(stem.casefold().startswith(folder.name.casefold()) for stem in stems)
    if not subfolders and (named_for_folder or all(map(is_camera_name, stems))):
        return True
    if not any(_NOT_A_NAME.search(stem.replace("_", " ")) for stem in stems):
        return False
    raise FaceguiseError(
        f"The archive's only folder, {folder.name!r}, may be one person or hold several, as {min(stems)!r} may be a "
        f"photo's name or a person's. Add --format {ONE_PERSON}, or --format {FOLDERS} if it holds several."
    )


def _checked(photo: Photo) -> Photo:
    try:
        if not photo.skipped:
            read_image(photo.path, longest_side=64)
    except UnusablePhoto as error:
        return replace(photo, skipped=str(error))
    return photo
