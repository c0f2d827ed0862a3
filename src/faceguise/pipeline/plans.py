"""What a method's stage has to do, in a form that lets several stages share the cores."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from faceguise.core.parallel import Task


@dataclass(frozen=True)
class Plan:
    tasks: Sequence[Task[Any]] = field(default_factory=list)
    finish: Callable[[list[Any]], None] = lambda results: None  # given the tasks' results
