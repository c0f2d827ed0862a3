"""All the automatic checks on a whole pool."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from pydantic import Field

from faceguise.core.names import PLAIN
from faceguise.core.settings import Settings
from faceguise.faces.store import FaceSet
from faceguise.filtering.edits import edit_strengths
from faceguise.filtering.identity import two_rounds
from faceguise.filtering.inspection import SIDE, Inspector
from faceguise.filtering.likeness import LEAST_LIKENESS, likenesses
from faceguise.filtering.verdicts import KEPT, NO_EDIT, WRONG_PERSON
from faceguise.metrics.features import PIXELS, Features
from faceguise.recognition.recogniser import Recogniser, fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.augment import erase_lightly_jittered, unchanged
from faceguise.training.loop import Run

LEAST_EDIT = 10.0


class FilterSettings(Settings):
    judge: RecogniserSettings = Field(
        RecogniserSettings(), description="The recogniser that checks identity, with the keys of `recogniser`"
    )
    least_edit: float = Field(LEAST_EDIT, ge=0, description="Grey levels by which the variant's region must change")
    least_likeness: float = Field(
        LEAST_LIKENESS, ge=-1, le=1, description="Correlation with the source that the rest of the face must keep"
    )
    sure_likeness: float | None = Field(
        0.85, gt=0, le=1, description="Above this correlation it is that person, and the judge is not asked"
    )
    inspect: bool = Field(True, description="Reject images whose add-on is absent, smeared or misplaced")


def sources_of(pool: FaceSet, real: FaceSet) -> tuple[np.ndarray, FaceSet]:
    """The positions of the pool's images whose source is known, and those sources."""
    found = pool.table.source_id.map({image: row for row, image in enumerate(real.table.id)})
    return np.flatnonzero(found.notna()), real[found.dropna().to_numpy(int)]


@dataclass(frozen=True)
class Filter:
    """One serves any number of pools. Its judges learn from training photos only."""

    data: TrainingData
    settings: FilterSettings
    seed: int
    first_judge: Recogniser
    inspectors: Mapping[str, Inspector | None]

    @classmethod
    def fit(
        cls,
        data: TrainingData,
        settings: FilterSettings,
        seed: int,
        variants: Sequence[str] = (),
        network: str = PIXELS,
    ) -> Filter:
        """The `variants` are inspected with the features of a pretrained `network`. Pixels would not do."""
        inspected = variants if settings.inspect and network != PIXELS else ()
        inspectors = {variant: Inspector.fit(data, variant, Features(network, SIDE), seed) for variant in inspected}
        return cls(data, settings, seed, _fit_judge(settings.judge, seed, _known_faces(data)), inspectors)

    def __call__(self, pool: FaceSet) -> pd.DataFrame:
        """A verdict and its scores for each image."""
        scores, settings = self._beside_sources(pool), self.settings
        unedited, unlike = scores.edit < settings.least_edit, scores.likeness < settings.least_likeness
        # The judge often errs on a covered face, so it is not asked about one that is plainly its source's.
        owners = pool.table.source_id.map(dict(self.data.training.table[["id", "person"]].to_numpy()))
        sure = (scores.likeness > (settings.sure_likeness or np.inf)) & (owners == pool.table.person) & ~unedited
        scores = scores.assign(round=sure.astype(int), identity=scores.likeness.where(sure))

        judged = (~(unedited | unlike | sure)).to_numpy()
        fit_judge = partial(_fit_judge, settings.judge, self.seed)
        rounds, confidence = two_rounds(_known_faces(self.data), pool[judged], fit_judge, self.first_judge)
        scores.loc[judged, "round"], scores.loc[judged, "identity"] = rounds, confidence
        verdicts = np.select([unedited, scores["round"] == 0], [NO_EDIT, WRONG_PERSON], scores.pop("inspection"))
        return scores.assign(verdict=verdicts)

    def _beside_sources(self, pool: FaceSet) -> pd.DataFrame:
        """The scores that need no judge. Those that can't be taken are NaN."""
        unknown = dict.fromkeys(["edit", "likeness", "sound"], np.nan)
        scores = pd.DataFrame(unknown | {"inspection": KEPT}, index=pool.table.index)
        for variant in sorted(set(pool.table.variant) - {PLAIN}):
            rows, region = np.flatnonzero(pool.table.variant == variant), self.data.region(variant)
            known, sources = sources_of(pool[rows], self.data.training)
            scores.loc[rows[known], "edit"] = edit_strengths(sources, pool[rows[known]], region)
            scores.loc[rows[known], "likeness"] = likenesses(sources, pool[rows[known]], region)
            inspector = self.inspectors.get(variant)
            for some, their_sources in ((rows[known], sources), (np.delete(rows, known), None)):
                if inspector and len(some):
                    scores.loc[some, "inspection"], scores.loc[some, "sound"] = inspector(pool[some], their_sources)
        return scores


def _known_faces(data: TrainingData) -> FaceSet:
    return data.training.where(person=data.training.people)


def _fit_judge(settings: RecogniserSettings, seed: int, faces: FaceSet) -> Recogniser:
    """Erasing teaches a new network to tolerate a covered face, without showing it anyone's real disguise."""
    augment = unchanged if settings.pretrained else erase_lightly_jittered
    return fit_recogniser(faces, settings, Run("Filter's judge", seed), augment)
