"""Accuracies with 95% intervals. People are resampled, not photos, since one person's photos fail together."""

import numpy as np

RESAMPLES = 2000


def mean_with_interval(scores: np.ndarray, people: np.ndarray) -> dict[str, float]:
    """`scores` has a row per seed and a column per probe. Pass two arms' difference for a paired interval."""
    scores = np.atleast_2d(scores).astype(float)
    _, person = np.unique(people, return_inverse=True)
    photos = np.bincount(person)
    totals = np.stack([np.bincount(person, row) for row in scores])
    random = np.random.default_rng(0)
    people_drawn = random.multinomial(len(photos), np.full(len(photos), 1 / len(photos)), RESAMPLES)
    seeds_drawn = random.multinomial(len(scores), np.full(len(scores), 1 / len(scores)), RESAMPLES)
    means = (seeds_drawn @ totals * people_drawn).sum(1) / (people_drawn @ photos) / len(scores)
    low, high = np.quantile(means, [0.025, 0.975]).tolist()
    return {"mean": float(scores.mean()), "low": low, "high": high, "probes": len(people), "people": len(photos)}
