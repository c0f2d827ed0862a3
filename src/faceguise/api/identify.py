"""Naming the faces in photos and videos."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image

from faceguise.api.annotation import annotate
from faceguise.api.appearances import Sighting, Track, Tracker
from faceguise.api.enrolment import EmbedderChoice, detector_of, open_gallery
from faceguise.core.parallel import thread_map
from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.faces.detector import NO_FACE
from faceguise.faces.geometry import Face
from faceguise.files import digest, file_digest, ignore_in_git
from faceguise.photos import video
from faceguise.photos.catalog import Photo, list_files
from faceguise.photos.images import write_image
from faceguise.photos.originals import as_image, open_original
from faceguise.photos.provenance import Origin, free_path

ANNOTATED = ".identified"
_BATCH = 16  # matching many faces at once reads the gallery once


@dataclass(frozen=True)
class Match:
    """One face, or one appearance in a video, or one file or frame without any, in which case `reason` says why."""

    source: str = ""
    person: str | None = None  # None for an unknown face
    nearest: str | None = None
    score: float | None = None
    box: tuple[float, ...] | None = None
    frame: int | None = None
    reason: str = ""
    start: float | None = None  # in seconds. An appearance's `box` and `frame` are its first ones
    end: float | None = None
    frames: int | None = None  # in which it was seen

    def __str__(self) -> str:
        where = self.source if self.frame is None else f"{self.source}, frame {self.frame}"
        if self.frames:
            where = f"{self.source}, {_clock(self.start)} to {_clock(self.end)}"
        name = self.person or f"unknown, nearest to {self.nearest}"
        return f"{where}: {self.reason or f'{name} ({self.score:.2f})'}"


Found = list[tuple[Face, np.ndarray]] | UnusablePhoto
Seen = tuple[video.Frame, list[Sighting]]


class Identifier:
    """A gallery, ready to search. A stranger is given a name in a share `far` of searches."""

    def __init__(
        self,
        gallery: str | Path,
        embedder: EmbedderChoice | None = None,
        far: float = 0.01,
        aligned: bool = False,
        detector: str | Path | None = None,
    ) -> None:
        self.gallery, self.embedder = open_gallery(gallery, embedder)
        if not self.gallery.people:
            raise FaceguiseError(f"Nobody is enrolled in {gallery}.")
        self.thresholds = self.gallery.thresholds(far)
        self._detector, self._aligned = detector_of(self.gallery, detector), aligned

    def image(self, image: Image.Image | np.ndarray) -> list[Match]:
        """The faces in a PIL image or in a grey, RGB or RGBA array, the most prominent first."""
        return [match for match in self._match([self._find(as_image(image))])[0] if not match.reason]

    def files(
        self, source: str | Path, annotated: str | Path | None = None, every: int = 1, frames: bool = False
    ) -> Iterator[Match]:
        """Every face in a photo, a video or a folder of them. A bad file in a folder yields its reason.

        A video yields each appearance as it ends, or with `frames` each face in each frame.
        """
        source, folder = Path(source), Path(annotated) if annotated else None
        if folder and folder.resolve().is_relative_to(source.resolve()):
            raise FaceguiseError(f"{folder} lies inside {source}. Choose a folder outside it.")
        listed = list_files(source)
        if folder:
            ignore_in_git(folder, f"*{ANNOTATED}.*")
        for are_videos, files in itertools.groupby(listed, _is_video):
            for match in self._videos(files, folder, every, frames) if are_videos else self._photos(files, folder):
                if source.is_file() and match.reason not in ("", NO_FACE):
                    raise FaceguiseError(f"{source}: {match.reason}.")
                yield match

    def _photos(self, files: Iterable[Photo], annotated: Path | None) -> Iterator[Match]:
        def look(file: Photo) -> tuple[Photo, Found]:
            try:
                if file.skipped:
                    raise UnusablePhoto(file.skipped)
                with one_file(), open_original(file.path) as original:
                    return file, self._find(original.rgb())
            except UnusablePhoto as error:
                return file, UnusablePhoto(str(error))  # a fresh one, whose traceback holds no pixels

        for batch in itertools.batched(thread_map(look, files), _BATCH, strict=False):
            for (file, _), matches in zip(batch, self._match([found for _, found in batch]), strict=True):
                yield from (replace(match, source=file.source) for match in matches)
                try:
                    if annotated and not matches[0].reason:
                        _write_annotated(file, matches, annotated)
                except UnusablePhoto as error:
                    yield Match(file.source, reason=str(error))

    def _videos(self, files: Iterable[Photo], annotated: Path | None, every: int, frames: bool) -> Iterator[Match]:
        for file in files:
            try:
                with one_file():
                    seen = self._watch(file, annotated, every)
                    for match in self._by_frame(seen) if frames else self._by_appearance(seen):
                        yield replace(match, source=file.source)
            except UnusablePhoto as error:
                yield Match(file.source, reason=str(error))

    def _watch(self, file: Photo, annotated: Path | None, every: int) -> Iterator[Seen]:
        clip = video.Video(file.path)
        with ExitStack() as writing:
            if annotated:
                target, origin = _annotated_copy(file, annotated, ".mp4")
                append = writing.enter_context(video.video_writer(target, clip.rate / every, origin))
            for frame, found in thread_map(lambda frame: (frame, self._find(frame.image, True)), clip.frames(every)):
                sightings = [] if isinstance(found, UnusablePhoto) else self._search(found)
                if annotated:
                    matches = list(map(self._named, sightings))
                    origin.people = sorted({*origin.people, *_people(matches)})
                    annotate(frame.image, matches)
                    append(frame.image)
                yield frame, sightings

    def _by_frame(self, seen: Iterable[Seen]) -> Iterator[Match]:
        for frame, sightings in seen:
            for match in list(map(self._named, sightings)) or [Match(reason=NO_FACE)]:
                yield replace(match, frame=frame.number, start=round(frame.seconds, 3))

    def _by_appearance(self, seen: Iterable[Seen]) -> Iterator[Match]:
        tracker, anyone = Tracker(), False
        try:
            for frame, sightings in seen:
                anyone |= bool(sightings)
                yield from map(self._appearance, tracker.update(frame, sightings))
        except UnusablePhoto:  # those seen before the damage still count
            yield from map(self._appearance, tracker.open)
            raise
        yield from map(self._appearance, tracker.open) if anyone else [Match(reason=NO_FACE)]

    def _appearance(self, track: Track) -> Match:
        start, end = round(track.start, 3), round(track.end, 3)
        return replace(self._named(track.mean), frame=track.first_frame, start=start, end=end, frames=track.frames)

    def _find(self, image: np.ndarray, upright: bool = False) -> Found:
        faces = [self._detector.face_in(image)] if self._aligned else self._detector.faces(image, upright)
        found = [(face, self.embedder.embed_face(image, face)) for face in faces if not face.doubtful]
        return found or UnusablePhoto(NO_FACE)

    def _match(self, images: list[Found]) -> list[list[Match]]:
        """Each image's matches, from one search for the faces of them all."""
        faces = [face for found in images if not isinstance(found, UnusablePhoto) for face in found]
        matches = map(self._named, self._search(faces))
        by_image = []
        for found in images:
            if isinstance(found, UnusablePhoto):
                by_image.append([Match(reason=str(found))])
            else:
                by_image.append([next(matches) for _ in found])
        return by_image

    def _search(self, faces: list[tuple[Face, np.ndarray]]) -> list[Sighting]:
        if not faces:
            return []
        scores, variants = self.gallery.search(np.stack([embedding for _, embedding in faces]))
        return [
            Sighting(face.box, embedding, by_person, self.thresholds[variant])
            for (face, embedding), by_person, variant in zip(faces, scores, variants, strict=True)
        ]

    def _named(self, sighting: Sighting) -> Match:
        nearest, score = self.gallery.people[sighting.scores.argmax()], round(float(sighting.scores.max()), 4)
        person = None if sighting.named is None else nearest
        return Match(person=person, nearest=nearest, score=score, box=tuple(sighting.box.round(1).tolist()))


def _clock(seconds: float | None) -> str:
    minutes, rest = divmod(round(seconds or 0, 1), 60)
    return f"{minutes:.0f}:{rest:04.1f}"


def _is_video(file: Photo) -> bool:
    return file.path.suffix.lower() in video.SUFFIXES and not file.skipped


def _people(matches: Iterable[Match]) -> list[str]:
    return sorted({match.person for match in matches if match.person})


def _annotated_copy(file: Photo, folder: Path, suffix: str) -> tuple[Path, Origin]:
    source = file_digest(file.path)
    origin = Origin(source=source, recipe=digest(source, ANNOTATED))
    return free_path(lambda tag: folder / f"{file.source}{tag}{ANNOTATED}{suffix}", origin), origin


def _write_annotated(file: Photo, matches: list[Match], folder: Path) -> None:
    with one_file(), open_original(file.path) as original:
        target, origin = _annotated_copy(file, folder, ".jpg")
        origin.people, image = _people(matches), original.rgb()
        annotate(image, matches)
        profile = original.profile if original.pixels.shape[2] > 1 else None
        write_image(target, image, synthetic=False, origin=origin, profile=profile)
