from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support import dvc, faceguise, read_rows

from faceguise.errors import TrainingFailed
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import FACE, cut
from faceguise.faces.heads import Head
from faceguise.faces.splits import Split
from faceguise.photos.images import read_image, resize, write_image
from faceguise.synthesis.methods.composite import Composite, lifting
from faceguise.synthesis.methods.composite.add_ons import ADD_ONS
from faceguise.synthesis.methods.composite.composer import Composer
from faceguise.synthesis.methods.composite.fitting import Fitter
from faceguise.synthesis.methods.composite.materials import MATERIALS
from faceguise.synthesis.methods.composite.segmentation import Outline, find_outlines
from faceguise.synthesis.methods.composite.shapes import grown, overlap
from faceguise.synthesis.methods.composite.views import SIDE, View
from faceguise.synthesis.onnx_generator import TOLERANCE, OnnxPainter, write_generator
from faceguise.synthesis.overlay import Look, Overlay
from faceguise.synthesis.overlay.head import NOSE_DEPTH
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Run, fit
from faceguise.workspace.params import edit_params

DRAWN = ["mask", "scarf", "sunglasses", "glasses", "cap", "beard", "moustache"]
SKIN = np.array([1, 0.78, 0.66])


@pytest.fixture(scope="module")
def prepared(faces):
    return Split.open(faces.shards[0].filename.parent)


@pytest.fixture(scope="module")
def drawn(prepared, tmp_path_factory):
    """A generator of every add-on that needs no examples, and its folder."""
    data = TrainingData.of(prepared)
    data = replace(data, training=data.training.where(variant="plain"))
    (model,) = Composite().models(data, DRAWN)
    generator, folder = fit(model.build, Run("drawn"))[0], tmp_path_factory.mktemp("drawn")
    generator.save(folder / "weights")
    assert (
        write_generator(generator, folder / "g.onnx", "box", data.plain[:3].images(), variants=DRAWN, people=[])
        < TOLERANCE
    )
    return OnnxPainter(folder / "g.onnx"), folder


@pytest.fixture(scope="module")
def head(portrait):
    photo = np.pad((resize(portrait, 184, 224) * SKIN).astype(np.uint8), ((90, 90), (90, 90), (0, 0)), "edge")
    return Head(photo, load_detector().main_face(photo).landmarks)


def at(alpha, points):
    return alpha[tuple(points.astype(int).T[::-1])]


def test_heads_are_stored_for_teaching_photos_only(prepared, faces):
    stored = faces.where(id=list(pd.read_parquet(prepared.folder / "heads.parquet").id)).table
    assert set(stored.use) == {"train"} and set(stored.role[stored.variant != "plain"]) == {"donor"}
    data = TrainingData.of(prepared)
    assert all(len(head.image) > 3 * faces.size for head in data.heads(data.real("glasses"), 5)[1])
    assert all(len(head.image) == faces.size for head in replace(data, folder=None).heads(data.plain, 5)[1])


@pytest.mark.parametrize("kind", ADD_ONS)
def test_a_cut_out_holds_nothing_of_the_donors_face_even_if_its_outline_is_wrong(kind, head):
    add_on = ADD_ONS[kind]
    view = View.of(head, add_on)
    secret = view.eyes(0.2, 0.05)
    if add_on.hides != "mouth" and kind != "make-up":  # a mask covers the mouth, and lipstick is its colour
        secret |= view.lips(0.06) & grown(view.lips(), -1)
    moustache = view.around(view.landmarks[3:].mean(0), 0.6, 0.3, lower=-0.2) & (kind == "moustache")
    image = np.where(moustache[..., None], np.uint8(20), view.image)  # a bare lip would give next to nothing
    marked = Head(np.where(secret[..., None], np.uint8([150, 0, 150]), image), view.landmarks)
    cut_out = MATERIALS[add_on.material](marked, Outline(np.ones_like(secret)), add_on)
    red, green, blue, shape, _ = cut_out.texture(SIDE).astype(int)
    assert shape.max() > 128 and not ((blue - green > 30) & (red - green > 30)).any()
    if cut_out.SOFT and kind != "make-up":
        assert not shape[secret].any()


