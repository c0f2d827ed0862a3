"""What commands write replaces nobody's files, and keeps all that it does not edit."""

import io
import sys

import cv2
import numpy as np
import pytest
from PIL import Image, ImageCms
from support import contents, faceguise, python, read_rows, write_video

from faceguise import FaceguiseError, Identifier, adapt, generate
from faceguise.photos.images import read_image, resize, write_image


@pytest.fixture(params=["overlay", "generator"])
def model(request):
    if request.param == "overlay":
        return "overlay"
    return request.getfixturevalue("finished") / "work/generators/composite/000/generator.onnx"


@pytest.fixture
def scene(portrait):
    """A tinted face in the lower right quarter."""
    return np.pad((portrait * [1, 0.85, 0.7]).astype(np.uint8), ((112, 0), (92, 0), (0, 0)), constant_values=77)


def painted(path, model):
    (row,) = generate(path, path.parent / "out", model)
    return path.parent / "out" / row["output"]


def test_generate_refuses_a_folder_with_another_manifest(orl, workspace, tmp_path):
    faceguise("export", cwd=workspace)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/manifest.csv").write_text("source,note\na.jpg,mine\n")
    for out in (workspace / "export", tmp_path / "mine"):
        before = contents(out)
        with pytest.raises(FaceguiseError, match="would be lost"):
            generate(orl[0] / "s1", out)
        assert contents(out) == before


def test_runs_into_one_folder_add_up_and_a_repeat_adds_nothing(orl, tmp_path):
    Image.open(orl[0] / "s9/1.pgm").save(tmp_path / "2_mask_0.png")
    generate(orl[0] / "s1", tmp_path)
    first = {path: content for path, content in contents(tmp_path).items() if path.suffix == ".png"}
    lines = (tmp_path / "manifest.csv").read_text().splitlines()
    (tmp_path / "manifest.csv").write_text("\n".join([f"{lines[0]},note", *(f"{line},seen" for line in lines[1:])]))
    for person, variant in [("s1", "glasses"), ("s3", "mask"), ("s3", "mask"), ("s1", "mask")]:
        generate(orl[0] / person, tmp_path, variant=variant)

    rows = read_rows(tmp_path / "manifest.csv")
    assert len(first) == 11 and first.items() <= contents(tmp_path).items()
    assert sorted(row["output"] for row in rows) == sorted(
        {path.name for path in tmp_path.glob("*.png")} - {"2_mask_0.png"}
    )
    assert len(rows) == 30 and sum(row["note"] == "seen" for row in rows) == 10


def test_annotating_replaces_only_its_own_results(gallery, orl, portrait, tmp_path):
    clip, out = write_video(tmp_path / "clip.mp4", [portrait] * 2), tmp_path / "out"
    out.mkdir()
    mine = {out / "clip.mp4.identified.mp4": clip.read_bytes(), out / "1.pgm.identified.jpg": b"mine"}
    for path, content in mine.items():
        path.write_bytes(content)
    for source in [clip, orl[0] / "s1/1.pgm", orl[0] / "s3/1.pgm"] * 2:
        list(Identifier(gallery).files(source, out))
    assert mine.items() <= contents(out).items() and len(contents(out)) == 5


def test_reports_and_adapted_embedders_replace_no_other_file(gallery, orl, tmp_path):
    for name in ("page.html", "embedder.onnx"):
        (tmp_path / name).write_text("mine")
    assert (
        "would be lost" in faceguise("evaluate", gallery, orl[0], "--report", tmp_path / "page.html", fails=True).stderr
    )
    with pytest.raises(FaceguiseError, match="would be lost"):
        adapt(str(orl[0]), str(tmp_path))


def test_transparency_and_the_colours_under_it_are_kept(model, scene, tmp_path):
    alpha = np.full(scene.shape[:2], 255, np.uint8)
    alpha[:50], alpha[50:80] = 0, 128
    Image.fromarray(source := np.dstack([scene, alpha])).save(tmp_path / "x.png")
    result = np.asarray(Image.open(painted(tmp_path / "x.png", model)))
    assert (result[:100] == source[:100]).all() and (result[..., 3] == alpha).all() and (result != source).any()


@pytest.mark.parametrize(("suffix", "channels"), [(".png", 1), (".png", 3), (".png", 4), (".tif", 3)])
def test_sixteen_bits_are_kept(suffix, channels, model, scene, tmp_path):
    write_image(shallow := tmp_path / f"shallow/deep{suffix}", scene)  # the name seeds the style
    expected = read_image(painted(shallow, model))
    low_bits = np.random.default_rng(0).integers(100, size=scene.shape, dtype=np.uint16)
    source = np.dstack([scene[..., ::-1] * np.uint16(257) + low_bits, np.full(scene.shape[:2], 65535, np.uint16)])
    cv2.imwrite(tmp_path / f"deep{suffix}", source := source[..., :channels].squeeze())
    result = cv2.imread(path := painted(tmp_path / f"deep{suffix}", model), cv2.IMREAD_UNCHANGED)
    assert result.dtype == np.uint16 and (result[:100] == source[:100]).all() and (result != source).any()
    if channels > 1:
        assert np.abs(read_image(path).astype(int) - expected).mean() < 0.5


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".heic", ".webp", ".tif"])
def test_the_colour_profile_is_kept(suffix, scene, gallery, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    Image.fromarray(scene).save(path := tmp_path / f"x{suffix}", icc_profile=profile)
    list(Identifier(gallery).files(path, tmp_path / "marked"))
    for result in (painted(path, "overlay"), *tmp_path.glob("marked/*")):
        assert Image.open(io.BytesIO(result.read_bytes())).info["icc_profile"] == profile


def test_a_very_large_face_gets_the_same_drawing_and_keeps_its_other_pixels(portrait, tmp_path):
    Image.fromarray(large := resize(portrait, 1840, 2240)).save(tmp_path / "x.png", compress_level=1)
    changed = (read_image(painted(tmp_path / "x.png", "overlay")) != large).any(2)
    assert not changed[:1000].any() and changed[1600:1900, 700:1100].mean() > 0.95


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are Linux's")
def test_a_photo_that_memory_cannot_hold_stops_no_batch(portrait, tmp_path):
    write_image(tmp_path / "in/small.png", portrait)
    Image.new("L", (12_000, 9_000), 90).save(tmp_path / "in/huge.jpg")
    script = """
import resource, psutil, faceguise
faceguise.generate("in/small.png", "warm")
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**28,) * 2)
faceguise.generate("in", "out")
"""
    python(script, cwd=tmp_path, OMP_NUM_THREADS="1")
    huge, small = read_rows(tmp_path / "out/manifest.csv")
    assert "memory" in huge["reason"] and small["status"] == "generated"
