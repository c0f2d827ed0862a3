"""Which device computes, and in which precision."""

import functools
import os

import torch


@functools.cache
def device() -> torch.device:
    """This rank's GPU if there is one. `CUDA_VISIBLE_DEVICES=` forces the CPU."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    torch.cuda.set_device(int(os.environ.get("LOCAL_RANK", 0)))
    torch.backends.cudnn.benchmark = True
    return torch.device("cuda", torch.cuda.current_device())


@functools.cache
def _has_bfloat16() -> bool:
    if device().type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.cpu._is_avx512_bf16_supported()


def autocast(enabled: bool = True) -> torch.autocast:
    """bfloat16 where the hardware has it. It keeps float32's range, so losses need no scaling."""
    return torch.autocast(device().type, torch.bfloat16, enabled=enabled and _has_bfloat16())
