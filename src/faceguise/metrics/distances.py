"""FID (Heusel et al., 2017) and KID (Binkowski et al., 2018) between two sets of feature rows."""

from collections.abc import Sequence

import numpy as np

from faceguise.metrics.intervals import Estimate


def fid(first: np.ndarray, second: np.ndarray) -> float:
    means = first.mean(0, np.float64), second.mean(0, np.float64)
    a = (first - means[0]) / np.sqrt(len(first) - 1)
    b = (second - means[1]) / np.sqrt(len(second) - 1)
    # The trace of the covariances' matrix root, in a form that is always real and quick for small sets.
    cross = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return float(((means[0] - means[1]) ** 2).sum() + (a**2).sum() + (b**2).sum() - 2 * cross)


def kid(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased estimate on all rows, so it can fall a little below zero."""
    return _estimate(*_kernels(first, second))


def kid_over_people(
    first: np.ndarray, second: np.ndarray, first_people: np.ndarray, second_people: np.ndarray, everyone: Sequence[str]
) -> Estimate:
    """`kid`, and its value with each of `everyone` left out of both sets."""
    kernels = _kernels(first, second)
    value = _estimate(*kernels)
    for within in kernels[:2]:
        np.fill_diagonal(within, 0)
    absent = np.array(everyone)[:, None]
    a, b = (absent != first_people).astype(float), (absent != second_people).astype(float)
    count_a, count_b = a.sum(1), b.sum(1)
    with np.errstate(divide="ignore", invalid="ignore"):  # leaving someone out may leave too few images
        within_first = (a @ kernels[0] * a).sum(1) / (count_a * (count_a - 1))
        within_second = (b @ kernels[1] * b).sum(1) / (count_b * (count_b - 1))
        between = (a @ kernels[2] * b).sum(1) / (count_a * count_b)
    people = min(len(set(first_people)), len(set(second_people)))
    return Estimate(value, (within_first + within_second - 2 * between).tolist(), people)


def _kernels(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return _kernel(first, first), _kernel(second, second), _kernel(first, second)


def _estimate(within_first: np.ndarray, within_second: np.ndarray, between: np.ndarray) -> float:
    return float(_off_diagonal_mean(within_first) + _off_diagonal_mean(within_second) - 2 * between.mean())


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.astype(np.float64) @ second.T / first.shape[1] + 1) ** 3


def _off_diagonal_mean(kernel: np.ndarray) -> float:
    return (kernel.sum() - kernel.trace()) / (len(kernel) * (len(kernel) - 1))
