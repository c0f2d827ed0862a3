"""Pretrained recognition from one plain photo per person, on real disguises. See docs/benchmarks.md."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from faceguise import EmbedderSettings, evaluate_pairs
from faceguise.api.enrolment import Enroller
from faceguise.api.evaluation import embed_photos, score_gallery
from faceguise.core.tables import markdown_table
from faceguise.photos.catalog import list_files, read_photos_csv
from faceguise.photos.layouts import LAYOUTS
from faceguise.recognition.embedders import load_embedder
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.overlay.head import Pose

CHOICES = 3  # of each person's gallery photo
app = typer.Typer(add_completion=False)
Embedder = Annotated[str, typer.Option(help="facenet, or a file.")]


class Patch:
    """The control: a flat rectangle where the disguise would be."""

    variants, crop = ("mask", "sunglasses"), None

    def paint(self, image, landmarks, variant, seed, person=""):
        x, y = Pose.of(landmarks).to_head(0, 0, image.shape[1], image.shape[0])
        top, bottom = (0.3, 2) if variant == "mask" else (-0.3, 0.4)
        covered = (np.abs(x) < 1.1) & (top < y) & (y < bottom)
        colour = [(20, 20, 20), (235, 235, 235), (150, 195, 225)][seed % 3 if variant == "mask" else 0]
        return np.where(covered[..., None], np.uint8(colour), image), covered.astype(np.uint8) * 255


def labelled(layout, folder):
    return [photo for photo in map(LAYOUTS[layout].label, list_files(folder)) if not photo.skipped]


def by_person(photos):
    found = defaultdict(list)
    for photo in photos:
        found[photo.person].append(photo)
    return found


def galleries(embedder, photos, peer):
    """Each step from the photo alone to the default, so that every gain is credited to its cause."""

    def enrolled(photos, painters=(), variants=()):
        return Enroller(embedder, painters, variants).gallery(photos)[0]

    found = {"the photo alone": enrolled(photos), "flat patches": enrolled(photos, [Patch()], Patch.variants)}
    if peer:
        copies = [
            replace(photo, path=path, variant="mask") for photo in photos for path in peer.rglob(f"{photo.path.stem}_*")
        ]
        found["MaskTheFace"] = enrolled(photos + copies)
    found["overlay"] = default = enrolled(photos, [Overlay()], Patch.variants)
    return {name: replace(gallery, damping=0) for name, gallery in found.items()} | {"overlay and damping": default}


def compare(embedder, candidates, probes, variant, peer=None):
    embedder = load_embedder(EmbedderSettings(source=embedder))
    embeddings, results = embed_photos(probes, embedder), defaultdict(list)
    for choice in range(CHOICES):
        photos = [own[choice % len(own)] for own in by_person(candidates).values()]
        for name, gallery in galleries(embedder, photos, peer).items():
            scores = score_gallery(gallery, probes, embeddings)["by"]["variant"]
            worn = scores[variant]
            results[name].append([worn["rank1"], worn["tar"], scores["plain"]["rank1"]])
    titles = f"Rank-1, {variant}", "TAR at FAR 1%", "Rank-1, plain"
    rows = [
        {"Gallery": name} | {t: f"{v:.1%}" for t, v in zip(titles, np.mean(runs, 0), strict=True)}
        for name, runs in results.items()
    ]
    print(markdown_table(rows), f"{worn['probes']} disguised probes, {worn['no_face']} with no face found", sep="\n")


@app.command()
def mfr2(folder: Path, embedder: Embedder = "facenet", peer: Path | None = None, detect: bool = False):
    """Real masks. --peer is a folder of MaskTheFace's output, and --detect ignores that these are crops."""
    photos = [replace(photo, cropped=not detect) for photo in labelled("mfr2", folder)]
    compare(embedder, [photo for photo in photos if photo.variant == "plain"], photos, "mask", peer)


@app.command()
def cmu(folder: Path, sheet: Path, embedder: Embedder = "facenet", detect: bool = False, role: str = "enrolled"):
    """Real sunglasses. --detect takes all photos with our own detection, and --role donor is for development."""
    photos = read_photos_csv(sheet, folder)
    tested = {photo.person for photo in photos if photo.role == role}
    frontal = [photo for photo in photos if photo.variant == "plain" and photo.columns["pose"] == "straight"]
    if detect:
        photos, frontal = labelled("cmu", folder), [replace(photo, box=None) for photo in frontal]
    compare(embedder, frontal, [photo for photo in photos if photo.person in tested], "sunglasses")


@app.command()
def lfw(
    folder: Path, pairs: Path | None = None, embedder: Embedder = "facenet", people: int = 200, strangers: int = 1500
):
    """Strangers accepted per search at a rate of 1%, plain rank-1, and the pairs protocol."""
    chosen = load_embedder(EmbedderSettings(source=embedder))
    everyone = list(by_person(labelled("lfw", folder)).values())
    everyone = [everyone[row] for row in np.random.default_rng(0).permutation(len(everyone))]
    known = [own for own in everyone if len(own) > 1][:people]
    probes = [own[1] for own in known] + [own[0] for own in everyone if len(own) == 1][:strangers]
    embeddings = embed_photos(probes, chosen)
    for variants in ((), Patch.variants):
        gallery = Enroller(chosen, [Overlay()], variants).gallery([own[0] for own in known])[0]
        scores = score_gallery(gallery, probes, embeddings)["all"]
        print(
            variants or "plain",
            {key: round(scores[key], 4) for key in ("strangers_accepted", "rank1", "named_correctly")},
        )
    masked = Enroller(chosen, [Overlay()], ["mask"], copies=1).gallery(probes[people:][:300])[0]
    found, nearest = gallery.search(masked.embeddings[masked.variant == "mask"])
    thresholds = gallery.thresholds(0.01)
    print("Strangers in simulated masks accepted:", np.mean(found.max(1) > [thresholds[name] for name in nearest]))
    if pairs:
        print(evaluate_pairs(pairs, folder, embedder))


if __name__ == "__main__":
    app()
