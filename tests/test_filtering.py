import cv2
import numpy as np
import pytest

from faceguise.experiment.generators import inspect
from faceguise.experiment.pools import PoolSettings, in_memory, paint_all
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.faces.store import FaceSet
from faceguise.filtering.automatic import LEAST_EDIT, Filter, FilterSettings
from faceguise.filtering.edits import edit_strengths
from faceguise.filtering.identity import two_rounds
from faceguise.filtering.inspection import SIDE, Inspector
from faceguise.filtering.likeness import LEAST_LIKENESS, likenesses
from faceguise.metrics.features import Features
from faceguise.photos.catalog import scan
from faceguise.recognition.recogniser import Recogniser
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData, painted


def flat_faces(faces, levels, people):
    images = np.array(levels, np.uint8)[:, None, None, None] * np.ones((8, 8, 3), np.uint8)
    return FaceSet.of(images, faces.table[: len(levels)].assign(person=list(people)))


def nearest_neighbour(known):
    def logits(probes):
        gaps = np.abs(probes.images().mean((1, 2, 3))[:, None] - known.images().mean((1, 2, 3)))
        return np.column_stack([-gaps[:, known.table.person == person].min(1) for person in known.people])

    return Recogniser(known.people, logits)


def test_the_second_round_rescues_an_image_that_the_first_rejected(faces):
    real, pool = flat_faces(faces, [0, 100], "ab"), flat_faces(faces, [40, 60, 95], "aaa")
    assert two_rounds(real, pool, nearest_neighbour)[0].tolist() == [1, 2, 0]


def test_the_filter_rejects_copies_and_other_people_and_keeps_edits(split):
    sources = split.sources
    edits = in_memory(paint_all([Overlay()], sources, ["sunglasses"], PoolSettings(per_photo=1), 0), sources)
    brighter = FaceSet.of((sources.images() * 0.8).astype(np.uint8) + 30, edits.table)
    mislabelled = edits[:10].assign(person="s36")
    pool = FaceSet.join([edits, brighter, mislabelled])
    verdicts = Filter.fit(TrainingData.of(split), FilterSettings(judge={"steps": 200, "size": 32}), 0)(pool).verdict
    assert (verdicts[: len(edits)] == "kept").mean() > 0.8
    assert set(verdicts[len(edits) : -10]) == {"no edit"}
    assert (verdicts[-10:] == "not the same person").mean() > 0.7


def test_a_poor_judge_loses_no_image_whose_face_is_plainly_its_sources(split):
    edits = in_memory(
        paint_all([Overlay()], split.sources, ["sunglasses"], PoolSettings(per_photo=1), 0), split.sources
    )

    def kept(**settings):
        untrained = FilterSettings(judge={"steps": 1, "size": 32}, **settings)
        return (Filter.fit(TrainingData.of(split), untrained, 0)(edits).verdict == "kept").mean()

    assert kept() > 0.9 and kept(sure_likeness=None) < 0.5


def test_a_face_that_is_not_the_sources_is_rejected_whatever_surrounds_it(split):
    sources, region = split.sources, TrainingData.of(split).region("mask")
    masked = painted([Overlay()], sources, "mask")
    swapped = masked.images()
    swapped[:, 5:-5, 5:-5] = np.roll(swapped, len(swapped) // 2, 0)[:, 5:-5, 5:-5]
    assert (likenesses(sources, masked, region) > LEAST_LIKENESS).mean() > 0.9
    assert (likenesses(sources, FaceSet.of(swapped, masked.table), region) < LEAST_LIKENESS).mean() > 0.7
    assert np.isnan(likenesses(sources, masked, np.ones_like(region))).all()


@pytest.mark.slow
@pytest.mark.parametrize("sources_are_known", [True, False])
def test_the_inspector_names_each_fault(photos, tmp_path, sources_are_known):
    split = Split.of(prepare(scan(photos), tmp_path / "faces", FaceSettings(size=64), SplitSettings()))
    inspector = Inspector.fit(TrainingData.of(split), "sunglasses", Features("resnet18.a1_in1k", SIDE), 0)
    unseen = split.probes.where(variant="plain")
    good = painted([Overlay()], unseen, "sunglasses", seed=5).images()
    lowered = unseen.assign(**{f"y{point}": unseen.table[f"y{point}"] + 0.22 for point in range(5)})
    pools = {
        "kept": good,
        "does not show it": unseen.images(),
        "smeared": np.stack([cv2.blur(image, (9, 9)) for image in good]),
        "misplaced": painted([Overlay()], lowered, "sunglasses", seed=5).images(),
    }
    for expected, images in pools.items():
        verdicts, _ = inspector(FaceSet.of(images, unseen.table), unseen if sources_are_known else None)
        assert (verdicts == expected).mean() > 0.7, expected


class Broken:
    variants = ("mask",)

    def __init__(self, result):
        self.result = result

    def paint(self, image, *_):
        return self.result(image), np.full(image.shape[:2], 255, np.uint8)


def test_copying_and_collapse_are_faults(split):
    def fault(painter, least_edit=LEAST_EDIT):
        return inspect(painter, "mask", split.sources, TrainingData.of(split)).fault_at(least_edit)

    assert "copies" in fault(Broken(lambda image: image))
    assert "collapsed" in fault(Broken(lambda image: split.sources.images()[0]))
    assert fault(Overlay()) == ""
    assert "copies" in fault(Overlay(), least_edit=250)


def test_a_blurred_copy_is_no_edit(split):
    sources, region = split.sources, TrainingData.of(split).region("mask")
    blurred = FaceSet.of(np.stack([cv2.GaussianBlur(image, (0, 0), 1) for image in sources.images()]), sources.table)
    assert np.median(edit_strengths(sources, blurred, region)) < LEAST_EDIT
