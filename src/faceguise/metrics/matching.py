"""Identification and verification scores, from similarities. A probe with no face has similarity -inf."""

import numpy as np


def ranks_of_truth(scores: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """1 where the right person comes first. Ties count against the probe."""
    genuine = scores[np.arange(len(scores)), truth]
    return np.where(np.isfinite(genuine), (scores >= genuine[:, None]).sum(1), np.inf)


def cmc(ranks: np.ndarray, longest: int) -> list[float]:
    return [float((ranks <= rank).mean()) for rank in range(1, longest + 1)]


def threshold_at(impostor: np.ndarray, far: float) -> float:
    """The lowest score that at most a share `far` of impostors exceed."""
    return float(np.sort(impostor)[::-1][int(far * len(impostor))])


def tar_at_far(genuine: np.ndarray, impostor: np.ndarray, far: float) -> float:
    return float((genuine > threshold_at(impostor, far)).mean())


def roc(genuine: np.ndarray, impostor: np.ndarray) -> list[tuple[float, float]]:
    """Pairs of FAR and TAR, evenly spaced on a logarithmic axis."""
    ordered = np.sort(impostor)[::-1]
    accepted = np.unique(np.geomspace(1, len(ordered), 40).astype(int).clip(max=len(ordered) - 1))
    return [(count / len(ordered), float((genuine > ordered[count]).mean())) for count in accepted.tolist()]


def pairs_accuracy(scores: np.ndarray, same: np.ndarray, folds: np.ndarray) -> float:
    """LFW's protocol: each fold is scored at the threshold that suits the other folds best."""
    correct = ((scores >= np.unique(scores[np.isfinite(scores)])[:, None]) == same) & np.isfinite(scores)
    chosen = {fold: correct[:, folds != fold].mean(1).argmax() for fold in np.unique(folds)}
    return float(np.mean([correct[best, folds == fold].mean() for fold, best in chosen.items()]))
