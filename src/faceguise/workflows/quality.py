"""How like the real thing a generator's images are, and the faults that rule a generator out."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from faceguise.data.images import resize_all
from faceguise.data.store import FaceSet
from faceguise.filtering.edits import edit_strengths
from faceguise.filtering.pools import LEAST_EDIT
from faceguise.metrics.distances import fid, kid, kid_deviation
from faceguise.metrics.features import Features, QualitySettings
from faceguise.names import PLAIN
from faceguise.synthesis.lessons import Lessons, painted
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, can_paint

FEWEST_SAMPLES = 4
VALIDATION_IMAGES = 48


def compare(
    made: FaceSet, real: FaceSet, others: dict[str, FaceSet], features: Features, samples: int
) -> dict[str, Any]:
    """FID and KID of `made` against `real`. Each of `others` is scored the same way, as a yardstick."""
    if min(len(made), len(real)) < FEWEST_SAMPLES:
        return {}
    reference = features(real.sample(samples).images())
    scores: dict[str, Any] = {"features": f"{features.name} at {features.side} px", "reference_samples": len(reference)}
    for prefix, faces in ({"": made} | {f"{name}_": faces for name, faces in others.items()}).items():
        if len(faces) >= FEWEST_SAMPLES:
            rows = features(faces.sample(samples).images())
            scores |= {f"{prefix}fid": fid(rows, reference), f"{prefix}kid": kid(rows, reference)}
            scores |= {f"{prefix}kid_deviation": kid_deviation(rows, reference), f"{prefix}samples": len(rows)}
    return scores


@dataclass(frozen=True)
class Examiner:
    """Scores generators on validation people, who taught none of them."""

    lessons: Lessons
    settings: QualitySettings
    cache: Path | None = None

    def sources(self) -> FaceSet:
        return repeated(self.lessons.validation_sources, VALIDATION_IMAGES)

    def reference(self, variant: str) -> tuple[FaceSet, bool]:
        """Validation photos of the variant, and whether they had to be simulated."""
        real = self.lessons.validation_probes.where(variant=variant)
        if len(real) >= FEWEST_SAMPLES or not len(self.sources()) or not can_paint([Overlay()], variant):
            return real, False
        if len(self.lessons.real(variant)):  # drawn ones are no measure of a generator that learned from real ones
            return real, False
        return painted([Overlay()], self.sources(), variant, seed=1), True

    def can_score(self, variant: str) -> bool:
        return len(self.sources()) > 0 and len(self.reference(variant)[0]) >= FEWEST_SAMPLES

    def quick_kid(self, images: np.ndarray, variant: str) -> float:
        """KID from a smaller input, several times faster, for comparing checkpoints and trials."""
        reference = self.reference(variant)[0].sample(self.settings.samples).images()
        name, side = self.settings.features, self.settings.quick_side
        return kid(Features(name, side)(images), Features(name, side, self.cache)(reference))

    def score(self, painters: Sequence[Painter], variant: str, people: Sequence[str] = ()) -> dict[str, Any]:
        """Scores on validation people, and a `fault` if it copies its input or ignores it."""
        sources = self.sources() if len(self.sources()) else repeated(self.lessons.plain, VALIDATION_IMAGES)
        if people:
            sources = repeated(self.lessons.training.where(person=people, variant=PLAIN), VALIDATION_IMAGES)
        made = painted(list(painters), sources, variant)
        scores: dict[str, Any] = {"fault": self._fault(sources, made, variant)}
        if self.can_score(variant):
            reference, scores["simulated"] = self.reference(variant)
            features = Features(self.settings.features, self.settings.side, self.cache)
            scores |= compare(made, reference, {}, features, self.settings.samples)
        return scores

    def score_pool(self, pool: FaceSet, variant: str, test_probes: FaceSet) -> dict[str, Any]:
        """Enrolled people's generated images against their real ones. It is reported, and chooses nothing."""
        features = Features(self.settings.features, self.settings.side, self.cache)
        real, taught = test_probes.where(variant=variant), self.lessons.teaching.where(role="donor", variant=variant)
        sources = self.lessons.plain.where(role="enrolled")
        if len(real) >= FEWEST_SAMPLES:
            yardsticks = {"real": taught, "source": sources}
            return compare(pool.where(role="enrolled"), real, yardsticks, features, self.settings.samples)
        return {}

    def _fault(self, sources: FaceSet, made: FaceSet, variant: str) -> str:
        if variant != PLAIN and np.median(edit_strengths(sources, made, self.lessons.region(variant))) < LEAST_EDIT:
            return "it copies its input"
        before, after = (resize_all(faces.images(), 16).astype(float).std(0).mean() for faces in (sources, made))
        return "it has collapsed: all its images are alike" if after < 0.15 * before else ""


def repeated(faces: FaceSet, count: int) -> FaceSet:
    """Exactly `count` rows, unless there are none."""
    return faces[np.resize(np.random.default_rng(0).permutation(len(faces)), count)] if len(faces) else faces
