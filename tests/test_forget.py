import shutil

from support import faceguise

from faceguise import enroll, generate
from faceguise.faces.store import FaceSet
from faceguise.photos.catalog import scan
from faceguise.recognition.gallery import Gallery


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_forget_removes_every_image_and_embedding_of_one_person_and_no_other(workspace, pixel_embedder, tmp_path):
    for person in ("s1", "s4"):
        shutil.copytree(workspace / "data" / person, tmp_path / "some" / person)
    enroll(tmp_path / "some", workspace / "people", pixel_embedder, ["mask"])
    generate(tmp_path / "some", workspace / "painted")
    faceguise("export", cwd=workspace)
    stores = [workspace / "work/faces", *workspace.glob("work/pools/*")]
    others = [(faces := FaceSet.open(store))[faces.table.person != "s1"].images() for store in stores]
    secrets = [image.tobytes() for store in stores for image in FaceSet.open(store).where(person="s1").images()]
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
