import io
import shutil
import tarfile
import zipfile

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import contents, import_photos, read_rows

from faceguise.errors import FaceguiseError
from faceguise.files import safe_name
from faceguise.photos.catalog import read_photos_csv, scan
from faceguise.photos.images import encode_image
from faceguise.photos.sheets import read_sheet, write_sheet

CLEAN = "path,person,variant\na.jpg,007,plain\nb c.jpg,NA,mask\nd/é.jpg,Zoë Müller,glasses+mask\n"
SAVED_AS = {
    "semicolons": CLEAN.replace(",", ";").encode(),
    "tabs in UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "Windows-1252": CLEAN.encode("cp1252"),
    "a title and empty rows": ("Our photos\n\n" + CLEAN.replace("\n", "\n,,\n")).encode(),
    "capitals and spaces": CLEAN.replace("path,person", "Path, PERSON ")
    .replace("glasses+mask", "Mask + Glasses")
    .encode(),
    "backslashes": CLEAN.replace("/", "\\").encode(),
}


def zipped(folder):
    return folder.parent / shutil.make_archive(folder, "zip", folder)


def labels(photos):
    return sorted((photo.person, photo.variant) for photo in photos if not photo.skipped)


def make_files(root, names, image):
    for number, name in enumerate(names):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(encode_image(image[number:]))
    return root


@pytest.mark.parametrize("form", SAVED_AS)
def test_sheets_read_the_same_however_they_were_saved(form, tmp_path):
    (tmp_path / "photos.csv").write_bytes(SAVED_AS[form])
    assert [(photo.source, photo.person, photo.variant) for photo in read_photos_csv(tmp_path / "photos.csv")] == [
        ("a.jpg", "007", "plain"),
        ("b c.jpg", "NA", "mask"),
        ("d/é.jpg", "Zoë Müller", "glasses+mask"),
    ]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("path,person,role\na.jpg,x,teacher", "line 2: role"),
        ("path,person\na.jpg,Ann\nb.jpg,ann", "letter case"),
        ("path,person\na.jpg,Smith, Ann", "Quote values"),
        ("path,person,left,top,right,bottom\na.jpg,x,50,50,20,20", "not width and height"),
        ("photo,who\na.jpg,x", "no header row"),
    ],
)
def test_an_ambiguous_sheet_names_the_cause(content, cause, tmp_path):
    (tmp_path / "photos.csv").write_text(content)
    with pytest.raises(FaceguiseError, match=cause):
        read_photos_csv(tmp_path / "photos.csv")


@given(st.text(st.sampled_from("=+-@'\",;aé1"), min_size=1, max_size=8))
def test_written_cells_are_never_formulas_and_read_back_whole(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "sheet.csv"
    write_sheet(path, ["path", "person"], [{"path": "a.jpg", "person": text}])
    cell = read_rows(path)[0]["person"]
    assert cell[0] not in "=+-@" or cell[1:].isdigit()
    assert read_sheet(path, "path", {})[0][1]["person"] == text


@given(st.text(min_size=1))
def test_any_name_makes_one_visible_path_component(name):
    assert not set(safe_name(name)) & set("/\\\0") and safe_name(name)[0] not in "._"


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (
            ["Ann B./1.JPG", "Ann B./Mask/1.png", "_examples/cap/x", "李/a.jpg"],
            {},
            [("", "cap"), ("Ann B.", "mask"), ("Ann B.", "plain"), ("李", "plain")],
        ),
        (["007.jpg", "J. R. Smith.jpeg"], {}, [("007", "plain"), ("J. R. Smith", "plain")]),
        (["ann_cap_1.jpg", "odd.jpg"], {"pattern": "{person}_{variant}_*.jpg"}, [("ann", "cap")]),
        (
            ["f/an/an_up_sad_sunglasses.pgm", "f/an/an_up_sad_open.pgm", "f/an/an_up_sad_open_2.pgm"],
            {},
            [("an", "plain"), ("an", "sunglasses")],
        ),
        (["neutral_front/001_03.jpg", "smiling_front/001_08.jpg"], {}, [("001", "plain"), ("001", "smile")]),
        (
            ["y/yaleB01_P00A+000E+00.pgm", "y/yaleB01_P00A-070E+00.pgm"],
            {},
            [("yaleB01", "light-far-left"), ("yaleB01", "plain")],
        ),
        (["lfw/Al_Gore/Al_Gore_0001.jpg"], {}, [("Al_Gore", "plain")]),
    ],
)
def test_layouts_give_the_right_labels(names, options, expected, portrait, tmp_path):
    rows = import_photos(make_files(tmp_path / "in", names, portrait), tmp_path / "data", **options)
    assert len(rows) == len(names)
    assert labels(scan(tmp_path / "data")) == expected


