"""Enrolled embeddings, and how a probe is compared with them."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from faceguise.core.names import PLAIN
from faceguise.errors import FaceguiseError
from faceguise.files import atomic, check_stamp, stamp
from faceguise.recognition.calibration import Searches, summarised, threshold_of
from faceguise.recognition.embedders import Embedder

DAMPING = 2.0
SAME_PHOTO = 0.9995  # the cosine between two copies of one photo
MOST_SEARCHES = 3000  # impostor searches of each variant behind a threshold
# With fewer people than this, their scores against each other say too little about strangers.
FEWEST_TO_CALIBRATE, CAUTIOUS_THRESHOLD = 5, 0.6


def _unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True).clip(1e-12)


def _means(rows: np.ndarray, groups: np.ndarray) -> np.ndarray:
    return pd.DataFrame(rows).groupby(groups).mean().to_numpy(np.float32)


class _Templates(NamedTuple):
    """One per person and variant, sorted by person."""

    vectors: np.ndarray
    variants: np.ndarray
    first_of_person: np.ndarray


@dataclass(frozen=True)
class Gallery:
    """One row per enrolled image, real or synthetic. All else is derived, so removing a person leaves no trace."""

    person: np.ndarray
    variant: np.ndarray
    embeddings: np.ndarray
    embedder: dict[str, Any]  # its identity, and the settings that load it
    # Searches by people unknown to the embedder, by variant. Needed when it was trained on the enrolled ones.
    stranger_scores: dict[str, Searches] = field(default_factory=dict)
    damping: float = DAMPING
    # Hashes of the files that each person was enrolled from, so that none is later scored as a probe.
    files: dict[str, list[str]] = field(default_factory=dict)

    @classmethod
    def of(cls, person: Iterable[str], variant: Iterable[str], rows: np.ndarray) -> "Gallery":
        return cls(np.array(list(person), object), np.array(list(variant), object), rows.astype(np.float32), {})

    def made_by(self, embedder: Embedder) -> "Gallery":
        return replace(self, embedder={"identity": embedder.identity, "settings": embedder.settings.model_dump()})

    @cached_property
    def people(self) -> list[str]:
        return sorted(set(self.person))

    def without(self, people: Collection[str]) -> "Gallery":
        keep = ~pd.Series(self.person).isin(people).to_numpy()
        files = {person: hashes for person, hashes in self.files.items() if person not in people}
        return replace(
            self, person=self.person[keep], variant=self.variant[keep], embeddings=self.embeddings[keep], files=files
        )

    def plus(self, other: "Gallery") -> "Gallery":
        """Enrolling a photo twice changes nothing."""
        known = {(person, row.tobytes()) for person, row in zip(self.person, self.embeddings, strict=True)}
        new = [(person, row.tobytes()) not in known for person, row in zip(other.person, other.embeddings, strict=True)]
        return replace(
            self,
            person=np.concatenate([self.person, other.person[new]]),
            variant=np.concatenate([self.variant, other.variant[new]]),
            embeddings=np.concatenate([self.embeddings, other.embeddings[new]]),
        ).with_files((person, file) for person, hashes in other.files.items() for file in hashes)

    def with_files(self, enrolled: Iterable[tuple[str, str]]) -> "Gallery":
        """Note pairs of a person and a file's hash."""
        files = {person: set(self.files.get(person, ())) for person in self.people}
        for person, file in enrolled:
            if person in files:
                files[person].add(file)
        return replace(self, files={person: sorted(hashes) for person, hashes in files.items() if hashes})

    def holds(self, embedding: np.ndarray) -> bool:
        """Whether this is the embedding of an enrolled photo."""
        return bool((self.embeddings @ embedding > SAME_PHOTO).any())

    def scores(self, probes: np.ndarray) -> np.ndarray:
        """A row per probe and a column per person: the cosine to the nearest of that person's templates."""
        return self.search(probes)[0]

    def search(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the variant of each probe's nearest template."""
        templates, variants, first_of_person = self._templates
        cosines = self._damped(probes) @ templates.T
        return np.maximum.reduceat(cosines, first_of_person, axis=1), variants[cosines.argmax(1)]

    def thresholds(self, far: float) -> dict[str, float]:
        """The score that a stranger's search exceeds with probability `far`, by the nearest template's variant.

        Masked strangers look alike, and their threshold would turn most plain faces away.
        """
        if not 0 < far < 1:
            raise FaceguiseError("The false-accept rate must lie between 0 and 1, as in 0.01 for 1%.")
        searches, people = self.stranger_scores or self._impostors, len(self.people)
        limits = {variant: threshold_of(found, far, people) for variant, found in searches.items()}
        least = CAUTIOUS_THRESHOLD if people < FEWEST_TO_CALIBRATE else limits.get(PLAIN, -1)
        strictest = max(limits.values(), default=least)
        return {variant: max(least, limits.get(variant, strictest)) for variant in sorted(set(self.variant))}

    def save(self, path: Path) -> None:
        header = stamp("gallery") | {"person": self.person.tolist(), "variant": self.variant.tolist()}
        header |= {"embedder": self.embedder, "stranger_scores": self.stranger_scores, "damping": self.damping}
        header |= {"files": self.files}
        content = safetensors.numpy.save({"embeddings": self.embeddings}, {"faceguise": json.dumps(header)})
        with atomic(path) as draft:
            draft.write_bytes(content)

    @classmethod
    def load(cls, path: Path) -> "Gallery":
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {}).get("faceguise", "{}"))
                check_stamp(header, "gallery", path)
                rows = file.get_tensor("embeddings")
        except (safetensors.SafetensorError, OSError) as error:
            raise FaceguiseError(f"{path} is not a gallery. Make one with `faceguise enroll`.") from error
        person, variant = (np.array(header[name], object) for name in ("person", "variant"))
        files = header["files"] if header["version"] > 1 else {}
        return cls(person, variant, rows, header["embedder"], header["stranger_scores"], header["damping"], files)

    @cached_property
    def _owner(self) -> np.ndarray:
        return pd.Index(self.people).get_indexer(self.person)

    @cached_property
    def _projection(self) -> np.ndarray:
        """Shrinks the directions in which disguises move a person's embedding."""
        size = self.embeddings.shape[1]
        if set(self.variant) <= {PLAIN}:
            return np.eye(size, dtype=np.float32)
        moves = self.embeddings - _means(self.embeddings, self._owner)[self._owner]
        spread, directions = np.linalg.eigh(moves.T @ moves / len(moves))
        # Measured against the strong directions, since most directions of a face embedding hold nothing.
        typical = (spread**2).sum() / max(spread.sum(), 1e-12) + 1e-12
        return (directions / np.sqrt(1 + self.damping * spread.clip(0) / typical)).astype(np.float32)

    def _damped(self, rows: np.ndarray) -> np.ndarray:
        return _unit(rows @ self._projection)

    @cached_property
    def _templates(self) -> _Templates:
        rows = pd.DataFrame(self.embeddings)
        means = rows.groupby([self._owner, self.variant]).mean()
        owners, variants = (means.index.get_level_values(level).to_numpy() for level in (0, 1))
        vectors = means.to_numpy(np.float32)
        # A disguise moves half-way to the person's overall mean, which evens out the luck of single paintings.
        overall = _means(vectors, owners)[owners]
        vectors = np.where((variants == PLAIN)[:, None], vectors, vectors + overall)
        first_of_person = np.searchsorted(owners, np.arange(len(self.people)))
        return _Templates(self._damped(vectors), variants, first_of_person)

    @cached_property
    def _impostors(self) -> dict[str, Searches]:
        """Each enrolled image searches for itself among everyone else."""

        def searches(variant: str) -> Iterator[np.ndarray]:
            rows = np.random.default_rng(0).permutation(np.flatnonzero(self.variant == variant))[:MOST_SEARCHES]
            for some in np.array_split(rows, -(-len(rows) // 256)):
                scores = self.scores(self.embeddings[some])
                scores[np.arange(len(some)), self._owner[some]] = np.nan
                yield scores

        return {variant: summarised(searches(variant)) for variant in set(self.variant) if len(self.people) > 1}
