"""Parameters and multiply-accumulates, counted by running the network."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

LARGE_STEP_GMAC = 2  # a training step with more work than this keeps many threads busy


def count_cost(network: nn.Module, *inputs: torch.Tensor) -> dict[str, float]:
    """The cost of a batch of one. A transposed convolution is charged for the products that it really makes."""
    was_training = network.training
    with FlopCounterMode(display=False) as counter:
        network.eval()(*inputs)
    network.train(was_training)
    parameters = sum(weights.numel() for weights in network.parameters())
    return {"parameters": parameters, "gmac": counter.get_total_flops() / 2e9}
