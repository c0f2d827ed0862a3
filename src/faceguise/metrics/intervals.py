"""Means with 95% intervals. The unit is the person, not the photo, since one person's photos fail together.

Scores have a row per seed and a column per probe, and `people` says whose each probe is.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import special

TAIL = 0.025  # the chance that the truth lies beyond one end of a 95% interval
# A few people who all agree don't show that everyone does. This is added to the sum of their squared deviations.
UNSEEN_SPREAD = 0.2
SKEW = 0.5  # in people: how far a difference's interval is drawn out, away from zero


@dataclass(frozen=True)
class Interval:
    mean: float
    low: float
    high: float
    probes: int
    people: int


def margin(error: float, people: int, tail: float = TAIL) -> float:
    """Student's bound on an estimate with this standard error."""
    return error * float(special.stdtrit(people - 1, 1 - tail)) if people > 1 else math.inf


def difference_interval(differences: np.ndarray, people: np.ndarray, tail: float = TAIL) -> Interval:
    """For one arm's outcomes minus another's, on the same probes."""
    mean, error, count = _mean_and_error(differences, people)
    reach = margin(error, count, tail)
    # Where a few people hold all of a difference, a sample that is short of them also understates its noise.
    outward = math.hypot(reach, SKEW / count) + SKEW / count
    low = mean - (outward if mean <= 0 else reach)
    high = mean + (outward if mean >= 0 else reach)
    return Interval(mean, max(low, -1), min(high, 1), len(people), count)


def accuracy_interval(correct: np.ndarray, people: np.ndarray) -> Interval:
    """Wilson's interval, on the number of independent probes that would be as noisy as these people are."""
    mean, error, count = _mean_and_error(correct, people)
    if count < 2:
        return Interval(mean, 0, 1, len(people), count)
    # Where everyone is right, or everyone wrong, this comes to the number of people.
    probe_variance = mean * (1 - mean) + UNSEEN_SPREAD / (count - 1)
    effective = min(probe_variance / error**2, len(people))
    widening = margin(1, count) ** 2 / effective
    centre = (mean + widening / 2) / (1 + widening)
    reach = math.sqrt(widening * mean * (1 - mean) + widening**2 / 4) / (1 + widening)
    return Interval(mean, max(centre - reach, 0), min(centre + reach, 1), len(people), count)


def _mean_and_error(scores: np.ndarray, people: np.ndarray) -> tuple[float, float, int]:
    """The mean over probes, its standard error from people and from seeds, and the number of people."""
    scores = np.atleast_2d(scores).astype(float)
    mean = float(scores.mean())
    owner = np.unique(people, return_inverse=True)[1]
    photos, totals = np.bincount(owner), np.bincount(owner, scores.mean(0))
    count = len(photos)
    if count < 2:
        return mean, math.inf, count
    without_each = (totals.sum() - totals) / (photos.sum() - photos)
    from_people = jackknife_error(without_each) ** 2 + UNSEEN_SPREAD / (count * (count - 1))
    from_seeds = scores.mean(1).var(ddof=1) / len(scores) if len(scores) > 1 else 0
    return mean, math.sqrt(from_people + from_seeds), count


def jackknife_error(without_each: np.ndarray) -> float:
    """The standard error of a figure, from its values with each person left out in turn."""
    return math.sqrt((len(without_each) - 1) * without_each.var())


@dataclass(frozen=True)
class Estimate:
    """Any figure, with what is needed to tell it from another that was measured on the same people."""

    value: float
    without_each: list[float]  # its value with each person left out
    people: int  # in the smallest group that it rests on

    @classmethod
    def mean(cls, estimates: Sequence[Estimate]) -> Estimate:
        without_each = np.mean([estimate.without_each for estimate in estimates], 0).tolist()
        value = float(np.mean([estimate.value for estimate in estimates]))
        return cls(value, without_each, min(estimate.people for estimate in estimates))

    def is_below(self, other: Estimate) -> bool:
        """Whether it is lower by more than noise."""
        return other.value - self.value > self.noise_against(other)

    def noise_against(self, other: Estimate) -> float:
        """Half the width of the 95% interval of their difference."""
        differences = np.subtract(self.without_each, other.without_each)
        if not np.isfinite(differences).all():
            return math.inf
        return margin(jackknife_error(differences), min(self.people, other.people))
