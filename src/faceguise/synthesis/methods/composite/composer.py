"""The one network that a composite with cut-outs is exported as."""

from collections.abc import Sequence

import torch
from torch import Tensor

from faceguise.faces.geometry import Window
from faceguise.faces.mtcnn import pretrained_stage
from faceguise.synthesis.method import Generator, as_grey_as
from faceguise.synthesis.methods.composite.add_ons import ADD_ONS
from faceguise.synthesis.methods.composite.fitting import STYLE_SIZE, Fitter
from faceguise.synthesis.methods.composite.networks import CompositeGenerator
from faceguise.synthesis.methods.composite.placing import extent_of
from faceguise.training.batches import resized

_FINDER_SIDE = 48


class Composer(Generator):
    """Fits cut-outs for the variants whose kind is an add-on, and has a network repaint those whose kind is None."""

    is_fitted: Tensor

    def __init__(
        self,
        size: int,
        kinds: Sequence[str | None],
        counts: Sequence[int],
        side: int,
        neighbours: int,
        variety: float,
        width: int,
        style_size: int = STYLE_SIZE,
    ) -> None:
        cut_outs = {"counts": counts, "side": side, "neighbours": neighbours, "variety": variety}
        super().__init__(size, style_size, kinds=kinds, width=width, **cut_outs)
        self.kinds = kinds
        self.finder = pretrained_stage("ONet").requires_grad_(False)
        self.fitter = Fitter([kind or "mask" for kind in kinds], counts, side, neighbours, variety)
        self.repainter = None if all(kinds) else CompositeGenerator(size, len(kinds), width, style_size)
        self.register_buffer("is_fitted", torch.tensor([bool(kind) for kind in kinds]))

    def reaches(self) -> dict[int, Window]:
        return {index: ADD_ONS[kind].reach for index, kind in enumerate(self.kinds) if kind}

    def edit(self, source: Tensor, variant: Tensor, style: Tensor) -> tuple[Tensor, ...]:
        return tuple(self(source, variant, style))

    def forward(self, source: Tensor, variant: Tensor, style: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """It finds the landmarks in a face crop by itself, so that the file stands alone."""
        _, points, _ = self.finder(resized(source, _FINDER_SIDE))
        landmarks = points.view(-1, 2, 5).mT * extent_of(source)
        image = (source + 1) / 2
        colour, opacity, shadow = self.fitter(image, variant, style, landmarks)
        showing = (1 - shadow) * (1 - opacity)
        result, alpha = 2 * (image * showing + as_grey_as(source, colour) * opacity) - 1, 1 - showing
        if self.repainter:
            repainted, cover = self.repainter.edit(source, variant, style)
            is_fitted = self.is_fitted[variant].view(-1, 1, 1, 1)
            result, alpha = torch.where(is_fitted, result, repainted), torch.where(is_fitted, alpha, cover)
        return result, alpha, landmarks
