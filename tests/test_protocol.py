import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import read_rows

from faceguise.data.catalog import Photo, scan
from faceguise.data.images import read_image, write_image
from faceguise.data.prepare import FaceSettings, missed_probes, prepare
from faceguise.data.splits import Split, SplitSettings, assign_roles
from faceguise.data.store import FaceSet
from faceguise.filtering.pools import FilterSettings, filter_pool
from faceguise.metrics.features import QualitySettings
from faceguise.recognition.recogniser import RecogniserSettings
from faceguise.records import Record
from faceguise.synthesis.lessons import Lessons
from faceguise.synthesis.method import method_class
from faceguise.synthesis.overlay import Overlay
from faceguise.training.loop import Run
from faceguise.workflows.arms import Arm, score_arm
from faceguise.workflows.comparison import choose_arm
from faceguise.workflows.generators import train_model
from faceguise.workflows.pools import PoolSettings, in_memory, paint_all
from faceguise.workflows.quality import Examiner

NAMES = st.sets(st.text(min_size=1, max_size=6), max_size=20)


@given(NAMES, NAMES)
def test_adding_people_changes_nobodys_role(first, later):
    before, after = (
        assign_roles([Photo(Path(), "", name) for name in names], SplitSettings()) for names in (first, first | later)
    )
    assert before.items() <= after.items()


@pytest.mark.parametrize("name", ["composite", "cyclegan", "pix2pix", "mask_autoencoder", "dcgan"])
def test_no_test_probe_reaches_a_generator_or_its_choice_of_checkpoint(name, faces):
    examiner = Examiner(Lessons.of(Split.of(booby_trapped(faces))), QualitySettings(features="pixels"))
    models = list(method_class(name)(steps=4).models(examiner.lessons, ["glasses", "mask"]))
    _, history = train_model(models[0], examiner, Run(name, validations=1))
    assert history.step == 4 and (name == "dcgan" or history.best_score is not None)


def test_no_test_probe_reaches_the_filter(faces):
    split = Split.of(booby_trapped(faces))
    pool = in_memory(paint_all([Overlay()], split.sources, ["glasses"], PoolSettings(per_photo=1), 0), faces)
    assert len(filter_pool(pool, Lessons.of(split), FilterSettings(judge={"steps": 2}), 0)) == len(pool)
    with pytest.raises(IndexError):
        split.test_probes.images()


def booby_trapped(faces):
    """Reading the pixels of an enrolled person's probe or variant raises an error."""
    table = faces.table
    forbidden = (table.role == "enrolled") & ((table.variant != "plain") | (table.use == "probe"))
    assert forbidden.sum() > 20
    return FaceSet(table.assign(slot=table.slot.mask(forbidden, 10**6)), faces.shards)


def test_the_paper_protocol_shares_variants_but_no_probe(photos, tmp_path):
    split = Split.of(prepare(scan(photos), tmp_path / "faces", FaceSettings(size=32), SplitSettings(protocol="paper")))
    assert len(split.training.where(role="enrolled", variant="glasses")) and len(
        split.test_probes.where(variant="glasses")
    )
    assert not set(split.training.table.id) & set(split.test_probes.table.id)


def test_test_probes_do_not_choose_the_arm():
    def arm(name, validation, test):
        probes = {"source": "ab", "person": "ab", "variant": ["mask"] * 2, "role": ["validation", "enrolled"]}
        return Record(
            "recogniser",
            name,
            {},
            details={"probes": {k: list(v) for k, v in probes.items()}, "confidence": [[validation, test]]},
        )

    assert choose_arm([arm("good on test", 0.5, 1), arm("good on validation", 0.6, 0)]) == ("good on validation", True)


def test_awkward_files_each_get_a_row_and_missed_probes_count_as_wrong(orl, portrait, tmp_path):
    source = tmp_path / "photos"
    for person in ("s3", "s5"):
        shutil.copytree(orl[0] / person, source / person)
    shutil.copyfile(source / "s3/1.pgm", source / "s5/stolen.pgm")
    write_image(source / "s3/again.jpg", read_image(source / "s3/2.pgm"))
    write_image(source / "s3/mask/blank.png", np.zeros_like(portrait))
    write_image(source / "s3/group.png", np.hstack([portrait, portrait[:, ::-1]]))
    write_image(source / "lonely/only.png", portrait)
    (source / "s5/cut.pgm").write_bytes((source / "s5/2.pgm").read_bytes()[:5000])
    files = [replace(photo, role="enrolled") for photo in scan(source)]
    split = Split.of(prepare(files, tmp_path / "faces", FaceSettings(size=32), SplitSettings()))

    rows = read_rows(tmp_path / "faces/manifest.csv")
    assert len(rows) == len(files)
    assert {row["source"]: row["reason"].split(":")[0] for row in rows if row["status"] == "skipped"} == {
        "s3/1.pgm": "one photo filed under several people",
        "s5/stolen.pgm": "one photo filed under several people",
        "s3/again.jpg": "duplicate",
        "s3/mask/blank.png": "no face found",
        "s3/group.png": "several faces, none clearly the subject",
        "s5/cut.pgm": "damaged or unreadable",
    }
    assert "lonely" in split.gallery.people
    settings = RecogniserSettings(steps=2, seeds=1)
    record = score_arm(Arm("none", split.gallery), split, missed_probes(tmp_path / "faces"), settings, 0)
    assert record.metrics["test_accuracy/mask"] == 0
