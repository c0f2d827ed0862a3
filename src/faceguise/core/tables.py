"""Numbers and tables as text."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Protocol


def cell(value: Any) -> str:
    if isinstance(value, float) and not value.is_integer():
        return f"{value:.4f}" if abs(value) < 1 else f"{value:.2f}"
    return f"{value:,.0f}" if isinstance(value, int | float) else "" if value is None else str(value)


class Range(Protocol):
    @property
    def mean(self) -> float: ...
    @property
    def low(self) -> float: ...
    @property
    def high(self) -> float: ...


def percent(interval: Range | None, sign: str = "") -> str:
    if not interval:
        return "not measured"
    mean, low, high = (f"{100 * value:{sign}.1f}" for value in (interval.mean, interval.low, interval.high))
    return f"{mean} ({low} to {high})"


def points(interval: Range | None) -> str:
    return percent(interval, "+")


def markdown_table(rows: Sequence[Mapping[str, Any]]) -> str:
    """Users' names stay text: nothing in a cell can open a link, a tag or a new row."""
    columns = list(dict.fromkeys(column for row in rows for column in row))

    def line(cells: Sequence[Any]) -> str:
        escaped = (re.sub(r"[\\|<>\[\]`*&]", r"\\\g<0>", " ".join(cell(value).split())) for value in cells)
        return f"| {' | '.join(escaped)} |"

    return "\n".join(
        [line(columns), "|---" * len(columns) + "|", *(line([row.get(c) for c in columns]) for row in rows)]
    )


def text_table(rows: Sequence[Mapping[str, Any]]) -> str:
    lines = [list(rows[0]), *([cell(value) for value in row.values()] for row in rows)]
    widths = [min(max(map(len, column)), 40) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths, strict=True)).rstrip() for line in lines)
