"""Which photo shows whom, in which variant: from a folder's layout, or from its `photos.csv`."""

import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from faceguise.core.names import PLAIN, person_name, variant_name
from faceguise.errors import FaceguiseError
from faceguise.files import file_digest
from faceguise.photos.sheets import read_sheet, write_sheet

EXAMPLES = "_examples"
SHEET_NAME = "photos.csv"
NOT_A_PHOTO = "not a photo"
ROLES = ("donor", "validation", "enrolled")
MAX_FILES = 2_000_000

Box = tuple[float, float, float, float]  # left, top, right, bottom

_BOX_COLUMNS = ("left", "top", "right", "bottom")
_OWN_COLUMNS = ("path", "person", "variant", "role", "cropped", *_BOX_COLUMNS)
_ALIASES = dict.fromkeys(["file", "filename", "file_name", "filepath", "file_path", "image_path"], "path")
_YES, _NO = {"yes", "y", "true", "1", "x"}, {"", "no", "n", "false", "0"}
_CLUTTER = {"thumbs.db", "desktop.ini", "__macosx", "@eadir", "readme.md"}
# Names that cameras, phones and messengers give, and folders that can only be variants. Neither is a person.
_CAMERA_NAME = re.compile(
    r"_?(img|dsc[fn]?|pxl|mvimg|gopr|photo|image|pic|picture|scan|screenshot|whatsapp image)[ _-]*\(?\d.*"
    r"|p\d{7}|\d{8}[_-]\d{6}.*",
    re.IGNORECASE,
)
_VARIANT_FOLDERS = {PLAIN, "mask", "masks", "masked", "glasses", "sunglasses", "eyeglasses", "scarf", "smile"}
_NO_NAME = "no person: {!r} is no name. Put it in <person>/, or import one person's folder with --format one-person"


@dataclass(frozen=True)
class Photo:
    """One input file. `skipped` says why it can't be used, when that is clear without opening it."""

    path: Path
    source: str  # as the user knows it: relative to the folder or the CSV
    person: str = ""  # empty for a stranger who only shows a variant
    variant: str = PLAIN
    role: str = ""
    box: Box | None = None
    cropped: bool = False
    columns: dict[str, str] = field(default_factory=dict)
    skipped: str = ""
    listed: bool = field(default=False, compare=False)  # in a sheet, where an empty cell means "none"

    def content_hash(self) -> str:
        """Nothing, for a file that is skipped or can't be read."""
        try:
            return "" if self.skipped else file_digest(self.path)
        except OSError:
            return ""


def list_files(root: Path) -> list[Photo]:
    """Every file under `root`, in a fixed order, with no labels yet."""
    if root.is_file():
        return [Photo(root, root.name)]
    if not root.is_dir():
        raise FaceguiseError(f"There is no file or folder at {root}.")
    photos, visited = [], set()
    for folder, subfolders, names in os.walk(root, followlinks=True):
        visited.add(os.path.realpath(folder))
        subfolders[:] = sorted(
            name
            for name in subfolders
            if not name.startswith(".") and os.path.realpath(Path(folder, name)) not in visited
        )
        inside = Path(folder).relative_to(root)
        for name in sorted(names):
            path = Path(folder, name)
            clutter = name.startswith(".") or _CLUTTER & {part.casefold() for part in (*inside.parts, name)}
            skipped = NOT_A_PHOTO if clutter or not path.is_file() else ""
            photos.append(Photo(path, (inside / name).as_posix(), skipped=skipped))
        if len(photos) > MAX_FILES:
            raise FaceguiseError(f"{root} holds more than the limit of {MAX_FILES:,} files.")
    return photos


def is_camera_name(stem: str) -> bool:
    return bool(_CAMERA_NAME.fullmatch(stem))


def is_variant_folder(name: str) -> bool:
    return set(variant_name(name).split("+")) <= _VARIANT_FOLDERS


def find_sheet(folder: Path) -> Path | None:
    return next((path for path in folder.glob("*") if path.name.casefold() == SHEET_NAME and path.is_file()), None)


def declared_roles(photos: Iterable[Photo]) -> dict[str, str]:
    roles: dict[str, str] = {}
    for photo in photos:
        if photo.person and photo.role and roles.setdefault(photo.person, photo.role) != photo.role:
            raise FaceguiseError(
                f"{photo.person!r} is both {roles[photo.person]} and {photo.role} in photos.csv. A person has one role."
            )
    return roles


