"""Unpacking zip and tar archives, within limits and inside one folder."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import IO

from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.photos.catalog import MAX_FILES

Member = tuple[str, int, IO[bytes]]  # name, size and content
SUFFIXES = {".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz"}
MAX_UNPACKED_BYTES = 200 * 2**30
# Photos hardly compress, so an archive that claims to grow this much holds something else.
MAX_EXPANSION = 200


def is_archive(path: Path) -> bool:
    """By its suffix too, so that a damaged archive is called one."""
    with suppress(UnusablePhoto), one_file():
        return path.is_file() and (path.suffix.lower() in SUFFIXES or _is_zip(path) or tarfile.is_tarfile(path))
    return True


def _is_zip(path: Path) -> bool:
    """A tar that ends with a zip file passes `is_zipfile` too."""
    return zipfile.is_zipfile(path) and not tarfile.is_tarfile(path)


def unpack(archive: Path, target: Path) -> None:
    """Write the archive's regular files under `target`. Links and devices are left out."""
    try:
        with one_file():
            _write_members(archive, target)
    except UnusablePhoto as error:
        raise FaceguiseError(f"{archive} can't be unpacked ({error}). Nothing was imported.") from None


def _write_members(archive: Path, target: Path) -> None:
    allowed = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * archive.stat().st_size + 2**26)
    members = _zip_members(archive) if _is_zip(archive) else _tar_members(archive)
    for count, (name, size, content) in enumerate(members, 1):
        allowed -= size
        if allowed < 0 or count > MAX_FILES:
            raise FaceguiseError(
                f"{archive} unpacks to more than the limit: {MAX_FILES:,} files, "
                f"{MAX_UNPACKED_BYTES // 2**30} GB, or {MAX_EXPANSION} times its own size."
            )
        path = target / PurePosixPath(name.replace("\\", "/"))
        if not path.resolve().is_relative_to(target.resolve()):
            raise FaceguiseError(f"{archive} holds {name!r}, which points outside it. Nothing was imported.")
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)


def _tar_members(archive: Path) -> Iterator[Member]:
    with tarfile.open(archive, "r|*") as tar:
        for member in tar:
            if member.isfile() and (content := tar.extractfile(member)):
                yield member.name, member.size, content


def _zip_members(archive: Path) -> Iterator[Member]:
    try:
        zipped = zipfile.ZipFile(archive, metadata_encoding="utf-8")  # macOS and Linux write it without saying so
    except UnicodeDecodeError as error:
        raise FaceguiseError(
            f"The names in {archive} are not UTF-8, and their encoding is ambiguous: one is {error.object!r}. "
            "Unpack it on the system that made it, and import the folder."
        ) from None
    with zipped:
        for entry in zipped.infolist():
            if not entry.is_dir():
                with zipped.open(entry) as stream:
                    yield entry.filename, entry.file_size, stream
