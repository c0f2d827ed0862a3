import numpy as np
import torch

from faceguise.faces.store import FaceSet
from faceguise.synthesis.method import OnPixels
from faceguise.synthesis.methods.composite import Composite
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.loop import Run, fit


def test_a_light_from_the_left_is_never_painted_from_the_right(split):
    plain = split.training.where(variant="plain")
    donors = plain.where(role="donor")
    lit = (donors.images() * np.linspace(1, 0.1, plain.size)[:, None]).astype(np.uint8)
    data = TrainingData(FaceSet.join([plain, FaceSet.of(lit, donors.table.assign(variant="side-light"))]))
    (model,) = Composite(steps=80, width=8).models(data, ["side-light"])
    generator = OnPixels(fit(model.build, Run("light"))[0].cpu())
    sources = torch.tensor(plain.where(role="enrolled").images())
    with torch.no_grad():
        results, _ = generator(sources, torch.zeros(len(sources)).long(), torch.randn(len(sources), 8))
    left, right = (half.mean((1, 2, 3)) for half in (results.float() - sources).chunk(2, 2))
    assert (left - right).min() > 15
