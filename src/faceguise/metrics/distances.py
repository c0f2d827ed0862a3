"""FID (Heusel et al., 2017) and KID (Binkowski et al., 2018) between two sets of feature rows."""

import numpy as np


def fid(first: np.ndarray, second: np.ndarray) -> float:
    means = first.mean(0, np.float64), second.mean(0, np.float64)
    a = (first - means[0]) / np.sqrt(len(first) - 1)
    b = (second - means[1]) / np.sqrt(len(second) - 1)
    # The trace of the covariances' matrix root, in a form that is always real and quick for small sets.
    cross = np.linalg.svd(a @ b.T, compute_uv=False).sum()
    return float(((means[0] - means[1]) ** 2).sum() + (a**2).sum() + (b**2).sum() - 2 * cross)


def kid(first: np.ndarray, second: np.ndarray) -> float:
    """The unbiased estimate on all rows, so it can fall a little below zero."""
    return _discrepancy(_kernel(first, first), _kernel(second, second), _kernel(first, second))


def kid_deviation(first: np.ndarray, second: np.ndarray, rounds: int = 20) -> float:
    """The standard error of `kid`, from random halves of both sets."""
    kernels = _kernel(first, first), _kernel(second, second), _kernel(first, second)
    random = np.random.default_rng(0)
    estimates = []
    for _ in range(rounds):
        a, b = (random.permutation(len(rows))[: max(2, len(rows) // 2)] for rows in (first, second))
        halves = kernels[0][np.ix_(a, a)], kernels[1][np.ix_(b, b)], kernels[2][np.ix_(a, b)]
        estimates.append(_discrepancy(*halves))
    return float(np.std(estimates))


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (first.astype(np.float64) @ second.T / first.shape[1] + 1) ** 3


def _discrepancy(first: np.ndarray, second: np.ndarray, between: np.ndarray) -> float:
    def off_diagonal_mean(kernel: np.ndarray) -> float:
        return (kernel.sum() - kernel.trace()) / (len(kernel) * (len(kernel) - 1))

    return float(off_diagonal_mean(first) + off_diagonal_mean(second) - 2 * between.mean())
