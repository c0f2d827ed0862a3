"""Pretrained recognition on real disguises, through the commands. See docs/benchmarks.md.

DATA holds the unpacked sets: rmfrd/, mfr2/, faces/ (CMU), lfw-deepfunneled/ and masked-strangers/.
"""

import json
import subprocess
import tempfile
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import skimage
import sklearn
import typer

from faceguise.api.enrolment import Enroller, embed_photos, embedder_settings
from faceguise.api.evaluation import search_gallery
from faceguise.core.tables import markdown_table
from faceguise.faces.detector import load_detector
from faceguise.photos.catalog import list_files, write_photos_csv
from faceguise.photos.images import read_image, write_image
from faceguise.photos.importer import labelled
from faceguise.recognition.embedders import load_embedder
from faceguise.synthesis.overlay import Overlay

# From a name to its folder, the photos enrolled of each person, the choices of them, and the false-accept rate.
AUDITS = {"rmfrd": ("rmfrd", 5, 1, 0.01), "mfr2": ("mfr2", 1, 3, 0.001), "cmu": ("faces", 3, 1, 0.01)}
# The libraries' sample photos that show no face, not even an animal's or a coin's.
SKIMAGE_PHOTOS = (
    "brick cell clock_motion coffee color grass gravel horse hubble_deep_field ihc moon motorcycle_left page retina "
    "rocket text"
)
FACELESS = [next(Path(skimage.__file__).parent.glob(f"data/{name}.*")) for name in SKIMAGE_PHOTOS.split()]
FACELESS += sorted(Path(sklearn.__file__).parent.glob("datasets/images/*.jpg"))
app = typer.Typer(add_completion=False)


def faceguise(*arguments) -> str:
    return subprocess.run(["faceguise", *map(str, arguments)], capture_output=True, text=True, check=True).stdout


def usable(folder: Path):
    with labelled(folder) as photos:
        return [photo for photo in photos if not photo.skipped]


def lfw_people(data: Path, enrolled: int, strangers: int):
    """The photos of people who have two or more, and the photo of some who have one."""
    albums = defaultdict(list)
    for photo in usable(data / "lfw-deepfunneled"):
        albums[photo.person].append(photo)
    shuffled = list(albums.values())
    np.random.default_rng(0).shuffle(shuffled)
    return [own for own in shuffled if len(own) > 1][:enrolled], [own[0] for own in shuffled if len(own) == 1][
        :strangers
    ]


def sheet_of(photos, folder: Path) -> Path:
    """A photos.csv in `folder` that lists photos where they lie."""
    sheet = folder / "photos.csv"
    write_photos_csv(sheet, [replace(photo, source=str(photo.path.resolve())) for photo in photos])
    return sheet


def print_audits(rows):
    figures = ["probes", "no_face", "rank1", "tar", "named_correctly"]
    table = pd.DataFrame(rows).assign(embedder=lambda rows: rows.embedder.str[-24:])
    print(
        markdown_table(
            table.groupby(["variant", "embedder", "gallery"], sort=False)[figures]
            .mean()
            .reset_index()
            .to_dict("records")
        )
    )
    print(*(f"{row['variant']}, {row['gallery']}: {row['gain']}" for row in rows if "gain" in row), sep="\n")


@app.command(context_settings={"ignore_unknown_options": True})
def masks(name: str, data: Path, options: list[str] = typer.Argument(None)):
    """`faceguise audit` on rmfrd, mfr2 or cmu. Further options go to it."""
    folder, photos, choices, far = AUDITS[name]
    audit = "audit", data / folder, "--per-person", photos, "--far", far, "--json", *(options or ())
    print_audits([row for seed in range(choices) for row in json.loads(faceguise(*audit, "--seed", seed))])


