"""Writing files whole or not at all, naming them safely, and marking their formats."""

import hashlib
import json
import os
import re
import shutil
import subprocess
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
FORMAT_VERSIONS = {"faces": 1, "checkpoint": 1, "generator": 1, "embedder": 1, "gallery": 3, "verdicts": 1, "run": 2}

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
    content = path.read_bytes()
    try:
        return json.loads(content)
    except ValueError as error:
        _refuse_merge_conflict(path, content)
        raise FaceguiseError(f"{path} is not valid JSON: {error}. Mend it, or restore an earlier copy.") from None


def read_user_text(path: Path) -> str:
    """Read a file that an editor or a spreadsheet saved."""
    content = path.read_bytes()
    _refuse_merge_conflict(path, content)
    decoded = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"]).best()
    if decoded is None:
        raise FaceguiseError(f"{path} is not text in an encoding that can be told. Save it as UTF-8.")
    if decoded.encoding == "cp1252":
        _refuse_ambiguous_letters(path, content)
    return str(decoded)


def _refuse_merge_conflict(path: Path, content: bytes) -> None:
    if marker := re.search(rb"^<{7} ", content, re.MULTILINE):
        line = content.count(b"\n", 0, marker.start()) + 1
        raise FaceguiseError(f"{path}, line {line}: git left a merge conflict here. Keep the lines that you want.")


def _refuse_ambiguous_letters(path: Path, content: bytes) -> None:
    """Nothing in a file says which of Windows's encodings it has, and a wrong guess would misspell a name."""
    for number, line in enumerate(content.splitlines(), 1):
        western, central = line.decode("cp1252"), line.decode("cp1250", "replace")
        if western != central:
            raise FaceguiseError(
                f"{path}, line {number}: the file is not UTF-8, and its encoding is ambiguous. The line reads "
                f"{western[:100]!r} in Windows-1252, and {central[:100]!r} in Windows-1250. "
                "Save it as UTF-8, which Excel calls CSV UTF-8."
            )


def ignore_in_git(folder: Path, *patterns: str) -> None:
    """If `folder` lies in a repository, keep what we write there out of it."""
    folder.mkdir(parents=True, exist_ok=True)
    for pattern in patterns if shutil.which("git") else ():
        asked = subprocess.run(["git", "check-ignore", "--no-index", f"./{pattern}"], cwd=folder, capture_output=True)
        if asked.returncode == 1:  # 0 if it is ignored already, and 128 outside a repository
            with (folder / ".gitignore").open("a", encoding="utf-8") as file:
                file.write("\n" * bool(file.tell()) + re.sub(r"([\[!#])", r"\\\1", pattern) + "\n")


def stamp(kind: str) -> dict[str, Any]:
    return {"format": f"faceguise-{kind}", "version": FORMAT_VERSIONS[kind]}


def check_stamp(header: dict[str, Any], kind: str, path: Path) -> None:
    if not isinstance(header, dict) or header.get("format") != f"faceguise-{kind}":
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
