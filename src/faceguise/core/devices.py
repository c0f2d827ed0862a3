"""Which device computes, on how many threads, and in which precision."""

import functools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from faceguise.core import ranks
from faceguise.core.parallel import cores
from faceguise.core.progress import counted

WORKERS_PER_GPU = 4  # each holds its own CUDA context, of several hundred MB


@functools.cache
def _cuda_fault() -> str:
    """Why the GPU that PyTorch sees can't run our kernels, or nothing if it can."""
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.cuda.set_device(ranks.local_rank())
            probe = torch.ones(1, 1, 3, 3, device="cuda")
            torch.nn.functional.conv2d(probe, probe).item()
    except (RuntimeError, AssertionError) as error:
        return str(error).strip().splitlines()[0]
    return ""


@functools.cache
def device() -> torch.device:
    """This rank's GPU if it works. `CUDA_VISIBLE_DEVICES=` forces the CPU."""
    if not torch.cuda.is_available() or _cuda_fault():
        return torch.device("cpu")
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", torch.cuda.current_device())


def describe_device() -> str:
    if device().type == "cuda":
        return f"Training on the GPU: {torch.cuda.get_device_name(device())}."
    sentence = f"Training on the CPU, with {counted(cores(), 'core')}."
    if torch.cuda.is_available():
        return f"{sentence} This build of PyTorch can't use the GPU: {_cuda_fault()}"
    return sentence


def most_workers() -> int:
    """How many processes may train side by side."""
    return min(cores(), WORKERS_PER_GPU) if device().type == "cuda" else cores()


@contextmanager
def torch_threads(count: int) -> Iterator[None]:
    """On one thread, sums are added in one order, so results don't depend on the number of cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@functools.cache
def _has_bfloat16() -> bool:
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(enabled: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it. It keeps float32's range, so losses need no scaling."""
    return torch.autocast(device().type, torch.bfloat16, enabled=enabled and _has_bfloat16())
