"""Keeping every core busy: threads for work that releases the GIL, and processes for training small networks."""

import ctypes
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ProcessPoolExecutor, ThreadPoolExecutor, as_completed
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from typing import Any

import cloudpickle
import threadpoolctl

from faceguise.core import progress, ranks
from faceguise.errors import FaceguiseError


def cores() -> int:
    """This process's share of the machine. `OMP_NUM_THREADS` sets it."""
    available = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    outermost = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    asked = int(outermost) if outermost.isdecimal() else 0
    if ranks.local_world_size() > 1 and asked <= 1:  # torchrun sets it to 1 unasked
        return max(1, available // ranks.local_world_size())
    return asked or available


def thread_map[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map` on every core, in order, with only a few results in memory at once."""
    workers = cores()
    with ThreadPoolExecutor(workers) as pool:
        pending: deque[Future[Result]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


@dataclass(frozen=True)
class Task[Result]:
    """Work that needs no other task."""

    call: Callable[[], Result]
    length: float = 0  # in any unit: the longest start first, so that the cores finish together
    multithreaded: bool = False  # it fills the machine by itself


def run_tasks[Result](tasks: Sequence[Task[Result]], label: str, most_workers: int | None = None) -> list[Result]:
    """Each task's result, in order. Single-threaded tasks get a process per core, and the others take turns."""
    small = [number for number, task in enumerate(tasks) if not task.multithreaded]
    small.sort(key=lambda number: -tasks[number].length)
    workers = min(len(small), most_workers or cores())
    results: dict[int, Result] = {}
    if workers > 1 and ranks.world_size() == 1:  # ranks must take every step together
        finished = _in_processes([tasks[number].call for number in small], workers, label)
        results = dict(zip(small, finished, strict=True))
    return [results[number] if number in results else task.call() for number, task in enumerate(tasks)]


def _in_processes[Result](calls: Sequence[Callable[[], Result]], workers: int, label: str) -> list[Result]:
    context = multiprocessing.get_context(_start_method())
    stop = context.RawValue(ctypes.c_bool)  # no lock, which a killed worker could take with it
    with ProcessPoolExecutor(workers, context, _start_worker, (os.getpid(), stop)) as pool:
        try:
            futures = [pool.submit(_call, cloudpickle.dumps(call)) for call in calls]
            for future in progress.track(as_completed(futures), label, len(futures)):
                future.result()  # the first failure ends them all
        except BrokenProcessPool:
            raise FaceguiseError(
                "A worker process was killed, perhaps for want of memory. OMP_NUM_THREADS sets how many there are."
            ) from None
        except BaseException:
            stop.value = True
            raise
    return [future.result() for future in futures]


def _start_method() -> str:
    """A fork inherits our imports, which take seconds. It is not safe on macOS, nor beside CUDA."""
    torch = sys.modules.get("torch")
    return "fork" if sys.platform == "linux" and not (torch and torch.cuda.is_available()) else "spawn"


def _call(pickled: bytes) -> Any:
    call = cloudpickle.loads(pickled)
    with threadpoolctl.threadpool_limits(1):
        return call()


def _start_worker(parent: int, stop: ctypes.c_bool) -> None:
    def leave_with_parent() -> None:
        """A run that has failed or was killed must not go on training behind the next one's back."""
        while os.getppid() == parent and not stop.value:
            time.sleep(0.1)
        os._exit(1)

    os.environ["OMP_NUM_THREADS"] = "1"
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to handle
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    progress.hide_bars()
    threading.Thread(target=leave_with_parent, daemon=True).start()
