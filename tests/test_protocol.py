import shutil

import numpy as np
import pytest
from support import trained_method

from faceguise import generate
from faceguise.api.enrolment import open_gallery
from faceguise.experiment.arms import ArmScorer, control_arm
from faceguise.experiment.final import fit_final
from faceguise.experiment.generators import train_model
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.experiment.quality import Evaluator
from faceguise.experiment.ready_made import ready_made_pool
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.faces.store import FaceSet
from faceguise.files import seed_from
from faceguise.filtering.automatic import Filter, FilterSettings
from faceguise.metrics.features import QualitySettings
from faceguise.photos.catalog import scan
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import method_class
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Run

PIXELS = QualitySettings(features="pixels")


def booby_trapped(faces):
    """Reading the pixels of an enrolled person's probe or variant raises an error."""
    table = faces.table
    forbidden = (table.role == "enrolled") & ((table.variant != "plain") | (table.use == "probe"))
    assert forbidden.sum() > 20
    return FaceSet(table.assign(slot=table.slot.mask(forbidden, 10**6)), faces.shards)


@pytest.mark.parametrize("name", ["composite", "cyclegan", "pix2pix", "mask_autoencoder", "dcgan"])
def test_no_enrolled_probe_reaches_a_generator_or_its_choice_of_checkpoint(name, faces):
    validation = Evaluator.of(Split.of(booby_trapped(faces)), "validation", PIXELS)
    models = list(trained_method(name, steps=4).models(validation.data, ["glasses", "mask"]))
    _, history = train_model(models[0], validation, Run(name, validations=1))
    assert history.step == 4 and (name == "dcgan" or history.best_score is not None)


def test_no_enrolled_probe_reaches_the_filter(faces):
    split = Split.of(booby_trapped(faces))
    pool = in_memory(paint_all([Overlay()], split.sources, ["glasses"], PoolSettings(per_photo=1), 0), faces)
    assert len(Filter.fit(TrainingData.of(split), FilterSettings(judge={"steps": 2}), 0)(pool)) == len(pool)
    with pytest.raises(IndexError):
        split.probes.images()


def test_the_paper_protocol_shares_variants_but_no_probe(photos, tmp_path):
    split = Split.of(prepare(scan(photos), tmp_path / "faces", FaceSettings(size=32), SplitSettings(protocol="paper")))
    assert len(split.training.where(role="enrolled", variant="glasses"))
    assert len(split.probes.where(role="enrolled", variant="glasses"))
    assert not set(split.training.table.id) & set(split.probes.table.id)


def test_kid_counts_no_photo_twice(split):
    evaluator = Evaluator.of(split, "enrolled", PIXELS)
    quality = evaluator.quality(evaluator.paint([Overlay()], "glasses", 0), "glasses")
    assert quality.samples == quality.source_samples == len(split.sources.where(role="enrolled")) < 48
    assert quality.reference_samples == len(split.probes.where(role="enrolled", variant="glasses"))


@pytest.mark.parametrize("pretrained", [False, True])
def test_the_shipped_recogniser_is_the_one_that_was_scored(pretrained, split, pixel_embedder, tmp_path):
    embedder = {"model": "embedder", "embedder": {"source": str(pixel_embedder)}}
    settings = (
        RecogniserSettings(**embedder) if pretrained else RecogniserSettings(steps=30, size=32, steps_per_person=0)
    )
    arm = control_arm("erasing", split.gallery, TrainingData.of(split), ["glasses"])
    scored = ArmScorer(split, settings, 0).score_seed(arm, 0).correct
    fit_final(arm, settings, "box", "mtcnn", [], tmp_path, seed_from(0, 0))
    gallery, shipped = open_gallery(tmp_path)
    named = np.array(gallery.people)[gallery.scores(shipped.embed_faces(split.probes)).argmax(1)]
    assert 0 < sum(scored) < len(scored) and list(named == split.probes.table.person) == scored
    assert len(gallery.person) == len(arm.faces) * (5 if pretrained else 1)


def test_a_pretrained_erasing_arm_keeps_its_copies_when_real_variants_join(faces, split, pixel_embedder, tmp_path):
    settings = RecogniserSettings(model="embedder", embedder={"source": str(pixel_embedder)})
    fit_final(control_arm("erasing", faces, TrainingData.of(split), []), settings, "box", "mtcnn", [], tmp_path, 0)
    assert (open_gallery(tmp_path)[0].variant == "augmented").sum() == 4 * len(faces.where(variant="plain"))


def test_an_external_pool_leaves_out_what_was_made_from_probes(orl, tmp_path):
    """Each person's photos in glasses have the same file names as their plain ones."""
    for person, worn in {"s4": [1, 2, 3, 8, 9], "s19": [1, 2, 3, 6, 10]}.items():
        (tmp_path / "data" / person / "glasses").mkdir(parents=True)
        for folder, numbers in {"glasses": worn, "": sorted(set(range(1, 11)) - set(worn))}.items():
            for name, number in enumerate(numbers):
                shutil.copy(orl[0] / person / f"{number}.pgm", tmp_path / "data" / person / folder / f"{name}.pgm")
    crops = FaceSettings(size=32)
    split = Split.of(prepare(scan(tmp_path / "data"), tmp_path / "faces", crops, SplitSettings(donors=0)))
    generate(tmp_path / "data", tmp_path / "pool")

    images = method_class("external")(folder=tmp_path / "pool", variant="mask").ready_made(crops)
    pool, skipped = ready_made_pool(images, split)
    sources = dict(zip(split.training.table.id, split.training.table.source, strict=True))
    assert len(pool) == 6 and sum("made from a probe" in row["reason"] for row in skipped) == 14
    assert [sources[source].replace(".pgm", "_mask_0.png") for source in pool.table.source_id] == list(
        pool.table.source
    )
