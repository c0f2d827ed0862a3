"""Self-contained HTML pages, with their pictures and plots inside."""

import base64
import io
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import jinja2

from faceguise.core.tables import cell, percent, points
from faceguise.files import ignore_in_git, write_text

_MARK = b'<meta name="generator" content="faceguise">'
_PAGES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True, undefined=jinja2.StrictUndefined
)
_PAGES.filters |= {"cell": cell, "percent": percent, "points": points}


def is_our_page(path: Path) -> bool:
    with path.open("rb") as file:
        return _MARK in file.read(2000)


def write_page(template: str, path: Path, **content: Any) -> None:
    ignore_in_git(path.parent, path.name)
    write_text(path, _PAGES.get_template(template).render(content))


def embedded(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def plot_png(
    lines: Mapping[str, Sequence[Sequence[float]]], x: str, y: str, log_x: bool = False, style: str = "-"
) -> bytes:
    from matplotlib.figure import Figure
    from matplotlib.ticker import MaxNLocator

    figure = Figure(figsize=(5, 3.4), layout="constrained")
    axes = figure.subplots(subplot_kw={"xlabel": x, "ylabel": y, "xscale": "log" if log_x else "linear"})
    if not log_x:
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))  # it counts ranks
    drawn = [axes.plot(*zip(*line, strict=True), style)[0] for line in lines.values()]
    for label in axes.legend(drawn, list(lines), frameon=False).get_texts():
        label.set_parse_math(False)  # a name with dollar signs is no formula
    axes.grid(alpha=0.3)
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
    return buffer.getvalue()
