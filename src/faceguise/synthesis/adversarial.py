"""The adversarial losses that several methods share."""

from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor, nn
from torch.nn import functional as F

GanLoss = Literal["least-squares", "log"]


def initialise[Module: nn.Module](network: Module) -> Module:
    """Weights with a deviation of 0.02, as in DCGAN and its heirs."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d | nn.Linear | nn.Embedding):
            nn.init.normal_(layer.weight, std=0.02)
    return network


def adam(networks: Sequence[nn.Module], rate: float, second_moment: float = 0.999) -> torch.optim.Optimizer:
    """With the low momentum that GANs need."""
    weights = [weight for network in networks for weight in network.parameters()]
    return torch.optim.Adam(weights, rate, (0.5, second_moment), fused=True)


def adversarial_loss(scores: Tensor, real: bool, kind: GanLoss = "least-squares") -> Tensor:
    """How far a discriminator's scores are from calling every patch real, or every patch fake."""
    target = torch.full_like(scores.float(), float(real))
    loss = F.mse_loss if kind == "least-squares" else F.binary_cross_entropy_with_logits
    return loss(scores.float(), target)


def discriminator_loss(scores: Tensor, kind: GanLoss = "least-squares") -> Tensor:
    """The first half of the batch is real, and the second half fake."""
    on_real, on_fake = scores.chunk(2)
    return (adversarial_loss(on_real, True, kind) + adversarial_loss(on_fake, False, kind)) / 2
