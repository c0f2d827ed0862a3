"""How like a folder of real photos other folders are. See docs/benchmarks.md."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import typer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GroupKFold, cross_val_score

from faceguise.errors import UnusablePhoto
from faceguise.faces.cropping import crop_photos
from faceguise.faces.detector import load_detector
from faceguise.metrics.distances import kid
from faceguise.metrics.features import Features
from faceguise.photos.catalog import list_files


class Described(NamedTuple):
    people: list[str]  # each file's name up to its number
    inception: np.ndarray
    resnet: np.ndarray


def describe(folder: Path) -> Described:
    photos = [photo for photo in list_files(folder) if not photo.skipped]
    crops = zip(photos, crop_photos(photos, "aligned", 112, load_detector("yunet")), strict=True)
    found = {photo.path.stem: crop.image for photo, crop in crops if not isinstance(crop, UnusablePhoto)}
    faces, people = np.stack(list(found.values())), [re.split(r"_\d", stem)[0] for stem in found]
    return Described(people, Features("inception_v3.tv_in1k", 299)(faces), Features("resnet18.a1_in1k", 128)(faces))


def told_apart(made: Described, real: Described) -> float:
    """The balanced accuracy of a linear classifier, on people whom it has not seen."""
    rows, is_real = (
        np.vstack([made.resnet, real.resnet]),
        np.repeat([False, True], [len(made.people), len(real.people)]),
    )
    classifier = LogisticRegression(alpha=10, class_weight="balanced", max_iter=300)
    folds = {"groups": made.people + real.people, "cv": GroupKFold(5)}
    return cross_val_score(classifier, rows, is_real, scoring="balanced_accuracy", **folds).mean()


def print_scores(real: Described, *folders: Path) -> None:
    for folder in folders:
        made = describe(folder)
        scores = f"KID {kid(made.inception, real.inception):.4f}, told apart {told_apart(made, real):.0%}"
        print(f"{folder.name}: {scores}, {len(made.people)} faces against {len(real.people)}")


def main(real: Path, folders: list[Path]):
    print_scores(describe(real), *folders)


if __name__ == "__main__":
    typer.run(main)
