"""Is the add-on there, in its place, and sharp? A classifier learns those faults from images spoiled on purpose."""

from collections.abc import Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from scipy import ndimage
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from faceguise.faces.geometry import cut, similarity
from faceguise.faces.store import FaceSet
from faceguise.filtering.verdicts import ABSENT, KEPT, MISPLACED, SMEARED
from faceguise.metrics.features import Features
from faceguise.photos.images import resize
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import can_paint, paint_crop
from faceguise.synthesis.regions import aligned, close_up, placed
from faceguise.synthesis.training_data import TrainingData

HOSTS = 240
SIDE = 64  # of the close-ups that it judges
LEAST_CHANCE = 0.01  # of being sound. Generators' images are less like ours than ours are, so doubt favours them


@dataclass(frozen=True)
class Inspector:
    """For one variant. It learns from training photos only."""

    region: np.ndarray
    features: Features
    alone: LinearDiscriminantAnalysis  # for an image whose source is not known
    beside_source: LinearDiscriminantAnalysis

    @classmethod
    def fit(cls, data: TrainingData, variant: str, features: Features, seed: int) -> Inspector | None:
        """There is none for a variant that changes the whole face, or that nothing shows."""
        region = data.region(variant)
        if region.min() > 0.5 or not (len(data.real(variant)) or can_paint([Overlay()], variant)):
            return None
        verdicts, close_ups, changes = list[str](), [], []
        for host, landmarks, spoiled in _samples(data, variant, region, np.random.default_rng(seed)):
            verdicts += spoiled
            close_ups += [close_up(region, image, landmarks, SIDE) for image in spoiled.values()]
            changes += [_change(host, image, landmarks) for image in spoiled.values()]
        looks = features(np.stack(close_ups))
        alone, beside_source = (
            LinearDiscriminantAnalysis("lsqr", shrinkage="auto").fit(rows, verdicts)
            for rows in (looks, np.hstack([looks, changes]))
        )
        return cls(region, features, alone, beside_source)

    def __call__(self, faces: FaceSet, sources: FaceSet | None) -> tuple[np.ndarray, np.ndarray]:
        """Each image's verdict, and its chance of being sound."""
        parts = (slice(start, start + 256) for start in range(0, len(faces), 256))
        chances = np.concatenate([self._chances(faces[part], sources and sources[part]) for part in parts])
        verdicts = self.alone.classes_
        sound = chances[:, verdicts == KEPT][:, 0]
        return np.where(sound >= LEAST_CHANCE, KEPT, verdicts[chances.argmax(1)]), sound

    def _chances(self, faces: FaceSet, sources: FaceSet | None) -> np.ndarray:
        shown = list(zip(faces.images(), faces.landmarks, strict=True))
        looks = self.features(np.stack([close_up(self.region, *face, SIDE) for face in shown]))
        if sources is None:
            return self.alone.predict_proba(looks)
        changes = [_change(source, *face) for source, face in zip(sources.images(), shown, strict=True)]
        return self.beside_source.predict_proba(np.hstack([looks, changes]))


def _change(source: np.ndarray, result: np.ndarray, landmarks: np.ndarray) -> np.ndarray:
    """Where on the face it lies, how evenly it lies left and right, and how sharp the result is there."""
    before, after = (aligned(image, landmarks).astype(np.float32) for image in (source, result))
    changed = (np.abs(after - before).mean(2) / 25).clip(0, 1)
    where = resize(changed, 12)
    middle = np.array(ndimage.center_of_mass(changed**2 + 1e-6)) / len(changed) - 0.5
    grey = after.mean(2)
    fine, coarse = (ndimage.gaussian_filter(grey, sigma) - grey for sigma in (0.7, 2))
    steepest = [
        np.quantile(np.abs(np.diff(grey, axis=axis, append=0)[:-1, :-1]) * changed[:-1, :-1], 0.99) for axis in (0, 1)
    ]
    sharpness = np.log(np.array([(np.abs(detail) * changed).mean() for detail in (fine, coarse)] + steepest) + 0.01)
    return np.concatenate([where.ravel(), np.abs(where - where[:, ::-1]).mean(1), middle**2, np.abs(middle), sharpness])


def _samples(
    data: TrainingData, variant: str, region: np.ndarray, random: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]]:
    """Plain faces, their landmarks, and an image for each verdict. Nothing but the add-on tells those apart."""
    hosts, real = data.plain[np.resize(random.permutation(len(data.plain)), HOSTS)], data.real(variant)
    drawable, poses = can_paint([Overlay()], variant), real.landmarks
    for seed, landmarks in enumerate(hosts.landmarks):
        host = hosts.images(np.array([seed]))[0]
        if drawable and (seed % 2 or not len(real)):
            worn, alpha = paint_crop([Overlay()], host, landmarks, variant, seed)
            cover = alpha / 255
        else:
            row = random.choice(((poses - landmarks) ** 2).sum((1, 2)).argsort()[:20])
            worn = cut(real.images(np.array([row]))[0], similarity(landmarks, poses[row] * len(host)), len(host))
            cover = placed(region, landmarks, len(host))
        spoiled = _spoiled(host, worn, cover[..., None].astype(np.float32), landmarks, random)
        yield (
            host,
            landmarks,
            {verdict: image.round().clip(0, 255).astype(np.uint8) for verdict, image in spoiled.items()},
        )


def _spoiled(
    host: np.ndarray, worn: np.ndarray, cover: np.ndarray, landmarks: np.ndarray, random: np.random.Generator
) -> dict[str, np.ndarray]:
    """The face with the add-on, and with each fault."""
    unit = float(np.linalg.norm(landmarks[:2].mean(0) - landmarks[3:].mean(0))) * len(host) + 1
    layer = np.dstack([worn * cover, cover]).astype(np.float32)
    turn, distance = random.uniform(0, 2 * np.pi), random.uniform(0.4, 1) * unit
    shift = np.column_stack([np.eye(2), distance * np.array([np.cos(turn), np.sin(turn)])])

    def over(layer: np.ndarray) -> np.ndarray:
        return host * (1 - layer[..., 3:]) + layer[..., :3]

    def blurred(image: np.ndarray, least: float, most: float) -> np.ndarray:
        across, down = random.permutation([1, random.uniform(0.2, 1)]) * random.uniform(least, most) * unit
        return cv2.GaussianBlur(image, (0, 0), across, sigmaY=down)

    # A generator that fails to add anything still softens and shades the region.
    shaded = blurred(host, 0.001, 0.04) * (1 - random.uniform(0, 0.3) * blurred(cover, 0.15, 0.3)[..., None])
    return {
        KEPT: over(layer),
        ABSENT: shaded,
        SMEARED: over(blurred(layer, 0.07, 0.2)) if random.random() < 0.7 else blurred(over(layer), 0.07, 0.2),
        MISPLACED: over(cv2.warpAffine(layer, shift, layer.shape[:2])),
    }
