"""An export lists the hashes of its files, so that the next one replaces nothing that a user has added or changed."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from faceguise.errors import FaceguiseError
from faceguise.files import file_digest, read_json, write_json

CONTENTS = "contents.json"


def list_contents(export: Path) -> None:
    files = (path for path in export.rglob("*") if path.is_file())
    write_json(export / CONTENTS, sorted(map(file_digest, files)))


def is_export(folder: Path) -> bool:
    return (folder / CONTENTS).is_file() and (folder / "recogniser").is_dir()


def refuse_to_overwrite(out: Path) -> None:
    ours = set(read_json(out / CONTENTS)) if (out / CONTENTS).is_file() else set()
    for path in [out, *out.rglob("*")]:
        tolerated = ours and (path == out / CONTENTS or path.name == ".DS_Store" or path.suffix == ".lock")
        if path.is_file() and not tolerated and file_digest(path) not in ours:
            raise FaceguiseError(f"{path} is not as an export left it, and would be lost. Choose a new folder.")


@contextmanager
def still_exported(path: Path) -> Iterator[None]:
    """Around our own change to a file. If it was as an export left it, it counts as that afterwards too."""
    export = next(filter(is_export, path.resolve().parents), None)
    listed = read_json(export / CONTENTS) if export else []
    untouched = file_digest(path) in listed
    yield
    if export and untouched:
        write_json(export / CONTENTS, sorted([*listed, file_digest(path)]))
