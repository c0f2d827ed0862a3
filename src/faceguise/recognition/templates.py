"""How probes are compared with enrolled embeddings: through one template per person and variant."""

import numpy as np
import pandas as pd

from faceguise.core.names import PLAIN

HALF_CENTRED_AT = 5  # people. The mean of fewer is mostly their own looks


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.DataFrame(rows).groupby(groups).mean().to_numpy(np.float32)


class Templates:
    """Sorted by person. `owners` numbers the people from 0.

    The directions in which disguises move an embedding are shrunk, the more so the larger `damping` is.
    """

    def __init__(self, rows: np.ndarray, owners: np.ndarray, variants: np.ndarray, damping: float) -> None:
        self._projection = np.eye(rows.shape[1], dtype=np.float32)
        if set(variants) - {PLAIN}:
            self._projection = _damping_projection(rows - _means(rows, owners)[owners], damping)
        means = pd.DataFrame(rows).groupby([owners, variants]).mean()
        self.owners, self.variants = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
        self.means = means.to_numpy(np.float32) @ self._projection
        self._first_of_person = np.unique(self.owners, return_index=True)[1]

    def search(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each person's best cosine to each probe, and the variant of each probe's nearest template."""
        cosines = self._cosines(probes @ self._projection)
        return np.maximum.reduceat(cosines, self._first_of_person, axis=1), self.variants[cosines.argmax(1)]

    def _cosines(self, probes: np.ndarray) -> np.ndarray:
        raise NotImplementedError


class CentredTemplates(Templates):
    """For pretrained embedders. What all people share in a variant, such as the mask itself, is taken off."""

    DAMPING = 1  # more costs a strong embedder some of what tells people apart

    def __init__(self, rows: np.ndarray, owners: np.ndarray, variants: np.ndarray) -> None:
        super().__init__(rows, owners, variants, self.DAMPING)
        # A disguise moves half-way to the person's plain face, which evens out the luck of single paintings.
        anchors, plain = _means(self.means, self.owners).copy(), self.variants == PLAIN
        anchors[self.owners[plain]] = self.means[plain]
        vectors = (self.means + anchors[self.owners]) / 2
        _, self._kinds, people = np.unique(self.variants, return_inverse=True, return_counts=True)
        self._centres = _means(vectors, self._kinds) * (people / (people + HALF_CENTRED_AT)).astype(np.float32)[:, None]
        self._vectors = _unit(vectors - self._centres[self._kinds])
        self._offsets = (self._vectors * self._centres[self._kinds]).sum(1)

    def _cosines(self, probes: np.ndarray) -> np.ndarray:
        lengths = np.linalg.norm(probes[:, None] - self._centres, axis=2).clip(1e-12)
        return (probes @ self._vectors.T - self._offsets) / lengths[:, self._kinds]


class DampedTemplates(Templates):
    """For networks trained from scratch, and for the galleries of release 0.1.0."""

    def __init__(self, rows: np.ndarray, owners: np.ndarray, variants: np.ndarray, damping: float) -> None:
        super().__init__(rows, owners, variants, damping)
        # Here a disguise moves half-way to the person's overall mean.
        overall = _means(self.means, self.owners)[self.owners]
        self._vectors = _unit(np.where((self.variants == PLAIN)[:, None], self.means, self.means + overall))

    def _cosines(self, probes: np.ndarray) -> np.ndarray:
        return _unit(probes) @ self._vectors.T


def _damping_projection(moves: np.ndarray, damping: float) -> np.ndarray:
    spread, directions = np.linalg.eigh(moves.T @ moves / len(moves))
    # Measured against the strong directions, since most directions of a face embedding hold nothing.
    typical = (spread**2).sum() / max(spread.sum(), 1e-12) + 1e-12
    return (directions / np.sqrt(1 + damping * spread.clip(0) / typical)).astype(np.float32)
