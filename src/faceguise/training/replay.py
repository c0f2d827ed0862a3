"""Training steps as CUDA graphs. Launching a small batch's kernels one by one takes longer than running them."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.optim import Optimizer

from faceguise.core.devices import device

Losses = dict[str, Tensor]
WARM_UP_STEPS = 3  # in which cuDNN picks its kernels and the optimisers make their moments


class Replay:
    """Takes a few steps as usual, records the next one, and from then on replays the record."""

    def __init__(self, optimisers: Sequence[Optimizer]) -> None:
        self._groups = [group for optimiser in optimisers for group in optimiser.param_groups]
        self._rates = torch.zeros(len(self._groups), device=device())  # a record would freeze plain numbers
        self._stream, self._graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
        self._taken, self._losses = 0, Losses()

    def __call__(self, step: Callable[[], Losses]) -> Losses:
        for group, rate in zip(self._groups, self._rates, strict=True):
            group.update(lr=rate.fill_(group["lr"]), capturable=True)
        self._taken += 1
        if self._taken <= WARM_UP_STEPS:
            return self._on_own_stream(step)
        if self._taken == WARM_UP_STEPS + 1:
            with torch.cuda.graph(self._graph, stream=self._stream):
                self._losses = step()
        self._graph.replay()
        return self._losses

    def _on_own_stream(self, step: Callable[[], Losses]) -> Losses:
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            losses = step()
        torch.cuda.current_stream().wait_stream(self._stream)
        return losses
