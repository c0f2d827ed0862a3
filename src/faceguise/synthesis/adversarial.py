"""The adversarial losses that several methods share."""

from typing import Literal

import torch
from torch import Tensor
from torch.nn import functional as F

GanLoss = Literal["least-squares", "log"]


def verdict_loss(scores: Tensor, real: bool, kind: GanLoss = "least-squares") -> Tensor:
    """How far a critic's scores are from calling every patch real, or every patch fake."""
    target = torch.full_like(scores.float(), float(real))
    loss = F.mse_loss if kind == "least-squares" else F.binary_cross_entropy_with_logits
    return loss(scores.float(), target)


def critic_loss(on_real: Tensor, on_fake: Tensor, kind: GanLoss = "least-squares") -> Tensor:
    return (verdict_loss(on_real, True, kind) + verdict_loss(on_fake, False, kind)) / 2
