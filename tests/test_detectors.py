import numpy as np
import onnx
import pytest
import skimage
from hypothesis import given
from hypothesis import strategies as st

from faceguise import FaceguiseError, Identifier, enroll, generate
from faceguise.faces import single_shot
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import Face, Nudge, cut, frame_of
from faceguise.photos.images import read_image, resize, write_image
from faceguise.recognition.gallery import Gallery


@pytest.fixture(params=["mtcnn", "yunet"])
def detector(request):
    if request.param == "yunet":
        request.getfixturevalue("published")
    return load_detector(request.param)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_photo_on_its_side_gives_the_upright_crop(turns, detector, portrait):
    turned = np.rot90(portrait, -turns).copy()
    face, upright = detector.main_face(turned), detector.main_face(portrait)
    assert (face.turns, upright.turns) == (turns, 0)
    for crop in ("box", "aligned", "stretched"):
        difference = cut(turned, face.frame(crop), 64).astype(int) - cut(portrait, upright.frame(crop), 64)
        assert np.abs(difference).mean() < 1


def test_an_upside_down_photo_gets_its_mask_on_the_mouth(detector, portrait, tmp_path):
    write_image(tmp_path / "in.png", portrait[::-1, ::-1])
    generate(tmp_path / "in.png", tmp_path / "out", detector=detector.name)
    changed = (read_image(tmp_path / "out/in_mask_0.png")[::-1, ::-1] != portrait).any(2)
    assert changed[75:100, 35:55].mean() > 0.9 and not changed[:40].any()


def test_a_near_face_hides_none_of_thirty_far_ones(detector, orl):
    crowd = np.full((3000, 4000, 3), 70, np.uint8)
    for place in range(30):
        far = resize(read_image(orl[0] / f"s{place + 1}/1.pgm"), 66, 80)
        crowd[200 + place // 6 * 400 :, 200 + place % 6 * 350 :][:80, :66] = far
    crowd[1500:2620, 2700:3620] = resize(read_image(orl[0] / "s31/1.pgm"), 920, 1120)
    near, *far = detector.faces(crowd)
    assert near.height > 700 and len(far) == 30 and all(40 < face.height < 90 for face in far)


def test_a_dark_photo_and_a_tight_crop_yield_their_face_and_a_wall_none(detector, portrait):
    grain = np.random.default_rng(0).integers(80, 120, portrait.shape, np.uint8)
    counts = [len(detector.faces(image)) for image in (portrait // 12, portrait[30:105, 12:80].copy(), grain)]
    assert counts == [1, 1, 0]


def test_a_second_look_turns_down_most_doubtful_faces_in_a_cup_of_coffee(published, monkeypatch):
    def mistakes():
        crops = (skimage.data.coffee()[20:, left : left + 380].copy() for left in range(0, 220, 10))
        return sum(len(load_detector("yunet").faces(crop)) for crop in crops)

    few = mistakes()
    monkeypatch.setattr(single_shot, "THUMBNAIL_SIDE", 400)
    assert 2 * few < mistakes()


def test_a_nudge_mirrors_and_shifts_the_crop(portrait):
    frame = frame_of(np.array([10, 10, 60, 60]))
    nudged = cut(portrait, Nudge(down=0.1, mirrored=True).applied_to(frame), 50)
    assert (nudged == portrait[15:65, 10:60][:, ::-1]).all()


@given(st.integers(1, 3), st.integers(2, 30), st.integers(2, 30), st.randoms())
def test_a_point_in_a_turned_photo_is_put_back_on_its_pixel(turns, height, width, random):
    photo = np.arange(height * width).reshape(height, width)
    turned = np.rot90(photo, turns)
    y, x = (random.randrange(side) for side in turned.shape)
    face = Face(np.array([x, y, x + 1, y + 1]), np.full((5, 2), [x + 0.5, y + 0.5]), 1).turned_back(turns, turned.shape)
    left, top = face.box[:2].astype(int)
    assert photo[top, left] == turned[y, x] and (face.landmarks == [left + 0.5, top + 0.5]).all()


def test_an_scrfd_files_outputs_are_decoded(tmp_path):
    """This one sees a face of four strides, around each cell that is all white."""
    heads = "".join(
        f"""
        pooled{s} = AveragePool <kernel_shape = [{s}, {s}], strides = [{s}, {s}]> (grey)
        score{s} = Reshape (pooled{s}, column)
        none{s} = Mul (score{s}, zero)
        box{s} = Add (none{s}, reach)
        points{s} = Add (none{s}, places)"""
        for s in (8, 16, 32)
    )
    outputs = ", ".join(f"float[N, M] {kind}{s}" for kind in ("score", "box", "points") for s in (8, 16, 32))
    graph = f"""
        <ir_version: 9, opset_import: ["" : 13]>
        scrfd (float[1, 3, 64, 64] x) => ({outputs})
        <int64[2] column = {{-1, 1}}, float zero = {{0}}, float[4] reach = {{1, 2, 3, 2}},
         float[10] places = {{0, -1, 2, -1, 1, 0, 0, 1, 2, 1}}>
        {{ grey = ReduceMean <axes = [1]> (x) {heads} }}"""
    onnx.save(onnx.parser.parse_model(graph), tmp_path / "scrfd.onnx")
    image = np.zeros((64, 96, 3), np.uint8)
    image[24:32, 40:48] = 255
    boxes, landmarks, _ = load_detector(tmp_path / "scrfd.onnx").network._predict(image, 0.5)
    assert boxes.tolist() == [[32, 8, 64, 40]] and landmarks[0, :3].tolist() == [[40, 16], [56, 16], [48, 24]]


def test_a_wrong_detector_is_refused(pixel_embedder):
    for wrong, message in (("retina", "There is no detector"), (pixel_embedder, "is no face detector")):
        with pytest.raises(FaceguiseError, match=message):
            load_detector(wrong)


def test_a_gallery_keeps_its_detector_and_the_default_embedder_tells_people_apart(published, enrolled, orl, tmp_path):
    enroll(enrolled[0], tmp_path / "g", detector="yunet")
    assert Gallery.load(tmp_path / "g").detector == "yunet"
    identifier = Identifier(tmp_path / "g")
    names = [identifier.image(read_image(orl[0] / f"s{n}/2.pgm"))[0].person for n in range(1, 41)]
    assert names[:12] == [f"s{n}" for n in range(1, 13)] and not any(names[12:])
