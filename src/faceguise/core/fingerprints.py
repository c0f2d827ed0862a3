"""Hashes of the code that a function can reach. Comments, docstrings, layout and unused code play no part."""

import ast
import functools
import re
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import resolve_name
from pathlib import Path
from typing import Any

from faceguise.files import digest

PACKAGE = Path(__file__).parents[1]
EVERYTHING = "*"
_DEFINITIONS = ast.FunctionDef, ast.ClassDef
_PAGE_COMMENT = re.compile(r"\{#.*?#\}|<!--.*?-->", re.DOTALL)
Symbol = tuple[Path, str]  # a module's file, and a top-level name in it


def fingerprint(module: str, name: str = EVERYTHING, own_file: Path | None = None, package: Path = PACKAGE) -> str:
    """A hash of one name in `module`, or in `own_file` if that module is not ours, and of all of ours that it uses."""
    start = _file_of(module, package) or own_file
    waiting = {(start, name)} if start and start.is_file() else set()
    seen: set[Symbol] = set()
    hashes = set()
    while waiting:
        seen.add(symbol := waiting.pop())
        for statement in _statements(symbol[0], package):
            if statement.runs_for(symbol[1]):
                hashes.add(statement.hash)
                waiting |= statement.uses - seen
    return digest(sorted(hashes))


@dataclass(frozen=True)
class _Statement:
    """One statement at the top of a module."""

    defines: set[str]
    uses: set[Symbol]
    hash: str

    def runs_for(self, name: str) -> bool:
        """A statement that defines nothing is there for its effect, which any user of the module gets."""
        return name == EVERYTHING or name in self.defines or not self.defines


@functools.cache
def _statements(path: Path, package: Path) -> list[_Statement]:
    statements = []
    for node in ast.parse(path.read_bytes()).body:
        if _is_docstring(node):
            continue
        imports = [child for child in ast.walk(node) if isinstance(child, ast.Import | ast.ImportFrom)]
        imported = [entry for child in imports for entry in _imported(child, path, package)]
        if isinstance(node, ast.Import | ast.ImportFrom) or _is_for_type_checkers(node):
            # Name by name, so that importing one more changes nothing for the users of the others.
            statements += [
                _Statement({name} - {EVERYTHING}, uses, digest(name, origin)) for name, origin, uses in imported
            ]
            continue
        names = set[str]()
        shape = _shape(node, names)
        uses = {(path, name) for name in names}.union(*(uses for _, _, uses in imported))
        pages = [_page(path.with_name(name)) for name in names if name.endswith(".html")]
        statements.append(_Statement(_defined_by(node), uses, digest(path.stem, shape, sorted(pages))))
    return statements


def _imported(node: ast.Import | ast.ImportFrom, path: Path, package: Path) -> Iterator[tuple[str, str, set[Symbol]]]:
    """Each name that an import binds, where it comes from, and the code of ours behind it."""
    for alias in node.names:
        if isinstance(node, ast.Import):
            name, module, origin = alias.asname or alias.name.partition(".")[0], "", alias.name
        else:
            module = _absolute(node, path, package)
            name, origin = alias.asname or alias.name, f"{module}.{alias.name}"
        if whole := _file_of(origin, package):
            yield name, origin, {(whole, EVERYTHING)}
        elif file := _file_of(module, package):
            yield name, origin, {(file, alias.name)}
        else:
            yield name, origin, set()


def _absolute(node: ast.ImportFrom, path: Path, package: Path) -> str:
    if not node.level or not path.is_relative_to(package):
        return node.module or ""
    inside = ".".join(path.parent.relative_to(package.parent).parts)
    return resolve_name("." * node.level + (node.module or ""), inside)


@functools.cache
def _file_of(module: str, package: Path) -> Path | None:
    top, *parts = module.split(".")
    stem = package.joinpath(*parts)
    files = (stem.with_suffix(".py"), stem / "__init__.py") if top == package.name else ()
    return next((file for file in files if file.is_file()), None)


def _defined_by(node: ast.stmt) -> set[str]:
    if isinstance(node, _DEFINITIONS):
        return {node.name}
    if not isinstance(node, ast.Assign | ast.AnnAssign):
        return set()
    names = (child for child in ast.walk(node) if isinstance(child, ast.Name))
    return {name.id for name in names if isinstance(name.ctx, ast.Store)}


def _shape(node: Any, names: set[str]) -> Any:
    """What runs, as lists that are the same in every Python version. The names and pages it uses go into `names`."""
    if isinstance(node, list):
        return [_shape(child, names) for child in node if not _is_docstring(child) and not _is_help_text(child)]
    if isinstance(node, ast.Constant):
        if isinstance(node.value, str) and re.fullmatch(r"\w+\.html", node.value):
            names.add(node.value)
        return repr(node.value)
    if not isinstance(node, ast.AST):
        return node
    if isinstance(node, ast.Name):
        names.add(node.id)
    hints = {"returns", "annotation"} if isinstance(node, ast.FunctionDef | ast.arg) else ()
    fields = [(field, _shape(value, names)) for field, value in ast.iter_fields(node) if value and field not in hints]
    return [type(node).__name__, fields]


def _page(path: Path) -> str:
    """A template's text, with that of the templates that it extends."""
    text = _PAGE_COMMENT.sub("", path.read_text("utf-8")) if path.is_file() else ""
    return text + "".join(_page(path.with_name(name)) for name in re.findall(r'extends "(.+?)"', text))


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _is_help_text(node: Any) -> bool:
    return isinstance(node, ast.keyword) and node.arg == "description"


def _is_for_type_checkers(node: ast.stmt) -> bool:
    return isinstance(node, ast.If) and isinstance(node.test, ast.Name) and node.test.id == "TYPE_CHECKING"
