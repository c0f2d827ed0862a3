"""Building a gallery from plain photos and their synthetic variants."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from faceguise.api.generate import load_painter
from faceguise.core.names import PLAIN, person_name, variant_name
from faceguise.core.parallel import thread_map
from faceguise.core.pretrained import DEFAULT_EMBEDDER
from faceguise.core.progress import say, summary, track
from faceguise.core.records import EMBEDDER_FILE, GALLERY_FILE
from faceguise.errors import FaceguiseError, UnusablePhoto, one_file
from faceguise.faces.cropping import find_subject
from faceguise.faces.detector import NO_FACE, Detector, load_detector
from faceguise.faces.geometry import Face, Nudge
from faceguise.files import ignore_in_git, locked, seed_from
from faceguise.photos.catalog import Photo, list_files
from faceguise.photos.importer import Photos, labelled
from faceguise.photos.layouts import NOTES
from faceguise.recognition.embedders import Embedder, EmbedderSettings, load_embedder
from faceguise.recognition.gallery import Gallery
from faceguise.synthesis.overlay import Look, Overlay
from faceguise.synthesis.painter import Painter, plan
from faceguise.synthesis.photos import paint_faces

DEFAULT_VARIANTS = ("mask", "sunglasses")
# One for each painting of a variant. A disguised face's landmarks are seldom quite right.
NUDGES = Nudge(reach=1.06), Nudge(reach=0.94, mirrored=True), Nudge(down=0.02, mirrored=True), Nudge(down=-0.02)
NO_STRANGER = "an enrolled person"
EmbedderChoice = str | Path | EmbedderSettings


def embedder_settings(choice: EmbedderChoice | None) -> EmbedderSettings:
    """With an absolute path, since a gallery is opened from other folders too."""
    choice = choice or os.environ.get("FACEGUISE_EMBEDDER") or DEFAULT_EMBEDDER
    settings = choice if isinstance(choice, EmbedderSettings) else EmbedderSettings(source=str(choice))
    path = Path(settings.source)
    return settings.model_copy(update={"source": str(path.resolve())}) if path.is_file() else settings


def _listed[Name: (str, str | Path)](one_or_more: Name | Sequence[Name]) -> Sequence[Name]:
    return [one_or_more] if isinstance(one_or_more, str | Path) else one_or_more


def gallery_file(path: str | Path) -> Path:
    """A gallery may be named by its folder, or by the folder that `faceguise export` wrote."""
    if not (path := Path(path)).is_dir():
        return path
    exported = path / "recogniser" / GALLERY_FILE
    return exported if exported.is_file() else path / GALLERY_FILE


def open_gallery(path: str | Path, choice: EmbedderChoice | None = None) -> tuple[Gallery, Embedder]:
    """The gallery, and the embedder that made it."""
    path = gallery_file(path)
    gallery = Gallery.load(path)
    settings = EmbedderSettings(**gallery.embedder["settings"])
    if choice is not None:
        settings = embedder_settings(choice).model_copy(update={"border": settings.border})
    elif settings.source == EMBEDDER_FILE:
        settings = settings.model_copy(update={"source": str(path.with_name(EMBEDDER_FILE))})
    embedder = load_embedder(settings)
    if embedder.identity != gallery.embedder["identity"]:
        raise FaceguiseError(
            f"{path} was made with another embedder ({gallery.embedder['settings']['source']}) than "
            f"{settings.source} is now, so their scores can't be compared. Use that one, or enrol again."
        )
    return gallery, embedder


def detector_of(gallery: Gallery, choice: str | Path | None) -> Detector:
    """Another detector places its landmarks a little differently, so the gallery's own is the default."""
    return load_detector(choice or gallery.detector)


def embed_photos(
    photos: Sequence[Photo], embedder: Embedder, detector: Detector, aligned: bool = False
) -> list[np.ndarray | str]:
    """Each photo's embedding, or the reason that it has none."""

    def attempt(photo: Photo) -> np.ndarray | str:
        try:
            with one_file():
                return embedder.embed_face(*find_subject(photo, detector, aligned))
        except UnusablePhoto as error:
            return str(error)

    return list(track(thread_map(attempt, photos), "Embedding", len(photos)))


