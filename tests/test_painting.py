import json

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image
from support import REPOSITORY, faceguise, read_rows

from faceguise import FaceguiseError, RandomVariant, generate
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import cut
from faceguise.photos.images import read_image, resize, write_image
from faceguise.photos.provenance import SYNTHETIC_MARK
from faceguise.synthesis.method import method_class
from faceguise.synthesis.onnx_generator import TOLERANCE, write_generator
from faceguise.synthesis.training_data import TrainingData


@pytest.fixture
def generator(finished):
    return finished / "work/generators/composite/000/generator.onnx"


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


def test_a_map_shows_where_each_painting_was_changed(generator, portrait, tmp_path):
    write_image(tmp_path / "in/ann/1.png", photo := resize(portrait, 276, 336))
    for model, out, maps in (("overlay", "drawn", "maps"), (generator, "both", "both")):
        generate(tmp_path / "in", tmp_path / out, model, "glasses+mask", maps=tmp_path / maps)
        (row,) = read_rows(tmp_path / out / "manifest.csv")
        change = np.abs(read_image(tmp_path / out / row["output"]) - photo.astype(int)).max(2)
        edit_map = np.asarray(Image.open(tmp_path / maps / row["map"]))
        assert change[edit_map == 0].max() <= 1 and change[edit_map > 200].mean() > 10 and (edit_map == 0).mean() > 0.3
    assert (tmp_path / "maps/ann/1_glasses+mask_0.png").exists()


def test_the_transform_takes_a_generator_and_gives_it_the_crop_that_it_learned(generator, portrait):
    face = load_detector().main_face(portrait)
    crop = cut(portrait, frame := face.frame("aligned"), 112)
    torch.manual_seed(0)
    change = np.abs(RandomVariant("mask", 1, generator)(crop) - crop.astype(int)).mean(2)
    x, y = (112 * face.landmarks_in(frame)).astype(int).T
    assert change[y[3] - 8 : y[3] + 8, x[3] : x[4]].mean() > 5 * change[: y[0] - 10].mean()
