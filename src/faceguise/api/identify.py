"""Naming the faces in photos and videos."""

import itertools
from collections.abc import Iterable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from faceguise.api.enrolment import EmbedderChoice, open_gallery
from faceguise.core.parallel import thread_map
from faceguise.errors import FaceguiseError, UnusablePhoto
from faceguise.faces.detector import Detector
from faceguise.faces.geometry import Face
from faceguise.photos import video
from faceguise.photos.catalog import Photo, list_files
from faceguise.photos.images import is_ours, read_image, write_image

_BATCH = 16  # matching many faces at once reads the gallery once


@dataclass(frozen=True)
class Match:
    """One face, or one file or frame without any, in which case `reason` says why."""

    source: str = ""
    person: str | None = None  # None for an unknown face
    nearest: str | None = None
    score: float | None = None
    box: tuple[float, ...] | None = None
    frame: int | None = None
    reason: str = ""

    def __str__(self) -> str:
        where = self.source if self.frame is None else f"{self.source}, frame {self.frame}"
        name = self.person or f"unknown, nearest to {self.nearest}"
        return f"{where}: {self.reason or f'{name} ({self.score:.2f})'}"


Found = list[tuple[Face, np.ndarray]] | UnusablePhoto


class Identifier:
    """A gallery, ready to search. A stranger is given a name in a share `far` of searches."""

    def __init__(
        self, gallery: Path, embedder: EmbedderChoice | None = None, far: float = 0.01, aligned: bool = False
    ) -> None:
        self.gallery, self.embedder = open_gallery(gallery, embedder)
        if not self.gallery.people:
            raise FaceguiseError(f"Nobody is enrolled in {gallery}.")
        self.thresholds = self.gallery.thresholds(far)
        self._detector, self._aligned = Detector(), aligned

    def image(self, image: np.ndarray) -> list[Match]:
        """The faces in a uint8 RGB array, the most prominent first."""
        return [match for match in self._match([self._find(image)])[0] if not match.reason]

    def files(self, source: Path, annotated: Path | None = None, every: int = 1) -> Iterator[Match]:
        """Every face in a photo, a video or a folder of them. A bad file in a folder yields its reason."""
        if annotated and annotated.resolve().is_relative_to(source.resolve()):
            raise FaceguiseError(f"{annotated} lies inside {source}. Choose a folder outside it.")
        for are_videos, files in itertools.groupby(list_files(source), _is_video):
            if not are_videos:
                yield from self._photos(files, annotated, strict=source.is_file())
                continue
            for file in files:
                try:
                    yield from self._video(file, annotated, every)
                except UnusablePhoto as error:
                    if source.is_file():
                        raise FaceguiseError(f"{source}: {error}.") from None
                    yield Match(file.source, reason=str(error))

    def _photos(self, files: Iterable[Photo], annotated: Path | None, strict: bool) -> Iterator[Match]:
        def look(file: Photo) -> tuple[Photo, Found]:
            try:
                if file.skipped:
                    raise UnusablePhoto(file.skipped)
                return file, self._find(read_image(file.path))
            except UnusablePhoto as error:
                if strict:
                    raise FaceguiseError(f"{file.path}: {error}.") from None
                return file, UnusablePhoto(str(error))

        looked = thread_map(look, files)
        while batch := list(itertools.islice(looked, _BATCH)):
            for (file, _), matches in zip(batch, self._match([found for _, found in batch]), strict=True):
                if annotated and not matches[0].reason:
                    target = annotated / f"{file.source}.identified.jpg"
                    if target.exists() and not is_ours(target):
                        raise FaceguiseError(f"{target} exists, and faceguise did not make it. Choose another folder.")
                    write_image(target, annotate(read_image(file.path), matches), synthetic=False)
                yield from (replace(match, source=file.source) for match in matches)

    def _video(self, file: Photo, annotated: Path | None, every: int) -> Iterator[Match]:
        clip = video.Video(file.path)
        target = annotated and annotated / f"{file.source}.identified.mp4"
        with video.video_writer(target, clip.rate / every) if target else nullcontext() as append:
            for number, frame, found in thread_map(lambda shot: (*shot, self._find(shot[1])), clip.frames(every)):
                matches = self._match([found])[0]
                if append:
                    append(annotate(frame, matches))
                yield from (replace(match, source=file.source, frame=number) for match in matches)

    def _find(self, image: np.ndarray) -> Found:
        faces = [self._detector.face_in(image)] if self._aligned else self._detector.faces(image)
        found = [(face, self.embedder.embed_face(image, face)) for face in faces if not face.doubtful]
        return found or UnusablePhoto("no face found")

    def _match(self, images: list[Found]) -> list[list[Match]]:
        """Each image's matches, from one search for the faces of them all."""
        faces = [face for found in images if not isinstance(found, UnusablePhoto) for face in found]
        matches = iter(self._search(faces))
        by_image = []
        for found in images:
            if isinstance(found, UnusablePhoto):
                by_image.append([Match(reason=str(found))])
            else:
                by_image.append([next(matches) for _ in found])
        return by_image

    def _search(self, faces: list[tuple[Face, np.ndarray]]) -> list[Match]:
        if not faces:
            return []
        scores, variants = self.gallery.search(np.stack([embedding for _, embedding in faces]))
        matches = []
        for (face, _), by_person, variant in zip(faces, scores, variants, strict=True):
            nearest, score = self.gallery.people[by_person.argmax()], float(by_person.max())
            person = nearest if score > self.thresholds[variant] else None
            box = tuple(face.box.round(1).tolist())
            matches.append(Match(person=person, nearest=nearest, score=round(score, 4), box=box))
        return matches


def _is_video(file: Photo) -> bool:
    return file.path.suffix.lower() in video.SUFFIXES and not file.skipped


def annotate(image: np.ndarray, matches: Iterable[Match]) -> np.ndarray:
    picture = Image.fromarray(image)
    pen, unit = ImageDraw.Draw(picture), max(1, min(picture.size) // 200)
    for match in matches:
        if match.box:
            colour, corner = "green" if match.person else "firebrick", (max(match.box[0], 0), max(match.box[1], 0))
            label, font = f"{match.person or 'unknown'} {match.score:.2f}", ImageFont.load_default(6 + 6 * unit)
            pen.rectangle(match.box, outline=colour, width=2 * unit)
            pen.text(corner, label, "white", font, stroke_width=unit + 1, stroke_fill=colour)
    return np.array(picture)
