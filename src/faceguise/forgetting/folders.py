"""A person's traces in the workspace's own files."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from faceguise.api.enrolment import gallery_file, remove_people
from faceguise.core.records import FILE_NAME, WEIGHTS_FILE, Record
from faceguise.errors import FaceguiseError
from faceguise.faces.store import FaceSet, remove_person
from faceguise.filtering.verdicts import Verdicts
from faceguise.forgetting.pictures import pictures_of
from faceguise.forgetting.traces import Trace, files
from faceguise.photos.catalog import find_sheet, scan
from faceguise.photos.provenance import origin_of
from faceguise.photos.sheets import remove_rows
from faceguise.recognition.gallery import Gallery
from faceguise.report.pages import is_our_page
from faceguise.workspace.exports import still_exported
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

_NOT_SEARCHED = {"data", ".data-snapshot", "mlartifacts", ".faceguise", ".dvc", ".git", "src"}


def photos_of(workspace: Workspace, person: str) -> Iterator[Trace]:
    """Their photos, and other tools' images of them. Files outside the workspace are never deleted."""
    external = Params.read(workspace.params).get("methods.external.folder")
    for folder in (workspace.data, *([workspace.root / external] if external else [])):
        photos = scan(folder) if folder.is_dir() else []
        paths = {photo.path for photo in photos if photo.person == person and photo.path.exists()}
        shared = paths & {photo.path for photo in photos if photo.person != person}
        outside = {path for path in paths if not path.parent.resolve().is_relative_to(workspace.root.resolve())}
        yield from files(f"{len(own := sorted(paths - shared - outside))} photos in {folder}", own)
        yield from (
            Trace(f"{path}, which others need or which lies elsewhere", None) for path in sorted(shared | outside)
        )
        if paths and (sheet := find_sheet(folder)):
            yield Trace(f"their rows in {sheet}", partial(remove_rows, sheet, person))


def results_of(workspace: Workspace, person: str, galleries: Sequence[Path]) -> Iterator[Trace]:
    """All that was made from their photos."""
    found = list(_search(workspace.root))
    for folder in (workspace.faces, *sorted(workspace.work.glob("pools/[!.]*"))):
        if (folder / "format.json").exists() and len(theirs := FaceSet.open(folder).where(person=person)):
            if (verdicts := Verdicts(workspace.review, folder.name)).read().keys() & set(theirs.table.id):
                yield Trace(
                    f"verdicts on their images of {folder.name}",
                    partial(verdicts.update, dict.fromkeys(theirs.table.id)),
                )
            yield Trace(f"{len(theirs)} faces in {folder}", partial(remove_person, folder, person))
    for path in [*map(gallery_file, galleries), *filter(_is_gallery, found)]:
        if person in Gallery.load(path).people:
            yield Trace(f"their embeddings in {path}", partial(_remove_embeddings, path, person))
    for path in found:
        if path.name == FILE_NAME:
            yield from _of_record(workspace, path.parent, person)
    yield from pictures_of(workspace.root, found, scan(workspace.data) if workspace.data.is_dir() else [], person)
    for page in (path for path in found if path.suffix == ".html" and is_our_page(path)):
        yield from files(f"{page}, which may show them", [page], certain=False)
    leftovers = [*workspace.root.rglob(".partial-*"), *workspace.root.rglob(".resume-*")]
    caches = [*workspace.scratch.glob("[!.]*"), *workspace.ahead.glob("*"), *leftovers]
    yield from files("cached features, models and unfinished work", caches, certain=False)


def _search(root: Path) -> Iterator[Path]:
    for folder, subfolders, names in os.walk(root):
        skipped = _NOT_SEARCHED if Path(folder) == root else set()
        subfolders[:] = [
            n
            for n in subfolders
            if n not in skipped
            and not n.startswith((".partial-", ".ahead"))
            and not Path(folder, n, "pyvenv.cfg").exists()
        ]
        yield from (path for name in sorted(names) if (path := Path(folder, name)).is_file())


def _is_gallery(path: Path) -> bool:
    with suppress(FaceguiseError):
        return Gallery.load(path) is not None
    return False


def _remove_embeddings(gallery: Path, person: str) -> None:
    with still_exported(gallery):
        remove_people(gallery, [person])


def _of_record(workspace: Workspace, folder: Path, person: str) -> list[Trace]:
    try:
        record = Record.load(folder)
    except FaceguiseError, ValueError, AttributeError:  # another program's file of that name
        return []
    pictures = [path for path in folder.glob("*.png") if origin_of(path)]
    if person not in record.people:
        return files(f"sample pictures in {folder}", pictures) if person in record.shown else []
    models = [path for name in ("generator*.onnx", "embedder.onnx", WEIGHTS_FILE) for path in folder.glob(name)]
    doomed = [folder] if folder.is_relative_to(workspace.work) else [*models, *pictures, folder / FILE_NAME]
    cut_outs = " and may hold cut-outs from their photos" if record.as_json()["details"].get("examples") else ""
    return files(f"the {record.kind} in {folder}, which learned from them{cut_outs}", doomed)
