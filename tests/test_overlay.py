import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import faceguise

from faceguise import FaceguiseError, Look
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import TEMPLATE
from faceguise.photos.images import write_image
from faceguise.synthesis.method import method_class
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.overlay.head import Pose
from faceguise.workspace.keys import method_key
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

FRONTAL = TEMPLATE * 200 + [50, 100]
SKIN = np.full((400, 300, 3), [235, 190, 170], np.uint8)


@given(
    st.sampled_from(Overlay.variants),
    st.integers(0, 2**31),
    st.floats(-0.6, 0.6),
    st.floats(5, 300),
    st.floats(-150, 150),
)
def test_the_overlay_changes_only_its_map_and_keeps_grey_photos_grey(portrait, variant, seed, roll, size, shift):
    turn = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]])
    result, alpha = Overlay().paint(portrait, TEMPLATE @ turn * size + shift, variant, seed)
    assert (result[alpha == 0] == portrait[alpha == 0]).all()
    assert np.ptp(result, axis=2).max() == 0


@pytest.mark.parametrize(
    ("variant", "covered"), [("mask", [0, 0, 1, 1, 1]), ("scarf", [0, 0, 1, 1, 1]), ("sunglasses", [1, 1, 0, 0, 0])]
)
def test_the_overlay_covers_the_right_landmarks_and_varies_by_seed(variant, covered, portrait):
    landmarks = load_detector().main_face(portrait).landmarks
    x, y = landmarks.astype(int).T
    results, alphas = zip(*(Overlay().paint(portrait, landmarks, variant, seed) for seed in range(10)), strict=True)
    assert all((alpha[y, x] > 180).tolist() == covered for alpha in alphas)
    assert len({result.tobytes() for result in results}) == 10


@pytest.mark.parametrize(("variant", "place"), [("cap", -1.2), ("moustache", 0.95), ("beard", 1.75)])
def test_caps_and_hair_lie_where_they_belong_and_leave_eyes_and_lips(variant, place):
    pose = Pose.of(FRONTAL)
    x, y = pose.to_image(np.array([[0.12, place], [0.5, 0], [0, 1.2]])).astype(int).T
    there, eye, lips = np.mean([Overlay().paint(SKIN, FRONTAL, variant, seed)[1][y, x] for seed in range(10)], 0)
    assert there > 170 and eye < 80 and lips < 40


def test_a_beard_takes_the_colour_of_the_brows():
    for brows in ([20, 20, 20], [190, 90, 30]):
        face = SKIN.copy()
        face[172:190] = brows
        result, alpha = Overlay().paint(face, FRONTAL, "beard", 0)
        assert np.abs(np.median(result[alpha > 215], 0) - 0.7 * np.array(brows)).max() < 25


@pytest.mark.parametrize("variant", ["mask", "cap", "scarf", "beard"])
def test_a_chosen_colour_holds_for_every_seed(variant):
    overlay = Overlay({variant.title(): Look(color="Dark Green")})
    for seed in range(8):
        result, alpha = overlay.paint(SKIN, FRONTAL, variant, seed)
        red, green, blue = np.median(result[alpha > 215], 0)
        assert green > 2 * max(red, blue)


def test_a_chosen_pattern_always_shows_and_a_plain_cloth_never_has_one():
    def light_share(pattern, seed):
        result, alpha = Overlay({"cloth": Look(colour="black", pattern=pattern)}).paint(SKIN, FRONTAL, "cloth", seed)
        return (result[alpha == 255].mean(1) > 60).mean()

    assert all(light_share("stripes", seed) > 0.2 > 0.05 > light_share("plain", seed) for seed in range(8))


@pytest.fixture
def flag(tmp_path):
    """Red on the left and blue on the right, with a wide margin whose hidden colour is green."""
    pixels = np.full((300, 300, 4), [0, 255, 0, 0], np.uint8)
    pixels[100:180, 90:150], pixels[100:180, 150:210] = [255, 0, 0, 255], [0, 0, 255, 255]
    Image.fromarray(pixels).save(tmp_path / "flag.png")
    return tmp_path / "flag.png"


@pytest.mark.parametrize(("variant", "height"), [("mask", 1), ("cap", -1.2)])
def test_a_users_picture_is_worn_the_right_way_round(variant, height, flag):
    result, alpha = Overlay({variant: Look(picture=flag)}).paint(SKIN, FRONTAL, variant, 0)
    x, y = Pose.of(FRONTAL).to_image(np.array([[-0.5, height], [0.5, height]])).astype(int).T
    assert (result[y, x] > 150).tolist() == [[True, False, False], [False, False, True]]
    assert result[alpha == 255][:, 1].max() < 20 and (result[alpha == 0] == SKIN[alpha == 0]).all()


def test_another_look_replaces_no_painting_and_a_changed_picture_reruns_the_method(flag, portrait, tmp_path):
    write_image(tmp_path / "in/1.png", portrait)
    for options in (["--picture", flag], ["--color", "#102030", "--pattern", "Dots"], ["--picture", flag]):
        faceguise("generate", tmp_path / "in", "--out", tmp_path / "out", "--variant", "cap", *options)
    assert len(list((tmp_path / "out").glob("*.png"))) == 2
    params = Params({"methods": {"overlay": {"looks": {"cap": {"picture": flag.name}}}}})
    before = method_key(Workspace(tmp_path), params, "overlay")
    Image.open(flag).rotate(90).save(flag)
    assert method_key(Workspace(tmp_path), params, "overlay") != before


@pytest.mark.parametrize(
    ("looks", "message"),
    [
        ({"mask": {"colour": None}}, "needs its quotes"),
        ({"mask": {"colour": "nvy"}}, "unknown color"),
        ({"wig": {}}, "can't draw 'wig'"),
        ({"glasses": {"pattern": "dots"}}, "Only cloth masks"),
        ({"beard": {"picture": "flag.png"}}, "not for beard"),
        ({"cap": {"picture": "flag.png", "colour": "red"}}, "its own colours"),
        ({"cap": {"picture": "opaque.png"}}, "no transparent background"),
        ({"cap": {"picture": "missing.png"}}, "missing.png"),
    ],
)
def test_a_look_that_cannot_be_drawn_is_refused(looks, message, flag, monkeypatch):
    monkeypatch.chdir(flag.parent)
    write_image(flag.with_name("opaque.png"), SKIN)
    with pytest.raises(FaceguiseError, match=message):
        Params({"overlay": {"looks": looks}}).block("overlay", method_class("overlay")).painters()
