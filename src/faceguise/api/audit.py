"""How good embedders are on real disguises, each alone and with our gallery."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from faceguise.api.enrolment import DEFAULT_VARIANTS, EmbedderChoice, Enroller, embed_photos, embedder_settings
from faceguise.api.evaluation import Searched, search_gallery
from faceguise.core.names import PLAIN
from faceguise.errors import FaceguiseError
from faceguise.faces.detector import load_detector
from faceguise.files import seed_from
from faceguise.metrics.intervals import difference_interval
from faceguise.photos.catalog import Photo
from faceguise.photos.importer import Photos, labelled
from faceguise.recognition.embedders import load_embedder
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import can_paint

ALONE, WITH_GALLERY = "alone", "with our gallery"


def audit(
    photos: Photos,
    embedders: Sequence[EmbedderChoice | None] = (None,),
    far: float = 0.01,
    per_person: int | None = None,
    seed: int = 0,
    aligned: bool = False,
    detector: str | Path | None = None,
) -> list[dict[str, Any]]:
    """Enrol up to `per_person` plain photos of each person, and probe with the rest.

    A row for each variant, embedder and gallery. Its `gain` in rank-1 is over the first embedder alone.
    """
    finder, searches = load_detector(detector), {}
    with labelled(photos) as files:
        enrolled, probes = dealt([photo for photo in files if not photo.skipped], per_person, seed)
        worn = sorted({photo.variant for photo in probes if can_paint([Overlay()], photo.variant)})
        for settings in map(embedder_settings, embedders):
            embedder = load_embedder(settings)
            embeddings = embed_photos(probes, embedder, finder, aligned)
            enroller = Enroller(embedder, finder, [Overlay()], sorted({*DEFAULT_VARIANTS, *worn}))
            ours, _ = enroller.gallery(enrolled, aligned)
            galleries = {ALONE: replace(ours.keeping(ours.variant == PLAIN), centred=False), WITH_GALLERY: ours}
            for kind, gallery in galleries.items():
                searches[settings.source, kind] = search_gallery(gallery, probes, embeddings, far)
    shared = set.intersection(*({photo.source for photo in found.photos} for found in searches.values()))
    rows = []
    for variant in sorted({photo.variant for photo in probes}):
        parts = {
            key: found[np.array([p.variant == variant and p.source in shared for p in found.photos])]
            for key, found in searches.items()
        }
        baseline = next(iter(parts.values()))
        for (source, kind), found in parts.items():
            row = {"variant": variant, "embedder": source, "gallery": kind} | found.measure(far)
            rows.append(row | _gain(found, baseline))
    return rows


def dealt(photos: Sequence[Photo], per_person: int | None, seed: int) -> tuple[list[Photo], list[Photo]]:
    """The photos to enrol, and the probes."""
    plain = defaultdict(list)
    for photo in sorted(photos, key=lambda photo: seed_from(seed, photo.source)):
        if photo.variant == PLAIN and photo.person:
            plain[photo.person].append(photo)
    enrolled = [photo for own in plain.values() for photo in own[:per_person]]
    taken = set(map(id, enrolled))
    probes = [photo for photo in photos if id(photo) not in taken]
    if len(plain) < 2 or not any(photo.person in plain for photo in probes):
        raise FaceguiseError(
            "An audit needs plain photos of two people or more, and real variants of some of them, as in "
            "<person>/mask/1.jpg. To test on plain photos, hold some back with --per-person."
        )
    return enrolled, probes


def _gain(found: Searched, baseline: Searched) -> dict[str, Any]:
    if found is baseline or not (known := found.truth >= 0).any():
        return {}
    differences = found.correct.astype(int) - baseline.correct
    return {"gain": asdict(difference_interval(differences[known], found.people[known]))}
