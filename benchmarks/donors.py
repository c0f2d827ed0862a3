"""Whether an embedder finds a cut-out's donor in the faces that wear it. See docs/benchmarks.md."""

from pathlib import Path

import numpy as np
import torch
import typer
from add_ons import lfw

from faceguise.api.enrolment import embedder_settings
from faceguise.core.tables import markdown_table
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import Face
from faceguise.faces.splits import Split
from faceguise.photos.images import read_image
from faceguise.recognition.embedders import load_embedder
from faceguise.synthesis.methods.composite.add_ons import ADD_ONS
from faceguise.synthesis.methods.composite.fitting import Fitter
from faceguise.synthesis.methods.composite.lifting import lift
from faceguise.synthesis.training_data import TrainingData

DONORS, WEARERS = 50, 6


def worn(cut_out, kind: str, photo: np.ndarray, face: Face) -> np.ndarray:
    fitter = Fitter([kind], [1], 160, neighbours=2, variety=1)
    fitter.fill([cut_out])
    image, landmarks = torch.tensor(photo).permute(2, 0, 1)[None] / 255, torch.tensor(face.landmarks).float()[None]
    colour, opacity, shadow = fitter(image, torch.zeros(1).long(), torch.randn(1, 8), landmarks)
    result = image * (1 - shadow) * (1 - opacity) + colour * opacity
    return (255 * result[0].clamp(0, 1)).round().byte().permute(1, 2, 0).numpy()


def found(paintings: np.ndarray, donors: np.ndarray) -> str:
    """Paintings are by donor and wearer. Chance is 1 in as many as there are donors."""
    scores = paintings @ donors.T
    own = np.arange(len(donors))
    first, mean = (scores.argmax(2) == own[:, None]).mean(), scores[own, :, own].mean()
    return f"first in {first:.1%} against {1 / len(donors):.1%}; cosine {mean:.3f} against {scores.mean():.3f}"


def main(data: Path, faces: Path, variants: list[str]):
    """FACES is the folder `faces` that add_ons.py has written."""
    training, detector = TrainingData.of(Split.open(faces)), load_detector()
    embedder, random = load_embedder(embedder_settings("w600k_mbf")), np.random.default_rng(0)
    wearers = [(image := read_image(photo.path), detector.faces(image)[0]) for photo in lfw(data, "plain", False, 100)]
    rows = []
    for variant in variants:
        torch.manual_seed(0)
        table, heads = training.heads(training.real(variant), 600)
        owners = {head.landmarks.tobytes(): row for head, row in zip(heads, table.table.itertuples(), strict=True)}
        by_donor = {}
        for cut_out in lift(training, variant, ADD_ONS[variant]).cut_outs:
            row = owners[cut_out.head.landmarks.tobytes()]
            by_donor.setdefault(row.person or row.id, (cut_out, row))
        paintings, examples, others = [], [], {}
        for number, (cut_out, row) in enumerate(list(by_donor.values())[:DONORS]):
            chosen = (wearers[place] for place in random.permutation(len(wearers))[:WEARERS])
            paintings.append([embedder.embed_face(worn(cut_out, variant, *wearer), wearer[1]) for wearer in chosen])
            examples.append(embedder.embed_face(cut_out.head.image, Face.around(cut_out.head.landmarks)))
            album = sorted((data / "lfw-deepfunneled" / row.person).glob("*.jpg"))
            if path := next((path for path in album if not row.source.endswith(path.name)), None):
                others[number] = embedder.embed_face(image := read_image(path), detector.faces(image)[0])
        paintings = np.array(paintings)
        another = found(paintings[list(others)], np.stack(list(others.values()))) if others else ""
        rows.append({"Add-on": variant, "The example": found(paintings, np.stack(examples)), "Another photo": another})
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
