"""How real `composite`'s and the overlay's add-ons look on colour photos. See docs/benchmarks.md."""

import itertools
import shutil
import time
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from realism import describe, print_scores
from recognition import usable

from faceguise import generate
from faceguise.experiment.samples import write_examples
from faceguise.faces.cropping import find_subject
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import Window, cut
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.files import seed_from
from faceguise.metrics.cost import count_cost
from faceguise.photos.catalog import Photo
from faceguise.photos.images import grid, read_image, write_image
from faceguise.synthesis.methods.composite import Composite
from faceguise.synthesis.onnx_generator import OnnxPainter, write_generator
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.overlay.head import Pose
from faceguise.synthesis.photos import paint_faces
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Run, fit

_BARE = "no_eyewear and no_beard and not (hat or mustache or makeup or bangs)"
LABELS = {
    "plain": _BARE,
    "plain men": f"{_BARE} and male",
    "sunglasses": "sunglasses",
    "glasses": "eyeglasses and not sunglasses",
    "beard": "goatee and mustache and not no_beard",
    "cap": "hat",
    "moustache": "mustache and not goatee",
    "wig": "bangs and not hat",
    "make-up": "makeup",
}
SCORED = {"sunglasses": "plain", "glasses": "plain", "beard": "plain men", "cap": "plain"}  # and their sources
SHEET_FACES, TURNED = 20, 0.35  # radians
app = typer.Typer(add_completion=False)


def lfw(data: Path, label: str, donors: bool, most: int) -> list[Photo]:
    """Half of the people are donors. Nobody gives more than two photos."""
    table = pd.read_csv(data / "attributes.csv").merge(pd.read_csv(data / "lfw-more-attributes.csv"))
    table = table.set_index("path").astype(bool).query(LABELS[label]).sample(frac=1, random_state=0)
    people = table.index.to_series().str.split("/").str[0]
    people = people[people.map(lambda person: (seed_from(person) % 2 == 0) == donors)]
    chosen = people.groupby(people.to_numpy()).head(2).head(most)
    return [Photo(data / "lfw-deepfunneled" / path, path, person, label, "donor") for path, person in chosen.items()]


def train(photos: list[Photo], variants: list[str], out: Path, seed: int = 0, repaint: bool = False) -> Path:
    """The time runs from the photos to the ONNX file."""
    out.mkdir(parents=True)
    started = time.process_time()
    faces = prepare(photos, out / "faces", FaceSettings(size=112, detector="yunet"), SplitSettings())
    method = Composite(worn_as=dict.fromkeys(variants) if repaint else {})
    (model,) = method.models(TrainingData.of(Split.open(out / "faces")), variants)
    generator, _ = fit(model.build, Run("composite", seed))
    write_generator(generator, path := out / "generator.onnx", "box", faces[:3].images(), variants=variants, people=[])
    seconds, generator.size = time.process_time() - started, 256
    gmac = count_cost(generator, *generator.example())["gmac"]
    print(f"{seconds:.0f} core-seconds, {path.stat().st_size / 1e6:.0f} MB, {gmac:.3f} GMac at 256 px")
    write_examples(generator.examples, out)
    return path


def copied(photos: list[Photo], folder: Path) -> Path:
    folder.mkdir(parents=True)
    for photo in photos:
        shutil.copy(photo.path, folder)
    return folder


@app.command()
def masks(data: Path, out: Path, seed: int = 0, examples: int = 383, overlay: bool = False, repaint: bool = False):
    """Learned from masked strangers, and painted twice on each of MFR2's plain photos."""
    model = "overlay"
    if not overlay:
        files = sorted((data / "masked-strangers").glob("*.jpg"))
        chosen = [files[row] for row in np.sort(np.random.default_rng(seed).permutation(len(files))[:examples])]
        strangers = [Photo(path, path.name, "", "mask") for path in chosen]
        model = train([*strangers, *lfw(data, "plain", True, 40)], ["mask"], out, seed, repaint)
    photos = usable(data / "mfr2")
    plain = copied([photo for photo in photos if photo.variant == "plain"], out / "plain")
    real = copied([photo for photo in photos if photo.variant != "plain"], out / "real")
    generate(plain, out / "painted", model, "mask", count=2, seed=2 * seed)
    print_scores(describe(real), out / "painted")


@app.command()
def learn(data: Path, out: Path, variants: list[str] | None = None, repaint: bool = False):
    """One generator of every add-on that LFW has labels for."""
    variants = variants or [label for label in LABELS if not label.startswith("plain")]
    photos = [photo for label in ("plain", *variants) for photo in lfw(data, label, True, 200)]
    # A photo with two labels teaches both, and `prepare` would take that for a mistake.
    once = {photo.source: photo for photo in reversed(photos)}
    train(list(once.values()), variants, out, repaint=repaint)


@app.command()
def score(data: Path, model: str, out: Path, variants: list[str] | None = None):
    """Paintings of 100 photos of the other people, against up to 120 of their real ones."""
    for variant in variants or SCORED:
        real = describe(copied(lfw(data, variant, False, 120), out / variant / "real"))
        sources = copied(lfw(data, SCORED[variant], False, 100), out / variant / f"{variant}, unchanged")
        generate(sources, out / variant / variant, model, variant)
        print_scores(real, sources, out / variant / variant)


@app.command()
def sheets(data: Path, model: Path, out: Path):
    """Random paintings of each add-on to look at, in their photos' own size: London's faces, and LFW's turned ones."""
    detector, painter = load_detector(), Overlay() if str(model) == "overlay" else OnnxPainter(model)
    london = [photo for photo in usable(data / "london") if photo.variant == "plain"]
    chosen = np.random.default_rng(1).permutation(len(london))[:SHEET_FACES]
    frontal = [find_subject(london[row], detector) for row in chosen]
    images = (read_image(photo.path) for photo in lfw(data, "plain", False, 200))
    others = ((image, detector.faces(image)[0]) for image in images)
    turned = [found for found in others if abs(Pose.of(found[1].landmarks).yaw) > TURNED][:SHEET_FACES]
    out.mkdir(parents=True, exist_ok=True)
    for variant in painter.variants:
        seeds = itertools.count()
        for name, faces, side in (("london", frontal, 384), ("lfw", turned, 224)):
            heads = []
            for photo, face in faces:
                paint_faces(painted := photo.copy(), [face], [painter], variant, next(seeds))
                heads.append(cut(painted, Window(4.8, 0).frame(face.landmarks), side))
            write_image(out / f"{variant}-{name}.png", grid(np.split(np.stack(heads), 4)))


if __name__ == "__main__":
    app()