def test_mfr2_takes_masks_from_its_label_file(portrait, tmp_path):
    source = make_files(tmp_path / "in", ["Al/Al_0001.png", "Al/Al_0002.png"], portrait)
    (source / "mfr2_labels.txt").write_text("Al, 1, no-mask\nAl, 2, cloth\n")
    import_photos(source, tmp_path / "data")
    assert labels(scan(tmp_path / "data")) == [("Al", "mask"), ("Al", "plain")]


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_archives_import_once_with_a_reason_for_all_clutter(kind, portrait, tmp_path):
    source = make_files(
        tmp_path / "in" / "wrapper", ["a/1.jpg", "a/1.png", "b/1.jpg", "a/._1.jpg", "Thumbs.db"], portrait
    )
    (source / "b" / "notes.txt").write_text("hello")
    archive = tmp_path / shutil.make_archive(tmp_path / "photos", kind, source.parent)
    for _ in range(2):
        rows = import_photos(archive, tmp_path / "data")
    assert sorted(row.source for row in rows if row.skipped) == ["Thumbs.db", "a/._1.jpg", "b/notes.txt"]
    assert labels(scan(tmp_path / "data")) == [("a", "plain"), ("a", "plain"), ("b", "plain")]


def test_a_new_photo_never_overwrites_one_of_the_same_name(portrait, tmp_path):
    for image in (portrait, portrait[::-1]):
        import_photos(make_files(tmp_path / "in", ["a/1.jpg"], image), tmp_path / "data")
    assert len(scan(tmp_path / "data")) == 2


def test_nothing_is_written_outside_the_target(portrait, tmp_path):
    with tarfile.open(tmp_path / "bad.tar", "w") as tar:
        tar.addfile(tarfile.TarInfo(f"../../{tmp_path}/escaped.jpg"), io.BytesIO())
    with pytest.raises(FaceguiseError, match="points outside"):
        import_photos(tmp_path / "bad.tar", tmp_path / "data")
    source = make_files(tmp_path / "in", ["a.jpg"], portrait)
    (source / "photos.csv").write_text("path,person,variant\na.jpg,../escaped,/mask\n")
    import_photos(source, tmp_path / "data")
    assert not list(tmp_path.glob("escaped*"))
    assert labels(scan(tmp_path / "data")) == [("../escaped", "/mask")]


def test_an_archive_that_grows_too_much_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a/1.jpg", bytes(2**27))
    with pytest.raises(FaceguiseError, match="limit"):
        import_photos(tmp_path / "bomb.zip", tmp_path / "data")


@pytest.mark.parametrize(
    ("names", "options", "expected"),
    [
        (["Ada/IMG_1.jpg", "Ada/IMG_2.jpg", "Ada/mask/IMG_3.png"], {}, ["Ada mask", "Ada plain", "Ada plain"]),
        (["Ada/DSC01.jpg", "Ada/20240131_101500.jpg"], {}, ["Ada plain", "Ada plain"]),
        (["Ada/ada1.jpg", "Ada/Ada at home.jpg"], {}, ["Ada plain", "Ada plain"]),
        (["Ada/1.jpg", "Ada/2.jpg"], {"format": "one-person"}, ["Ada plain", "Ada plain"]),
        (["staff/1.jpg", "staff/2.jpg"], {"format": "folders"}, ["1 plain", "2 plain"]),
        (["staff/Ada.jpg", "staff/Bo.jpg"], {}, ["Ada plain", "Bo plain"]),
        (["staff/Ada/IMG_1.jpg"], {}, ["Ada plain"]),
        (["_examples/cap/1.jpg"], {}, [" cap"]),
        (["Ada/x.jpg", "Ada/y.jpg"], {"pattern": "{person}/*.jpg"}, ["Ada plain", "Ada plain"]),
    ],
)
def test_an_archives_only_folder_may_be_a_person_or_a_wrapper(names, options, expected, portrait, tmp_path):
    import_photos(zipped(make_files(tmp_path / "in", names, portrait)), tmp_path / "data", **options)
    assert list(map(" ".join, labels(scan(tmp_path / "data")))) == expected


@pytest.mark.parametrize(
    "names",
    [
        ["Ada/1.jpg", "Ada/2.jpg"],
        ["Ada/front.jpg", "Ada/left_side.jpg"],
        ["Ada/IMG_1.jpg", "Ada/cap/1.jpg", "Ada/wig/1.jpg"],
    ],
)
def test_an_archive_that_could_be_either_is_refused(names, portrait, tmp_path):
    with pytest.raises(FaceguiseError, match="one person or hold several"):
        import_photos(zipped(make_files(tmp_path / "in", names, portrait)), tmp_path / "data")


def test_one_persons_folder_gives_nobody_a_cameras_name(portrait, tmp_path):
    folder = make_files(tmp_path / "Ada", ["IMG_1.jpg", "mask/2.jpg"], portrait)
    assert labels(scan(folder)) == []
    with pytest.raises(FaceguiseError, match="--format one-person"):
        import_photos(folder, tmp_path / "data")
    import_photos(folder, tmp_path / "data", format="one-person")
    assert labels(scan(tmp_path / "data")) == [("Ada", "mask"), ("Ada", "plain")]


