"""Scoring a gallery on labelled photos."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faceguise.api.enrolment import EmbedderChoice, detector_of, embed_photos, embedder_settings, open_gallery
from faceguise.core.progress import counted, say
from faceguise.core.records import EMBEDDER_FILE
from faceguise.errors import FaceguiseError
from faceguise.faces.detector import load_detector
from faceguise.faces.prepare import NO_SUBJECT
from faceguise.metrics import matching
from faceguise.metrics.intervals import accuracy_interval
from faceguise.photos.catalog import Photo
from faceguise.photos.importer import Photos, labelled
from faceguise.photos.layouts import lfw_pairs
from faceguise.recognition.embedders import load_embedder
from faceguise.recognition.gallery import Gallery

ENROLLED = "it is enrolled in the gallery, so it is no probe"
MOST_GROUPS = 30  # a column with more values is an identifier, and gets no breakdown


@dataclass(frozen=True)
class Searched:
    """A row for each probe. One with no face has scores of -inf."""

    photos: list[Photo]
    scores: np.ndarray
    truth: np.ndarray  # the column of its person, or -1 for a stranger
    accepted: np.ndarray
    skipped: list[dict[str, str]] = field(default_factory=list)

    def __getitem__(self, chosen: np.ndarray) -> Searched:
        rows = np.arange(len(self.photos))[chosen]
        return Searched([self.photos[row] for row in rows], self.scores[rows], self.truth[rows], self.accepted[rows])

    @property
    def people(self) -> np.ndarray:
        return np.array([photo.person for photo in self.photos], str)

    @property
    def correct(self) -> np.ndarray:
        return (self.truth >= 0) & (matching.ranks_of_truth(self.scores, self.truth) == 1)

    def measure(self, far: float) -> dict[str, Any]:
        scores, known = self.scores, self.truth >= 0
        result: dict[str, Any] = {"probes": int(known.sum()), "strangers": int((~known).sum())}
        result["no_face"] = int(np.isinf(scores[:, 0]).sum())
        if (~known).any():
            # A stranger's photo with no name counts as a person of its own.
            strangers = np.array([photo.person or photo.source for photo in self[~known].photos])
            result |= _share("strangers_accepted", self.accepted[~known], strangers)
        if not known.any():
            return result
        ranks = matching.ranks_of_truth(scores[known], self.truth[known])
        people, accepted = self.people[known], self.accepted[known]
        result |= _share("rank1", ranks == 1, people)
        result |= {"rank5": float((ranks <= 5).mean()), "cmc": matching.cmc(ranks, min(20, scores.shape[1]))}
        result |= _share("named_correctly", (ranks == 1) & accepted, people)
        result |= _share("named_wrongly", (ranks > 1) & accepted, people)
        own = self.truth[:, None] == np.arange(scores.shape[1])
        if len(impostor := scores[~own & np.isfinite(scores)]) > 1:
            result["tar"] = matching.tar_at_far(scores[own], impostor, far)
            result["roc"] = matching.roc(scores[own], impostor)
        return result


def _share(name: str, outcomes: np.ndarray, people: np.ndarray) -> dict[str, float]:
    interval = accuracy_interval(outcomes, people)
    return {name: interval.mean, f"{name}_low": interval.low, f"{name}_high": interval.high}


def evaluate(
    gallery: str | Path,
    photos: Photos,
    embedder: EmbedderChoice | None = None,
    far: float = 0.01,
    aligned: bool = False,
    detector: str | Path | None = None,
) -> dict[str, Any]:
    """People who are not in the gallery count as strangers. A probe with no face found counts as wrong."""
    enrolled, chosen = open_gallery(gallery, embedder)
    if not enrolled.files and enrolled.embedder["settings"]["source"] == EMBEDDER_FILE:
        say("This export does not list its photos, so enrolled ones may be scored. Run `dvc repro` and export again.")
    with labelled(photos) as probes:
        embeddings = embed_photos(probes, chosen, detector_of(enrolled, detector), aligned)
        return score_gallery(enrolled, probes, embeddings, far)


def search_gallery(
    gallery: Gallery, photos: Sequence[Photo], embeddings: Sequence[np.ndarray | str], far: float
) -> Searched:
    probes, rows, skipped = [], [], []
    enrolled_files = {file for hashes in gallery.files.values() for file in hashes}
    for photo, embedding in zip(photos, embeddings, strict=True):
        row = None if isinstance(embedding, str) else embedding
        if isinstance(embedding, str) and not embedding.startswith(NO_SUBJECT):
            skipped.append({"source": photo.source, "reason": embedding})
        elif _was_enrolled(photo, row, gallery, enrolled_files):
            skipped.append({"source": photo.source, "reason": ENROLLED})
        else:
            probes.append(photo)
            rows.append(row)
    if not probes or not gallery.people:
        raise FaceguiseError(
            f"There is nothing to score: {counted(_enrolled_among(skipped), 'photo')} left out as enrolled in the "
            "gallery. Give photos that were not enrolled, in person folders."
        )
    found = np.array([row is not None for row in rows])
    scores = np.full((len(probes), len(gallery.people)), -np.inf, np.float32)
    thresholds, accepted = gallery.thresholds(far), np.zeros(len(probes), bool)
    if found.any():
        scores[found], nearest = gallery.search(np.stack([row for row in rows if row is not None]))
        accepted[found] = scores[found].max(1) > [thresholds[variant] for variant in nearest]
    truth = pd.Index(gallery.people).get_indexer([photo.person for photo in probes])
    return Searched(probes, scores, truth, accepted, skipped)


def score_gallery(
    gallery: Gallery, photos: Sequence[Photo], embeddings: Sequence[np.ndarray | str], far: float = 0.01
) -> dict[str, Any]:
    searched = search_gallery(gallery, photos, embeddings, far)
    labels = pd.DataFrame([photo.columns | {"variant": photo.variant} for photo in searched.photos]).fillna("")
    breakdown = {
        column: {value: searched[chosen].measure(far) for value, chosen in labels.groupby(column).indices.items()}
        for column in labels
        if column == "variant" or labels[column].nunique() <= MOST_GROUPS
    }
    return {
        "enrolled": len(gallery.people),
        "far": far,
        "thresholds": gallery.thresholds(far),
        "enrolled_photos": _enrolled_among(searched.skipped),
        "all": searched.measure(far),
        "by": breakdown,
        "confusions": _worst_confusions(searched, gallery.people),
        "skipped": searched.skipped,
    }


def _enrolled_among(skipped: Sequence[dict[str, str]]) -> int:
    return sum(entry["reason"] == ENROLLED for entry in skipped)


def _worst_confusions(searched: Searched, names: Sequence[str]) -> list[dict[str, Any]]:
    """Photos that were given a wrong name, the surest first. A stranger has no `own_score`."""
    wrong = searched[searched.accepted & ~searched.correct]
    confusions: list[dict[str, Any]] = [
        {"source": photo.source, "person": photo.person, "taken_for": names[scores.argmax()]}
        | {"score": float(scores.max()), "own_score": float(scores[truth]) if truth >= 0 else None}
        for photo, scores, truth in zip(wrong.photos, wrong.scores, wrong.truth, strict=True)
    ]
    times = Counter((found["person"], found["taken_for"]) for found in confusions)
    confusions.sort(key=lambda found: -found["score"])
    return [found | {"times": times[found["person"], found["taken_for"]]} for found in confusions[:20]]


def _was_enrolled(photo: Photo, embedding: np.ndarray | None, gallery: Gallery, files: set[str]) -> bool:
    """The file itself, or a copy that was saved again. Other people in a group photo still count."""
    if embedding is not None and gallery.holds(embedding):
        return True
    file = photo.content_hash()
    return file in (gallery.files.get(photo.person, ()) if photo.box else files)


def evaluate_pairs(
    pairs: str | Path, photos: Photos, embedder: EmbedderChoice | None = None, detector: str | Path | None = None
) -> dict[str, float]:
    """LFW's verification protocol, from a `pairs.txt` and the photos that it names."""
    with labelled(photos) as files:
        listed = lfw_pairs(Path(pairs), files)
        named = {photo.path: photo for pair in listed for photo in pair[:2]}
        found = embed_photos(list(named.values()), load_embedder(embedder_settings(embedder)), load_detector(detector))
    vectors = {path: row for path, row in zip(named, found, strict=True) if not isinstance(row, str)}
    scores = np.array(
        [vectors[a.path] @ vectors[b.path] if {a.path, b.path} <= vectors.keys() else -np.inf for a, b, _, _ in listed]
    )
    same, folds = (np.array([pair[column] for pair in listed]) for column in (2, 3))
    accuracy = matching.pairs_accuracy(scores, same, folds)
    return {"accuracy": accuracy, "pairs": len(listed), "folds": len(set(folds)), "no_face": len(named) - len(vectors)}
