"""Unpacking zip and tar archives, within limits and inside one folder."""

import shutil
import tarfile
import zipfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from faceguise.errors import FaceguiseError
from faceguise.photos.catalog import MAX_FILES

MAX_UNPACKED_BYTES = 200 * 2**30
# Photos hardly compress, so an archive that claims to grow this much holds something else.
MAX_EXPANSION = 200


def is_archive(path: Path) -> bool:
    return path.is_file() and (zipfile.is_zipfile(path) or tarfile.is_tarfile(path))


def unpack(archive: Path, target: Path) -> None:
    """Write the archive's regular files under `target`. Links and devices are left out."""
    allowed = min(MAX_UNPACKED_BYTES, MAX_EXPANSION * archive.stat().st_size + 2**26)
    try:
        for count, (name, size, content) in enumerate(_members(archive), 1):
            allowed -= size
            if allowed < 0 or count > MAX_FILES:
                raise FaceguiseError(
                    f"{archive} unpacks to more than the limit: {MAX_FILES:,} files, "
                    f"{MAX_UNPACKED_BYTES // 2**30} GB, or {MAX_EXPANSION} times its own size."
                )
            inside = PurePosixPath(name.replace("\\", "/"))
            path = target / inside
            if not path.resolve().is_relative_to(target.resolve()):
                raise FaceguiseError(f"{archive} holds {name!r}, which points outside it. Nothing was imported.")
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("wb") as file:
                shutil.copyfileobj(content, file)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, RuntimeError) as error:
        raise FaceguiseError(f"{archive} can't be unpacked: {error}") from error


def _members(archive: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    if tarfile.is_tarfile(archive):
        with tarfile.open(archive, "r|*") as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    yield member.name, member.size, content
    else:
        with zipfile.ZipFile(archive) as zipped:
            for entry in zipped.infolist():
                if not entry.is_dir():
                    with zipped.open(entry) as stream:
                        yield entry.filename, entry.file_size, stream
