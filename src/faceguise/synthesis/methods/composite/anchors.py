"""Three anchors, the eyes and the mouth, that pin learned textures to a face. Coordinates run from -1 to 1."""

import numpy as np
import torch
from torch import Tensor

# Where they lie on a texture: the eyes' height, the gap between them, and the drop to the mouth.
_EYE_LEVEL, _EYE_GAP, _DROP = -0.1, 0.5, 0.52


def anchors_of(landmarks: np.ndarray) -> Tensor:
    points = np.stack([landmarks[:, 0], landmarks[:, 1], landmarks[:, 3:].mean(1)], 1)
    return torch.tensor(2 * points - 1, dtype=torch.float32)


def peaks(heatmaps: Tensor) -> Tensor:
    chances, axis = (2 * heatmaps).flatten(2).softmax(2).view_as(heatmaps), _axis(heatmaps)
    return torch.stack([(chances.sum(2) * axis).sum(2), (chances.sum(3) * axis).sum(2)], 2)


def finding_loss(heatmaps: Tensor, anchors: Tensor) -> Tensor:
    """Cross-entropy against a blob on each anchor, which is learned far sooner than a distance to the peak."""
    across, down = (anchors[..., None] - _axis(heatmaps)).square().unbind(2)
    wanted = (-(across[:, :, None] + down[..., None]) * heatmaps.shape[-1] ** 2 / 4).flatten(2).softmax(2)
    return -(wanted * heatmaps.flatten(2).log_softmax(2)).sum(2).mean()


def onto_texture(anchors: Tensor) -> Tensor:
    """Affine maps from each image to the texture. The inverse is written out, since ONNX has none."""
    left, right, mouth = anchors.unbind(1)
    eyes = (left + right) / 2
    (a, c), (b, d) = ((right - left) / _EYE_GAP).unbind(1), ((mouth - eyes) / _DROP).unbind(1)
    inverse = torch.stack([d, -b, -c, a], 1).view(-1, 2, 2) / (a * d - b * c).clamp(min=0.05)[:, None, None]
    shift = anchors.new_tensor([0, _EYE_LEVEL]) - (inverse * eyes[:, None]).sum(2)
    return torch.cat([inverse, shift[..., None]], 2)


def _axis(heatmaps: Tensor) -> Tensor:
    return (2 * torch.arange(heatmaps.shape[-1], device=heatmaps.device) + 1) / heatmaps.shape[-1] - 1
