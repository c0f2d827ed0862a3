"""Both automatic checks on a whole pool."""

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
from faceguise.filtering.verdicts import KEPT, NO_EDIT, WRONG_PERSON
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

    @classmethod
    def fit(cls, data: TrainingData, settings: FilterSettings, seed: int) -> Filter:
        return cls(data, settings, seed, _fit_judge(settings.judge, seed, _known_faces(data)))

    def __call__(self, pool: FaceSet) -> pd.DataFrame:
        """A verdict and its scores for each image."""
        scores = pd.DataFrame({"edit": np.nan, "round": 0, "identity": np.nan}, index=pool.table.index)
        for variant in set(pool.table.variant) - {PLAIN}:
            rows = np.flatnonzero(pool.table.variant == variant)
            known, sources = sources_of(pool[rows], self.data.training)
            scores.loc[rows[known], "edit"] = edit_strengths(sources, pool[rows[known]], self.data.region(variant))
        edited = ~(scores.edit < self.settings.least_edit).to_numpy()
        fit_judge = partial(_fit_judge, self.settings.judge, self.seed)
        rounds, confidence = two_rounds(_known_faces(self.data), pool[edited], fit_judge, self.first_judge)
        scores.loc[edited, "round"], scores.loc[edited, "identity"] = rounds, confidence
        return scores.assign(verdict=np.select([~edited, scores["round"] == 0], [NO_EDIT, WRONG_PERSON], KEPT))


def _known_faces(data: TrainingData) -> FaceSet:
    return data.training.where(person=data.training.people)


def _fit_judge(settings: RecogniserSettings, seed: int, faces: FaceSet) -> Recogniser:
    """Erasing teaches a new network to tolerate a covered face, without showing it anyone's real disguise."""
    augment = unchanged if settings.pretrained else erase_lightly_jittered
    return fit_recogniser(faces, settings, Run("Filter's judge", seed), augment)
