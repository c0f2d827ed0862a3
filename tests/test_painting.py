import json
import pickle

import numpy as np
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import REPOSITORY, faceguise, read_rows

from faceguise import FaceguiseError, RandomVariant, generate
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import TEMPLATE
from faceguise.photos.images import read_image, resize, write_image
from faceguise.photos.provenance import SYNTHETIC_MARK
from faceguise.synthesis.method import method_class
from faceguise.synthesis.onnx_generator import TOLERANCE, write_generator
from faceguise.synthesis.overlay import Overlay
from faceguise.synthesis.training_data import TrainingData


@pytest.fixture
def generator(finished):
    return finished / "work/generators/composite/000/generator.onnx"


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


@pytest.mark.parametrize(("variant", "covered"), [("mask", [0, 0, 1, 1, 1]), ("sunglasses", [1, 1, 0, 0, 0])])
def test_the_overlay_covers_the_right_landmarks_and_varies_by_seed(variant, covered, portrait):
    landmarks = load_detector().main_face(portrait).landmarks
    x, y = landmarks.astype(int).T
    results, alphas = zip(*(Overlay().paint(portrait, landmarks, variant, seed) for seed in range(10)), strict=True)
    assert all((alpha[y, x] > 180).tolist() == covered for alpha in alphas)
    assert len({result.tobytes() for result in results}) == 10


def test_generate_keeps_structure_and_resolution_and_accounts_for_every_file(portrait, tmp_path):
    source, exif = tmp_path / "in", Image.Exif()
    exif[0x010F] = "Secret Camera"
    (source / "a b").mkdir(parents=True)
    for name in ("a b/x.png", "a b/x.JPG"):
        Image.fromarray(portrait).save(source / name, exif=exif)
    write_image(source / "blank.png", np.zeros_like(portrait))
    (source / ".DS_Store").touch()
    done = faceguise("generate", source, "--out", tmp_path / "out", "--variant", "Mask+glasses", "--count", 2)

    rows = read_rows(tmp_path / "out/manifest.csv")
    assert "2 used" in done.stderr
    assert {row["source"]: row["reason"] for row in rows if row["reason"]} == {
        ".DS_Store": "not a photo",
        "blank.png": "no face found",
    }
    assert len(outputs := {tmp_path / "out" / row["output"] for row in rows if row["output"]}) == 4
    for path in outputs:
        assert path.parent.name == "a b" and read_image(path).shape == portrait.shape
        assert SYNTHETIC_MARK.encode() in path.read_bytes() and b"Secret Camera" not in path.read_bytes()


def test_a_generator_paints_every_face_and_leaves_the_rest(generator, portrait, tmp_path):
    photo = np.pad(resize(np.hstack([portrait] * 2), 552, 336), ((200, 0), (0, 0), (0, 0)), constant_values=77)
    write_image(tmp_path / "in/two.png", photo)
    (row,) = generate(tmp_path / "in", tmp_path / "out", generator, "glasses+mask")
    changed = (read_image(tmp_path / "out" / row["output"]) != photo).any(2)
    assert row["faces"] == 2 and not changed[:150].any()
    assert min(half.mean() for half in np.hsplit(changed, 2)) > 0.05
    with pytest.raises(FaceguiseError, match="It makes: glasses, mask"):
        generate(tmp_path / "in", tmp_path / "out", generator, "beard")


def test_the_onnx_file_stands_alone(generator, faces):
    session = onnxruntime.InferenceSession(generator)
    about = json.loads(session.get_modelmeta().custom_metadata_map["faceguise"])
    assert about["variants"] == ["glasses", "mask"] and "face box" in about["crop_convention"]
    assert str(REPOSITORY).encode() not in generator.read_bytes()
    images = np.stack([resize(faces.images()[0], 70, 90)] * 3)
    inputs = {"image": images, "variant": np.ones(3, np.int64), "style": 2 * np.eye(3, 8, dtype=np.float32)}
    result, alpha = session.run(None, inputs)
    alone, _ = session.run(None, {name: value[:1] for name, value in inputs.items()})
    assert result.dtype == np.uint8 and np.abs(alone[0].astype(int) - result[0]).max() <= 1
    assert (result[alpha == 0] == images[alpha == 0]).all() and (result[0] != result[1]).any()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cyclegan", "pix2pix", "mask_autoencoder", "dcgan"])
def test_published_generators_export_faithfully(name, split, tmp_path):
    model = next(method_class(name)().models(TrainingData.of(split), ["mask"]))
    about = {"variants": list(model.variants), "people": list(model.people)}
    assert (
        write_generator(model.build().product, tmp_path / "g.onnx", "box", split.sources[:3].images(), **about)
        < TOLERANCE
    )


def test_the_transform_takes_every_picture_type_and_follows_the_torch_seed(portrait):
    transform, face = pickle.loads(pickle.dumps(RandomVariant(["mask", "sunglasses"], p=1))), resize(portrait, 112)
    results = []
    for picture in (face, Image.fromarray(face), torch.tensor(face).permute(2, 0, 1) / 255):
        torch.manual_seed(0)
        results.append(transform(picture))
    assert (results[0] != face).any() and (np.asarray(results[1]) == results[0]).all()
    assert ((results[2] * 255).round().permute(1, 2, 0).numpy() == results[0]).all()
    assert RandomVariant(p=0)(face) is face
    with pytest.raises(FaceguiseError, match="before Normalize"):
        transform(torch.randn(3, 32, 32))
