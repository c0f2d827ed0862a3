import pickle

import numpy as np
import pytest
import torch
from PIL import Image

from faceguise import FaceguiseError, RandomVariant
from faceguise.faces.detector import load_detector
from faceguise.faces.geometry import cut
from faceguise.photos.images import resize


def test_the_transform_takes_every_picture_type_and_follows_the_torch_seed(portrait):
    transform, face = pickle.loads(pickle.dumps(RandomVariant(["mask", "sunglasses"], p=1))), resize(portrait, 112)
    results = []
    for picture in (face, Image.fromarray(face), torch.tensor(face).permute(2, 0, 1) / 255):
        torch.manual_seed(0)
        results.append(transform(picture))
    assert (results[0] != face).any() and (np.asarray(results[1]) == results[0]).all()
    assert ((results[2] * 255).round().permute(1, 2, 0).numpy() == results[0]).all()
    assert RandomVariant(p=0)(face) is face
    with pytest.raises(FaceguiseError, match="before Normalize"):
        transform(torch.randn(3, 32, 32))


def test_a_call_with_keywords_returns_them_all(portrait):
    transform, face, labels = RandomVariant(p=1), resize(portrait, 112), np.ones((112, 112))
    torch.manual_seed(0)
    targets = transform(image=face, mask=labels)
    torch.manual_seed(0)
    assert (targets["image"] == transform(face)).all() and targets["mask"] is labels
    with pytest.raises(FaceguiseError, match="image="):
        transform(img=face)


def test_sunglasses_follow_the_eyes_of_a_tilted_face(portrait):
    face = load_detector().main_face(portrait)
    tilt = np.array([[0.95, -0.3], [0.3, 0.95]])
    frame = face.frame("box")
    frame = np.column_stack([axes := frame[:, :2] @ tilt, frame @ [0.5, 0.6, 1] - axes.sum(1) / 2])
    crop, eyes = cut(portrait, frame, 112), 112 * face.landmarks_in(frame)[:2]

    def miss(**options):
        torch.manual_seed(0)
        darkened = crop[..., 0].astype(int) - RandomVariant("sunglasses", 1, **options)(crop)[..., 0] > 40
        return np.linalg.norm(np.argwhere(darkened).mean(0)[::-1] - eyes.mean(0))

    assert miss() < 7 < 12 < miss(follow_pose=False)


def test_each_worker_of_a_data_loader_paints_its_own(portrait):
    loader = torch.utils.data.DataLoader(
        [resize(portrait, 64)] * 4, None, num_workers=2, collate_fn=RandomVariant(p=1), multiprocessing_context="spawn"
    )
    assert len({painted.tobytes() for painted in loader}) == 4
