"""From the scores of people who are not in a gallery to the threshold that keeps strangers out."""

from collections.abc import Iterable
from statistics import NormalDist
from typing import TypedDict

import numpy as np

# Look-alikes are commoner than a normal curve predicts. This stretch held for masked strangers on LFW.
HEAVY_TAIL = 1.2


class Searches(TypedDict):
    best: list[float]  # each search's top score
    mean: float  # of all comparisons, after Fisher's transform
    deviation: float


def summarised(batches: Iterable[np.ndarray]) -> Searches:
    """Each batch has a row per search and a column per person. NaN marks a searcher's own column."""
    best, moments = [], np.zeros(3)
    for scores in batches:
        best += np.nanmax(scores, 1).tolist()
        angles = np.arctanh(scores[np.isfinite(scores)].clip(-0.999, 0.999), dtype=float)
        moments += len(angles), angles.sum(), angles @ angles
    mean, square = (moments[1:] / moments[0]).tolist()
    return {"best": best, "mean": mean, "deviation": max(square - mean**2, 0) ** 0.5}


def threshold_of(searches: Searches, far: float, people: int) -> float:
    """The observed quantile. Where too few people back it, the tail is extrapolated from all comparisons."""
    observed = float(np.quantile(searches["best"], 1 - far, method="higher"))
    if far * min(people, len(searches["best"])) >= 2:
        return observed
    reach = -HEAVY_TAIL * NormalDist().inv_cdf(far / people)
    return max(observed, float(np.tanh(searches["mean"] + reach * searches["deviation"])))
