"""Batches of affine maps between images, faces and textures. Inverses are written out, since ONNX has none."""

import torch
from torch import Tensor
from torch.nn import functional as F

_STIFFNESS = 0.12  # holds a fit near to a plain shift, since a donor's hidden landmarks are guesses


def similarities(landmarks: Tensor, face: Tensor) -> tuple[Tensor, Tensor]:
    """From the image's pixels to face units, and back."""
    centre, face_centre = landmarks.mean(1, keepdim=True), face.mean(0, keepdim=True)
    (x, y), (u, v) = (landmarks - centre).unbind(2), (face - face_centre).unbind(1)
    spread = (u * u + v * v).sum()
    cos, sin = (u * x + v * y).sum(1) / spread, (u * y - v * x).sum(1) / spread
    turn = torch.stack([cos, -sin, sin, cos], 1).view(-1, 2, 2)
    back = turn.mT / (cos * cos + sin * sin).clamp(min=1e-6)[:, None, None]
    return _taking(back, centre, face_centre), _taking(turn, face_centre, centre)


def fitted(source: Tensor, target: Tensor, pins: Tensor) -> Tensor:
    """The map that best takes one pose to another, where `pins` weighs each landmark."""
    weights = (pins / pins.sum(1, keepdim=True))[..., None]
    source_centre, target_centre = ((points * weights).sum(1, keepdim=True) for points in (source, target))
    weighted, stiffness = (source - source_centre) * weights, _STIFFNESS * torch.eye(2, device=pins.device)
    a, b, c, d = ((source - source_centre).mT @ weighted + stiffness).flatten(1).unbind(1)
    inverse = torch.stack([d, -b, -c, a], 1).view(-1, 2, 2) / (a * d - b * c)[:, None, None]
    return _taking(((target - target_centre).mT @ weighted + stiffness) @ inverse, source_centre, target_centre)


def _taking(linear: Tensor, source: Tensor, target: Tensor) -> Tensor:
    """The map with this linear part that takes one point to another."""
    return torch.cat([linear, target.mT - linear @ source.mT], 2)


def moved(matrix: Tensor, points: Tensor) -> Tensor:
    return points @ matrix[..., :2].mT + matrix[:, None, :, 2]


def chained(first: Tensor, second: Tensor) -> Tensor:
    product = second[..., :2] @ first
    return torch.cat([product[..., :2], product[..., 2:] + second[..., 2:]], 2)


def scaling(scale: Tensor, shift: Tensor) -> Tensor:
    return torch.cat([scale[..., None] * torch.eye(2, device=scale.device), shift[..., None]], 2)


def grid_of(matrix: Tensor, height: int, width: int) -> Tensor:
    """Where the map takes each pixel's centre. As one product, since ONNX Runtime is slow to broadcast pairs."""
    x, y = (torch.arange(side, device=matrix.device) + 0.5 for side in (width, height))
    across, down, shift = matrix.unbind(2)
    row = (across[:, None] * x[:, None] + shift[:, None]).flatten(1)
    rows = torch.stack([torch.ones_like(y), y], 1) @ torch.stack([row, down.repeat(1, width)], 1)
    return rows.view(-1, height, width, 2)


def patch_of(image: Tensor, to_image: Tensor, box: Tensor, rows: int, columns: int) -> Tensor:
    """The pixels in a box of face units."""
    step = (box[:, 2:] - box[:, :2]) / box.new_tensor([columns, rows])
    grid = grid_of(chained(scaling(step, box[:, :2]), to_image), rows, columns)
    return F.grid_sample(image, 2 * grid / extent_of(image) - 1, padding_mode="border", align_corners=False)


def extent_of(image: Tensor) -> Tensor:
    """Its width and height, in a way that leaves them free in ONNX."""
    return torch.stack([image.new_ones(()) * side for side in (image.shape[3], image.shape[2])])
