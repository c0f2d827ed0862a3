"""The network that repaints a face, its style encoder and its discriminator."""

import itertools
import math

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.synthesis.method import Generator
from faceguise.synthesis.methods.composite.anchors import onto_texture, peaks
from faceguise.training.augment import warp

_CODE = 48
_SMALLEST = 8  # the side of the deepest feature map


def _widths(size: int, width: int) -> list[int]:
    """Channels at each halving of the image, most where pixels are fewest."""
    halvings = max(2, min(round(math.log2(size / _SMALLEST)), (size & -size).bit_length() - 1))
    return [max(8, round(width * 2**-depth / 8) * 8) for depth in range(halvings - 3, -3, -1)]


def _with_coordinates(image: Tensor) -> Tensor:
    axis = torch.linspace(-1, 1, image.shape[-1], device=image.device)
    grid = torch.stack(torch.meshgrid(axis, axis, indexing="ij")).expand(image.shape[0], -1, -1, -1)
    return torch.cat([image, grid], 1).contiguous(memory_format=torch.channels_last)


class Block(nn.Module):
    """A convolution whose output the code scales and shifts."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1) -> None:
        super().__init__()
        self.convolution = nn.Conv2d(inputs, outputs, 3, stride, 1)
        self.modulation = nn.Linear(_CODE, 2 * outputs)
        nn.init.kaiming_normal_(self.convolution.weight, 0.2)

    def forward(self, features: Tensor, code: Tensor) -> Tensor:
        scale, shift = self.modulation(code)[..., None, None].chunk(2, 1)
        return F.leaky_relu(torch.addcmul(shift, F.group_norm(self.convolution(features), 4), 1 + scale), 0.2)


class Texture(nn.Module):
    """A learned map for each variant, pinned to the face. Thin rims and pleats need not be found anew in each photo."""

    def __init__(self, variants: int, channels: int, side: int, gain: float) -> None:
        super().__init__()
        self.maps = nn.Parameter(torch.zeros(variants, channels, side, side))
        self.gain = gain  # Adam moves each weight by about its rate, too slowly for a picture

    def forward(self, variant: Tensor, placement: Tensor, size: int) -> Tensor:
        return warp(self.gain * self.maps.index_select(0, variant), placement, size)


class CompositeGenerator(Generator):
    """A U-Net that finds the eyes and mouth on its way up, and pins its textures to them."""

    def __init__(self, size: int, variants: int, width: int = 16, style_size: int = 8) -> None:
        super().__init__(size, style_size, variants=variants, width=width)
        widths = _widths(size, width)
        self.meaning = nn.Embedding(2 * variants, _CODE)
        self.look = nn.Linear(style_size, _CODE)
        self.down = nn.ModuleList(Block(a, b, 2) for a, b in itertools.pairwise([5, *widths]))
        self.middle = Block(widths[-1], widths[-1])
        self.context = nn.Linear(widths[-1], _CODE)
        self.narrow = nn.ModuleList(nn.Conv2d(a, b, 1) for a, b in itertools.pairwise(widths[::-1]))
        self.up = nn.ModuleList(Block(channels, channels) for channels in widths[-2::-1])
        self.finder = nn.Sequential(nn.Conv2d(widths[-2], 16, 3, 1, 1), nn.LeakyReLU(0.2), nn.Conv2d(16, 3, 3, 1, 1))
        self.coarse = Texture(variants, widths[-2], 12, gain=10)
        self.fine = Texture(variants, widths[0], min(size // 2, 64), gain=10)
        self.stencil = Texture(variants, 5, min(size, 128), gain=3)
        # Four pixels from each feature, which start out equal, so that no checkerboard is built in.
        self.head = nn.Conv2d(widths[0], 4 * 5, 3, padding=1)
        with torch.no_grad():
            self.head.weight.copy_(self.head.weight[::4].repeat_interleave(4, 0) * 0.3)
        nn.init.zeros_(self.head.bias)  # type: ignore[arg-type]

    def forward(self, image: Tensor, variant: Tensor, style: Tensor) -> tuple[Tensor, Tensor]:
        return self.paint(image, variant, style)[:2]

    def paint(
        self, image: Tensor, variant: Tensor, style: Tensor, anchors: Tensor | None = None, remove: bool = False
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Colour, the logits of alpha, and heatmaps of the anchors.

        Training gives the true anchors. If it had to guess them, it would learn to blur.
        """
        code = F.leaky_relu(self.meaning(2 * variant + int(remove)) + self.look(style), 0.2)
        features, skips = _with_coordinates(image), []
        for block in self.down:
            features = block(features, code)
            skips.append(features)
        code = code + self.context(features.mean((2, 3)))
        features = features + self.middle(features, code)
        for narrow, block, skip in zip(self.narrow, self.up, skips[-2::-1], strict=True):
            features = F.interpolate(narrow(features), scale_factor=2.0) + skip
            if block is self.up[0]:
                heatmaps = self.finder(features).float()
                placement = onto_texture(peaks(heatmaps) if anchors is None else anchors)
                features = features + self.coarse(variant, placement, features.shape[-1])
            if block is self.up[-1]:
                features = features + self.fine(variant, placement, features.shape[-1])
            features = block(features, code)
        layers = F.pixel_shuffle(self.head(features), 2).float()
        # Every 2x2 window holds each of the four phases once, so averaging it cancels any checkerboard.
        layers = F.avg_pool2d(F.pad(layers, (0, 1, 0, 1), mode="replicate"), 2, 1)
        layers = layers if remove else layers + self.stencil(variant, placement, self.size)
        colour, logits, skin_share = layers.split([3, 1, 1], 1)
        # A smile takes its tone from the face around it, and a mask does not.
        tone = F.interpolate(F.avg_pool2d(image, self.size // 8), self.size, mode="bilinear")
        return colour + (2 * skin_share).sigmoid() * tone, 3 * logits, heatmaps


def _pyramid(inputs: int, widths: list[int]) -> nn.Sequential:
    layers = []
    for a, b in itertools.pairwise([inputs, *widths]):
        convolution = nn.Conv2d(a, b, 4, 2, 1)
        nn.init.kaiming_normal_(convolution.weight, 0.2)
        layers += [convolution, nn.LeakyReLU(0.2)]
    return nn.Sequential(*layers)


class StyleEncoder(nn.Module):
    """Reads a style from what an example changes. Styles are whitened, so a normal draw is a style too."""

    def __init__(self, style_size: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_pyramid(3, [16, 32, 32]), nn.Flatten(), nn.Linear(32 * 16, style_size))

    def forward(self, change: Tensor) -> Tensor:
        style = self.layers(F.adaptive_avg_pool2d(change, 32)).float()
        return (style - style.mean(0)) / (style.var(0, correction=0) + 1e-4).sqrt()


class Discriminator(nn.Module):
    """Scores patches, with one output per variant. It sees coordinates, so it knows where things belong."""

    def __init__(self, size: int, variants: int, width: int = 16) -> None:
        super().__init__()
        widths = _widths(size, width)
        self.features = _pyramid(5, widths)
        self.scores = nn.Conv2d(widths[-1], variants, 3, padding=1)

    def forward(self, image: Tensor, variant: Tensor) -> Tensor:
        return self.scores(self.features(_with_coordinates(image)))[torch.arange(len(image)), variant]