@app.command(context_settings={"ignore_unknown_options": True})
def plain(data: Path, options: list[str] = typer.Argument(None)):
    """`faceguise audit` on two plain photos each of 200 of LFW's people."""
    photos = [photo for own in lfw_people(data, 200, 0)[0] for photo in own[:2]]
    with tempfile.TemporaryDirectory() as scratch:
        sheet = sheet_of(photos, Path(scratch))
        print_audits(json.loads(faceguise("audit", sheet, "--per-person", 1, "--json", *(options or ()))))


@app.command()
def adapt(data: Path, out: Path):
    """`faceguise adapt` on RMFRD's plain photos, with their names, and on one photo each of 700 of LFW's people."""
    photos = [photo for photo in usable(data / "rmfrd") if photo.variant == "plain"]
    in_mfr2 = {photo.person for photo in usable(data / "mfr2")}
    photos += [photo for photo in lfw_people(data, 0, 700)[1] if photo.person.replace("_", "") not in in_mfr2]
    sheet = sheet_of(photos, out)
    started = time.perf_counter()
    faceguise("adapt", sheet, "--out", out)
    print(f"{len(photos)} photos took {time.perf_counter() - started:.0f} s")


@app.command()
def detection(data: Path, detector: str = "yunet"):
    """The share of photos in which `faceguise identify` finds a face. The faceless ones are 60 crops of each photo."""
    random = np.random.default_rng(0)
    sets = {"rmfrd, masked": [p for p in usable(data / "rmfrd") if p.variant == "mask"], "CMU": usable(data / "faces")}
    images = {name: [read_image(photo.path) for photo in photos] for name, photos in sets.items()}
    images["faceless"] = [_random_square(image, random) for image in map(read_image, FACELESS) for _ in range(60)]
    with tempfile.TemporaryDirectory() as scratch:
        gallery = Path(scratch, "gallery")
        faceguise("enroll", usable(data / "lfw-deepfunneled")[0].path, "--out", gallery, "--detector", detector)
        for name, pictures in images.items():
            for number, picture in enumerate(pictures):
                write_image(Path(scratch, name, f"{number}.png"), picture)
            lines = faceguise("identify", gallery, Path(scratch, name), "--json").splitlines()
            missed = sum(bool(json.loads(line)["reason"]) for line in lines)
            print(f"{name}: no face in {missed} of {len(pictures)}, {missed / len(pictures):.1%}")


def _random_square(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    side = int(min(image.shape[:2]) * random.uniform(0.3, 1))
    top, left = (random.integers(extent - side + 1) for extent in image.shape[:2])
    return image[top : top + side, left : left + side]


@app.command()
def strangers(data: Path, embedder: str | None = None, galleries: int = 30):
    """Strangers named by random galleries of LFW's people, and of RMFRD's. Each photo is embedded once."""
    chosen, detector, random = load_embedder(embedder_settings(embedder)), load_detector(), np.random.default_rng(0)
    known, unknown = lfw_people(data, 300, 500)
    probes = {"Plain": unknown, "Masked": list_files(data / "masked-strangers")}
    embeddings = {name: embed_photos(photos, chosen, detector) for name, photos in probes.items()}
    firsts = {photo.person: photo for photo in usable(data / "rmfrd") if photo.variant == "plain"}
    rows = []
    for source, photos in (("LFW", [own[0] for own in known]), ("RMFRD", list(firsts.values()))):
        everyone = Enroller(chosen, detector, [Overlay()]).gallery(photos)[0]
        for size in (size for size in (1, 5, 20, 200) if size < len(everyone.people)):
            drawn = [everyone.without(random.permutation(everyone.people)[size:]) for _ in range(galleries)]
            rows.append({"People": f"{size} of {source}"})
            for name in probes:
                rates = [
                    search_gallery(gallery, probes[name], embeddings[name], 0.01).accepted.mean() for gallery in drawn
                ]
                rows[-1][f"{name}: mean, worst"] = f"{np.mean(rates):.1%}, {max(rates):.1%}"
    print(markdown_table(rows))


if __name__ == "__main__":
    app()