@dataclass(frozen=True)
class Enroller:
    embedder: Embedder
    detector: Detector
    painters: Sequence[Painter]
    variants: Sequence[str] = DEFAULT_VARIANTS

    def rows(self, photo: Photo, image: np.ndarray, face: Face) -> list[tuple[str, str, np.ndarray]]:
        """Person, variant and embedding of the photo and of each painting of it."""
        image, face = face.surroundings(image)
        rows = [(photo.person, photo.variant, self.embedder.embed_face(image, face))]
        for variant in self.variants if photo.variant == PLAIN else ():
            for copy, nudge in enumerate(NUDGES):
                painted = image.copy()
                paint_faces(painted, [face], self.painters, variant, seed_from(photo.person, photo.path.name, copy))
                rows.append((photo.person, variant, self.embedder.embed_face(painted, face, nudge)))
        return rows

    def gallery(self, photos: Sequence[Photo], aligned: bool = False) -> tuple[Gallery, list[Photo]]:
        """The gallery, and each photo with the reason that it was skipped, if it was."""

        def attempt(photo: Photo) -> tuple[Photo, list[tuple[str, str, np.ndarray]]]:
            try:
                if not photo.person and not photo.skipped:
                    raise UnusablePhoto("no person")
                with one_file():
                    image, face = find_subject(photo, self.detector, aligned)
                    if face.doubtful and not photo.box:
                        raise UnusablePhoto(NO_FACE)
                    return photo, self.rows(photo, image, face)
            except UnusablePhoto as error:
                return replace(photo, skipped=str(error)), []

        results = list(track(thread_map(attempt, photos), "Enrolling", len(photos)))
        outcomes, rows = [photo for photo, _ in results], [row for _, found in results for row in found]
        if not rows:
            raise FaceguiseError(f"Nobody could be enrolled: {summary(photo.skipped for photo in outcomes)}.")
        people, variants, embeddings = zip(*rows, strict=True)
        gallery = Gallery.of(people, variants, np.stack(embeddings)).made_by(self.embedder)
        gallery = replace(gallery, centred=True, detector=self.detector.name)
        return gallery.with_files((photo.person, file) for photo in photos if (file := photo.content_hash())), outcomes


def enroll(
    photos: Photos,
    out: str | Path,
    embedder: EmbedderChoice | None = None,
    augment: Sequence[str] = DEFAULT_VARIANTS,
    models: Sequence[str | Path] = (),
    replace_people: bool = False,
    aligned: bool = False,
    detector: str | Path | None = None,
    looks: Mapping[str, Look] | None = None,
) -> list[Photo]:
    """Add the people in `photos` to the gallery `out`, and return every file with its `skipped` reason.

    `models` paint the variants that they know, and the overlay the rest, in any `looks`.
    """
    painters = [*map(load_painter, _listed(models)), Overlay(looks)]
    variants = [variant_name(name) for name in _listed(augment)]
    for variant in variants:
        plan(painters, variant)
    out = gallery_file(out)
    with labelled(photos) as files, locked(out):
        if out.exists():
            earlier, chosen = open_gallery(out, embedder)
            finder = detector_of(earlier, detector)
        else:
            earlier, chosen = None, load_embedder(embedder_settings(embedder))
            finder = load_detector(detector)
        gallery, outcomes = Enroller(chosen, finder, painters, variants).gallery(files, aligned)
        if earlier:
            gallery = earlier.without(gallery.people if replace_people else ()).plus(gallery)
        ignore_in_git(out.parent, out.name)
        gallery.save(out)
    named = {photo.person for photo in outcomes if photo.path.suffix.lower() not in NOTES}
    if left_out := sorted(named - {*gallery.people, ""}):
        say(f"Not enrolled, for want of a usable photo: {', '.join(left_out)}.")
    for first, second in gallery.aliases:
        say(f"{first} and {second} seem to share a face. If they are one person, take one name out with --remove.")
    say(f"Faces were found by {Path(finder.name).name}, and embedded by {Path(chosen.settings.source).name}.")
    say(f"{out} holds {len(gallery.people)} people. Files: {summary(photo.skipped for photo in outcomes)}.")
    return outcomes


def add_strangers(gallery: str | Path, photos: str | Path, aligned: bool = False) -> None:
    """Show the gallery people who must not be named. Its thresholds rise if too many of them would be."""
    with locked(path := gallery_file(gallery)):
        enrolled, embedder = open_gallery(path)
        found = embed_photos(list_files(Path(photos)), embedder, detector_of(enrolled, None), aligned)
        found = [NO_STRANGER if isinstance(row, np.ndarray) and enrolled.knows(row) else row for row in found]
        reasons = [row if isinstance(row, str) else "" for row in found]
        if all(reasons):
            raise FaceguiseError(f"{photos} shows no stranger: {summary(reasons)}.")
        rows = np.stack([row for row in found if isinstance(row, np.ndarray)])
        enrolled.with_strangers(rows).save(path)
    say(f"Strangers' files: {summary(reasons)}.")


def remove_people(gallery: str | Path, people: Sequence[str]) -> None:
    path, names = gallery_file(gallery), [person_name(name) for name in _listed(people)]
    with locked(path):
        enrolled = Gallery.load(path)
        if unknown := [name for name in names if name not in enrolled.people]:
            raise FaceguiseError(f"{unknown[0]!r} is not in {gallery}. Nobody was removed.")
        enrolled.without(names).save(path)
