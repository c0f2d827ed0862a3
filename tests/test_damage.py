"""Damaged files give a result or a named refusal."""

import io
import shutil
import struct
from contextlib import suppress

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import faceguise, run, with_little_disk, write_video

from faceguise import FaceguiseError, Identifier, enroll, evaluate, generate
from faceguise.faces.mtcnn import Mtcnn
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import SplitSettings
from faceguise.filtering.verdicts import Verdicts
from faceguise.photos.catalog import read_photos_csv, scan
from faceguise.photos.images import encode_image, read_image
from faceguise.photos.importer import photos_in
from faceguise.photos.originals import FORMATS
from faceguise.photos.video import Video
from faceguise.workspace.params import Params

pytestmark = pytest.mark.filterwarnings("ignore")
PIXELS = np.random.default_rng(0).integers(256, size=(24, 16, 3), dtype=np.uint8)
SHEET = 'path,person,role,left,top,right,bottom\na.jpg,"Zoë",donor,1,2,30,40\nb.jpg,Bo,,,,,\n'
# Each is a place, as a share of the length, how many bytes go there, and what comes in their stead.
EDITS = st.lists(
    st.tuples(st.floats(0, 1), st.sampled_from([0, 1, 1, 4, 10**6]), st.binary(max_size=4)), min_size=1, max_size=4
)


def damaged(content, edits):
    for share, length, replacement in edits:
        start = int(share**2 * len(content))  # mostly near the header
        content = content[:start] + replacement + content[start + length :]
    return content


def saved(kind, **options):
    Image.fromarray(PIXELS).save(buffer := io.BytesIO(), kind, **options)
    return buffer.getvalue()


def check_image(content):
    with suppress(FaceguiseError):
        image = read_image(content)
        assert image.dtype == np.uint8 and image.shape[2] == 3


@pytest.mark.parametrize("kind", [*FORMATS, "16-bit"])
@given(EDITS)
def test_damaged_images(kind, edits):
    check_image(damaged(encode_image(PIXELS * np.uint16(257)) if kind == "16-bit" else saved(kind), edits))


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0x011A, 0x0128, 0x0131, 0x8769, 0x8825]),
            st.integers(0, 13),
            st.integers(0, 9),
            st.binary(min_size=4, max_size=4),
        ),
        max_size=4,
    )
)
def test_odd_exif_tags(tags):
    entries = [struct.pack("<HHI4s", *tag) for tag in [(0x0112, 3, 1, b"\6"), *tags]]
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(entries)) + b"".join(entries) + bytes(4)
    with suppress(FaceguiseError):
        assert read_image(saved("JPEG", exif=exif)).shape == (16, 24, 3)


@given(st.sampled_from(["JPEG", "PNG", "WEBP"]), EDITS)
def test_damaged_exif_blocks(kind, edits):
    exif = Image.Exif()
    exif.update({0x0112: 6, 0x011A: 72.0, 0x010F: "Camera"})
    check_image(saved(kind, exif=damaged(exif.tobytes(), edits)))


@pytest.mark.parametrize("kind", ["zip", "tar", "gztar", "bztar", "xztar"])
@given(EDITS)
def test_damaged_archives(tmp_path_factory, kind, edits):
    folder = tmp_path_factory.mktemp("archive")
    (folder / "in").mkdir()
    for name in ("Ann.png", "Bo.png"):
        (folder / "in" / name).write_bytes(saved("PNG"))
    archive = folder / shutil.make_archive(folder / "photos", kind, folder / "in")
    archive.write_bytes(damaged(archive.read_bytes(), edits))
    with suppress(FaceguiseError), photos_in(archive) as photos:
        assert all(photo.skipped or photo.path.is_file() for photo in photos)


@given(st.sampled_from(["utf-8", "utf-16", "cp1252"]), EDITS)
def test_damaged_sheets_and_parameters(tmp_path_factory, encoding, edits):
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(damaged(SHEET.encode(encoding), edits))
    with suppress(FaceguiseError):
        assert all(photo.skipped or photo.source for photo in read_photos_csv(path))
    path.write_bytes(damaged("seed: 0\nvariants: [mask]  # Zoë\n".encode(encoding), edits))
    with suppress(FaceguiseError):
        assert isinstance(Params.read(path).variants, list)


@given(st.sampled_from(["mp4", "avi", "mkv"]), EDITS)
def test_damaged_videos(tmp_path_factory, suffix, edits):
    path = write_video(tmp_path_factory.getbasetemp() / f"damaged.{suffix}", [PIXELS] * 4)
    path.write_bytes(damaged(path.read_bytes(), edits))
    with suppress(FaceguiseError):
        assert all(frame.image.shape[2] == 3 for frame in Video(path).frames())


def test_no_error_of_one_file_stops_a_batch(enrolled, gallery, pixel_embedder, orl, tmp_path, monkeypatch):
    def fails_on_one_size(detector, image, smallest_px):
        assert image.shape != PIXELS.shape, "a surprise"
        return find(detector, image, smallest_px)

    find, photos = Mtcnn.find, tmp_path / "in"
    monkeypatch.setattr(Mtcnn, "find", fails_on_one_size)
    shutil.copytree(orl[0] / "s1", photos / "s1")
    (photos / "s1/0.png").write_bytes(saved("PNG"))
    prepared = prepare(scan(photos), tmp_path / "faces", FaceSettings(), SplitSettings())
    assert len(prepared) == 10 and "a surprise" in (tmp_path / "faces/manifest.csv").read_text()
    assert "a surprise" in generate(photos, tmp_path / "out")[0]["reason"]
    assert "a surprise" in enroll(photos, tmp_path / "new.gallery", pixel_embedder)[0].skipped
    assert "a surprise" in evaluate(gallery, photos)["skipped"][0]["reason"]
    first, *others = Identifier(gallery).files(photos)
    assert "a surprise" in first.reason and len(others) == 10


def test_a_name_that_the_terminal_cannot_show_stops_no_batch(gallery, orl, tmp_path):
    shutil.copyfile(orl[0] / "s1/1.pgm", tmp_path / "李.pgm")
    assert "\\u674e.pgm: s1" in faceguise("identify", gallery, tmp_path, PYTHONIOENCODING="ascii").stdout


def test_a_full_disk_is_called_one(workspace):
    done = run(*with_little_disk(100_000), "faceguise", "stage", "prepare", cwd=workspace, fails=True)
    assert "Free some space" in done.stderr


def test_a_merge_conflict_is_called_one(workspace):
    Verdicts(workspace / "review", "overlay").update({"a": True})
    for path in (workspace / "review/overlay.json", workspace / "params.yaml"):
        first, rest = path.read_text().split("\n", 1)
        path.write_text(f"{first}\n<<<<<<< HEAD\n=======\n>>>>>>> theirs\n{rest}")
        assert (
            f"{path.name}, line 2: git left a merge conflict"
            in faceguise("stage", "code", cwd=workspace, fails=True).stderr
        )
