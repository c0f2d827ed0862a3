"""One thing to remove."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Trace:
    what: str
    remove: Callable[[], object] | None  # None for what is out of reach
    certain: bool = True  # false for what may hold anyone, such as a cache


def files(what: str, paths: Sequence[Path], certain: bool = True) -> list[Trace]:
    def remove() -> None:
        for path in paths:
            if path.is_dir():
                shutil.rmtree(path)
            path.unlink(missing_ok=True)

    return [Trace(what, remove, certain)] if paths else []