def test_names_in_a_zip_without_the_utf8_flag(portrait, tmp_path):
    archive = zipped(make_files(tmp_path / "in", ["Jos__/1.jpg", "Bo/1.jpg"], portrait))
    content = archive.read_bytes()
    archive.write_bytes(content.replace(b"Jos__", "Josés".encode("cp850")))
    with pytest.raises(FaceguiseError, match="encoding is ambiguous"):
        import_photos(archive, tmp_path / "data")
    archive.write_bytes(content.replace(b"Jos__", "José".encode()))
    import_photos(archive, tmp_path / "data")
    assert labels(scan(tmp_path / "data")) == [("Bo", "plain"), ("José", "plain")]


@pytest.mark.parametrize(("name", "encoding"), [("Łukasz", "cp1250"), ("Dvořák", "cp1250"), ("Анна", "cp1251")])
def test_a_sheet_in_another_windows_encoding_is_never_misread(name, encoding, tmp_path):
    (tmp_path / "photos.csv").write_bytes(f"path,person\na.jpg,{name}\n".encode(encoding))
    with pytest.raises(FaceguiseError, match="Save it as UTF-8"):
        read_photos_csv(tmp_path / "photos.csv")


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("Ada,plain,,,,", "Bo,plain,,,,"),
        ("Ada,plain,,,,", "Ada,mask,,,,"),
        (",mask,,,,", "Ada,mask,,,,"),
        ("Ada,plain,1,1,50,50", "Ada,plain,9,9,60,60"),
        ("Ada,plain,1,1,50,50", "Bo,plain,1,1,50,50"),
    ],
)
def test_importing_a_corrected_label_replaces_the_old_one(first, second, portrait, tmp_path):
    source = make_files(tmp_path / "in", ["a.jpg", "b.jpg"], portrait)
    for row in (first, second):
        (source / "photos.csv").write_text(f"path,person,variant,left,top,right,bottom\na.jpg,{row}\nb.jpg,Cy\n")
        wanted = import_photos(source, tmp_path / "data")
    found = scan(tmp_path / "data")
    assert len(found) == 2 and {(p.person, p.variant, p.box) for p in found} == {
        (p.person, p.variant, p.box) for p in wanted
    }


def test_a_second_face_in_a_group_photo_replaces_nothing(portrait, tmp_path):
    source = make_files(tmp_path / "in", ["a.jpg"], portrait)
    for row in ("Ada,1,1,40,40", "Bo,50,1,90,40"):
        (source / "photos.csv").write_text(f"path,person,left,top,right,bottom\na.jpg,{row}\n")
        import_photos(source, tmp_path / "data")
    assert labels(scan(tmp_path / "data")) == [("Ada", "plain"), ("Bo", "plain")]


def test_emptying_a_cell_takes_back_what_it_said(portrait, tmp_path):
    source = make_files(tmp_path / "in", ["a.jpg"], portrait)
    for row in ("donor,1,1,40,40", ",,,,"):
        (source / "photos.csv").write_text(f"path,person,role,left,top,right,bottom\na.jpg,Ada,{row}\n")
        import_photos(source, tmp_path / "data")
    assert [(photo.role, photo.box) for photo in scan(tmp_path / "data")] == [("", None)]


def test_importing_the_folders_again_keeps_what_the_sheet_said(portrait, tmp_path):
    source = make_files(tmp_path / "in", ["Ada/1.jpg"], portrait)
    (tmp_path / "sheet.csv").write_text("path,person,role,camera\nAda/1.jpg,Ada,donor,door\n")
    import_photos(source, tmp_path / "data", sheet=tmp_path / "sheet.csv")
    import_photos(source, tmp_path / "data")
    assert [(photo.role, photo.columns) for photo in scan(tmp_path / "data")] == [("donor", {"camera": "door"})]


@pytest.mark.parametrize(("row", "cause"), [("ada,", "letter case"), ("Ada,enrolled", "one role")])
def test_a_refused_import_changes_nothing(row, cause, portrait, tmp_path):
    source = make_files(tmp_path / "in", ["1.jpg", "2.jpg", "3.jpg"], portrait)
    (source / "photos.csv").write_text("path,person,role\n1.jpg,Ada,donor\n2.jpg,Bo,\n")
    import_photos(source, tmp_path / "data")
    before = contents(tmp_path / "data")
    (source / "photos.csv").write_text(f"path,person,role\n2.jpg,Cy,\n3.jpg,{row}\n")
    with pytest.raises(FaceguiseError, match=cause):
        import_photos(source, tmp_path / "data")
    assert contents(tmp_path / "data") == before and not (tmp_path / "data/Cy").exists()
