"""Finding an add-on in its examples, with no labels.

The overlay says roughly where it lies. A classifier on a pretrained network's patches learns what is there in the
examples and not in plain faces. GrabCut moves its outlines onto the photos' edges, and it learns again from those.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from faceguise.faces.heads import Head
from faceguise.metrics.features import patch_features
from faceguise.synthesis.methods.composite.add_ons import AddOn
from faceguise.synthesis.methods.composite.shapes import blurred, grown, overlap, tidied
from faceguise.synthesis.methods.composite.views import SIDE, View
from faceguise.synthesis.overlay import Overlay

FEATURES, FEATURE_SIDE = "vit_small_patch14_dinov2.lvd142m", 196
_ROUGH_PASSES, _FINE_PASSES = 3, 2
_PATCHES_A_SIDE = 4000
_FINER = 4  # outlines are predicted at this many points across each patch
_BAND = 5  # pixels by which GrabCut may move an outline
_STRAY = 16  # pixels beyond the overlay's drawing, past which an add-on is unlikely


@dataclass(frozen=True)
class Outline:
    cover: np.ndarray  # over the add-on's view
    presence: float = 1  # how plainly the example shows the add-on: 1 for the clearest, 0 for a plain face
    agreement: float = 1  # between the classifier's outline and the photo's edges


class _Guess(NamedTuple):
    likely: np.ndarray  # where the add-on is, if the example has it
    unlikely: np.ndarray
    absent: np.ndarray  # where plain faces have nothing like it


def find_outlines(examples: Sequence[Head], plain: Sequence[Head], add_on: AddOn) -> list[Outline]:
    views = [View.of(head, add_on) for head in examples]
    patches = _patches(examples, add_on)
    presence, chances = _rough_maps(patches, _patches(plain, add_on), [_guess(view) for view in views])
    teachers = np.flatnonzero(presence >= min(0.7, np.quantile(presence, 0.75))).tolist()
    for _ in range(_FINE_PASSES):
        covers = [_snapped(views[row], chances[row]) for row in teachers]
        chances = _fine_maps(patches[teachers], covers, patches)
    covers = [_snapped(view, chance) for view, chance in zip(views, chances, strict=True)]
    return [
        Outline(cover, float(shown), overlap(cover, tidied(chance > 0.5)))
        for cover, shown, chance in zip(covers, presence, chances, strict=True)
    ]


def _patches(heads: Sequence[Head], add_on: AddOn) -> Tensor:
    return patch_features(FEATURES, np.stack([View.of(head, add_on, FEATURE_SIDE).image for head in heads]))


def _guess(view: View) -> _Guess:
    if view.add_on.material == "hair":  # plain faces have some too, and it may hang anywhere beside the face
        face, height = view.oval(0.5, 0.8, 1.45), view.places[1]
        unlikely = (face & (height > -0.3)) | ~view.oval(-0.1, 2.3, 2.8) | (height > 2.2)
        return _Guess(view.scalp(), unlikely, face)
    blank = np.full((SIDE // 2, SIDE // 2, 3), 128, np.uint8)
    _, alpha = Overlay().paint(blank, view.landmarks / 2, view.add_on.drawn_as, seed=0)
    drawing = cv2.resize(alpha, (SIDE, SIDE)) > 190
    return _Guess(drawing, ~grown(drawing, _STRAY), np.ones_like(drawing))


def _rough_maps(patches: Tensor, plain: Tensor, guesses: Sequence[_Guess]) -> tuple[np.ndarray, list[np.ndarray]]:
    """Each example's presence and map. Labels may be wrong, so each pass learns from the clearest of the last."""
    likely, unlikely, absent = (_shrunk(maps, patches.shape[1]) for maps in zip(*guesses, strict=True))
    core, beyond = likely >= 0.85 * likely.amax((1, 2), keepdim=True), unlikely > 0.8
    plain = plain[:, absent[0] > 0.5].flatten(0, 1)
    inside, outside = core, beyond
    for _ in range(_ROUGH_PASSES):
        others = [_drawn(patches[outside], _PATCHES_A_SIDE // 2), _drawn(plain, _PATCHES_A_SIDE // 2)]
        rows = torch.cat([_drawn(patches[inside], _PATCHES_A_SIDE), *others])
        wanted = (torch.arange(len(rows)) < _PATCHES_A_SIDE).float()[:, None]
        classifier = _fitted(nn.Linear(rows.shape[1], 1), rows, wanted, steps=150)
        logits = classifier(patches)[..., 0]
        scores = (logits * core).sum((1, 2)) / core.sum((1, 2))
        clearest = (scores >= scores.quantile(0.6))[:, None, None]
        inside = clearest & (core | ~beyond) & (logits >= logits[core].median().clamp(max=1))
        outside = beyond | (logits < -2)
    above_plain = scores - classifier(plain).mean()
    presence = above_plain / above_plain.quantile(0.9).clamp(min=1e-3)
    return presence.numpy(), _enlarged((logits / 2 - 1).sigmoid())


def _fine_maps(teachers: Tensor, covers: Sequence[np.ndarray], patches: Tensor) -> list[np.ndarray]:
    """GrabCut errs in another way in each photo, so a network that all of them share learns the truth."""
    wanted = F.pixel_unshuffle(_shrunk(covers, _FINER * patches.shape[1])[:, None], _FINER).permute(0, 2, 3, 1)
    network = nn.Sequential(nn.Linear(patches.shape[-1], 64), nn.ReLU(), nn.Linear(64, _FINER**2))
    logits = _fitted(network, teachers.flatten(0, 2), wanted.flatten(0, 2), steps=400)(patches)
    return _enlarged(F.pixel_shuffle(logits.permute(0, 3, 1, 2), _FINER)[:, 0].sigmoid())


def _fitted(network: nn.Module, rows: Tensor, wanted: Tensor, steps: int, rate: float = 0.003) -> nn.Module:
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.1)
    for step in range(steps):
        optimiser.param_groups[0]["lr"] = rate * (1 - step / steps)
        batch = torch.randint(len(rows), (512,))
        optimiser.zero_grad()
        F.binary_cross_entropy_with_logits(network(rows[batch]), wanted[batch]).backward()
        optimiser.step()
    return network.requires_grad_(False)


def _snapped(view: View, chance: np.ndarray) -> np.ndarray:
    """The likely region, with its outline moved onto the photo's edges."""
    likely = tidied(chance > 0.5)
    if view.add_on.material in ("whiskers", "frames"):  # their inside looks like their outside
        return likely
    skin = view.skin_likeness > 0.5
    if view.add_on.material == "hair" or skin[likely].sum() > 0.5 * likely.sum():  # it has that colour too
        skin[:] = False
    labels = np.where((chance > 0.6) & ~skin, cv2.GC_PR_FGD, cv2.GC_PR_BGD).astype(np.uint8)
    labels[grown(likely, -_BAND - 1) & ~skin] = cv2.GC_FGD
    labels[~grown(likely, _BAND) | view.bare_face] = cv2.GC_BGD
    if not 30 < _foreground(labels).sum() < labels.size - 30:
        return np.zeros_like(likely)
    cv2.setRNGSeed(0)
    cv2.grabCut(view.image, labels, (0, 0, 0, 0), np.zeros((1, 65)), np.zeros((1, 65)), 1, cv2.GC_INIT_WITH_MASK)
    return tidied(_foreground(labels))


def _foreground(labels: np.ndarray) -> np.ndarray:
    return np.isin(labels, [cv2.GC_FGD, cv2.GC_PR_FGD])


def _drawn(rows: Tensor, count: int) -> Tensor:
    return rows[torch.randint(len(rows), (count,))]


def _shrunk(covers: Sequence[np.ndarray], side: int) -> Tensor:
    return F.adaptive_avg_pool2d(torch.tensor(np.stack(covers)).float(), side)


def _enlarged(maps: Tensor) -> list[np.ndarray]:
    return [blurred(cv2.resize(one, (SIDE, SIDE)), 1.5) for one in maps.numpy()]
