"""Working as one of several processes under `torchrun`. A lone process never imports PyTorch here."""

import itertools
import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any


def rank() -> int:
    return int(os.environ.get("RANK", 0))


def world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", 1))


def local_rank() -> int:
    """Its number among the ranks of this machine, which is also its GPU's."""
    return int(os.environ.get("LOCAL_RANK", 0))


def local_world_size() -> int:
    return int(os.environ.get("LOCAL_WORLD_SIZE", 1))


def leads() -> bool:
    """Every rank computes the same results. Only the leader writes them."""
    return rank() == 0


@contextmanager
def alone() -> Iterator[None]:
    """For work that only the leader does, which must not wait for the other ranks."""
    others = os.environ.pop("WORLD_SIZE", "1")
    try:
        yield
    finally:
        os.environ["WORLD_SIZE"] = others


def group() -> Any:
    """`torch.distributed`, connected to the other ranks."""
    import torch.distributed

    from faceguise.core.devices import device

    if not torch.distributed.is_initialized():
        torch.distributed.init_process_group("cpu:gloo,cuda:nccl" if device().type == "cuda" else "gloo")
    return torch.distributed


def gathered[Result](value: Result) -> list[Result]:
    """Every rank's `value`, in order of rank."""
    if world_size() == 1:
        return [value]
    values = [value] * world_size()
    group().all_gather_object(values, value)
    return values


def spread[Item, Result](work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`map`, with the items dealt out to the ranks. Every rank receives every result, in order."""
    remaining = iter(items)
    while dealt := list(itertools.islice(remaining, world_size())):
        for results in gathered([work(item) for item in dealt[rank() :: world_size()]]):
            yield from results
