import io
import struct
import sys
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from support import python

from faceguise.errors import UnusablePhoto
from faceguise.faces.cropping import crop_photos
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import TEMPLATE, cut, paste, similarity, transform
from faceguise.photos.catalog import Photo
from faceguise.photos.images import encode_image, read_image, resize
from faceguise.photos.provenance import SYNTHETIC_MARK


def saved(image, kind, **options):
    image.save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def sideways(image, kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return saved(image.transpose(Image.Transpose.ROTATE_90), kind, exif=exif.tobytes(), quality=100)


def deep(image):
    return Image.fromarray(np.asarray(image.convert("L")).astype(np.uint16) * 257)


FORMS = {
    **{
        kind: lambda image, kind=kind: saved(image, kind, quality=100)
        for kind in ("JPEG", "PNG", "WEBP", "HEIF", "BMP", "GIF")
    },
    **{f"rotated {kind}": lambda image, kind=kind: sideways(image, kind) for kind in ("JPEG", "PNG", "HEIF")},
    **{f"16-bit {kind}": lambda image, kind=kind: saved(deep(image), kind) for kind in ("PNG", "TIFF", "PPM")},
    "PGM": lambda image: saved(image.convert("L"), "PPM"),
    "palette": lambda image: saved(image.quantize(), "PNG"),
    "alpha": lambda image: saved(image.convert("RGBA"), "PNG"),
    "CMYK JPEG": lambda image: saved(image.convert("CMYK"), "JPEG", quality=100),
    "CMYK TIFF": lambda image: saved(image.convert("CMYK"), "TIFF"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_face_whatever_its_extension(form, portrait, tmp_path):
    (tmp_path / "clean").write_bytes(encode_image(portrait))
    (tmp_path / "copy.TXT").write_bytes(FORMS[form](Image.fromarray(portrait)))
    clean, copy = crop_photos(
        [Photo(tmp_path / name, name) for name in ("clean", "copy.TXT")], "aligned", 64, load_detector()
    )
    assert np.abs(copy.image.astype(int) - clean.image).mean() < 3
    assert np.abs(copy.landmarks - clean.landmarks).max() < 0.02


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_every_orientation_comes_out_as_pillow_turns_it(orientation, kind, portrait):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = saved(Image.fromarray(portrait), kind, exif=exif)
    assert np.array_equal(read_image(content), ImageOps.exif_transpose(Image.open(io.BytesIO(content))))


def test_a_tag_of_the_wrong_type_does_not_stop_a_photo_from_being_turned(portrait):
    tags = struct.pack("<HHI4s", 0x0112, 3, 1, b"\6") + struct.pack("<HHI4s", 0x011A, 2, 3, b"72")
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, 2) + tags + bytes(4)
    content = saved(Image.fromarray(np.rot90(portrait)), "JPEG", exif=exif, quality=100)
    assert np.abs(read_image(content).astype(int) - portrait).max() < 4


def test_transparent_pixels_are_white():
    assert (read_image(saved(Image.new("RGBA", (4, 4), (9, 9, 9, 0)), "PNG")) == 255).all()


def test_huge_and_tiny_photos_show_their_face(portrait, tmp_path):
    Image.fromarray(portrait).convert("L").resize((6300, 7670)).save(tmp_path / "huge.jpg")
    Image.fromarray(portrait).resize((25, 30), Image.Resampling.LANCZOS).save(tmp_path / "tiny.png")
    Image.fromarray(portrait).save(tmp_path / "usual.png")
    usual, *others = crop_photos(
        [Photo(tmp_path / n, n) for n in ("usual.png", "huge.jpg", "tiny.png")], "aligned", 32, load_detector()
    )
    for other in others:
        assert np.corrcoef(other.image.ravel(), usual.image.ravel())[0, 1] > 0.85


def test_a_truncated_file_is_refused(portrait):
    with pytest.raises(UnusablePhoto, match="damaged"):
        read_image(saved(Image.fromarray(portrait), "JPEG")[:1200])


@pytest.mark.skipif(sys.platform != "linux", reason="memory caps are Linux's")
def test_a_billion_pixels_are_refused_under_a_memory_cap(tmp_path):
    content = bytearray(saved(Image.new("RGB", (1, 1)), "PNG"))
    content[16:24] = struct.pack(">II", 40_000, 25_000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    (tmp_path / "bomb.png").write_bytes(content)
    script = """
import pathlib, resource, psutil
from faceguise.photos.images import read_image, UnusablePhoto
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 2**27,) * 2)
try:
    read_image(pathlib.Path("bomb.png"))
except UnusablePhoto as error:
    print(error)
"""
    assert "limit of 120 megapixels" in python(script, cwd=tmp_path).stdout


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_written_images_are_marked_synthetic(suffix, portrait):
    assert SYNTHETIC_MARK in Image.open(io.BytesIO(encode_image(portrait, suffix))).getexif().values()


def test_the_detector_finds_each_face_and_no_other(portrait):
    detector = load_detector()
    assert len(detector.faces(np.hstack([portrait] * 3))) == 3
    assert not detector.faces(resize(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8), 200))
    with pytest.raises(UnusablePhoto, match="several faces"):
        detector.main_face(np.hstack([portrait, portrait[:, ::-1]]))


@given(st.floats(-3, 3), st.floats(0.5, 500), st.floats(-100, 100))
def test_similarity_recovers_any_rotation_scale_and_shift(angle, scale, shift):
    cos, sin = scale * np.cos(angle), scale * np.sin(angle)
    matrix = np.array([[cos, -sin, shift], [sin, cos, -shift]])
    assert np.allclose(similarity(TEMPLATE, transform(matrix, TEMPLATE)), matrix, atol=1e-6)


@given(st.integers(-20, 60), st.integers(-20, 60), st.integers(8, 90))
def test_pasting_an_empty_edit_changes_no_pixel(portrait, left, top, side):
    frame, photo = np.array([[side, 3.0, left], [-3, side, top]]), portrait.copy()
    crop = cut(photo, frame, 32)
    paste(photo, frame, crop, crop, np.zeros((32, 32), np.uint8))
    assert (photo == portrait).all()
