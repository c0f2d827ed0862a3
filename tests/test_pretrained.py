"""Reading pretrained weights, some of which come in PyTorch's format from before 1.6."""

import hashlib
import sys
import zipfile

import pytest
import torch
from facenet_pytorch import InceptionResnetV1
from support import free_port, started

from faceguise import FaceguiseError
from faceguise.faces import detector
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
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("FACEGUISE_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def served(monkeypatch, tmp_path):
    """The file that FaceNet's download fetches."""
    port = free_port()
    monkeypatch.setattr(facenet, "VGGFACE2_URL", f"http://127.0.0.1:{port}/weights.pt")
    with started(sys.executable, "-m", "http.server", "--bind", "127.0.0.1", port, port=port, cwd=tmp_path):
        yield tmp_path / "weights.pt"


def test_the_detector_is_converted_on_first_use(portrait, tmp_path):
    detector._network.cache_clear()
    assert len(detector.Detector().faces(portrait)) == 1 and len(list((tmp_path / "cache").glob("*.onnx"))) == 3


def test_the_published_weights_are_downloaded_once(served, monkeypatch):
    published = InceptionResnetV1(classify=True, num_classes=3)
    torch.save(published.state_dict(), served, _use_new_zipfile_serialization=False)
    monkeypatch.setattr(facenet, "VGGFACE2_SHA256", hashlib.sha256(served.read_bytes()).hexdigest())
    facenet.load_facenet(None)
    served.unlink()
    assert torch.equal(facenet.load_facenet(None).last_linear.weight, published.last_linear.weight)


def test_another_file_in_their_place_is_never_unpickled(served, tmp_path):
    torch.save(Payload(tmp_path / "ran"), served)
    with pytest.raises(FaceguiseError, match=r"could not be downloaded .*invalid hash"):
        facenet.load_facenet(None)
    served.rename(tmp_path / "torch/checkpoints/weights.pt")
    with pytest.raises(FaceguiseError, match="is not the published file"):
        facenet.load_facenet(None)
    assert not (tmp_path / "ran").exists()


def test_a_users_weights_file_is_never_unpickled(tmp_path):
    torch.save(Payload(tmp_path / "ran"), tmp_path / "weights.pt")
    with pytest.raises(FaceguiseError, match="does not hold FaceNet weights"):
        facenet.load_facenet(tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()
