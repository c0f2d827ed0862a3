"""The composite generator on CMU's sunglasses at 64 px: KID, time and identity. See docs/benchmarks.md."""

import itertools
import json
import tempfile
from pathlib import Path

import numpy as np
import typer

from faceguise.data.catalog import read_photos_csv
from faceguise.data.images import write_image
from faceguise.data.prepare import FaceSettings, prepare
from faceguise.data.splits import Split, SplitSettings
from faceguise.export.generators import OnnxPainter, write_generator
from faceguise.filtering.edits import edit_strengths
from faceguise.filtering.pools import LEAST_EDIT, sources_of
from faceguise.metrics.features import QualitySettings
from faceguise.recognition.recogniser import RecogniserSettings, fit_recogniser
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.methods.composite import Composite
from faceguise.synthesis.overlay import Overlay
from faceguise.tables import markdown_table
from faceguise.training.loop import Run
from faceguise.workflows.generators import train_model
from faceguise.workflows.pools import PoolSettings, in_memory, paint_all
from faceguise.workflows.quality import Examiner
from faceguise.workflows.samples import before_and_after

VARIANT = "sunglasses"


def main(folder: Path, sheet: Path, settings: list[str] | None = None, seeds: int = 5, picture: Path | None = None):
    """Each --settings is a JSON block. FaceNet judges identity, and the time includes the choice of checkpoint."""
    with tempfile.TemporaryDirectory() as scratch:
        faces = prepare(read_photos_csv(sheet, folder), Path(scratch, "faces"), FaceSettings(), SplitSettings())
        split = Split.of(faces)
        examiner = Examiner(Lessons.of(split), QualitySettings(), Path(scratch))
        judge = fit_recogniser(split.sources, RecogniserSettings(model="embedder"), Run("Judge"))
        # Identity is scored only on paintings of photos that the judge has not seen, as real sunglasses are.
        sources = faces.where(role="enrolled", variant="plain")
        unseen = set(split.test_probes.table.id)

        def scored(name, painter, seconds=None):
            pool = in_memory(paint_all([painter], sources, [VARIANT], PoolSettings(per_photo=1), 0), faces)
            edited = edit_strengths(sources_of(pool, sources)[1], pool, examiner.lessons.region(VARIANT)) >= LEAST_EDIT
            scores = examiner.score_pool(pool, VARIANT, split.test_probes)
            if picture:
                write_image(picture, before_and_after(pool, sources))
            named = judge.judge(pool[edited & pool.table.source_id.isin(unseen)])[0]
            return scores, {
                "Images": name,
                "Seconds": seconds,
                "KID": scores["kid"],
                "Edited": edited.mean(),
                "Identity": named.mean(),
            }

        scores, overlay = scored("overlay", Overlay())
        real = split.test_probes.where(variant=VARIANT)
        rows = [{"Images": "real", "KID": scores["real_kid"], "Identity": np.mean(judge.judge(real)[0])}]
        rows += [{"Images": "sources", "KID": scores["source_kid"]}, overlay]
        for changes, seed in itertools.product(settings or ["{}"], range(seeds)):
            (model,) = Composite(**json.loads(changes)).models(examiner.lessons, [VARIANT])
            generator, history = train_model(model, examiner, Run("composite", seed))
            path = Path(scratch, "generator.onnx")
            write_generator(generator, path, "box", sources[:3].images(), variants=[VARIANT], people=[])
            rows.append(scored(f"composite {changes}, seed {seed}", OnnxPainter(path), history.seconds)[1])
    print(markdown_table(rows))


if __name__ == "__main__":
    typer.run(main)
