"""`composite` on CMU's sunglasses at 64 px: KID, time and identity. See docs/benchmarks.md."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import typer

from faceguise.core.tables import markdown_table
from faceguise.experiment.generators import train_model
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.experiment.quality import Evaluator
from faceguise.experiment.samples import before_and_after
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.filtering.automatic import LEAST_EDIT, sources_of
from faceguise.filtering.edits import edit_strengths
from faceguise.metrics.features import QualitySettings
from faceguise.photos.catalog import read_photos_csv
from faceguise.photos.images import write_image
from faceguise.recognition.recogniser import fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.methods.composite import Composite
from faceguise.synthesis.onnx_generator import OnnxPainter, write_generator
from faceguise.synthesis.overlay import Overlay
from faceguise.training.loop import Run

VARIANT = "sunglasses"


def main(folder: Path, sheet: Path, settings: list[str] | None = None, seeds: int = 5, picture: Path | None = None):
    """Each --settings is a JSON block. FaceNet judges identity, and the time includes the checks of checkpoints."""
    with tempfile.TemporaryDirectory() as scratch:
        faces = prepare(read_photos_csv(sheet, folder), Path(scratch, "faces"), FaceSettings(), SplitSettings())
        split = Split.open(Path(scratch, "faces"))
        evaluator = Evaluator.of(split, "enrolled", QualitySettings(), Path(scratch))
        validation = Evaluator.of(split, "validation", QualitySettings(), Path(scratch))
        judge = fit_recogniser(
            split.sources, RecogniserSettings(model="embedder", embedder={"source": "facenet"}), Run("Judge")
        )
        # Identity is scored only on paintings of photos that the judge has not seen, as real sunglasses are.
        sources = faces.where(role="enrolled", variant="plain")
        unseen = set(split.probes.table.id)

        def scored(name, painter, seconds=None):
            pool = in_memory(paint_all([painter], sources, [VARIANT], PoolSettings(per_photo=1), 0), faces)
            edited = edit_strengths(sources_of(pool, sources)[1], pool, evaluator.data.region(VARIANT)) >= LEAST_EDIT
            scores = evaluator.quality(pool, VARIANT)
            if picture:
                write_image(picture, before_and_after(pool, sources))
            named = judge.test(pool[edited & pool.table.source_id.isin(unseen)])[0]
            return scores, {
                "Images": name,
                "Seconds": seconds,
                "KID": scores.kid,
                "Edited": edited.mean(),
                "Identity": named.mean(),
            }

        scores, overlay = scored("overlay", Overlay())
        real = split.probes.where(variant=VARIANT)
        rows = [{"Images": "real", "KID": scores.real_kid, "Identity": np.mean(judge.test(real)[0])}]
        rows += [{"Images": "sources", "KID": scores.source_kid}, overlay]
        for changes, seed in itertools.product(settings or ["{}"], range(seeds)):
            (model,) = Composite(**json.loads(changes)).models(evaluator.data, [VARIANT])
            generator, history = train_model(model, validation, Run("composite", seed))
            path = Path(scratch, "generator.onnx")
            write_generator(generator, path, "box", sources[:3].images(), variants=[VARIANT], people=[])
            rows.append(scored(f"composite {changes}, seed {seed}", OnnxPainter(path), history.seconds)[1])
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
