"""Enrolled embeddings, and how a probe is compared with them."""

import json
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import safetensors
import safetensors.numpy

from faceguise.core.names import PLAIN
from faceguise.errors import FaceguiseError
from faceguise.faces.detector import MTCNN
from faceguise.files import atomic, check_stamp, stamp
from faceguise.metrics.matching import threshold_at
from faceguise.recognition.calibration import (
    CAUTIOUS_THRESHOLD,
    FEWEST_TO_CALIBRATE,
    Searches,
    summarised,
    threshold_of,
)
from faceguise.recognition.embedders import Embedder
from faceguise.recognition.templates import CentredTemplates, DampedTemplates, Templates

DAMPING = 2.0
SAME_PHOTO = 0.9995  # the cosine between two copies of one photo
SAME_PERSON_MARGIN = 0.2  # above the cautious threshold
SAME_PERSON_DEVIATIONS = 6  # above the usual score between two people
SAME_PERSON_AT_MOST = 0.95  # which a photo reaches with a template that it is all of
MOST_SEARCHES = 3000  # impostor searches of each variant behind a threshold
_BATCH = 256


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
    centred: bool = False  # such a gallery has its own, gentler damping
    detector: str = MTCNN
    strangers: np.ndarray | None = None  # embeddings of people who must not be named

    @classmethod
    def of(cls, person: Iterable[str], variant: Iterable[str], rows: np.ndarray) -> Gallery:
        return cls(np.array(list(person), object), np.array(list(variant), object), rows.astype(np.float32), {})

    def made_by(self, embedder: Embedder) -> Gallery:
        described = {"identity": embedder.identity, "settings": embedder.settings.model_dump()}
        return replace(self, embedder=described | {"cautious_threshold": embedder.cautious_threshold})

    @cached_property
    def people(self) -> list[str]:
        return sorted(set(self.person))

    def without(self, people: Collection[str]) -> Gallery:
        keep = ~pd.Series(self.person).isin(people).to_numpy()
        files = {person: hashes for person, hashes in self.files.items() if person not in people}
        return replace(self.keeping(keep), files=files)

    def keeping(self, rows: np.ndarray) -> Gallery:
        return replace(self, person=self.person[rows], variant=self.variant[rows], embeddings=self.embeddings[rows])

    def plus(self, other: Gallery) -> Gallery:
        """Enrolling a photo twice changes nothing."""
        known = {(person, row.tobytes()) for person, row in zip(self.person, self.embeddings, strict=True)}
        new = [(person, row.tobytes()) not in known for person, row in zip(other.person, other.embeddings, strict=True)]
        return replace(
            self,
            person=np.concatenate([self.person, other.person[new]]),
            variant=np.concatenate([self.variant, other.variant[new]]),
            embeddings=np.concatenate([self.embeddings, other.embeddings[new]]),
        ).with_files((person, file) for person, hashes in other.files.items() for file in hashes)

    def with_files(self, enrolled: Iterable[tuple[str, str]]) -> Gallery:
        """Note pairs of a person and a file's hash."""
        files = {person: set(self.files.get(person, ())) for person in self.people}
        for person, file in enrolled:
            if person in files:
                files[person].add(file)
        return replace(self, files={person: sorted(hashes) for person, hashes in files.items() if hashes})

    def with_strangers(self, rows: np.ndarray) -> Gallery:
        earlier = rows[:0] if self.strangers is None else self.strangers
        return replace(self, strangers=np.unique(np.concatenate([earlier, rows]), axis=0))

    def holds(self, embedding: np.ndarray) -> bool:
        """Whether this is the embedding of an enrolled photo."""
        return bool((self.embeddings @ embedding > SAME_PHOTO).any())

    def knows(self, embedding: np.ndarray) -> bool:
        """Whether this is beyond doubt an enrolled person's."""
        return self.holds(embedding) or bool(self.scores(embedding[None]).max() >= self._same_person)

    def scores(self, probes: np.ndarray) -> np.ndarray:
        """A row per probe and a column per person: the cosine to the nearest of that person's templates."""
        return self.search(probes)[0]

    def search(self, probes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores, and the variant of each probe's nearest template."""
        return self._templates.search(probes)

    def thresholds(self, far: float) -> dict[str, float]:
        """The score that a stranger's search exceeds with probability `far`, by the nearest template's variant.

        Masked strangers look alike, and their threshold would turn most plain faces away.
        """
        if not 0 < far < 1:
            raise FaceguiseError("The false-accept rate must lie between 0 and 1, as in 0.01 for 1%.")
        searches, people = self.stranger_scores or self._impostors, len(self.people)
        limits = {
            variant: threshold_of(found, far, people, self._cautious_threshold) for variant, found in searches.items()
        }
        few = people - len({second for _, second in self.aliases}) < FEWEST_TO_CALIBRATE
        least = max(self._cautious_threshold if few else limits.get(PLAIN, -1), self._above_strangers(far))
        strictest = max(limits.values(), default=least)
        return {variant: max(least, limits.get(variant, strictest)) for variant in sorted(set(self.variant))}

    @cached_property
    def aliases(self) -> list[tuple[str, str]]:
        """Pairs of names that seem to be one person's."""
        rows = np.flatnonzero(self.variant == PLAIN)
        pairs = set()
        for start in range(0, len(rows), _BATCH):
            batch = rows[start : start + _BATCH]
            scores, own = self.scores(self.embeddings[batch]), self._owner[batch]
            for row, other in np.argwhere(scores >= self._same_person):
                if other != own[row]:
                    pairs.add((min(own[row], other), max(own[row], other)))
        return [(self.people[first], self.people[second]) for first, second in sorted(pairs)]

    def save(self, path: Path) -> None:
        header = stamp("gallery") | {"person": self.person.tolist(), "variant": self.variant.tolist()}
        header |= {"embedder": self.embedder, "stranger_scores": self.stranger_scores, "damping": self.damping}
        header |= {"files": self.files, "centred": self.centred, "detector": self.detector}
        tensors = {"embeddings": self.embeddings} | ({} if self.strangers is None else {"strangers": self.strangers})
        content = safetensors.numpy.save(tensors, {"faceguise": json.dumps(header)})
        with atomic(path) as draft:
            draft.write_bytes(content)

    @classmethod
    def load(cls, path: Path) -> Gallery:
        try:
            with safetensors.safe_open(path, "numpy") as file:
                header = json.loads((file.metadata() or {}).get("faceguise", "{}"))
                check_stamp(header, "gallery", path)
                tensors = {name: file.get_tensor(name) for name in list(file.keys())}
        except (safetensors.SafetensorError, OSError) as error:
            raise FaceguiseError(f"{path} is not a gallery. Make one with `faceguise enroll`.") from error
        person, variant = (np.array(header[name], object) for name in ("person", "variant"))
        if header["version"] < 3:
            header["embedder"]["settings"]["border"] = "repeated"
        stored = ("embedder", "stranger_scores", "damping", "files", "centred", "detector")
        fields = {name: header[name] for name in stored if name in header}
        return cls(person, variant, tensors["embeddings"], strangers=tensors.get("strangers"), **fields)

    @cached_property
    def _owner(self) -> np.ndarray:
        return pd.Index(self.people).get_indexer(self.person)

    @cached_property
    def _templates(self) -> Templates:
        if self.centred:
            return CentredTemplates(self.embeddings, self._owner, self.variant)
        return DampedTemplates(self.embeddings, self._owner, self.variant, self.damping)

    @property
    def _cautious_threshold(self) -> float:
        return self.embedder.get("cautious_threshold") or CAUTIOUS_THRESHOLD

    @cached_property
    def _same_person(self) -> float:
        """A score that two different people hardly reach."""
        least = self._cautious_threshold + SAME_PERSON_MARGIN
        if len(self.people) < FEWEST_TO_CALIBRATE:
            return least
        some = np.random.default_rng(0).permutation(len(self.person))[:_BATCH]
        usual = np.arctanh(self._against_others(some).clip(-0.999, 0.999))
        centre = np.nanmedian(usual)
        deviation = 1.48 * np.nanmedian(np.abs(usual - centre))  # which a few aliases don't move
        return float(np.clip(np.tanh(centre + SAME_PERSON_DEVIATIONS * deviation), least, SAME_PERSON_AT_MOST))

    def _against_others(self, rows: np.ndarray) -> np.ndarray:
        """The scores of some enrolled images, with NaN for their own person."""
        scores = self.scores(self.embeddings[rows])
        scores[np.arange(len(rows)), self._owner[rows]] = np.nan
        return scores

    @cached_property
    def _impostors(self) -> dict[str, Searches]:
        """Each enrolled image searches for itself among everyone else. A person's second name is left out."""
        if self.aliases:
            return self.without({second for _, second in self.aliases})._impostors

        def searches(variant: str) -> Iterator[np.ndarray]:
            rows = np.random.default_rng(0).permutation(np.flatnonzero(self.variant == variant))[:MOST_SEARCHES]
            return map(self._against_others, np.array_split(rows, -(-len(rows) // _BATCH)))

        return {variant: summarised(searches(variant)) for variant in set(self.variant) if len(self.people) > 1}

    def _above_strangers(self, far: float) -> float:
        """The score that turns away all but a share `far` of the strangers whom the user has shown."""
        if self.strangers is None:
            return -1
        batches = np.array_split(self.strangers, -(-len(self.strangers) // _BATCH))
        best = np.concatenate([self.scores(batch).max(1) for batch in batches])
        return threshold_at(best, far)
