"""What the filter keeps of a pool that is spiked with bad images. See docs/benchmarks.md."""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import typer

from faceguise.core.tables import markdown_table
from faceguise.faces.splits import Split
from faceguise.faces.store import FaceSet
from faceguise.filtering.automatic import Filter, FilterSettings
from faceguise.filtering.verdicts import KEPT
from faceguise.metrics.features import QualitySettings
from faceguise.synthesis.onnx_generator import OnnxPainter
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.painter import paint_crop
from faceguise.synthesis.training_data import TrainingData

SOURCES = 150


def spiked(sources: FaceSet, painter, variant: str, seed: int) -> FaceSet:
    """Smears are streaks. A wrong face is set into the source's surroundings."""
    random, size, images, rows = np.random.default_rng(seed), sources.size, [], []
    for row, image, points in zip(sources.table.to_dict("records"), sources.images(), sources.landmarks, strict=True):
        look, unit = int(random.integers(2**31)), np.linalg.norm(points[:2].mean(0) - points[3:].mean(0))
        good, alpha = paint_crop([painter], image, points, variant, look)

        turn = random.uniform(0, 2 * np.pi)
        direction = np.array([np.cos(turn), np.sin(turn)])
        ends = (size // 2 + np.outer([-1, 1], direction) * random.uniform(0.2, 0.35) * unit * size).astype(int)
        streak = cv2.line(np.zeros((size, size), np.float32), *ends.tolist(), 1, max(1, size // 32))
        near = cv2.filter2D(alpha / 255, -1, streak / streak.sum())[..., None] > 0.05
        smeared = np.where(near, cv2.filter2D(good, -1, streak / streak.sum()), good)

        other = sources[sources.table.person != row["person"]].sample(1, look)
        inside = cv2.ellipse(np.zeros((size, size)), (size // 2,) * 2, (size // 3, size * 4 // 9), 0, 0, 360, 1, -1)
        inside = cv2.GaussianBlur(inside, (0, 0), size / 40)[..., None]
        stranger = paint_crop([painter], other.images()[0], other.landmarks[0], variant, look)[0]
        kinds = {
            "good, learned": good,
            "good, drawn": paint_crop([Overlay()], image, points, variant, look)[0],
            "unchanged": image,
            "smeared": smeared,
            "misplaced": paint_crop(
                [painter], image, points + direction * random.uniform(0.5, 1) * unit, variant, look
            )[0],
            "wrong person": (inside * stranger + (1 - inside) * good).astype(np.uint8),
        }
        images += kinds.values()
        rows += [row | {"kind": kind, "variant": variant, "source_id": row["id"]} for kind in kinds]
    return FaceSet.of(np.stack(images), pd.DataFrame(rows))


def main(faces: Path, generator: Path, variant: str, seed: int = 0):
    """FACES is a workspace's work/faces, and GENERATOR an ONNX file."""
    split = Split.open(faces)
    pool = spiked(split.sources.sample(SOURCES, seed), OnnxPainter(generator), variant, seed)
    scores = Filter.fit(TrainingData.of(split), FilterSettings(), seed, [variant], QualitySettings().quick_name)(pool)
    by_kind = scores.verdict.groupby(pool.table.kind, sort=False)
    rows = [
        {"Images": kind, "Kept": (verdicts == KEPT).mean(), "Verdicts": str(verdicts.value_counts().to_dict())}
        for kind, verdicts in by_kind
    ]
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
