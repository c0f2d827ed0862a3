"""Following faces through a video, so that a person's appearance is one result and not one per frame."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from faceguise.photos.video import Frame

LONGEST_GAP_S = 1.0  # a face that is hidden for longer starts a new appearance
ALIKE = 0.5  # the least cosine between a face and itself a moment later


@dataclass(frozen=True)
class Sighting:
    """One face, and how it compares with the gallery."""

    box: np.ndarray
    embedding: np.ndarray
    scores: np.ndarray  # by person
    threshold: float

    @property
    def named(self) -> int | None:
        return int(self.scores.argmax()) if self.scores.max() > self.threshold else None


class Track:
    def __init__(self, frame: Frame, sighting: Sighting) -> None:
        self.first_frame, self.start, self.end = frame.number, frame.seconds, frame.seconds
        self.first = self.last = sighting
        self.frames, self._scores, self._thresholds = 1, sighting.scores.astype(float), sighting.threshold

    def extend(self, frame: Frame, sighting: Sighting) -> None:
        self.last, self.end = sighting, frame.seconds
        self.frames += 1
        self._scores += sighting.scores
        self._thresholds += sighting.threshold

    @property
    def mean(self) -> Sighting:
        """Scores are averaged, so that a long stay gives a stranger no more chances than one photo does."""
        return Sighting(
            self.first.box, self.first.embedding, self._scores / self.frames, self._thresholds / self.frames
        )

    def affinity(self, sighting: Sighting) -> float:
        """0 if this can't be the same face."""
        likeness, names = float(self.last.embedding @ sighting.embedding), (self.mean.named, sighting.named)
        if None not in names:
            return 2 + likeness if names[0] == names[1] else 0
        overlap = np.minimum(self.last.box[2:], sighting.box[2:]) - np.maximum(self.last.box[:2], sighting.box[:2])
        return likeness if likeness > ALIKE and (overlap > 0).all() else 0


class Tracker:
    def __init__(self) -> None:
        self.open: list[Track] = []
        self._previous_s = 0.0

    def update(self, frame: Frame, sightings: Sequence[Sighting]) -> list[Track]:
        """Take in one frame, and return the tracks that have ended."""
        # A face in the frame before has not been away, however few frames are looked at.
        cutoff, self._previous_s = min(frame.seconds - LONGEST_GAP_S, self._previous_s), frame.seconds
        ended = [track for track in self.open if track.end < cutoff]
        self.open = [track for track in self.open if track.end >= cutoff]
        owners = dict(_best_pairs(self.open, sightings))
        for place, sighting in enumerate(sightings):
            if place in owners:
                owners[place].extend(frame, sighting)
            else:
                self.open.append(Track(frame, sighting))
        return ended


def _best_pairs(tracks: Sequence[Track], sightings: Iterable[Sighting]) -> Iterator[tuple[int, Track]]:
    from scipy.optimize import linear_sum_assignment  # slow to import, and photos don't need it

    affinities = np.array([[track.affinity(sighting) for track in tracks] for sighting in sightings])
    if affinities.size:
        for place, track in zip(*linear_sum_assignment(affinities, maximize=True), strict=True):
            if affinities[place, track] > 0:
                yield int(place), tracks[track]
