import itertools
import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
from PIL import Image
from support import faceguise

from faceguise import EmbedderSettings, FaceguiseError, Identifier, audit, enroll, evaluate, generate, remove_people
from faceguise.api.enrolment import embed_photos
from faceguise.api.evaluation import score_gallery
from faceguise.faces.detector import load_detector
from faceguise.photos.catalog import Photo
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


def test_masked_probes_are_matched_with_the_gallerys_synthetic_masks(gallery, enrolled, tmp_path):
    faceguise("generate", enrolled[0], "--out", tmp_path / "masked")
    identifier, nearest = Identifier(gallery), []
    for folder, pattern in ((enrolled[0], "*.pgm"), (tmp_path / "masked", "*.png")):
        rows = embed_photos([Photo(path, "") for path in folder.glob(pattern)], identifier.embedder, load_detector())
        nearest.append(identifier.gallery.search(np.stack(rows))[1])
    assert set(nearest[0]) == {"plain"} and (nearest[1] == "mask").mean() > 0.4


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
    assert re.search(r"of 12 photos of enrolled people.*Of 5 photos of strangers", page.inner_text(".advice"), re.S)


def test_confusions_are_the_photos_that_were_given_a_wrong_name():
    people = np.eye(8, dtype=np.float32)
    gallery = Gallery.of(["ann", "bob"], ["plain"] * 2, people[:2])
    shown = [("ann", 0.9, 0), ("ann", 0.8, 1), ("ann", 0.2, 1), ("eve", 0.9, 1), ("eve", 0.2, 0)]
    photos = [Photo(Path(f"{row}.jpg"), f"{row}.jpg", person) for row, (person, _, _) in enumerate(shown)]
    embeddings = [score * people[like] + (1 - score**2) ** 0.5 * people[7] for _, score, like in shown]
    confusions = score_gallery(gallery, photos, embeddings)["confusions"]
    assert [(found["source"], found["own_score"]) for found in confusions] == [("3.jpg", None), ("1.jpg", 0)]


@pytest.fixture(scope="module")
def mfr2(orl, tmp_path_factory):
    """Six people in MFR2's layout. Their third and fourth photos are masked."""
    folder, labels = tmp_path_factory.mktemp("mfr2"), []
    for person, number in itertools.product(["s1", "s2", "s3", "s4", "s5", "s6"], range(1, 5)):
        image = read_image(orl[0] / f"{person}/{number}.pgm")
        image[70:] = 200 if number > 2 else image[70:]
        write_image(folder / f"{person}/{person}_{number:04}.png", image)
        labels.append(f"{person}, {number}, {'cloth' if number > 2 else 'no-mask'}")
    (folder / "mfr2_labels.txt").write_text("\n".join(labels))
    (folder / "pairs.txt").write_text("s1 1 2\ns2 1 2\ns1 1 s2 1\ns3 1 s4 2\n" * 5)
    return folder


def test_every_command_reads_the_layouts_and_archives_of_import(mfr2, pixel_embedder, tmp_path):
    archive = shutil.make_archive(tmp_path / "mfr2", "zip", mfr2)
    done = faceguise("enroll", archive, "--out", tmp_path / "g", "--embedder", pixel_embedder, "--augment", "none")
    enrolled = Gallery.load(tmp_path / "g")
    assert len(enrolled.people) == 6 and (enrolled.variant == "mask").mean() == 0.5
    assert "Not enrolled" not in done.stderr and "found by mtcnn" in done.stderr
    enroll(mfr2 / "s1/s1_0001.png", tmp_path / "one", pixel_embedder)
    assert evaluate(tmp_path / "one", archive)["by"]["variant"]["mask"]["strangers"] == 12
    done = faceguise("pairs", mfr2 / "pairs.txt", archive, "--embedder", pixel_embedder)
    assert json.loads(done.stdout)["pairs"] == 20


def test_an_audit_compares_embedders_in_pairs_on_the_real_variants(mfr2, pixel_embedder, tmp_path):
    twin = shutil.copy(pixel_embedder, tmp_path / "twin.onnx")
    options = "--embedder", pixel_embedder, "--embedder", twin
    alone, ours, twin_alone, twin_ours = json.loads(faceguise("audit", mfr2, *options, "--json").stdout)
    assert {(row["variant"], row["probes"]) for row in (alone, ours, twin_ours)} == {("mask", 12)}
    assert "gain" not in alone and twin_alone["gain"]["low"] < twin_alone["gain"]["mean"] == 0
    assert ours["gain"]["mean"] == pytest.approx(ours["rank1"] - alone["rank1"])
    table = faceguise("audit", mfr2, *options, "--per-person", 1).stdout.splitlines()
    assert len(table) == 9 and "twin.onnx, with our gallery" in table[-1] and table[-1].startswith("plain")


def test_an_audit_with_nothing_to_probe_says_what_it_needs(enrolled, pixel_embedder):
    with pytest.raises(FaceguiseError, match="real variants"):
        audit(enrolled[0], [pixel_embedder])


def test_strangers_are_added_without_enrolled_people_and_a_second_name_is_reported(gallery, orl, tmp_path):
    shutil.copytree(orl[0] / "s30", tmp_path / "strangers")
    shutil.copyfile(orl[0] / "s1/1.pgm", tmp_path / "strangers/twin.pgm")
    assert "1 skipped" in faceguise("enroll", "--out", gallery, "--strangers", tmp_path / "strangers").stderr
    assert not any(match.person for match in Identifier(gallery).files(orl[0] / "s30"))
    assert "s1 and twin seem" in faceguise("enroll", tmp_path / "strangers/twin.pgm", "--out", gallery).stderr
    assert len(Gallery.load(gallery).strangers) == 10 and max(Identifier(gallery).thresholds.values()) < 1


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
