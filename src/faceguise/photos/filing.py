"""Copying labelled photos into the folder layout, in a way that can be undone."""

import filecmp
import functools
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from faceguise.core.names import PLAIN
from faceguise.core.progress import counted, say
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, file_digest, safe_name
from faceguise.photos.catalog import (
    EXAMPLES,
    SHEET_NAME,
    Photo,
    declared_roles,
    find_sheet,
    is_variant_folder,
    read_photos_csv,
    scan,
    write_photos_csv,
)


@dataclass(frozen=True)
class Changes:
    """How to take back changes to files."""

    attic: Path
    undo: ExitStack

    def will_change(self, path: Path) -> None:
        if path.exists():
            kept = Path(tempfile.mkdtemp(dir=self.attic), path.name)
            self.undo.callback(shutil.move, shutil.copy2(path, kept), path)
            return
        for folder in reversed([folder for folder in path.parents if not folder.exists()]):
            self.undo.callback(_remove_if_empty, folder)
        self.undo.callback(path.unlink, missing_ok=True)


@contextmanager
def all_or_nothing(workspace: Path) -> Iterator[Changes]:
    """Takes the changes back if the block fails. Earlier contents wait on the same disk, so that needs no space."""
    with tempfile.TemporaryDirectory(dir=workspace, prefix=".partial-") as attic, ExitStack() as undo:
        yield Changes(Path(attic), undo)
        undo.pop_all()


def file_photos(photos: Sequence[Photo], data: Path, changes: Changes) -> None:
    """Nothing is copied twice. A photo that is there under other labels gets the new ones."""
    photos = [photo for photo in photos if not photo.skipped]
    present = [photo for photo in scan(data) if photo.path.is_file()] if data.is_dir() else []
    _refuse_second_spellings(photos, present)
    copies = {copy.source: copy for copy in (_copy(photo, data, changes) for photo in photos)}
    outdated = []
    for old, new in _same_faces(present, list(copies.values())):
        relabelled = old.source not in copies and _labels(old) != _labels(new)
        if relabelled or old.source == new.source:
            copies[new.source] = _with_details_of(old, new)
        if relabelled:
            outdated.append(old)
    _remove(outdated, present, data, changes)
    _update_sheet(data, list(copies.values()), outdated, changes)
    if outdated:
        say(f"New labels replace the earlier ones of {counted(len(outdated), 'photo')}, such as {outdated[0].source}.")


def _refuse_second_spellings(photos: Sequence[Photo], present: Sequence[Photo]) -> None:
    """Most disks on macOS and Windows would merge the two folders."""
    known = {photo.person for photo in present}
    spellings = {person.casefold(): person for person in known}
    for person in sorted({photo.person for photo in photos} - known):
        if (other := spellings.setdefault(person.casefold(), person)) != person:
            raise FaceguiseError(
                f"{person!r} and {other!r} differ only in letter case. Spell one person one way, and give two people "
                "two names. Nothing was imported."
            )


def _copy(photo: Photo, data: Path, changes: Changes) -> Photo:
    folder = data / (safe_name(photo.person) or EXAMPLES)
    if photo.variant != PLAIN or not photo.person or is_variant_folder(photo.person):
        folder /= safe_name(photo.variant)
    target = folder / safe_name(photo.path.name)
    if photo.box:  # one group photo may be listed once per face
        target = target.with_stem(f"{target.stem}-{photo.box[0]:.0f}x{photo.box[1]:.0f}")
    if target.exists() and not filecmp.cmp(photo.path, target, shallow=False):
        target = target.with_stem(f"{target.stem}-{file_digest(photo.path)[:8]}")
    if not target.exists():
        changes.will_change(target)
        with atomic(target) as draft:
            shutil.copyfile(photo.path, draft)
    return replace(photo, path=target, source=target.relative_to(data).as_posix())


def _same_faces(present: Sequence[Photo], copies: Sequence[Photo]) -> Iterator[tuple[Photo, Photo]]:
    """Pairs of an earlier photo and a new one that are one file, and mean one face in it."""
    content, by_size = functools.cache(file_digest), defaultdict(list)
    for copy in copies:
        by_size[copy.path.stat().st_size].append(copy)

    @functools.cache
    def by_content(size: int) -> dict[str, list[Photo]]:
        groups = defaultdict(list)
        for copy in by_size[size]:
            groups[content(copy.path)].append(copy)
        return groups

    for old in present:
        if not old.skipped and (size := old.path.stat().st_size) in by_size:
            twins = by_content(size).get(content(old.path), [])
            yield from ((old, new) for new in twins if old.box == new.box or old.person == new.person)


def _labels(photo: Photo) -> tuple[object, ...]:
    return photo.person, photo.variant, photo.box


def _with_details_of(old: Photo, new: Photo) -> Photo:
    """Folders can't say what a sheet said, so importing them again takes nothing away."""
    if new.listed or _has_details(new):
        return new
    role = old.role if old.person == new.person else ""
    return replace(new, role=role, box=old.box, cropped=old.cropped, columns=old.columns)


def _has_details(photo: Photo) -> bool:
    return bool(photo.role or photo.box or photo.cropped or photo.columns)


def _remove(outdated: Sequence[Photo], present: Sequence[Photo], data: Path, changes: Changes) -> None:
    """Each has just been copied to its new place. A file that another row needs, or that lies elsewhere, stays."""
    gone = set(map(id, outdated))
    needed = {photo.path for photo in present if id(photo) not in gone}
    for path in {photo.path for photo in outdated} - needed:
        if path.parent.resolve().is_relative_to(data.resolve()):
            changes.will_change(path)
            path.unlink()


def _update_sheet(data: Path, copies: list[Photo], outdated: Sequence[Photo], changes: Changes) -> None:
    """Keep what the folder layout can't say: roles, boxes and other columns."""
    sheet = find_sheet(data) or data / SHEET_NAME
    if sheet.exists() or any(map(_has_details, copies)):
        replaced, dropped = {photo.source for photo in copies}, {(photo.source, photo.box) for photo in outdated}
        earlier = read_photos_csv(sheet) if sheet.exists() else []
        rows = [row for row in earlier if row.source not in replaced and (row.source, row.box) not in dropped] + copies
        declared_roles(rows)
        changes.will_change(sheet)
        write_photos_csv(sheet, rows)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()
