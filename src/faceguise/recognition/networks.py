"""Recognisers that are trained from scratch. Each has `embed`, and `forward` gives one logit per person."""

import itertools
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.training.augment import zoomed

VIEW_ZOOMS = 0.9, 1.1


class Classifier(nn.Module):
    def __init__(self, body: nn.Module, head: nn.Module) -> None:
        super().__init__()
        self.body, self.head, self.evens_light = body, head, False
        # The training set's statistics, set before training.
        self.mean: Tensor
        self.deviation: Tensor
        self.register_buffer("mean", torch.zeros(3, 1, 1))
        self.register_buffer("deviation", torch.ones(3, 1, 1))

    def features(self, images: Tensor) -> Tensor:
        if self.evens_light:
            images = _evenly_lit(images)
        return self.body((images - self.mean) / self.deviation)

    def embed(self, images: Tensor) -> Tensor:
        features = self.features(images).float()
        return F.normalize(features.mean((2, 3)) if features.dim() == 4 else features)

    def embed_views(self, images: Tensor) -> Tensor:
        """The mean embedding of each face at three zooms, mirrored and not, which is steadier than any one."""
        scaled = torch.cat([images, *(zoomed(images, reach) for reach in VIEW_ZOOMS)])
        views = self.embed(torch.cat([scaled, scaled.flip(3)]))
        return F.normalize(views.unflatten(0, (2 * (1 + len(VIEW_ZOOMS)), -1)).sum(0))

    def forward(self, images: Tensor) -> Tensor:
        return self.head(self.features(images)).float()


def _evenly_lit(images: Tensor) -> Tensor:
    """Each pixel over the mean of its surroundings, so that a face in shadow is not lost in near-black."""
    return (images + 1.02) / (F.avg_pool2d(images, 7, 1, 3, count_include_pad=False) + 1.02) - 1


class CosineHead(nn.Linear):
    """Logits that are scaled cosines, so that the features also serve as a gallery's embeddings."""

    def forward(self, features: Tensor) -> Tensor:
        return 12 * F.linear(F.normalize(features), F.normalize(self.weight))


def _convolution(inputs: int, outputs: int, stride: int = 1, normalised: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=not normalised)
    nn.init.kaiming_normal_(convolution.weight, nonlinearity="relu")
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs) if normalised else nn.Identity(), nn.ReLU(inplace=True))


def cnn(people: int, size: int, width: int) -> Classifier:
    """Our own: small enough to train in seconds."""
    body = nn.Sequential(
        _convolution(3, width, 2),
        _convolution(width, 2 * width, 2),
        _convolution(2 * width, 4 * width, 2),
        _convolution(4 * width, 4 * width),
        _convolution(4 * width, 8 * width, 2),
        nn.AvgPool2d(-(-size // 16)),
        nn.Flatten(),
        nn.Linear(8 * width, 128, bias=False),
        nn.BatchNorm1d(128),
    )
    return Classifier(body, CosineHead(128, people, bias=False))


def squeezenet(people: int, size: int, width: int) -> Classifier:
    """SqueezeNet 1.1 (Iandola et al., 2016), without the last ReLU, which silences classes for good."""
    from torchvision.models import squeezenet1_1

    network = squeezenet1_1(num_classes=people)
    dropout, convolution, _, pool = network.classifier
    return Classifier(network.features, nn.Sequential(dropout, convolution, pool, nn.Flatten()))


def _vgg_like(people: int, size: int, stages: list[list[int]], dense: list[int]) -> Classifier:
    layers, channels = list[nn.Module](), 3
    for stage in stages:
        for outputs in stage:
            layers.append(_convolution(channels, outputs, normalised=False))
            channels = outputs
        layers.append(nn.MaxPool2d(2, ceil_mode=True))
        size = -(-size // 2)
    layers.append(nn.Flatten())
    sizes = [channels * size**2, *dense]
    for inputs, outputs in itertools.pairwise(sizes):
        layers += [nn.Linear(inputs, outputs), nn.ReLU(inplace=True), nn.Dropout(0.5 if len(dense) > 1 else 0)]
    return Classifier(nn.Sequential(*layers), nn.Linear(sizes[-1], people))


def single_photo_cnn(people: int, size: int, width: int) -> Classifier:
    """The single-photo paper's CNN, at a width of 32."""
    return _vgg_like(people, size, [[width * 2**stage] * 2 for stage in range(4)], [4 * width**2] * 2)


def mask_cnn(people: int, size: int, width: int) -> Classifier:
    """The mask paper's CNN, at a width of 64."""
    body = nn.Sequential(
        _convolution(3, width, normalised=False),
        nn.MaxPool2d(2),
        _convolution(width, width, normalised=False),
        _convolution(width, width // 2, normalised=False),
        nn.Flatten(),
    )
    return Classifier(body, nn.Linear(width // 2 * (size // 2) ** 2, people))


def vgg16(people: int, size: int, width: int) -> Classifier:
    """VGG-16 (Simonyan and Zisserman, 2015), at a width of 64."""
    stages = [[width] * 2, [2 * width] * 2, [4 * width] * 3, [8 * width] * 3, [8 * width] * 3]
    return _vgg_like(people, size, stages, [width**2] * 2)


NETWORKS: dict[str, Callable[[int, int, int], Classifier]] = {
    network.__name__: network for network in (cnn, squeezenet, single_photo_cnn, mask_cnn, vgg16)
}
