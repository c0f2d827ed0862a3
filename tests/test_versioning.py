"""`data/` under DVC's commands: it follows the version, and keeps what the user has put there."""

import re
import shutil

import pytest
from support import dvc, faceguise, git

from faceguise.errors import FaceguiseError
from faceguise.workspace.creation import create_workspace
from faceguise.workspace.layout import Workspace
from faceguise.workspace.versioning import synchronise, version_of

FIRST = {"ann/1.jpg": "ann", "bo/1.jpg": "bo", "photos.csv": "first"}
SECOND = {"ann/1.jpg": "ann", "cy/1.jpg": "cy", "photos.csv": "second"}


def held(workspace):
    files = (path for path in workspace.data.rglob("*") if path.is_file())
    return {path.relative_to(workspace.data).as_posix(): path.read_text() for path in files}


def put(workspace, files):
    for name, text in files.items():
        (workspace.data / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace.data / name).write_text(text)


def go_to(workspace, revision):
    git("checkout", revision, "--", "data.dvc", cwd=workspace.root)
    synchronise(workspace)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    workspace = create_workspace(tmp_path_factory.mktemp("history"))
    (workspace.root / "dvc.yaml").write_text("stages:\n  code: {cmd: faceguise stage code}\n")
    for files in (FIRST, SECOND):
        shutil.rmtree(workspace.data / "bo", ignore_errors=True)
        put(workspace, files)
        synchronise(workspace)
        git("add", "--all", cwd=workspace.root)
        git("commit", "--message", "Change the photos", cwd=workspace.root)
    return workspace.root


@pytest.fixture
def versioned(history, tmp_path):
    return Workspace(shutil.copytree(history, tmp_path / "copy"))


@pytest.mark.parametrize("command", ["exp apply HEAD", "checkout --force", "pull --force"])
def test_a_dropped_photo_and_an_edited_sheet_survive(command, versioned, tmp_path):
    dvc("remote", "add", "--local", "--default", "storage", tmp_path, cwd=versioned.root)
    own = {"ann/new.jpg": "new", "photos.csv": "edited"}
    put(versioned, own)
    dvc(*command.split(), cwd=versioned.root)
    assert held(versioned) == SECOND | own


def test_data_follows_the_version_both_ways_and_keeps_the_users_changes(versioned):
    put(versioned, {"di/1.jpg": "dropped"})
    go_to(versioned, "HEAD~")
    assert held(versioned) == FIRST | {"di/1.jpg": "dropped"} and not (versioned.data / "cy").exists()
    (versioned.data / "ann/1.jpg").unlink()
    put(versioned, {"bo/1.jpg": "edited"})
    go_to(versioned, "HEAD")
    assert held(versioned) == {"bo/1.jpg": "edited", "cy/1.jpg": "cy", "photos.csv": "second"}


def test_photos_that_an_older_version_takes_out_can_be_had_back(versioned, capsys):
    put(versioned, {"di/1.jpg": "never committed to git"})
    synchronise(versioned)
    go_to(versioned, "HEAD")
    assert held(versioned) == SECOND
    earlier = re.search(r"\w+\.dir", capsys.readouterr().err)[0]
    versioned.data_pointer.write_text(versioned.data_pointer.read_text().replace(version_of(versioned), earlier))
    synchronise(versioned)
    assert held(versioned) == SECOND | {"di/1.jpg": "never committed to git"}


def test_a_file_changed_on_both_sides_is_refused_until_it_is_moved_away(versioned):
    put(versioned, {"photos.csv": "mine"})
    with pytest.raises(FaceguiseError, match=r"data/photos\.csv was changed here"):
        go_to(versioned, "HEAD~")
    assert held(versioned) == SECOND | {"photos.csv": "mine"}
    (versioned.data / "photos.csv").unlink()
    synchronise(versioned)
    assert held(versioned) == FIRST


def test_a_deleted_folder_comes_back(versioned):
    before = version_of(versioned)
    shutil.rmtree(versioned.data)
    synchronise(versioned)
    assert held(versioned) == SECOND and version_of(versioned) == before


def test_no_file_is_taken_out_that_the_cache_could_not_give_back(versioned):
    put(versioned, {"ann/.DS_Store": "ignored by DVC"})
    synchronise(versioned)
    next(path for path in versioned.root.glob(".dvc/cache/files/md5/*/*") if path.read_text() == "cy").unlink()
    with pytest.raises(FaceguiseError, match="unsaved files"):
        go_to(versioned, "HEAD~")
    assert held(versioned) == SECOND | {"ann/.DS_Store": "ignored by DVC"}
    (versioned.data / "cy/1.jpg").unlink()
    synchronise(versioned)
    assert held(versioned) == FIRST | {"ann/.DS_Store": "ignored by DVC"}


def test_a_clone_that_has_not_pulled_is_told_to_and_does_not_run_the_demo(history, tmp_path):
    git("clone", history, tmp_path / "clone")
    assert "dvc pull data.dvc" in dvc("repro", cwd=tmp_path / "clone", fails=True).stderr


def test_a_clone_of_the_demo_has_nothing_to_pull(tmp_path):
    synchronise(demo := create_workspace(tmp_path / "demo"))
    clone = create_workspace(tmp_path / "clone")
    shutil.copyfile(demo.data_pointer, clone.data_pointer)
    synchronise(clone)
    assert clone.data.is_dir() and version_of(clone) == version_of(demo)


def test_a_pointer_to_data_itself_is_migrated(versioned):
    versioned.data_pointer.unlink()
    dvc("add", "data", cwd=versioned.root)
    before = version_of(versioned)
    synchronise(versioned)
    dvc("checkout", cwd=versioned.root)
    assert held(versioned) == SECOND and version_of(versioned) == before
    assert "path: .data-snapshot" in versioned.data_pointer.read_text()


@pytest.mark.slow
@pytest.mark.parametrize("where", [[], ["--temp"]])
def test_an_experiment_uses_a_dropped_photo_and_applying_it_keeps_a_later_one(where, workspace, orl):
    shutil.copyfile(orl[0] / "s9/1.pgm", workspace / "data/s1/early.pgm")
    assert "Prepared 121 files" in dvc("exp", "run", "prepare", "--name", "trial", *where, cwd=workspace).stderr
    shutil.copyfile(orl[0] / "s9/2.pgm", workspace / "data/s1/late.pgm")
    dvc("exp", "apply", "trial", cwd=workspace)
    assert "Prepared 122 files" in dvc("repro", "prepare", cwd=workspace).stderr


@pytest.mark.slow
def test_forget_reaches_photos_that_were_pulled_but_are_not_yet_in_data(workspace):
    shutil.rmtree(workspace / "data")
    assert "10 photos" in faceguise("forget", "s1", "--yes", cwd=workspace).stdout
    assert not (workspace / ".data-snapshot/s1").exists() and len(list((workspace / "data/s2").rglob("*.pgm"))) == 10
