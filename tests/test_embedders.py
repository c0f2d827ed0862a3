"""Other tools' ONNX embedders: feeding them, and tuning them."""

import shutil

import mlflow
import numpy as np
import onnx
import pytest
import torch
from small_embedder import embedder

from faceguise import AdaptSettings, EmbedderSettings, FaceguiseError, adapt
from faceguise.core.runtime import Session
from faceguise.photos.images import resize
from faceguise.recognition.embedders import Embedder
from faceguise.recognition.finetuning import Lessons, fine_tune
from faceguise.recognition.settings import TuningSettings
from faceguise.recognition.tunable import TunableOnnx
from faceguise.tracking.registry import save_model
from faceguise.training.loop import Run

FORMS = {
    "float16": ("float16[N, 3, 48, 48]", "scaled = Cast <to = 1> (x)"),
    "a fixed batch": ("float[4, 3, 48, 48]", "scaled = Identity (x)"),
    "channels last": ("float[N, 48, 48, 3]", "scaled = Transpose <perm = [0, 3, 1, 2]> (x)"),
    "uint8": ("uint8[N, 3, 48, 48]", "f = Cast <to = 1> (x) s = Sub (f, middle) scaled = Div (s, middle)"),
    "scaling inside": ("float[N, 3, 48, 48]", "s = Sub (x, middle) scaled = Div (s, middle)"),
    "from 0 to 1": ("float[N, 3, 48, 48]", "s = Sub (x, half) scaled = Div (s, half)"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_network_gives_its_embedding(form, portrait, tmp_path):
    usual, other = embedder(tmp_path), embedder(tmp_path, *FORMS[form])
    assert np.allclose(other.embed(portrait), usual.embed(portrait), atol=2e-3)
    face = torch.tensor(resize(portrait, 48)).permute(2, 0, 1)[None] / 127.5 - 1
    assert np.allclose(TunableOnnx(other)(face).detach()[0], usual.embed(portrait), atol=2e-3)


@pytest.mark.parametrize("form", FORMS)
def test_mlflow_serves_every_form_once_it_is_tuned(form, portrait, tmp_path):
    original = embedder(tmp_path, *FORMS[form])
    TunableOnnx(original).write(tmp_path / "tuned.onnx")
    save_model(tmp_path / "tuned.onnx", tmp_path / "model")
    served = mlflow.pyfunc.load_model(str(tmp_path / "model")).predict(resize(portrait, 48)[None])
    assert np.allclose(served["embedding"][0], original.embed(portrait), atol=1e-5)


def test_the_quicker_graph_gives_the_files_own_embedding(portrait, tmp_path):
    loaded = embedder(tmp_path)
    (expected,) = Session(loaded.path)(loaded.input.batch_of(resize(portrait, 48)))[0]
    assert np.allclose(loaded.embed(portrait), expected / np.linalg.norm(expected), atol=1e-5)


def test_a_narrow_input_sees_the_middle_of_the_square(portrait, tmp_path):
    narrow, square = embedder(tmp_path, "float[N, 3, 48, 32]", columns=2), resize(portrait, 48)
    framed, spotted = square.copy(), square.copy()
    framed[:, :8] = framed[:, 40:] = spotted[:, 8] = 255
    assert (narrow.embed(framed) == narrow.embed(square)).all() and (
        narrow.embed(spotted) != narrow.embed(square)
    ).any()


def test_adapt_writes_a_drop_in_file_with_what_it_has_learned(photos, tmp_path):
    base = embedder(tmp_path)
    settings = AdaptSettings(embedder=str(base.path), variants=["mask"], steps=60, rate=1e-3)
    losses = [loss for _, loss in adapt(photos, tmp_path / "out", settings).curves["cosine"]]
    assert np.mean(losses[-10:]) < 0.9 * np.mean(losses[:3])
    before, after = (onnx.load(path).graph for path in (base.path, tmp_path / "out/embedder.onnx"))
    assert (before.input, before.output, before.node) == (after.input, after.output, after.node)
    assert before.initializer != after.initializer
    assert Embedder(tmp_path / "out/embedder.onnx", EmbedderSettings()).input == base.input
    assert str(tmp_path) not in (tmp_path / "out/run.json").read_text()


def test_a_real_variant_is_taught_only_with_its_persons_plain_photos(faces, tmp_path):
    some = faces[:4].assign(person=["ann", "ann", "bob", ""], variant=["plain", "mask", "mask", "plain"])
    lessons = Lessons.of(some, TunableOnnx(embedder(tmp_path)))
    assert list(lessons.faces.table.id) == list(some.table.id[[0, 1, 3]])
    assert torch.allclose(*lessons.targets[:2]) and not torch.allclose(*lessons.targets[1:])


def test_a_painting_is_taught_to_land_where_its_source_does(faces, tmp_path):
    first, second = faces.table.id[:2]
    some = faces[:4].assign(person="", variant=["plain"] * 2 + ["mask"] * 2, source_id=[None, None, second, first])
    targets = Lessons.of(some, TunableOnnx(embedder(tmp_path))).targets
    assert torch.allclose(targets[2:], targets[[1, 0]]) and not torch.allclose(*targets[:2])


def test_half_the_strength_moves_the_weights_half_as_far(faces, tmp_path):
    base, moves = embedder(tmp_path), []
    for strength in (0.5, 1):
        network = TunableOnnx(base)
        before = torch.cat([weights.flatten() for weights in network.parameters()])
        fine_tune(network, Lessons.of(faces, network), TuningSettings(steps=3, strength=strength), Run("test"))
        moves.append(torch.cat([weights.flatten() for weights in network.parameters()]) - before)
    assert moves[1].abs().max() > 1e-4 and torch.allclose(2 * moves[0], moves[1], atol=1e-6)


def test_a_file_that_cannot_be_tuned_is_refused_before_any_work(photos, pixel_embedder, tmp_path):
    odd = embedder(tmp_path, start="scaled = Sin (x)").path
    for path, message in ((odd, "these operators: Sin"), (shutil.copy(pixel_embedder, tmp_path), "no weights to tune")):
        with pytest.raises(FaceguiseError, match=message):
            adapt(photos, tmp_path / "out", AdaptSettings(embedder=str(path)))
    assert not (tmp_path / "out").exists()
