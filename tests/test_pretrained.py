"""Fetching and reading pretrained weights, some of which come in PyTorch's format from before 1.6."""

import hashlib
import sys
import zipfile

import pytest
import torch
from facenet_pytorch import InceptionResnetV1
from support import free_port, started

from faceguise import FaceguiseError
from faceguise.core.pretrained import DETECTORS, Pretrained
from faceguise.faces import detector, mtcnn
from faceguise.recognition import facenet


class Payload:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


@pytest.fixture(autouse=True)
def strict_torch(monkeypatch, tmp_path):
    """Every PyTorch refuses what 2.16 refuses, and has an empty cache."""

    def load(file, *arguments, weights_only=True, original=torch.load):
        if weights_only and not zipfile.is_zipfile(file):
            raise RuntimeError("not in the zipfile format")
        return original(file, *arguments, weights_only=weights_only)

    monkeypatch.setattr(torch, "load", load)
    monkeypatch.setenv("FACEGUISE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def served(tmp_path):
    """Publishes a file in `tmp_path` on a loopback server."""
    port = free_port()

    def publish(name, content, file=None):
        url = f"http://127.0.0.1:{port}/{name}"
        return Pretrained(file or name, url, hashlib.sha256(content).hexdigest(), "research only")

    with started(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port, port=port, cwd=tmp_path):
        yield publish


def test_mtcnn_is_converted_on_first_use(portrait, tmp_path):
    mtcnn._network.cache_clear()
    assert len(mtcnn.Mtcnn().find(portrait, 24)) == 1 and len(list((tmp_path / "cache").glob("*.onnx"))) == 3


def test_a_file_is_taken_out_of_its_archive_and_its_terms_are_said_once(served, tmp_path, capsys):
    with zipfile.ZipFile(tmp_path / "pack.zip", "w") as archive:
        archive.writestr("pack/model.onnx", "weights")
        archive.writestr("pack/other.onnx", "others")
    wanted = served("pack.zip", b"weights", "model.onnx")
    assert wanted.fetch().read_bytes() == b"weights" and "research only" in capsys.readouterr().err
    (tmp_path / "pack.zip").unlink()
    assert wanted.fetch() == tmp_path / "cache/model.onnx" and not capsys.readouterr().err


def test_a_cut_off_download_leaves_nothing_and_a_damaged_cache_is_mended(served, tmp_path):
    wanted = served("model.onnx", b"weights")
    (tmp_path / "model.onnx").write_text("wei")
    with pytest.raises(FaceguiseError, match=r"another checksum.*FACEGUISE_MODELS"):
        wanted.fetch()
    assert not list(tmp_path.glob("cache/*"))
    (tmp_path / "model.onnx").write_text("weights")
    wanted.fetch().write_text("wei")
    assert wanted.fetch().read_text() == "weights"


def test_the_users_folder_comes_first_and_is_checked(served, tmp_path, monkeypatch):
    wanted = served("absent.onnx", b"weights", "model.onnx")
    monkeypatch.setenv("FACEGUISE_MODELS", str(tmp_path))
    (tmp_path / "model.onnx").write_text("weights")
    assert wanted.fetch() == tmp_path / "model.onnx"
    (tmp_path / "model.onnx").write_text("others")
    with pytest.raises(FaceguiseError, match="is not the published file"):
        wanted.fetch()


def test_mtcnn_stands_in_for_the_default_detector_but_not_for_a_chosen_one(served, monkeypatch, capsys):
    monkeypatch.setitem(DETECTORS, "yunet", served("absent.onnx", b""))
    monkeypatch.delenv("FACEGUISE_DETECTOR")
    detector._named.cache_clear()
    assert detector._default.__wrapped__(None).name == "mtcnn" and "found by MTCNN" in capsys.readouterr().err
    with pytest.raises(FaceguiseError, match="could not be downloaded"):
        detector.load_detector("YuNet")


def test_facenets_published_weights_are_read(served, monkeypatch, tmp_path):
    published, path = InceptionResnetV1(classify=True, num_classes=3), tmp_path / "weights.pt"
    torch.save(published.state_dict(), path, _use_new_zipfile_serialization=False)
    monkeypatch.setattr(facenet, "FACENET_WEIGHTS", served(path.name, path.read_bytes()))
    assert torch.equal(facenet.load_facenet(None).last_linear.weight, published.last_linear.weight)


def test_another_file_in_their_place_is_never_unpickled(served, monkeypatch, tmp_path):
    torch.save(Payload(tmp_path / "ran"), tmp_path / "weights.pt")
    monkeypatch.setattr(facenet, "FACENET_WEIGHTS", served("weights.pt", b"the real ones"))
    with pytest.raises(FaceguiseError, match="another checksum"):
        facenet.load_facenet(None)
    monkeypatch.setenv("FACEGUISE_MODELS", str(tmp_path))
    with pytest.raises(FaceguiseError, match="is not the published file"):
        facenet.load_facenet(None)
    assert not (tmp_path / "ran").exists()


def test_a_users_weights_file_is_never_unpickled(tmp_path):
    torch.save(Payload(tmp_path / "ran"), tmp_path / "weights.pt")
    with pytest.raises(FaceguiseError, match="does not hold FaceNet weights"):
        facenet.load_facenet(tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()
