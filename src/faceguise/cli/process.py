"""Sparing a short process the upkeep of PyTorch's modules, which are millions of objects."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def short_lived() -> Iterator[None]:
    """Searching them for garbage takes seconds, and so does freeing them at the end. Enter this before importing."""
    gc.set_threshold(100_000)
    atexit.register(_leave)  # the handlers that libraries register later run before it
    try:
        yield
    except BaseException:
        atexit.unregister(_leave)  # a failure keeps its message and its status
        raise


def _leave() -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os._exit(0)
