import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import import_photos, read_rows

from faceguise.experiment.arms import Arm, ArmScorer
from faceguise.experiment.pools import PoolSettings, paint_all
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings, assign_roles, assign_uses
from faceguise.photos.catalog import Photo, scan
from faceguise.photos.images import read_image, write_image
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData

NAMES = st.sets(st.text(min_size=1, max_size=6), max_size=20)


def uses(variants, found=None, settings=SplitSettings(), **columns):
    """The uses of one enrolled person's photos."""
    count = len(variants)
    table = pd.DataFrame({"person": "ann", "role": "enrolled", "variant": variants, "found": found or [True] * count})
    table = table.assign(id=[f"photo {row}" for row in range(count)], near_copy=range(count))
    return list(assign_uses(table.assign(**{f"column:{name}": list(v) for name, v in columns.items()}), settings))


@given(NAMES, NAMES)
def test_adding_people_changes_nobodys_role(first, later):
    before, after = (
        assign_roles([Photo(Path(), "", name) for name in names], SplitSettings()) for names in (first, first | later)
    )
    assert before.items() <= after.items()


def test_declared_donors_stay_donors():
    photos = [Photo(Path(), "", f"person {number}", role="donor") for number in range(50)]
    assert set(assign_roles(photos, SplitSettings()).values()) == {"donor"}


@pytest.mark.parametrize(
    ("variants", "sessions", "expected"),
    [
        ("plain plain mask mask", "abab", None),
        ("plain plain plain mask", "aabb", "train train probe probe"),
        ("plain plain mask mask", "aaab", "train train unused probe"),
        ("plain plain mask", "aaa", "train train unused"),
    ],
)
def test_a_session_lies_on_one_side(variants, sessions, expected):
    found = uses(variants.split(), session=sessions)
    assert " ".join(found) in ([expected] if expected else ["train probe unused probe", "probe train probe unused"])


@given(
    st.lists(st.tuples(st.sampled_from(["plain", "mask"]), st.sampled_from(["", "a", "b", "c"])), min_size=1),
    st.sampled_from(["strict", "paper"]),
    st.sampled_from([None, 1, 3]),
)
def test_no_session_ever_crosses_the_split(photos, protocol, count):
    variants, sessions = map(list, zip(*photos, strict=True))
    found = uses(variants, settings=SplitSettings(protocol=protocol, train_photos=count), session=sessions)
    trained, probed = (
        {s for s, use in zip(sessions, found, strict=True) if use == side} for side in ("train", "probe")
    )
    assert trained & probed <= {""}
    assert ("train" in found) == ("plain" in variants)


@pytest.mark.parametrize("seed", range(3))
def test_train_on_picks_the_training_photos(seed):
    settings = SplitSettings(train_photos=2, train_on={"pose": "Front"}, seed=seed)
    poses = ["left", "front", "up", "FRONT", "left"]
    assert uses(["plain"] * 5, settings=settings, pose=poses) == ["probe", "train", "probe", "train", "probe"]


def test_pool_only_limits_a_variant_and_its_combinations(split):
    sources = split.sources[:4].assign(**{"column:sex": ["Male", "female", "male", None]})
    settings = PoolSettings(per_photo=1, only={"mask": {"sex": "male"}})
    rows = [row for row, _ in paint_all([Overlay()], sources, ["mask", "glasses", "glasses+mask"], settings, 0)]
    made = pd.DataFrame(rows).groupby("variant").source_id.agg(list).to_dict()
    men = list(sources.table.id[[0, 2]])
    assert made == {"mask": men, "glasses+mask": men, "glasses": list(sources.table.id)}


def test_someone_with_no_usable_plain_photo_has_no_probes():
    assert uses(["mask", "mask"]) == ["unused"] * 2
    assert uses(["plain", "mask"], found=[False, True]) == ["unused"] * 2


def test_photos_with_no_face_are_probes_as_often_as_the_others():
    found = [True] * 7 + [False] * 3
    probes = np.array([uses(["plain"] * 10, found, SplitSettings(seed=seed)) for seed in range(100)]) == "probe"
    assert probes[:, :7].mean() == pytest.approx(0.5, abs=0.04)
    assert probes[:, 7:].mean() == pytest.approx(0.5, abs=0.08)


@pytest.mark.parametrize("listed", [False, True])
def test_plain_strangers_teach_generators(listed, orl, tmp_path):
    source = tmp_path / "in"
    shutil.copytree(orl[0] / "s1", source / "_examples/plain")
    shutil.copytree(orl[0] / "s3", source / "ann")
    if listed:
        rows = [f"_examples/plain/{n}.pgm,,plain,x\nann/{n}.pgm,ann,,x" for n in range(1, 11)]
        (source / "photos.csv").write_text("\n".join(["path,person,variant,camera", *rows]))
    import_photos(source, tmp_path / "data")
    split = Split.of(prepare(scan(tmp_path / "data"), tmp_path / "faces", FaceSettings(size=32), SplitSettings()))
    assert len(TrainingData.of(split).plain.where(person="")) == 10 and split.sources.people == ["ann"]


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
    prepare(files, tmp_path / "faces", FaceSettings(size=32), SplitSettings())
    split = Split.open(tmp_path / "faces")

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
    record = ArmScorer(split, settings, 0).score(Arm("none", split.gallery))
    assert record.metrics["test_accuracy/mask"] == 0
