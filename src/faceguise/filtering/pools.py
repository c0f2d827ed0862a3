"""Both automatic checks on a whole pool."""

from typing import Any

import numpy as np
import pandas as pd
from pydantic import Field

from faceguise.data.store import FaceSet
from faceguise.filtering.edits import edit_strengths
from faceguise.filtering.identity import two_rounds
from faceguise.filtering.verdicts import KEPT, NO_EDIT, WRONG_PERSON
from faceguise.names import PLAIN
from faceguise.recognition.recogniser import Recogniser, RecogniserSettings, fit_recogniser
from faceguise.settings import Settings
from faceguise.synthesis.lessons import Lessons
from faceguise.training.augment import erase_lightly_jittered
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


def filter_pool(pool: FaceSet, lessons: Lessons, settings: FilterSettings, seed: int) -> pd.DataFrame:
    """A verdict and its scores for each image. The judge learns from training photos only."""
    scores = pd.DataFrame({"edit": np.nan, "round": 0, "identity": np.nan}, index=pool.table.index)
    for variant in set(pool.table.variant) - {PLAIN}:
        rows = np.flatnonzero(pool.table.variant == variant)
        known, sources = sources_of(pool[rows], lessons.training)
        scores.loc[rows[known], "edit"] = edit_strengths(sources, pool[rows[known]], lessons.region(variant))
    edited = ~(scores.edit < settings.least_edit).to_numpy()

    def fit_judge(faces: FaceSet) -> Recogniser:
        # Erasing teaches it to tolerate a covered face without showing it anyone's real disguise.
        return fit_recogniser(faces, settings.judge, Run("Filter's judge", seed), erase_lightly_jittered)

    real = lessons.training.where(person=lessons.training.people)
    scores.loc[edited, "round"], scores.loc[edited, "identity"] = two_rounds(real, pool[edited], fit_judge)
    return scores.assign(verdict=np.select([~edited, scores["round"] == 0], [NO_EDIT, WRONG_PERSON], KEPT))


def tally(scores: pd.DataFrame) -> dict[str, Any]:
    """`identity_kept` is among the images that passed the edit check."""
    edited = scores.verdict[scores.verdict != NO_EDIT]
    return {
        "verdicts": scores.verdict.value_counts().to_dict(),
        "second_round": int((scores["round"] == 2).sum()),
        "identity_kept": float((edited == KEPT).mean()) if len(edited) else 0.0,
    }
