"""Scoring a gallery on labelled photos."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from faceguise.api.enrolment import EmbedderChoice, embedder_settings, open_gallery
from faceguise.core.parallel import thread_map
from faceguise.core.progress import counted, say, track
from faceguise.core.records import EMBEDDER_FILE
from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.faces.cropping import find_subject
from faceguise.faces.detector import Detector
from faceguise.faces.prepare import NO_SUBJECT
from faceguise.metrics import matching
from faceguise.metrics.intervals import accuracy_interval
from faceguise.photos.catalog import Photo, scan
from faceguise.photos.layouts import lfw_pairs
from faceguise.recognition.embedders import Embedder, load_embedder
from faceguise.recognition.gallery import Gallery

ENROLLED = "it is enrolled in the gallery, so it is no probe"
MOST_GROUPS = 30  # a column with more values is an identifier, and gets no breakdown


def embed_photos(photos: Sequence[Photo], embedder: Embedder, aligned: bool = False) -> list[np.ndarray | str]:
    """Each photo's embedding, or the reason that it has none."""
    detector = Detector()

    def attempt(photo: Photo) -> np.ndarray | str:
        try:
            with one_file():
                return embedder.embed_face(*find_subject(photo, detector, aligned))
        except UnusablePhoto as error:
            return str(error)

    return list(track(thread_map(attempt, photos), "Embedding", len(photos)))


def evaluate(
    gallery: str | Path,
    photos: str | Path,
    embedder: EmbedderChoice | None = None,
    far: float = 0.01,
    aligned: bool = False,
) -> dict[str, Any]:
    """People who are not in the gallery count as strangers. A probe with no face found counts as wrong."""
    enrolled, chosen = open_gallery(gallery, embedder)
    if not enrolled.files and enrolled.embedder["settings"]["source"] == EMBEDDER_FILE:
        say("This export does not list its photos, so enrolled ones may be scored. Run `dvc repro` and export again.")
    probes = scan(Path(photos))
    return score_gallery(enrolled, probes, embed_photos(probes, chosen, aligned), far)


def score_gallery(
    gallery: Gallery, photos: Sequence[Photo], embeddings: Sequence[np.ndarray | str], far: float = 0.01
) -> dict[str, Any]:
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
    left_out = sum(entry["reason"] == ENROLLED for entry in skipped)
    if not probes or not gallery.people:
        raise FaceguiseError(
            f"There is nothing to score: {counted(left_out, 'photo')} left out as enrolled in the gallery. "
            "Give photos that were not enrolled, in person folders."
        )
    found = np.array([row is not None for row in rows])
    scores = np.full((len(probes), len(gallery.people)), -np.inf, np.float32)
    thresholds, accepted = gallery.thresholds(far), np.zeros(len(probes), bool)
    if found.any():
        scores[found], nearest = gallery.search(np.stack([row for row in rows if row is not None]))
        accepted[found] = scores[found].max(1) > [thresholds[variant] for variant in nearest]
    people = np.array([photo.person for photo in probes], object)
    truth = pd.Index(gallery.people).get_indexer(people)

    def measure(chosen: np.ndarray) -> dict[str, Any]:
        return _measure(scores[chosen], truth[chosen], people[chosen], accepted[chosen], far)

    labels = pd.DataFrame([photo.columns | {"variant": photo.variant} for photo in probes]).fillna("")
    breakdown = {
        column: {value: measure(chosen) for value, chosen in labels.groupby(column).indices.items()}
        for column in labels
        if column == "variant" or labels[column].nunique() <= MOST_GROUPS
    }
    wrong = np.flatnonzero(found & (truth >= 0) & (scores.argmax(1) != truth))
    confusions = Counter((people[row], gallery.people[scores[row].argmax()]) for row in wrong)
    worst = [
        {"source": probes[row].source, "person": people[row], "taken_for": gallery.people[scores[row].argmax()]}
        | {"score": float(scores[row].max()), "own_score": float(scores[row, truth[row]])}
        | {"times": confusions[people[row], gallery.people[scores[row].argmax()]]}
        for row in sorted(wrong, key=lambda row: scores[row, truth[row]] - scores[row].max())[:20]
    ]
    header = {"enrolled": len(gallery.people), "far": far, "thresholds": thresholds, "enrolled_photos": left_out}
    return header | {"all": measure(np.arange(len(probes))), "by": breakdown, "confusions": worst, "skipped": skipped}


def _was_enrolled(photo: Photo, embedding: np.ndarray | None, gallery: Gallery, files: set[str]) -> bool:
    """The file itself, or a copy that was saved again. Other people in a group photo still count."""
    if embedding is not None and gallery.holds(embedding):
        return True
    file = photo.content_hash()
    return file in (gallery.files.get(photo.person, ()) if photo.box else files)


def _measure(
    scores: np.ndarray, truth: np.ndarray, people: np.ndarray, accepted: np.ndarray, far: float
) -> dict[str, Any]:
    known = truth >= 0
    result: dict[str, Any] = {"probes": int(known.sum()), "strangers": int((~known).sum())}
    result["no_face"] = int(np.isinf(scores[:, 0]).sum())
    if (~known).any():
        result["strangers_accepted"] = float(accepted[~known].mean())
    if not known.any():
        return result
    ranks = matching.ranks_of_truth(scores[known], truth[known])
    interval = accuracy_interval(ranks == 1, people[known].astype(str))
    result |= {"rank1": interval.mean, "rank1_low": interval.low, "rank1_high": interval.high}
    result |= {"rank5": float((ranks <= 5).mean()), "cmc": matching.cmc(ranks, min(20, scores.shape[1]))}
    result["named_correctly"] = float(((ranks == 1) & accepted[known]).mean())
    result["named_wrongly"] = float(((ranks > 1) & accepted[known]).mean())
    own = truth[:, None] == np.arange(scores.shape[1])
    if len(impostor := scores[~own & np.isfinite(scores)]) > 1:
        result |= {"tar": matching.tar_at_far(scores[own], impostor, far), "roc": matching.roc(scores[own], impostor)}
    return result


def evaluate_pairs(pairs: str | Path, photos: str | Path, embedder: EmbedderChoice = "facenet") -> dict[str, float]:
    """LFW's verification protocol, from its `pairs.txt` and the folder of its people."""
    listed = lfw_pairs(Path(pairs), Path(photos))
    paths = sorted({path for pair in listed for path in pair[:2]})
    found = embed_photos([Photo(path, path.name) for path in paths], load_embedder(embedder_settings(embedder)))
    vectors = {path: row for path, row in zip(paths, found, strict=True) if not isinstance(row, str)}
    scores = np.array([vectors[a] @ vectors[b] if a in vectors and b in vectors else -np.inf for a, b, _, _ in listed])
    same, folds = (np.array([pair[column] for pair in listed]) for column in (2, 3))
    accuracy = matching.pairs_accuracy(scores, same, folds)
    return {"accuracy": accuracy, "pairs": len(listed), "folds": len(set(folds)), "no_face": len(paths) - len(vectors)}
