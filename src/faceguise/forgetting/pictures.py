"""A person's traces in the pictures and videos that `generate`, `identify` and `export` wrote."""

import os
import re
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path
from urllib.parse import unquote

from faceguise.api.generate import MANIFEST, is_our_manifest
from faceguise.core.names import person_name
from faceguise.core.progress import counted
from faceguise.core.records import FILE_NAME
from faceguise.forgetting.traces import Trace, files
from faceguise.photos.catalog import Photo
from faceguise.photos.provenance import Origin, origin_of
from faceguise.photos.sheets import keep_rows, remove_rows
from faceguise.workspace.exports import is_export, still_exported


def pictures_of(root: Path, found: Sequence[Path], photos: Sequence[Photo], person: str) -> Iterator[Trace]:
    """`found` are the files under `root`, and `photos` are everyone's."""
    loose = [
        path for path in found if path.suffix in (".jpg", ".png", ".mp4") and not (path.parent / FILE_NAME).exists()
    ]
    origins = {path: origin for path in loose if (origin := origin_of(path))}
    hashes = {photo.content_hash() for photo in photos if photo.person == person}
    theirs = [path for path, origin in origins.items() if _shows(path.relative_to(root), origin, person, hashes)]
    for folder, paths in _by_folder(root, theirs).items():
        yield from files(f"{counted(len(paths), 'picture')} that faceguise made, under {folder}", paths)

    exports = [path.parent for path in found if path.name == MANIFEST and is_export(path.parent)]
    for manifest in (path for path in found if path.name == MANIFEST):
        yield from _rows_of(manifest, person, set(theirs))

    unexplained = {path for path in origins.keys() - theirs if not any(map(path.is_relative_to, exports))}
    known = {photo.content_hash() for photo in photos} - {""} if unexplained else set()
    doubtful = [path for path in sorted(unexplained) if origins[path].source not in known]
    for folder, paths in _by_folder(root, doubtful).items():
        what = f"{counted(len(paths), 'picture')} under {folder}, made from unknown photos, which may show them"
        yield Trace(what, remove=None, certain=False)


def _shows(place: Path, origin: Origin, person: str, hashes: Collection[str]) -> bool:
    """It was made from their photo, names them, lies in their folder, or is named as the results of `<person>.jpg`."""
    *folders, name = (person_name(unquote(part)) for part in place.parts)
    ending = r"(\.\w+)?(-[0-9a-f]{8})?(_[^_]+_\d+|\.identified)\.\w+"
    made_from_theirs = bool(origin.source) and origin.source in hashes
    named_for = person in folders or bool(re.fullmatch(re.escape(person) + ending, name))
    return made_from_theirs or person in origin.people or named_for


def _by_folder(root: Path, paths: Sequence[Path]) -> dict[str, list[Path]]:
    groups: dict[tuple[str, ...], list[Path]] = {}
    for path in paths:
        groups.setdefault(path.parent.relative_to(root).parts[:1], []).append(path)
    return {os.path.commonpath([path.parent for path in group]): group for group in groups.values()}


def _rows_of(manifest: Path, person: str, removed: Collection[Path]) -> Iterator[Trace]:
    folder = manifest.parent
    if not any(path.is_relative_to(folder) for path in removed):
        return
    if is_export(folder):
        yield Trace(f"their rows in {manifest}", partial(_remove_exported_rows, manifest, person))
    elif is_our_manifest(manifest):
        yield Trace(
            f"their rows in {manifest}",
            partial(keep_rows, manifest, "output", lambda name: folder / name not in removed),
        )


def _remove_exported_rows(manifest: Path, person: str) -> None:
    with still_exported(manifest):
        remove_rows(manifest, person)
