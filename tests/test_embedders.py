"""Other tools' ONNX embedders: feeding them, and tuning them."""

import shutil

import numpy as np
import onnx
import pytest
import torch
from onnx import numpy_helper

from faceguise import AdaptSettings, EmbedderSettings, FaceguiseError, adapt
from faceguise.api.adaptation import Lessons
from faceguise.core.runtime import Session
from faceguise.photos.images import resize
from faceguise.recognition.embedders import Embedder
from faceguise.recognition.tunable import TunableOnnx

BODY = """
    a = Conv <strides = [4, 4], pads = [1, 0, 2, 1]> (scaled, first)
    b = PRelu (a, slopes)
    c = Conv <strides = [2, 2]> (b, second)
    d = MaxPool <kernel_shape = [2, 2], strides = [2, 2]> (c)
    e = Flatten (d)
    y = Gemm <transB = 1> (e, last)"""
FORMS = {
    "float16": ("float16[N, 3, 48, 48]", "scaled = Cast <to = 1> (x)"),
    "a fixed batch": ("float[4, 3, 48, 48]", "scaled = Identity (x)"),
    "channels last": ("float[N, 48, 48, 3]", "scaled = Transpose <perm = [0, 3, 1, 2]> (x)"),
    "uint8": ("uint8[N, 3, 48, 48]", "f = Cast <to = 1> (x) s = Sub (f, middle) scaled = Div (s, middle)"),
    "scaling inside": ("float[N, 3, 48, 48]", "s = Sub (x, middle) scaled = Div (s, middle)"),
    "from 0 to 1": ("float[N, 3, 48, 48]", "s = Sub (x, half) scaled = Div (s, half)"),
}


def embedder(folder, takes="float[N, 3, 48, 48]", start="scaled = Identity (x)", columns=3):
    model = onnx.parser.parse_model(f"""
        <ir_version: 9, opset_import: ["" : 18]>
        net ({takes} x) => (float[M, 16] y) <float middle = {{127.5}}, float half = {{0.5}}> {{ {start} {BODY} }}""")
    shapes = {"first": (8, 3, 4, 4), "slopes": (8, 1, 1), "second": (8, 8, 2, 2), "last": (16, 24 * columns)}
    for seed, (name, shape) in enumerate(shapes.items()):
        weights = np.random.default_rng(seed).normal(0, 0.3, shape).astype(np.float32)
        model.graph.initializer.append(numpy_helper.from_array(weights, name))
    onnx.save(model, path := folder / f"{len(list(folder.iterdir()))}.onnx")
    return Embedder(path, EmbedderSettings(source=str(path)))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_one_network_gives_its_embedding(form, portrait, tmp_path):
    usual, other = embedder(tmp_path), embedder(tmp_path, *FORMS[form])
    assert np.allclose(other.embed(portrait), usual.embed(portrait), atol=2e-3)
    face = torch.tensor(resize(portrait, 48)).permute(2, 0, 1)[None] / 127.5 - 1
    assert np.allclose(TunableOnnx(other)(face).detach()[0], usual.embed(portrait), atol=2e-3)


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
    assert list(lessons.faces.table.id) == list(some.table.id[[0, 3, 1]])
    assert torch.allclose(lessons.targets[2], lessons.targets[0]) and not torch.allclose(*lessons.targets[:2])


def test_a_file_that_cannot_be_tuned_is_refused_before_any_work(photos, pixel_embedder, tmp_path):
    odd = embedder(tmp_path, start="scaled = Sin (x)").path
    for path, message in ((odd, "these operators: Sin"), (shutil.copy(pixel_embedder, tmp_path), "no weights to tune")):
        with pytest.raises(FaceguiseError, match=message):
            adapt(photos, tmp_path / "out", AdaptSettings(embedder=str(path)))
    assert not (tmp_path / "out").exists()
