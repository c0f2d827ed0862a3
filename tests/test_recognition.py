import json
import shutil

import numpy as np
import pytest
import safetensors.torch
from PIL import Image
from support import faceguise

from faceguise import EmbedderSettings, FaceguiseError, Identifier, enroll, evaluate, generate, remove_people
from faceguise.photos.images import read_image, write_image
from faceguise.recognition.gallery import Gallery


def test_identify_names_every_face_and_says_why_not(gallery, orl, portrait, tmp_path):
    write_image(
        tmp_path / "in/group.png",
        np.hstack([portrait, read_image(orl[0] / "s5/1.pgm"), read_image(orl[0] / "s34/1.pgm")]),
    )
    write_image(tmp_path / "in/wall.png", np.full_like(portrait, 90))
    (tmp_path / "in/broken.mp4").write_text("no video")
    done = faceguise("identify", gallery, tmp_path / "in", "--json", "--far", 0.1, "--annotate", tmp_path / "out")
    broken, *group, wall = map(json.loads, done.stdout.splitlines())
    first, second, stranger = sorted(group, key=lambda match: match["box"])
    assert (first["person"], second["nearest"], stranger["person"]) == ("s1", "s5", None)
    assert "not a readable video" in broken["reason"] and wall["reason"] == "no face found" and wall["score"] is None
    assert [path.name for path in (tmp_path / "out").iterdir()] == ["group.png.identified.jpg"]


def test_the_api_takes_text_for_paths_and_one_name_for_a_list(enrolled, orl, pixel_embedder, tmp_path):
    path = str(tmp_path / "x.gallery")
    enroll(str(enrolled[0]), path, str(pixel_embedder), augment="mask")
    assert [match.person for match in Identifier(path).files(f"{orl[0]}/s1/1.pgm", str(tmp_path / "out"))] == ["s1"]
    assert evaluate(path, str(orl[0]))["all"]["probes"] == 12 * 9
    assert generate(f"{orl[0]}/s1/1.pgm", str(tmp_path / "out"))[0]["output"] == "1_mask_0.png"
    remove_people(path, "s12")
    assert len(Identifier(path).gallery.people) == 11


def test_every_kind_of_picture_gives_the_same_match(gallery, portrait):
    identifier, picture = Identifier(gallery), Image.fromarray(portrait)
    forms = [picture, picture.convert("L"), picture.convert("RGBA"), portrait[..., 0], portrait[..., :1]]
    forms += [portrait / 255, portrait.astype(np.float32), portrait.astype(np.uint16) * 257, portrait[..., ::-1]]
    (expected,) = identifier.image(portrait)
    assert expected.person == "s1" and all(identifier.image(form) == [expected] for form in forms)
    for wrong in (portrait.transpose(2, 0, 1), portrait / 127.5 - 1, portrait * np.nan, "face.jpg", None):
        with pytest.raises(FaceguiseError, match="An image"):
            identifier.image(wrong)


def test_a_crop_of_no_face_is_never_embedded_silently(gallery, portrait):
    assert Identifier(gallery, aligned=True).image(np.full_like(portrait, 90)) == []


def test_people_can_be_added_replaced_and_removed(gallery, enrolled, orl, tmp_path):
    rows = len(Gallery.load(gallery).person)
    enroll(enrolled[0], gallery)
    assert len(Gallery.load(gallery).person) == rows
    write_image(tmp_path / "new/s1.png", other := read_image(orl[0] / "s30/1.pgm"))
    enroll(tmp_path / "new", gallery, replace_people=True)
    assert len(Gallery.load(gallery).person) == rows and Identifier(gallery).image(other)[0].person == "s1"
    remove_people(gallery, ["s1"])
    assert "s1" not in Gallery.load(gallery).people and len(Gallery.load(gallery).people) == 11


def test_another_embedder_and_a_file_that_is_no_gallery_are_refused(gallery, enrolled, pixel_embedder):
    with pytest.raises(FaceguiseError, match="another embedder"):
        Identifier(gallery, EmbedderSettings(source=str(pixel_embedder), channels="bgr"))
    with pytest.raises(FaceguiseError, match="is not a gallery"):
        enroll(enrolled[0], enrolled[0] / "s1.pgm", pixel_embedder)


def test_synthetic_masks_in_the_gallery_help_on_masked_probes(gallery, enrolled, orl, pixel_embedder, tmp_path):
    for person in range(1, 13):
        shutil.copytree(orl[0] / f"s{person}", tmp_path / f"plain/s{person}", ignore=shutil.ignore_patterns("1.pgm"))
    faceguise("generate", tmp_path / "plain", "--out", tmp_path / "masked")
    enroll(enrolled[0], tmp_path / "bare", pixel_embedder, augment=[])
    bare, augmented = (evaluate(path, tmp_path / "masked")["all"]["rank1"] for path in (tmp_path / "bare", gallery))
    assert augmented > bare


def test_evaluate_breaks_scores_down_and_leaves_enrolled_photos_out(gallery, orl, browser, tmp_path):
    rows = [f"{orl[0]}/s{person}/{n}.pgm,s{person},<b>{n % 2}" for person in (1, 2, 3, 30) for n in range(1, 6)]
    (tmp_path / "probes.csv").write_text("\n".join(["path,person,camera", *rows]))
    done = faceguise("evaluate", gallery, tmp_path / "probes.csv", "--json", "--report", tmp_path / "report.html")
    scores = json.loads(done.stdout)
    assert (scores["all"]["probes"], scores["all"]["strangers"], len(scores["skipped"])) == (12, 5, 3)
    assert scores["by"]["camera"]["<b>0"]["probes"] == 6
    page = browser.new_page()
    page.goto((tmp_path / "report.html").as_uri())
    assert "camera: <b>1" in page.inner_text("table") and page.locator("img[alt$='curves']").count() == 2


@pytest.mark.parametrize("people", [30, 300])
def test_the_false_accept_rate_holds_per_search_at_any_gallery_size(people):
    rows = np.random.default_rng(0).normal(size=(people + 5000, 64)).astype(np.float32)
    gallery = Gallery(np.arange(people).astype(str).astype(object), np.full(people, "plain", object), rows[:people], {})
    best = gallery.scores(rows[people:]).max(1)
    assert (best > gallery.thresholds(0.01)["plain"]).mean() <= 0.025
    assert 0.1 < (best > gallery.thresholds(0.2)["plain"]).mean() < 0.4


@pytest.mark.slow
def test_an_adapted_embedder_is_registered_and_enrols(photos, enrolled, workspace):
    from facenet_pytorch import InceptionResnetV1

    safetensors.torch.save_file(InceptionResnetV1().state_dict(), workspace / "random.safetensors")
    done = faceguise("adapt", photos, "--embedder", "random.safetensors", "--steps", 2, cwd=workspace)
    assert "faceguise-embedder is champion" in done.stderr
    faceguise(
        "enroll",
        enrolled[0],
        "--out",
        "g",
        "--embedder",
        "models:/faceguise-embedder@champion",
        "--augment",
        "none",
        cwd=workspace,
    )
    shutil.rmtree(workspace / ".faceguise")
    assert Identifier(workspace / "g").embedder.path.read_bytes() == (workspace / "adapted/embedder.onnx").read_bytes()
