"""Versioning `data/` without handing it to DVC.

`dvc exp apply` and `--force` delete whatever an output holds beyond its version, such as a photo that was just dropped
there. So `data.dvc` points at a snapshot of hard links, and `data/` follows it by a three-way merge.
"""

import shutil
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from faceguise.core.progress import counted, say
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, file_digest, ignore_in_git, locked, read_json, write_json, write_text
from faceguise.workspace import repository
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

NO_PHOTOS = "d751713988987e9331980363e24189ce.dir"  # DVC's hash of an empty folder


class File(NamedTuple):
    size: int
    modified_ns: int
    digest: str


Listing = dict[str, File]


class Agreement(NamedTuple):
    """What `data.dvc` and `data/` held when they last agreed."""

    version: str | None
    files: Listing


def version_of(workspace: Workspace) -> str | None:
    """The hash in `data.dvc`, which has none before the first run or import."""
    return _pointer(workspace).get("md5")


def synchronise(workspace: Workspace) -> None:
    """Bring a pulled or checked-out version into `data/`, and version the user's own changes there."""
    with locked(_agreement_file(workspace)):
        last, files = _catch_up(workspace)
        workspace.data.mkdir(exist_ok=True)
        if _digests(files) != _digests(last.files) or not (last.version and workspace.snapshot.is_dir()):
            _commit(workspace, files)
        if files != last.files or version_of(workspace) != last.version:
            _agree(workspace, files)


def catch_up(workspace: Workspace) -> None:
    """Only the first half of `synchronise`, for a command that is about to change `data/`."""
    with locked(_agreement_file(workspace)):
        _catch_up(workspace)


def _catch_up(workspace: Workspace) -> tuple[Agreement, Listing]:
    """What `data.dvc` holds, and what `data/` holds once it has followed."""
    _take_in_home_photos(workspace)
    if _pointer(workspace).get("path") == workspace.data.name:
        _take_data_from_dvc(workspace)
    version, last = version_of(workspace), _last_agreement(workspace)
    files = _listing(workspace.data, last.files)
    if version in (None, last.version):
        return Agreement(version, last.files), files
    versioned = _check_out(workspace, files, last.files)
    _merge(workspace, last, files, versioned)
    _agree(workspace, versioned)
    return Agreement(version, versioned), _listing(workspace.data, files | versioned)


def _pointer(workspace: Workspace) -> dict[str, str]:
    return (Params.read(workspace.data_pointer).get("outs") or [{}])[0]


def _agreement_file(workspace: Workspace) -> Path:
    return workspace.root / ".dvc" / "tmp" / "faceguise-data.json"  # each clone has its own


def _last_agreement(workspace: Workspace) -> Agreement:
    path = _agreement_file(workspace)
    if not (path.exists() and workspace.data.is_dir()):  # a missing folder is restored, not versioned as empty
        return Agreement(NO_PHOTOS, {})
    version, files = read_json(path)
    return Agreement(version, {name: File(*file) for name, file in files.items()})


def _agree(workspace: Workspace, files: Listing) -> None:
    write_json(_agreement_file(workspace), Agreement(version_of(workspace), files))


def _listing(folder: Path, known: Listing) -> Listing:
    """Only files that differ from the known ones in size or time are read."""
    listing = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        name, status = path.relative_to(folder).as_posix(), path.stat()
        file = known.get(name)
        if file is None or (file.size, file.modified_ns) != (status.st_size, status.st_mtime_ns):
            file = File(status.st_size, status.st_mtime_ns, file_digest(path))
        listing[name] = file
    return listing


def _digests(listing: Listing) -> dict[str, str]:
    return {name: file.digest for name, file in listing.items()}


def _check_out(workspace: Workspace, files: Listing, agreed: Listing) -> Listing:
    """The version's files. DVC starts from those that the merge may remove, and refuses if its cache lacks one."""
    unchanged = _digests(files).items() & _digests(agreed).items()
    _snapshot(workspace, (name for name, _ in unchanged))
    try:
        repository.dvc(workspace, "checkout", "data.dvc", capture=True)
    except FaceguiseError as error:
        shutil.rmtree(workspace.snapshot, ignore_errors=True)
        raise FaceguiseError(
            f"data/ can't follow data.dvc. If its photos are not here yet, run `dvc pull data.dvc`.\n{error}"
        ) from None
    return _listing(workspace.snapshot, files)


def _merge(workspace: Workspace, last: Agreement, files: Listing, versioned: Listing) -> None:
    """Apply to `data/` what changed between the versions. Nothing that the user added or edited is touched."""
    base, ours, theirs = _digests(last.files), _digests(files), _digests(versioned)
    arrived = [name for name, digest in theirs.items() if digest not in (base.get(name), ours.get(name))]
    departed = [name for name, digest in base.items() if name not in theirs and ours.get(name) == digest]
    if conflicts := [name for name in arrived if name in ours and ours[name] != base.get(name)]:
        raise FaceguiseError(
            f"data/{min(conflicts)} was changed here, and also in the version that data.dvc names. "
            "Move yours out of data/, run this again, and then add your change to the one that appears."
        )
    for name in departed:
        (workspace.data / name).unlink()
    for folder in sorted({folder for name in departed for folder in Path(name).parents[:-1]}, reverse=True):
        if not any((workspace.data / folder).iterdir()):
            (workspace.data / folder).rmdir()
    for name in arrived:
        with atomic(workspace.data / name) as draft:
            _link(workspace.snapshot / name, draft)
    if arrived or departed:
        say(f"data/ now follows data.dvc: {counted(len(arrived), 'file')} put in, and {len(departed)} taken out.")
    if departed:
        say(f"To have them back, set the md5 in data.dvc to {last.version}.")


def _commit(workspace: Workspace, files: Listing) -> None:
    _snapshot(workspace, files)
    try:
        repository.dvc(workspace, "commit", "--force", "--no-relink", "--quiet", "data.dvc")
    except BaseException:
        shutil.rmtree(workspace.snapshot)  # or `dvc exp run` would version the photos of an import that failed
        raise


def _snapshot(workspace: Workspace, names: Iterable[str]) -> None:
    with atomic(workspace.snapshot) as draft:
        draft.mkdir()
        for name in names:
            _link(workspace.data / name, draft / name)


def _link(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source.resolve())
    except OSError:  # another disk, or one without hard links
        shutil.copy2(source, target)


def _take_in_home_photos(workspace: Workspace) -> None:
    """`dvc exp run --temp` works in a copy, which would lack the photos that are not versioned yet."""
    home = Workspace(workspace.home)
    if home == workspace or workspace.data.exists() or not home.data.is_dir():
        return
    last = _last_agreement(home)
    for name in _listing(home.data, last.files):
        _link(home.data / name, workspace.data / name)
    write_json(_agreement_file(workspace), last)


def _take_data_from_dvc(workspace: Workspace) -> None:
    """Migrate a `data.dvc` whose output is `data/` itself, as 0.1.0 and `dvc add data` write it."""
    pointer = f"outs:\n- path: {workspace.snapshot.name}\n  hash: md5\n"
    if not workspace.data.is_dir() and (version := version_of(workspace)):
        pointer += f"  md5: {version}\n"  # otherwise the folder is the version, and is committed as it is
    ignore_in_git(workspace.root, workspace.snapshot.name)
    write_text(workspace.data_pointer, pointer)
    # `dvc checkout` removes a former output, unless it has been modified.
    if any_file := next(filter(Path.is_file, workspace.data.rglob("*")), None):
        any_file.touch()
