"""Putting a cut-out on a face: choosing one in a like pose, fitting it, and matching the photo's light and blur."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.faces.geometry import FACE
from faceguise.synthesis.methods.composite.add_ons import ADD_ONS, AddOn
from faceguise.synthesis.methods.composite.cut_outs import EDGE_SPAN, CutOut
from faceguise.synthesis.methods.composite.looks import BLACK_LEVEL, LOOKS_SIZES, Looks
from faceguise.synthesis.methods.composite.materials import MATERIALS, SEEN_THROUGH
from faceguise.synthesis.methods.composite.placing import chained, fitted, grid_of, scaling, similarities

STYLE_SIZE = 8
# The share of a difference between two skins that is put down to the light. What the skin shows through takes most.
_BRIGHTNESS_SHARE, _TINT_SHARE, _SKIN_SHARE = 0.5, 0.3, 0.9
_DYE_SHARE = 0.75  # of the way from the brightness of a donor's hair to the wearer's, whose hue it takes
_DULLING = 0.3  # the wearer's is read with some skin mixed in
_CAST, _FLARE = 0.05, 0.15  # deviations of the random changes of tint and brightness, as logarithms
_SLACK = 0.04, 0.025  # deviations of the random change in width and height of what has a hard outline
# What counts against a cut-out, beside the squared distance between poses.
_MIRRORING_COST, _ENLARGING_COST, _DYEING_COST = 0.01, 0.01, 0.05
_WEAVE, _STRAND = (0.007, 0.007), (0.009, 0.045)  # the size of one fibre, in face units
_FIBRES_SIDE = 128
_HALF_WIDTH, _HEIGHT = 1.1, 1.7  # of a head, the second above the eyes
_WIDEST_TURN = 0.6  # past which a texture would fold over


class Traits(NamedTuple):
    """An add-on, in numbers."""

    skin_box: Tensor
    hair_box: Tensor
    side: Tensor
    middle: Tensor
    pins: Tensor
    growth: Tensor
    depth: Tensor
    fibre: Tensor
    is_hair: Tensor
    is_soft: Tensor
    is_paint: Tensor

    @staticmethod
    def row(add_on: AddOn) -> list[float]:
        eyes, nose, mouth = add_on.pins
        boxes = [*add_on.skin, *(add_on.hair or add_on.skin)]
        fit = [*add_on.window, eyes, eyes, nose, mouth, mouth, *add_on.growth, add_on.depth]
        kinds = [bool(add_on.hair), MATERIALS[add_on.material].SOFT, add_on.material == "paint"]
        return [*boxes, *fit, *(_STRAND if add_on.hair else _WEAVE), *kinds]

    @classmethod
    def unpacked(cls, rows: Tensor) -> Traits:
        return cls(*rows.split([4, 4, 1, 1, 5, 2, 1, 2, 1, 1, 1], 1))


class Fitter(nn.Module):
    """The cut-outs of several variants. `kinds` names each variant's add-on, and `counts` says how many it has."""

    textures: Tensor
    donors: Tensor  # their packed `Looks`
    clarity: Tensor
    owners: Tensor
    traits: Tensor
    keys: Tensor  # random ones, for each cut-out and for its mirror image
    fibres: Tensor
    face: Tensor

    def __init__(self, kinds: Sequence[str], counts: Sequence[int], side: int, neighbours: int, variety: float) -> None:
        super().__init__()
        self.neighbours, self.variety = min(neighbours, 2 * sum(counts)), variety
        # Steps that none of these add-ons needs stay out of the graph.
        self.has_paint = "make-up" in kinds
        self.has_depth = any(ADD_ONS[kind].depth for kind in kinds)
        self.has_hair = any(ADD_ONS[kind].hair for kind in kinds)
        self.register_buffer("textures", torch.zeros(sum(counts), 5, side, side, dtype=torch.uint8))
        self.register_buffer("donors", torch.zeros(sum(counts), sum(LOOKS_SIZES)))
        self.register_buffer("clarity", torch.zeros(sum(counts), 1))
        self.register_buffer("owners", torch.tensor(np.repeat(np.arange(len(counts)), counts)))
        self.register_buffer("traits", torch.tensor([Traits.row(ADD_ONS[kind]) for kind in kinds]))
        self.register_buffer("keys", 3 * torch.randn(STYLE_SIZE, 2 * sum(counts)))
        self.register_buffer("fibres", torch.randn(1, 1, _FIBRES_SIDE, _FIBRES_SIDE))
        self.register_buffer("face", torch.tensor(FACE, dtype=torch.float32))

    def fill(self, cut_outs: Sequence[CutOut]) -> None:
        """In the order of `counts`."""
        for row, cut_out in enumerate(cut_outs):
            texture = torch.tensor(cut_out.texture(self.textures.shape[-1]))
            photo = torch.tensor(cut_out.head.image).permute(2, 0, 1)[None] / 255
            landmarks = torch.tensor(cut_out.head.landmarks).float()[None]
            traits = Traits.unpacked(self.traits[self.owners[row]][None])
            looks = Looks.of(photo, landmarks, self.face, traits.skin_box, traits.hair_box)
            weights = (texture[3] / 255) ** 3 + 1e-9
            own_colour = (texture[:3] / 255 * weights).sum((1, 2)) / weights.sum()
            hair, swing = (own_colour[None] + BLACK_LEVEL).log(), torch.tensor([[cut_out.swing()]])
            self.donors[row] = looks._replace(hair=hair, swing=swing).packed()
            self.textures[row], self.clarity[row] = texture, cut_out.clarity()

    def forward(
        self, image: Tensor, variant: Tensor, style: Tensor, landmarks: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The add-on's colour, its opacity and its shadow, over an image that runs from 0 to 1."""
        traits = Traits.unpacked(self.traits[variant])
        wearer = Looks.of(image, landmarks, self.face, traits.skin_box, traits.hair_box)
        donors = torch.cat([self.donors, Looks.unpacked(self.donors).mirrored().packed()])
        choice = self._choice(wearer, Looks.unpacked(donors), variant, style, traits)
        donor, row = Looks.unpacked(donors[choice]), choice % len(self.donors)
        facing = torch.where(choice == row, 1.0, -1.0)[:, None]
        texture, clarity = self.textures[row].float() / 255, self.clarity[row]

        texel = traits.side / texture.shape[-1]
        blur = _blur_for(wearer, donor, texel)
        gain = self._gain(wearer, donor, traits, clarity, style[:, :4])
        colour = _lit(_blurred(texture[:, :3], blur / texel), gain, (wearer.slope - donor.slope) * facing * traits.side)

        to_face, _ = similarities(landmarks, self.face)
        to_texture = chained(to_face, _placement(wearer, donor, traits, facing, style[:, 4:6]))
        grid = grid_of(to_texture, *image.shape[2:])
        if self.has_depth:
            grid = _turned(grid, (wearer.swing - donor.swing) * facing, traits)
        layers = F.grid_sample(torch.cat([colour, texture[:, 3:]], 1), grid, align_corners=False)
        colour, shape, shadow = layers.split([3, 1, 1], 1)
        # The outline is enlarged as a distance, so it is as sharp as the photo at any size.
        edge = (1.2 * wearer.pixel + blur).clamp(max=EDGE_SPAN)
        steepness = torch.where(traits.is_soft > 0, 1, EDGE_SPAN / edge)
        opacity = ((shape - 0.5) * _each(steepness) + 0.5).clamp(0, 1)

        behind = (image + BLACK_LEVEL) * _each((-wearer.skin).exp())
        # Hair takes the skin's shading, but not its hue.
        through = behind.lerp(behind[:, 1:2], _each(traits.is_hair)) if self.has_hair else behind
        colour = colour * (through.clamp(max=1.2) * _each(SEEN_THROUGH * clarity) + _each(1 - clarity))
        if self.has_paint:
            opacity = opacity * _on_the_lips(behind, grid, traits)
        return *self._with_fibres(colour, opacity, grid, wearer, traits), shadow

    def _choice(self, wearer: Looks, donors: Looks, variant: Tensor, style: Tensor, traits: Traits) -> Tensor:
        """Of the nearest few, the one whose key wins with this style. A slight change of pose seldom changes it."""
        is_mirrored = torch.arange(len(donors.pose), device=style.device) >= len(self.donors)
        enlarging = (donors.pixel[:, 0] / wearer.pixel).log().clamp(min=0)
        dyeing = traits.is_hair * (wearer.hair[:, None] - donors.hair).square().mean(2)
        cost = (wearer.pose[:, None] - donors.pose).square().sum(2).clamp(max=1e3)
        cost = cost + _MIRRORING_COST * is_mirrored + _ENLARGING_COST * enlarging + _DYEING_COST * dyeing
        own = self.owners.repeat(2) == variant[:, None]
        cost = torch.where(own, cost, 1e9)
        choices = (own.sum(1, keepdim=True) // 4).clamp(min=2).clamp(max=self.neighbours)
        dearest = cost.topk(self.neighbours, largest=False).values.gather(1, choices - 1)
        return torch.where(cost <= dearest, (style @ self.keys).sin(), -2).argmax(1)

    def _gain(self, wearer: Looks, donor: Looks, traits: Traits, clarity: Tensor, luck: Tensor) -> Tensor:
        """The logarithm of what each channel is multiplied by."""
        on_skin = torch.maximum(clarity, traits.is_soft)
        change = wearer.skin - donor.skin
        brighter = change.mean(1, keepdim=True)
        light = _BRIGHTNESS_SHARE * brighter + _TINT_SHARE * (change - brighter)
        cast, flare = luck[:, :3] - luck[:, :3].mean(1, keepdim=True), luck[:, 3:] - 0.5
        light = light + self.variety * (_CAST * cast + _FLARE * flare)
        gain = light + on_skin * (_SKIN_SHARE * change - light)
        dye = wearer.hair.lerp(wearer.hair.mean(1, keepdim=True), _DULLING) - donor.hair
        return torch.where(traits.is_hair > 0, dye - (1 - _DYE_SHARE) * dye.mean(1, keepdim=True) - 0.25, gain)

    def _with_fibres(
        self, colour: Tensor, opacity: Tensor, grid: Tensor, wearer: Looks, traits: Traits
    ) -> tuple[Tensor, Tensor]:
        """Detail that the examples were too small to hold, where the photo is large enough to show it."""
        tiles = (traits.side / traits.fibre / _FIBRES_SIDE)[:, None, None]
        noise = self.fibres.expand(grid.shape[0], -1, -1, -1)
        fibres = F.grid_sample(
            noise, (_fanned(grid) if self.has_hair else grid) * tiles, padding_mode="reflection", align_corners=False
        )
        visible = (1.5 - 0.5 * wearer.pixel / traits.fibre[:, :1]).clamp(0, 1)
        fraying = fibres * _each(1.2 * visible * traits.is_hair) * opacity * (1 - opacity)
        return colour * (1 + fibres * _each(visible * (0.015 + 0.12 * traits.is_hair))), (opacity + fraying).clamp(0, 1)


def _each(values: Tensor) -> Tensor:
    """One for all the pixels of each image."""
    return values[..., None, None]


def _placement(wearer: Looks, donor: Looks, traits: Traits, facing: Tensor, luck: Tensor) -> Tensor:
    """From the wearer's face units to the texture, which runs from -1 to 1."""
    to_donor = fitted(wearer.pose.view(-1, 5, 2), donor.pose.view(-1, 5, 2), traits.pins)
    scale = torch.cat([facing, torch.ones_like(facing)], 1) * 2 / traits.side
    shift = torch.cat([torch.zeros_like(facing), -2 * traits.middle / traits.side], 1)
    slack = 1 + (1 - traits.is_soft) * luck.clamp(-1.5, 1.5) * luck.new_tensor(_SLACK)
    further = (wearer.swing.square() - donor.swing.square()).relu().clamp(max=_WIDEST_TURN)
    widening = torch.cat([1 + traits.depth.square() * further, torch.ones_like(further)], 1)  # a skull stays round
    return chained(to_donor, scaling(scale * slack / traits.growth / widening, shift * slack))


def _turned(grid: Tensor, turn: Tensor, traits: Traits) -> Tensor:
    """The wearer is turned further than the donor. The face moves with its landmarks, and the outline lags behind."""
    x, y = grid.unbind(3)
    half_side = traits.side[..., None] / 2
    across, up = x * (half_side / _HALF_WIDTH), (y * half_side + traits.middle[..., None]).clamp(max=0) / _HEIGHT
    lag = (traits.depth * turn.clamp(-_WIDEST_TURN, _WIDEST_TURN))[..., None] / half_side
    return torch.stack([x + lag * (across * across + up * up).clamp(max=1), y], 3)


def _fanned(grid: Tensor) -> Tensor:
    """Strands spread as they fall."""
    x, y = grid.unbind(3)
    return torch.stack([x / (1 + 0.8 * y).clamp(min=0.2), y], 3)


def _blur_for(wearer: Looks, donor: Looks, texel: Tensor) -> Tensor:
    """In face units. It stops aliasing on a small face, and softens a sharp cut-out on a soft photo."""
    softening = 0.03 * (donor.sharpness / wearer.sharpness - 1).clamp(0, 1)
    return ((0.4 * wearer.pixel) ** 2 + softening**2 - (0.4 * texel) ** 2).clamp(min=1e-6).sqrt()


def _blurred(texture: Tensor, sigma: Tensor) -> Tensor:
    """As matrix products, since each image has a `sigma` of its own."""
    axis = torch.arange(texture.shape[-1], device=texture.device).float()
    kernel = (-((axis - axis[:, None]) / _each(sigma)).square().clamp(max=60) / 2).softmax(3)
    return kernel @ texture @ kernel.mT


def _lit(colour: Tensor, gain: Tensor, slope: Tensor) -> Tensor:
    """White is approached and never passed, so brightened cloth keeps its folds."""
    across = torch.linspace(-0.25, 0.25, colour.shape[-1], device=colour.device)
    factor = (gain[..., None] + (slope * across).clamp(-0.3, 0.3)[:, None]).exp()[:, :, None]
    return colour * factor / (1 + colour * (factor - 1).clamp(min=0))


def _on_the_lips(behind: Tensor, grid: Tensor, traits: Traits) -> Tensor:
    """Lipstick holds best where the wearer is pinker than their skin, which spares the teeth and the chin."""
    red, green, blue = behind.split(1, 1)
    pinkness = torch.minimum(((red * blue / green**2 - 1.03) / 0.08).clamp(min=0.35), (red / green - 0.97) / 0.08)
    is_lipstick = _each(traits.is_paint) * (grid[:, None, ..., 1] > 0)
    return 1 - is_lipstick * (1 - pinkness.clamp(0, 1))
