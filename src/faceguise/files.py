"""Writing files whole or not at all, naming them safely, and marking their formats."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import charset_normalizer
import platformdirs
from filelock import FileLock

from faceguise.errors import FaceguiseError

# Raise a number, and add a migration, whenever a stored format changes.
FORMAT_VERSIONS = {"faces": 1, "checkpoint": 1, "generator": 1, "embedder": 1, "gallery": 2, "verdicts": 1, "run": 2}

_UNSAFE_IN_NAME = re.compile(r'[\x00-\x1f<>:"/\\|?*%]|^[._ ]|[. ]$')


@contextmanager
def atomic(target: Path) -> Iterator[Path]:
    """Yield a scratch path for a file or folder, which becomes `target` only if the block succeeds."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent, prefix=".partial-") as scratch:
        draft = Path(scratch) / target.name
        yield draft
        if draft.is_dir() and target.is_dir():
            shutil.rmtree(target)
        draft.replace(target)


@contextmanager
def locked(target: Path) -> Iterator[None]:
    """Keep other faceguise processes from changing `target`. The lock dies with its process."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock")):
        yield


def write_text(path: Path, text: str) -> None:
    with atomic(path) as draft:
        draft.write_text(text, encoding="utf-8", newline="")


def write_json(path: Path, content: Any) -> None:
    write_text(path, json.dumps(content, indent=1, allow_nan=False) + "\n")


def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


def read_user_text(path: Path) -> str:
    """Read a file that an editor or a spreadsheet saved."""
    decoded = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise FaceguiseError(f"{path} is not a text file. Save it as UTF-8.")
    return str(decoded)


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"faceguise-{kind}", "version": FORMAT_VERSIONS[kind]}


def check_stamp(header: dict[str, Any], kind: str, path: Path) -> None:
    if header.get("format") != f"faceguise-{kind}":
        raise FaceguiseError(f"{path} is not a faceguise {kind} file.")
    if header["version"] > FORMAT_VERSIONS[kind]:
        raise FaceguiseError(f"{path} was written by a newer faceguise. Upgrade to open it.")


def safe_name(text: str) -> str:
    """Turn any text into one path component. `urllib.parse.unquote` reverses it."""
    return _UNSAFE_IN_NAME.sub(lambda match: f"%{ord(match[0]):02X}", text)


def digest(*parts: Any) -> str:
    """A short, stable hash of JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:16]


def seed_from(*parts: Any) -> int:
    """A seed that depends on `parts` alone, not on what else was drawn before it."""
    return int(digest(*parts), 16) >> 1


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:16]


def content_digest(path: Path, ignored: str = "") -> str:
    """Of a file, or of a folder's files and their places. Files with the suffix `ignored` are left out."""
    files = [path] if path.is_file() else sorted(file for file in path.rglob("*") if file.is_file())
    kept = (file for file in files if not ignored or file.suffix != ignored)
    return digest([(file.relative_to(path).as_posix(), file_digest(file)) for file in kept])


def model_cache() -> Path:
    """Where ONNX conversions of public, pretrained networks are kept. It never holds faces."""
    return Path(os.environ.get("FACEGUISE_CACHE") or platformdirs.user_cache_dir("faceguise"))
