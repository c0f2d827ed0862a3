"""What a generator may learn from. Probes are no part of it, so no method can reach them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from faceguise.core.names import PLAIN
from faceguise.faces.heads import Head, heads_of
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.files import seed_from
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, paint_crop
from faceguise.synthesis.regions import find_region

MOST_DRAWN_BYTES = 2**26
DESIGN = 1  # the overlay's seed


def painted(painters: list[Painter], faces: FaceSet, variant: str, seed: int = 0) -> FaceSet:
    """One painting of each face, in memory."""
    rows = zip(faces.images(), faces.landmarks, faces.table.person, strict=True)
    images = [
        paint_crop(painters, image, landmarks, variant, seed_from(seed, index), person)[0]
        for index, (image, landmarks, person) in enumerate(rows)
    ]
    return FaceSet.of(np.stack(images), faces.table.assign(variant=variant))


@dataclass(frozen=True)
class TrainingData:
    training: FaceSet
    folder: Path | None = None  # of the prepared faces, which holds the heads

    @classmethod
    def of(cls, split: Split) -> TrainingData:
        return cls(split.training, split.folder)

    @property
    def size(self) -> int:
        return self.training.size

    @property
    def teaching(self) -> FaceSet:
        """Validation people teach nothing, since they choose among the results."""
        return self.training.where(role=["donor", "enrolled"])

    @property
    def plain(self) -> FaceSet:
        return self.teaching.where(variant=PLAIN)

    def real(self, variant: str) -> FaceSet:
        return self.teaching.where(variant=variant)

    def heads(self, faces: FaceSet, most: int) -> tuple[FaceSet, list[Head]]:
        return heads_of(faces, self.folder, most)

    def learnable_as(self, variant: str) -> list[str]:
        """What to learn in order to make `variant`: itself, its parts, or nothing if that is impossible."""
        if len(self.real(variant)):
            return [variant]
        parts = variant.split("+")
        return parts if all(len(self.real(part)) or part in Overlay.variants for part in parts) else []

    def variants_to_learn(self, variants: Sequence[str]) -> list[str]:
        return list(dict.fromkeys(name for variant in variants for name in self.learnable_as(variant)))

    def examples(self, variant: str) -> FaceSet:
        """Real photos of the variant. Without any, the overlay draws some."""
        return self.real(variant) if len(self.real(variant)) else self.drawn_pairs(variant)[1]

    def drawn_pairs(self, variant: str, count: int = 1000) -> tuple[FaceSet, FaceSet]:
        """All in one design: a generator with no style input would average several into a smudge."""
        count = min(count, MOST_DRAWN_BYTES // (3 * self.size**2))
        plain = self.plain[np.resize(np.random.default_rng(0).permutation(len(self.plain)), count)]
        rows = zip(plain.images(), plain.landmarks, strict=True)
        images = [paint_crop([Overlay()], image, landmarks, variant, DESIGN)[0] for image, landmarks in rows]
        return plain, FaceSet.of(np.stack(images), plain.table.assign(variant=variant))

    def real_pairs(self, variant: str) -> tuple[FaceSet, FaceSet]:
        """Each real example beside that person's plain photo in the nearest pose."""
        examples = self.real(variant).where(person=self.plain.people)
        plain = self.plain
        owners, poses = plain.table.groupby("person").indices, plain.landmarks
        nearest = [
            owners[person][((poses[owners[person]] - pose) ** 2).sum((1, 2)).argmin()]
            for person, pose in zip(examples.table.person, examples.landmarks, strict=True)
        ]
        return plain[nearest], examples

    def region(self, variant: str) -> np.ndarray:
        return find_region(variant, self.plain, self.real(variant))
