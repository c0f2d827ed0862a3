"""Hashes of the installed code behind each stage, so that an upgrade reruns just the stages that it changes."""

import functools
import re
from pathlib import Path

from faceguise.files import digest, file_digest

_PACKAGE = Path(__file__).parents[1]
_IMPORT = re.compile(r"^\s*from faceguise([\w.]*) import (\([^)]*\)|.*)", re.MULTILINE)


def _file_of(module: str) -> Path | None:
    stem = _PACKAGE.joinpath(*module.strip(".").split("."))
    return next((path for path in (stem.with_suffix(".py"), stem / "__init__.py") if path.is_file()), None)


@functools.cache
def _imports(path: Path) -> set[Path]:
    modules = [
        name
        for module, names in _IMPORT.findall(path.read_text("utf-8"))
        for name in (module, *(f"{module}.{item}" for item in re.findall(r"\w+", names)))
    ]
    return {file for name in modules if name and (file := _file_of(name))}


def fingerprint(module: str, own_file: Path | None = None) -> str:
    """A hash of `module`, or of `own_file` if it is not ours, with all of ours that it imports and their templates."""
    start = _file_of(module) or own_file
    seen, waiting = set[Path](), {start} if start and start.is_file() else set()
    while waiting:
        seen |= waiting
        waiting = {file for path in waiting for file in _imports(path)} - seen
    templates = {page for path in seen if path.is_relative_to(_PACKAGE) for page in path.parent.glob("*.html")}
    return digest(sorted(file_digest(path) for path in seen | templates))
