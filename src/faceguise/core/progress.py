"""Messages and progress bars. Both go to standard error, so that standard output stays parseable."""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


_bars_hidden = threading.Event()


def hide_bars() -> None:
    """For worker processes, whose bars would overwrite each other."""
    _bars_hidden.set()


def say(message: str) -> None:
    console.print(message)


def track[Item](items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    """Yield `items` under a bar that shows the time left."""
    columns = TextColumn("{task.description}", markup=False), BarColumn(), MofNCompleteColumn()
    hidden = _bars_hidden.is_set() or not console.is_terminal
    with Progress(*columns, TimeRemainingColumn(), console=console, transient=True, disable=hidden) as bar:
        yield from bar.track(items, total=total, description=label)


def counted(count: int, one: str, many: str = "") -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"


def summary(reasons: Iterable[str]) -> str:
    """Count outcomes for a closing line. An empty reason means that the file was used."""
    counts = Counter(reason.split(":")[0] for reason in reasons)
    used = counts.pop("", 0)
    return ", ".join([f"{used} used", *(f"{count} skipped ({reason})" for reason, count in counts.most_common())])
