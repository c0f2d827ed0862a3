"""Pictures of a pool, and of the examples that a generator used."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from faceguise.experiment.records import examples_picture
from faceguise.faces.store import FaceSet
from faceguise.filtering.automatic import sources_of
from faceguise.filtering.verdicts import KEPT
from faceguise.photos.images import grid, resize_all, write_image
from faceguise.photos.sheets import write_sheet
from faceguise.synthesis.method import Example

COLUMNS = 10


def before_and_after(pool: FaceSet, real: FaceSet) -> np.ndarray:
    """Sources above their results, of as many different people as possible."""
    shuffled = pool[np.random.default_rng(0).permutation(len(pool))]
    some = shuffled[np.argsort(shuffled.table.groupby("person").cumcount().to_numpy(), stable=True)[:COLUMNS]]
    known, sources = sources_of(some, real)
    before = np.full_like(some.images(), 255)
    if len(known):
        before[known] = sources.images()
    return grid([resize_all(row, min(max(96, pool.size), 128)) for row in (before, some.images())])


def write_pool_samples(scored: FaceSet, real: FaceSet, folder: Path) -> None:
    """`kept-N.png` and `rejected-N.png` for the Nth variant in alphabetical order."""
    for number, variant in enumerate(sorted(set(scored.table.variant))):
        images = scored.where(variant=variant)
        for name, chosen in (("kept", images.table.verdict == KEPT), ("rejected", images.table.verdict != KEPT)):
            if chosen.any():
                write_image(folder / f"{name}-{number}.png", before_and_after(images[chosen], real))


def write_examples(examples: Sequence[Example], folder: Path) -> dict[str, dict[str, int]]:
    """`examples.csv`, and for each variant a picture with a row for each outcome. Returns how often each came up."""
    if not examples:
        return {}
    rows = [{"source": one.source, "variant": one.variant, "set_aside": one.fault} for one in examples]
    write_sheet(folder / "examples.csv", ["source", "variant", "set_aside"], rows)
    by_variant = defaultdict(list)
    for example in examples:
        by_variant[example.variant].append(example)
    outcomes = {}
    for variant, own in by_variant.items():
        outcomes[variant] = dict(sorted(Counter(example.fault for example in own).items()))
        pictures = [[one.picture for one in own if one.fault == fault][:COLUMNS] for fault in outcomes[variant]]
        write_image(folder / examples_picture(variant), grid([np.stack(row) for row in pictures]))
    return outcomes