def by_layout(photo: Photo) -> Photo:
    """Label `<person>.jpg`, `<person>/x.jpg`, `<person>/<variant>/x.jpg` or `_examples/<variant>/x.jpg`."""
    if photo.skipped:
        return photo
    source = PurePosixPath(photo.source)
    match [unquote(part) for part in source.parts[:-1]]:
        case [] if is_camera_name(source.stem):
            return replace(photo, skipped=_NO_NAME.format(source.stem))
        case [folder] if is_variant_folder(folder):
            return replace(photo, skipped=_NO_NAME.format(folder))
        case []:
            return replace(photo, person=person_name(unquote(source.stem)))
        case [_, variant] if source.parts[0] == EXAMPLES:
            return replace(photo, variant=variant_name(variant))
        case [_] if source.parts[0] == EXAMPLES:
            return photo
        case [person]:
            return replace(photo, person=person_name(person))
        case [person, variant]:
            return replace(photo, person=person_name(person), variant=variant_name(variant))
    return replace(photo, skipped="not in <person>/, <person>/<variant>/ or _examples/<variant>/")


def scan(source: Path) -> list[Photo]:
    """Label every file of a folder, or every row of a CSV file."""
    if source.suffix.lower() in (".csv", ".tsv") and source.is_file():
        return read_photos_csv(source)
    files, sheet = list_files(source), find_sheet(source)
    if sheet is None:
        return [by_layout(photo) for photo in files]
    listed = read_photos_csv(sheet)
    known = {photo.path for photo in listed} | {sheet}
    # Where the sheet only adds detail to the folder layout, photos dropped into the folders count too.
    mirrors_layout = all(_labels(by_layout(photo)) == _labels(photo) for photo in listed)
    return listed + [
        by_layout(photo) if mirrors_layout else replace(photo, skipped=photo.skipped or f"not in {SHEET_NAME}")
        for photo in files
        if photo.path not in known
    ]


def _labels(photo: Photo) -> tuple[str, str]:
    return photo.person, photo.variant


def read_photos_csv(sheet: Path, root: Path | None = None) -> list[Photo]:
    """Paths are relative to `root`, which is the sheet's own folder by default."""
    rows = read_sheet(sheet, "path", _ALIASES)
    if rows and not any("person" in row for _, row in rows):
        raise FaceguiseError(f"{sheet} has no 'person' column. It needs path and person, and may have variant.")
    photos = []
    spellings: dict[str, str] = {}
    for line, row in rows:
        try:
            photo = _from_row(row, root or sheet.parent)
        except ValueError as error:
            raise FaceguiseError(f"{sheet}, line {line}: {error}") from None
        if (first := spellings.setdefault(photo.person.casefold(), photo.person)) != photo.person:
            raise FaceguiseError(
                f"{sheet}, line {line}: {photo.person!r} and {first!r} differ only in letter case. "
                "Spell one person one way, and give two people two names."
            )
        photos.append(photo)
    return photos


def people_by_path(sheet: Path) -> list[tuple[str, str]]:
    """Each row's path and person, however wrong the rest of the sheet is."""
    rows = (row for _, row in read_sheet(sheet, "path", _ALIASES))
    return [(row.get("path", "").replace("\\", "/"), person_name(row.get("person", ""))) for row in rows]


def _from_row(row: dict[str, str], root: Path) -> Photo:
    source = row.get("path", "").replace("\\", "/")
    if "\0" in "".join(row.values()):
        raise ValueError("it holds a null character, so the file is damaged.")
    role = row.get("role", "").casefold()
    if role and role not in ROLES:
        raise ValueError(f"role {row['role']!r} is not one of {', '.join(ROLES)}. Leave it empty to have one chosen.")
    cropped = row.get("cropped", "").casefold()
    if cropped not in _YES | _NO:
        raise ValueError(f"cropped is {row['cropped']!r}. Write yes or no.")
    person, variant = person_name(row.get("person", "")), variant_name(row.get("variant", ""))
    skipped = "no path" if not source else "no person" if not person and not row.get("variant") else ""
    columns = {name: value for name, value in row.items() if name not in _OWN_COLUMNS and value}
    return Photo(
        root / source, source, person, variant, role, _box(row), cropped in _YES, columns, skipped, listed=True
    )


def _box(row: dict[str, str]) -> Box | None:
    cells = [row.get(name, "") for name in _BOX_COLUMNS]
    if not any(cells):
        return None
    try:
        left, top, right, bottom = (float(cell.replace(",", ".").replace("−", "-")) for cell in cells)
    except ValueError:
        raise ValueError(f"the face box {cells} needs four numbers: left, top, right and bottom.") from None
    if not (left < right and top < bottom and math.isfinite(right - left + bottom - top)):
        raise ValueError(f"the face box {cells} is empty. Give left, top, right and bottom, not width and height.")
    return left, top, right, bottom


def write_photos_csv(sheet: Path, photos: list[Photo]) -> None:
    rows = [
        photo.columns
        | {"path": photo.source, "person": photo.person, "variant": photo.variant, "role": photo.role}
        | {"cropped": "yes" if photo.cropped else ""}
        | dict(zip(_BOX_COLUMNS, photo.box or (), strict=False))
        for photo in photos
    ]
    used = {name for row in rows for name, value in row.items() if value != ""} | {"path", "person"}
    write_sheet(sheet, [name for name in _OWN_COLUMNS if name in used] + sorted(used - set(_OWN_COLUMNS)), rows)
