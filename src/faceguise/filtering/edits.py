"""Did the edit happen? A copy of the source would pass any identity test."""

import numpy as np

from faceguise.faces.store import FaceSet
from faceguise.synthesis.regions import placed


def edit_strength(source: np.ndarray, result: np.ndarray, region: np.ndarray) -> float:
    """How much the region changed, in grey levels, beyond what changed all over the image.

    It is the mean over the most changed quarter of the region, so that thin frames count too.
    """
    before, after = source.astype(np.float32), result.astype(np.float32)
    before, after = before - before.mean(), after - after.mean()
    outside = region < 0.1 if (region < 0.1).mean() > 0.2 else np.ones_like(region, bool)
    before, after = before - before[outside].mean(0), after - after[outside].mean(0)
    gain = (before * after)[outside].sum() / max((before**2)[outside].sum(), 1e-6)
    change = np.abs(after - gain * before).mean(2)
    inside = np.sort(change[region > 0.5])
    # A generator that only blurs its input changes the rest of the face about as much.
    elsewhere = 0 if outside.all() else np.quantile(change[outside], 0.8)
    return float(inside[-max(1, len(inside) // 4) :].mean() - elsewhere) if len(inside) else 0.0


def edit_strengths(sources: FaceSet, results: FaceSet, region: np.ndarray) -> np.ndarray:
    """Row by row."""
    return np.array(
        [
            edit_strength(source, result, placed(region, landmarks, len(source)))
            for before, after in zip(sources.batches(256), results.batches(256), strict=True)
            for source, result, landmarks in zip(before.images(), after.images(), before.landmarks, strict=True)
        ]
    )
