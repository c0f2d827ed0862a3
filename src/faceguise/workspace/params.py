"""Reading and editing `params.yaml`. Each stage validates only the blocks that it uses, and imports no more."""

import copy
import difflib
import io
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from ruamel.yaml import YAML, YAMLError

from faceguise.core.names import variant_name
from faceguise.errors import FaceguiseError
from faceguise.files import locked, read_user_text, write_text

MAX_PARAMS_BYTES = 2**20


@dataclass(frozen=True)
class Params:
    values: dict[str, Any]

    @classmethod
    def read(cls, path: Path) -> Params:
        return cls(_parse(YAML(typ="safe"), path))

    def block[Block: BaseModel](self, key: str, kind: type[Block]) -> Block:
        """The block at a dotted `key`. A missing one means all defaults."""
        return validated(kind, self.get(key) or {}, key)

    def get(self, key: str) -> Any:
        value: Any = self.values
        for part in key.split("."):
            value = value.get(part) if isinstance(value, dict) else None
        return value

    def changed(self, changes: Mapping[str, Any]) -> Params:
        values = copy.deepcopy(self.values)
        _assign(values, changes)
        return Params(values)

    @property
    def seed(self) -> int:
        return int(self.values.get("seed", 0))

    @property
    def variants(self) -> list[str]:
        listed = self.values.get("variants") or []
        if not isinstance(listed, list):
            raise FaceguiseError("params.yaml: variants must be a list, such as [mask, sunglasses].")
        return list(dict.fromkeys(variant_name(str(name)) for name in listed))

    @property
    def methods(self) -> list[str]:
        if not isinstance(blocks := self.values.get("methods") or {}, dict):
            raise FaceguiseError("params.yaml: methods needs a block for each method, such as `overlay: {}`.")
        return list(blocks)

    @property
    def studies(self) -> list[str]:
        return list(self.values.get("studies") or {})


def validated[Block: BaseModel](kind: type[Block], values: Any, key: str = "", origin: str = "params.yaml") -> Block:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = (_explain(kind, problem, key) for problem in error.errors())
        raise FaceguiseError("\n".join(f"{origin}: {problem}" for problem in problems)) from None


def _explain(kind: Any, problem: Any, key: str) -> str:
    place = ".".join(filter(None, [key, *map(str, problem["loc"])]))
    if problem["type"] == "value_error":
        return f"{place}: {problem['ctx']['error']}."
    if problem["type"] == "missing":
        return f"{place} is missing."
    if problem["type"] != "extra_forbidden":
        return f"{place} is {problem['input']!r}. {problem['msg'].replace('Input', 'It')}."
    for part in problem["loc"][:-1]:
        kind = getattr(getattr(kind, "model_fields", {}).get(part), "annotation", None)
    known = list(getattr(kind, "model_fields", ()))
    if close := difflib.get_close_matches(str(problem["loc"][-1]).lower(), known, 1):
        return f"{place} is not a parameter. Did you mean {close[0]}?"
    return f"{place} is not a parameter." + f" Choose from {', '.join(known)}." * bool(known)


def edit_params(path: Path, changes: Mapping[str, Any]) -> None:
    """Set dotted keys, and keep the file's comments and order."""
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 200
    with locked(path):
        document, text = _parse(yaml, path), io.StringIO()
        _assign(document, changes)
        yaml.dump(document, text)
        write_text(path, text.getvalue())


def _assign(document: Any, changes: Mapping[str, Any]) -> None:
    for key, value in changes.items():
        *parents, last = key.split(".")
        block = document
        for part in parents:
            if not isinstance(block.get(part), dict):
                block[part] = {}
            block = block[part]
        if isinstance(value, list) and isinstance(block.get(last), list):
            block[last][:] = value  # in place, so that it stays on one line
        else:
            block[last] = value


def _parse(yaml: YAML, path: Path) -> Any:
    if path.stat().st_size > MAX_PARAMS_BYTES:
        raise FaceguiseError(f"{path} is larger than the limit of 1 MB.")
    try:
        document = yaml.load(read_user_text(path))
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise FaceguiseError(
            f"{path.name}{where}: {getattr(error, 'problem', error)}. Use plain spaces, not tabs."
        ) from None
    if not isinstance(document, dict):
        raise FaceguiseError(f"{path.name} must hold keys and values, such as `seed: 0`.")
    return document