@pytest.mark.parametrize("colour", [(30, 50, 120), (170, 30, 40)])
def test_the_shaded_forehead_under_a_brim_stays_behind(head, colour):
    view = View.of(head, ADD_ONS["cap"])
    height = view.places[1]
    cap, forehead = view.oval(-1, 1.3, 1.2) & (height < -0.9), view.oval(-0.9, 0.8, 0.6) & (height >= -0.9)
    image = np.select([cap[..., None], forehead[..., None]], [np.uint8(colour), np.uint8([80, 30, 12])], view.image)
    shape = MATERIALS["hat"](Head(image, view.landmarks), Outline(cap | forehead), view.add_on).texture(SIDE)[3]
    assert shape[grown(cap, -4)].min() > 128 > shape[grown(forehead, -2)].max()


@pytest.mark.parametrize("variant", DRAWN)
def test_each_add_on_lands_on_its_part_of_the_face_and_changes_nothing_else(variant, drawn, head):
    result, alpha = drawn[0].paint(head.image, head.landmarks, variant, seed=1)
    unit = np.linalg.norm(head.landmarks[0] - head.landmarks[1])
    height = (np.average(np.arange(len(alpha)), weights=alpha.sum(1)) - head.landmarks[:2, 1].mean()) / unit
    expected = {"sunglasses": 0.1, "glasses": 0.1, "cap": -1.1, "moustache": 1, "mask": 1.1, "beard": 1.5, "scarf": 1.7}
    assert height == pytest.approx(expected[variant], abs=0.4)
    assert (result[alpha == 0] == head.image[alpha == 0]).all() and (result != head.image).any()
    assert (result == drawn[0].paint(head.image, head.landmarks, variant, seed=1)[0]).all()
    assert (result != drawn[0].paint(head.image, head.landmarks, variant, seed=2)[0]).any()


@given(st.floats(-0.6, 0.6), st.floats(15, 90), st.integers(0, 2**31))
def test_a_mask_follows_the_landmarks_and_is_opaque(drawn, turn, unit, seed):
    rotation = np.array([[np.cos(turn), np.sin(turn)], [-np.sin(turn), np.cos(turn)]])
    landmarks = FACE @ rotation * unit + [200, 130]
    _, alpha = drawn[0].paint(np.full((360, 400, 3), 150, np.uint8), landmarks, "mask", seed)
    assert at(alpha, landmarks[2:]).min() == 255 and at(alpha, landmarks[:2]).max() < 60


@pytest.mark.parametrize("landmarks", [np.zeros((5, 2)), FACE * 30 - 500, FACE * 1e4, FACE[::-1] * 9 + 20])
def test_wild_landmarks_give_an_image(drawn, head, landmarks):
    result, alpha = drawn[0].paint(head.image, landmarks, "mask", 0)
    assert (result[alpha == 0] == head.image[alpha == 0]).all() and result.shape == head.image.shape


def test_an_edge_is_a_few_pixels_wide_on_a_face_of_1000_px(drawn):
    photo, landmarks = np.full((1400, 1300, 3), 150, np.uint8), FACE * 400 + [650, 400]
    column = drawn[0].paint(photo, landmarks, "mask", 0)[1][:800, 650]
    assert column[-1] == 255 and ((column > 80) & (column < 250)).sum() <= 12


def test_the_file_finds_the_face_in_a_crop_by_itself(drawn, head):
    face = load_detector().main_face(head.image)
    crop, landmarks = cut(head.image, frame := face.frame("box"), 160), face.landmarks_in(frame) * 160
    _, (alpha,) = drawn[0].session(crop[None], np.array([0]), np.zeros((1, 8), np.float32))
    assert at(alpha, landmarks[2:]).min() == 255 and at(alpha, landmarks[:2]).max() < 60
    assert [value.name for value in drawn[0].session.inputs] == ["image", "variant", "style"]
    assert Composer.load(drawn[1] / "weights").kinds == DRAWN


def test_with_no_usable_example_it_says_what_to_do(prepared, monkeypatch):
    monkeypatch.setattr(
        lifting, "find_outlines", lambda heads, *_: [Outline(np.zeros((SIDE, SIDE), bool))] * len(heads)
    )
    (model,) = Composite().models(TrainingData.of(prepared), ["glasses"])
    with pytest.raises(TrainingFailed, match=r"does not clearly show it.*worn_as\.glasses to null"):
        model.build()


