import shutil

import pandas as pd
from support import contents, faceguise, git, read_rows, write_video

from faceguise import Identifier, enroll, generate
from faceguise.faces.store import FaceSet
from faceguise.files import file_digest
from faceguise.photos.catalog import scan
from faceguise.photos.images import read_image
from faceguise.photos.provenance import origin_of
from faceguise.recognition.gallery import Gallery
from faceguise.workspace.exports import refuse_to_overwrite


def test_forget_removes_every_image_and_embedding_of_one_person_and_no_other(workspace, pixel_embedder, tmp_path):
    for person in ("s1", "s4"):
        shutil.copytree(workspace / "data" / person, tmp_path / "some" / person)
    enroll(tmp_path / "some", workspace / "people", pixel_embedder, ["mask"])
    generate(tmp_path / "some", workspace / "painted")
    faceguise("export", cwd=workspace)
    stores = [workspace / "work/faces", *workspace.glob("work/pools/*")]
    others = [(faces := FaceSet.open(store))[faces.table.person != "s1"].images() for store in stores]
    secrets = [image.tobytes() for store in stores for image in FaceSet.open(store).where(person="s1").images()]
    heads = pd.read_parquet(stores[0] / "heads.parquet")
    assert len(theirs := heads[heads.id.isin(FaceSet.open(stores[0]).where(person="s1").table.id)])
    secrets += list(theirs.jpeg)
    for gallery in map(Gallery.load, (workspace / "people", workspace / "work/recogniser/gallery.safetensors")):
        secrets += [row.tobytes() for row in gallery.embeddings[gallery.person == "s1"]]
    for pattern in (
        "data/s1/*",
        "painted/s1/*",
        "export/images/*/s1/*/*",
        "work/*/*/kept-*.png",
        "work/**/*.onnx",
        "reports/*.html",
    ):
        assert (found := list(workspace.glob(pattern)))
        secrets += [path.read_bytes() for path in found]
    kept_photos = {
        path: content
        for path, content in contents(workspace / "data").items()
        if "s1" not in path.parts and path.suffix == ".pgm"
    }

    listing = faceguise("forget", "s1", cwd=workspace).stdout
    assert "10 photos" in listing and "version 1 of faceguise-mask" in listing and (workspace / "data/s1").exists()
    assert "DVC remotes" in faceguise("forget", "s1", "--yes", cwd=workspace).stdout

    left = contents(workspace)
    assert [path for path, content in left.items() if any(secret in content for secret in secrets)] == []
    assert kept_photos.items() <= left.items() and set(kept_photos.values()) <= set(
        contents(workspace / ".dvc/cache").values()
    )
    assert all((FaceSet.open(store).images() == images).all() for store, images in zip(stores, others, strict=True))
    assert Gallery.load(workspace / "people").people == ["s4"] and len(list(workspace.glob("painted/s4/*/*"))) == 5
    assert len({photo.person for photo in scan(workspace / "data")}) == 11
    assert "Nothing here holds" in faceguise("forget", "nobody", cwd=workspace, fails=True).stderr


def test_forget_finds_pictures_by_what_they_were_made_from_and_whom_they_name(workspace, gallery, orl, tmp_path):
    for person in ("s1", "s3"):
        faceguise("generate", f"data/{person}", "--out", "painted", cwd=workspace)
        faceguise("identify", gallery, f"data/{person}/2.pgm", "--annotate", "marked", cwd=workspace)
    write_video(tmp_path / "door.mp4", [read_image(orl[0] / "s1/1.pgm")] * 3)
    faceguise("identify", gallery, tmp_path / "door.mp4", "--annotate", "marked", cwd=workspace)
    faceguise("generate", orl[0] / "s30/1.pgm", "--out", "strangers", cwd=workspace)
    faceguise("evaluate", gallery, "data", "--report", "scores.html", cwd=workspace)
    faceguise(
        "enroll",
        "data/photos.csv",
        "--out",
        "everyone",
        "--embedder",
        Identifier(gallery).embedder.path,
        "--augment",
        "none",
        cwd=workspace,
    )
    faceguise("export", "--out", "takeaway", cwd=workspace)
    changed = git("status", "--porcelain", "--untracked-files=all", cwd=workspace).stdout.splitlines()
    assert [line for line in changed if not line.endswith(".gitignore")] == []

    account = faceguise("forget", "s1", "--yes", cwd=workspace).stdout
    removed, remains = account.split("This remains:")
    assert "10 pictures that faceguise made" in removed and "2 pictures" in removed and "strangers" in remains
    theirs = {file_digest(path) for path in (workspace / "data/s3").iterdir()}
    left = [*workspace.glob("painted/*.png"), *workspace.glob("marked/[!.]*")]
    assert len(left) == 11 and all(origin_of(path).source in theirs for path in left)
    assert len(read_rows(workspace / "painted/manifest.csv")) == 10
    assert "s1" not in {row["person"] for row in read_rows(workspace / "takeaway/manifest.csv")}
    refuse_to_overwrite(workspace / "takeaway")


def test_forget_works_once_a_broken_sheet_is_mended(workspace):
    sheet = workspace / "data/photos.csv"
    mended = sheet.read_bytes()
    for content in (mended + b"s1/1.pgm,S1\n", "path,person\nx,Łukasz\n".encode("cp1250"), mended):
        sheet.write_bytes(content)
        faceguise("stage", "code", cwd=workspace)
    assert "10 photos" in faceguise("forget", "s1", "--yes", cwd=workspace).stdout
