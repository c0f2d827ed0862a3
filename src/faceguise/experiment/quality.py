"""How like the real thing generated images are, on people whose real variants taught nothing."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from faceguise.core.names import PLAIN
from faceguise.experiment.champions import REAL, SOURCES, Kids
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.experiment.records import Quality
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.metrics.distances import fid, kid_over_people
from faceguise.metrics.features import Features, QualitySettings
from faceguise.metrics.intervals import Estimate, jackknife_error
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import Painter, can_paint
from faceguise.synthesis.training_data import TrainingData, painted

FEWEST_SAMPLES = 4
QUICK_SAMPLES = 48


@dataclass(frozen=True)
class Evaluator:
    """Compares paintings of some people's plain training photos with their real probes. No photo counts twice."""

    data: TrainingData
    plain: FaceSet
    probes: FaceSet
    settings: QualitySettings
    quick: bool
    cache: Path | None = None

    @classmethod
    def of(
        cls, split: Split, role: Literal["validation", "enrolled"], settings: QualitySettings, cache: Path | None = None
    ) -> Evaluator:
        plain, probes = split.sources.where(role=role), split.probes.where(role=role)
        return cls(TrainingData.of(split), plain, probes, settings, role == "validation", cache)

    def _is_quick(self, variant: str) -> bool:
        """Checkpoints, trials and comparisons with mere drawings get fewer samples and smaller inputs."""
        return self.quick or self.is_simulated(variant)

    def samples(self, variant: str) -> int:
        return min(self.settings.samples, QUICK_SAMPLES) if self._is_quick(variant) else self.settings.samples

    def features(self, variant: str) -> Features:
        if self._is_quick(variant):
            return Features(self.settings.quick_name, self.settings.quick_side, self.cache)
        return Features(self.settings.features, self.settings.side, self.cache)

    def among(self, people: Collection[str]) -> Evaluator:
        return replace(self, plain=self.plain.where(person=list(people)), probes=self.probes.where(person=list(people)))

    def is_simulated(self, variant: str) -> bool:
        """Drawings are no measure of a generator that learned from real photos."""
        has_real = len(self.probes.where(variant=variant)) >= FEWEST_SAMPLES or len(self.data.real(variant)) > 0
        return not has_real and can_paint([Overlay()], variant)

    def can_score(self, variant: str) -> bool:
        has_reference = self.is_simulated(variant) or len(self.probes.where(variant=variant)) >= FEWEST_SAMPLES
        return has_reference and len(self.plain) >= FEWEST_SAMPLES

    def sources(self, variant: str) -> FaceSet:
        return self.plain.sample(self.samples(variant))

    def reference(self, variant: str) -> FaceSet:
        if not self.is_simulated(variant):
            return self.probes.where(variant=variant).sample(self.samples(variant))
        unseen = self.probes.where(variant=PLAIN)
        hosts = unseen if len(unseen) >= FEWEST_SAMPLES else self.plain
        return painted([Overlay()], hosts.sample(self.samples(variant)), variant, seed=1)

    def yardsticks(self, variant: str) -> dict[str, FaceSet]:
        real = self.data.real(variant).where(role="donor").sample(self.samples(variant))
        return ({REAL: real} if len(real) >= FEWEST_SAMPLES else {}) | {SOURCES: self.sources(variant)}

    def paint(self, painters: Sequence[Painter], variant: str, seed: int) -> FaceSet:
        """The very images that a pool starts each source with, so that their features are extracted once."""
        sources = self.sources(variant)
        return in_memory(paint_all(painters, sources, [variant], PoolSettings(per_photo=1), seed), sources)

    def pool_quality(self, pool: FaceSet, variant: str) -> Quality:
        """Against real photos only, since drawings would flatter the overlay's pool."""
        if self.is_simulated(variant):
            return Quality()
        pool = pool.where(variant=variant, person=self.plain.people)
        firsts = pool[~pool.table.source_id.duplicated()].where(source_id=list(self.sources(variant).table.id))
        return self.quality(firsts if len(firsts) >= FEWEST_SAMPLES else pool.sample(self.samples(variant)), variant)

    def extract_shared(self, variants: Sequence[str]) -> None:
        """Cache the features that every generator is compared with."""
        for variant in filter(self.can_score, variants):
            for faces in (self.reference(variant), *self.yardsticks(variant).values()):
                self.features(variant)(faces.images())

    def extract_painted(self, painters: Sequence[Painter], variants: Sequence[str], seed: int) -> None:
        """Cache the features by which a pool of these painters will be measured."""
        for variant in variants:
            if can_paint(painters, variant) and self.can_score(variant) and not self.is_simulated(variant):
                self.features(variant)(self.paint(painters, variant, seed).images())

    def kid(self, made: FaceSet, variant: str) -> Estimate:
        """Over the same people for every variant, so that variants can be averaged."""
        everyone = sorted({*self.plain.people, *self.probes.people})
        return self._kids({"made": made}, self.reference(variant), variant, everyone)["made"]

    def compare(self, made: Mapping[str, FaceSet], variant: str) -> Kids:
        """The KID of each set, and of the yardsticks."""
        return self._compare({**made, **self.yardsticks(variant)}, self.reference(variant), variant)

    def _compare(self, sets: Mapping[str, FaceSet], reference: FaceSet, variant: str) -> Kids:
        everyone = {person for faces in (reference, *sets.values()) for person in _owners(faces)}
        kids = self._kids(sets, reference, variant, sorted(everyone))
        sources = kids[SOURCES]
        floor = kids.get(REAL) or Estimate(0, [0] * len(sources.without_each), sources.people)
        return Kids(kids, self.is_simulated(variant), ranks=variant == PLAIN or floor.is_below(sources))

    def quality(self, made: FaceSet, variant: str) -> Quality:
        if len(made) < FEWEST_SAMPLES or not self.can_score(variant):
            return Quality()
        sets, reference = {"made": made} | self.yardsticks(variant), self.reference(variant)
        kids, features = self._compare(sets, reference, variant), self.features(variant)
        reference_rows = features(reference.images())
        scores: dict[str, Any] = {}
        for name, faces in sets.items():
            prefix = {REAL: "real_", SOURCES: "source_"}.get(name, "")
            deviation = jackknife_error(np.array(kids.of[name].without_each))
            scores[f"{prefix}samples"] = len(faces)
            scores[f"{prefix}fid"] = fid(features(faces.images()), reference_rows)
            scores[f"{prefix}kid"] = kids.of[name].value
            scores[f"{prefix}kid_deviation"] = deviation if np.isfinite(deviation) else None
        scores |= {"features": str(features), "reference_samples": len(reference)}
        return Quality(simulated=kids.simulated, ranks=kids.ranks, **scores)

    def _kids(
        self, sets: Mapping[str, FaceSet], reference: FaceSet, variant: str, everyone: Sequence[str]
    ) -> dict[str, Estimate]:
        features = self.features(variant)
        rows, owners = features(reference.images()), _owners(reference)
        return {
            name: kid_over_people(features(faces.images()), rows, _owners(faces), owners, everyone)
            for name, faces in sets.items()
        }


def _owners(faces: FaceSet) -> np.ndarray:
    """Each stranger's photo counts as another person's."""
    return faces.table.person.where(faces.table.person != "", faces.table.id).to_numpy(str)