@pytest.mark.slow
def test_outlines_are_found_with_no_labels_and_bare_faces_are_noticed(prepared):
    data, add_on, examples, truths = TrainingData.of(prepared), ADD_ONS["mask"], [], []
    _, heads = data.heads(data.plain, 24)
    for seed, head in enumerate(heads):
        view = View.of(head, add_on)
        image, alpha = Overlay().paint((view.image * SKIN).astype(np.uint8), view.landmarks, "mask", seed)
        examples.append(Head(image, view.landmarks))
        truths.append(alpha > 215)
    outlines = find_outlines([*examples, *heads[:3]], heads[3:], add_on)
    assert np.median([overlap(found.cover, truth) for found, truth in zip(outlines, truths, strict=False)]) > 0.85
    assert max(found.presence for found in outlines[-3:]) < 0.4 < min(found.presence for found in outlines[:-3])


@pytest.mark.slow
def test_the_pipeline_lifts_an_add_on_of_any_name_and_shows_what_it_set_aside(workspace, orl):
    painter, detector = Overlay({"mask": Look(colour="green")}), load_detector()
    for person in range(21, 33):
        photo = np.pad(read_image(orl[0] / f"s{person}/1.pgm"), ((20, 20), (20, 20), (0, 0)), "edge")
        worn = photo if person == 21 else painter.paint(photo, detector.main_face(photo).landmarks, "mask", person)[0]
        write_image(workspace / f"data/_examples/bandana/{person}.png", worn)
    edit_params(
        workspace / "params.yaml", {"variants": ["bandana"], "methods": {"composite": {"worn_as": {"Bandana": "Mask"}}}}
    )
    dvc("repro", "report", cwd=workspace)
    set_aside = {
        row["source"]: row["set_aside"] for row in read_rows(workspace / "work/generators/composite/000/examples.csv")
    }
    assert (
        set_aside["_examples/bandana/21.png"] == "does not clearly show it" and list(set_aside.values()).count("") >= 6
    )
    assert "examples gave a cut-out" in (workspace / "reports/index.html").read_text()
    assert "may hold cut-outs" in faceguise("forget", "s1", cwd=workspace).stdout


@pytest.mark.parametrize("yaw", [-0.5, 0.5])
def test_a_cap_from_a_frontal_photo_stays_on_a_turned_skull(head, yaw):
    view = View.of(head, ADD_ONS["cap"])
    cover = view.oval(-0.8, 1.2, 1.2) & (view.places[1] < -0.7)
    cap = Head(np.where(cover[..., None], np.uint8([30, 50, 120]), view.image), view.landmarks)
    fitter = Fitter(["cap"], [1], SIDE, neighbours=2, variety=0)
    fitter.fill([MATERIALS["hat"](cap, Outline(cover), view.add_on)])
    turned = FACE * [np.cos(yaw), 1]
    turned[2, 0] += NOSE_DEPTH * np.sin(yaw)
    landmarks = torch.tensor(turned * 40 + 128).float()[None]
    opacity = fitter(torch.full((1, 3, 256, 256), 0.5), torch.tensor([0]), torch.zeros(1, 8), landmarks)[1]
    columns = np.flatnonzero(opacity[0, 0].amax(0) > 0.5)
    assert ((columns[0] + columns[-1]) / 2 - 128) / 40 == pytest.approx(-0.8 * np.sin(yaw), abs=0.2)


def test_lenses_come_out_alike_from_an_uneven_outline(head):
    view = View.of(head, ADD_ONS["sunglasses"])
    left, right = view.landmarks[:2]
    cover = view.around(left, 0.45, 0.36) | view.around(right, 0.36, 0.24)
    dark = Head(np.where(cover[..., None], np.uint8(15), view.image), view.landmarks)
    shape = MATERIALS["lenses"](dark, Outline(cover), view.add_on).texture(SIDE)[3] > 128
    before, after = ([half.sum() for half in np.hsplit(region, 2)] for region in (cover, shape))
    assert before[0] > 1.7 * before[1] and after[0] < 1.3 * after[1]
