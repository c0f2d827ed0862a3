"""From the scores of people who are not in a gallery to the threshold that keeps strangers out."""

import math
from collections.abc import Iterable
from statistics import NormalDist
from typing import TypedDict

import numpy as np
from scipy import special

# Look-alikes are commoner than a normal curve predicts. This stretch held for masked strangers on LFW.
HEAVY_TAIL = 1.2
SPREAD_CONFIDENCE = 0.99
ENOUGH_IN_TAIL = 5  # people
# With fewer people than this, their scores against each other say too little about strangers.
FEWEST_TO_CALIBRATE, CAUTIOUS_THRESHOLD = 5, 0.6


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


def threshold_of(searches: Searches, far: float, people: int, cautious: float) -> float:
    """The observed quantile. Where too few people back it, the tail is extrapolated from all comparisons."""
    observed = float(np.quantile(searches["best"], 1 - far, method="higher"))
    if far * min(people, len(searches["best"])) >= ENOUGH_IN_TAIL:
        return observed
    mean, reach = max(searches["mean"], 0), -HEAVY_TAIL * NormalDist().inv_cdf(far / people) * searches["deviation"]
    # A few people may be unusually unlike each other, so their spread is taken at its upper bound, up to `cautious`.
    pairs = max(people * (people - 1) // 2, 1)
    widening = math.sqrt(pairs / special.chdtri(pairs, SPREAD_CONFIDENCE))
    return max(observed, math.tanh(mean + reach), min(math.tanh(mean + widening * reach), cautious))
