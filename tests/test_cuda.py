"""What only a GPU can show. The rest of the suite also trains on one, where there is one."""

from dataclasses import replace

import pytest
import torch

from faceguise.core.devices import device
from faceguise.recognition import classifier, triplet
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import method_class
from faceguise.synthesis.training_data import TrainingData
from faceguise.training import loop
from faceguise.training.augment import CLASSICAL
from faceguise.training.loop import Run, fit

pytestmark = pytest.mark.skipif(device().type != "cuda", reason="needs a GPU")
METHODS = {"cyclegan": {}, "pix2pix": {}, "dcgan": {}, "mask_autoencoder": {"robust": False}}
STEPS = 10


@pytest.fixture(autouse=True)
def repeatable_sums(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", False)
    monkeypatch.setattr(torch.backends.cudnn, "deterministic", True)


def assert_replay_changes_nothing(train, monkeypatch):
    """To within a small share of the way that another seed's weights lie off, beyond what a repeat differs by."""
    replayed = flat(train(0))
    monkeypatch.setattr(loop, "Replay", lambda optimisers: None)
    usual, repeat, other = (flat(train(seed)) for seed in (0, 0, 1))
    error, noise, scale = (float((weights - usual).norm()) for weights in (replayed, repeat, other))
    assert error < 0.05 * scale + 1.5 * noise < 0.8 * scale


def flat(network):
    return torch.cat([weights.detach().flatten() for weights in network.parameters()])


def from_one_start(build):
    """The run's seed then decides only which batches are drawn."""

    def built():
        torch.manual_seed(0)
        job = build()
        assert job.replayable
        return replace(job, mixed_precision=False)

    return built


@pytest.mark.parametrize("name", METHODS)
def test_a_replayed_generator_learns_the_same_weights(name, split, monkeypatch):
    model = next(method_class(name)(steps=STEPS, **METHODS[name]).models(TrainingData.of(split), ["mask"]))
    assert_replay_changes_nothing(lambda seed: fit(from_one_start(model.build), Run(name, seed))[0], monkeypatch)


@pytest.mark.parametrize("options", [{}, {"optimiser": "sgd", "schedule": "plateau"}])
def test_a_replayed_classifier_learns_the_same_weights(options, faces, monkeypatch):
    monkeypatch.setattr(classifier, "fit", lambda build, run: fit(from_one_start(build), run))
    settings = RecogniserSettings(steps=STEPS, **options)
    assert_replay_changes_nothing(
        lambda seed: classifier.train_classifier(faces, settings, Run("test", seed), CLASSICAL)[0], monkeypatch
    )


def test_a_replayed_triplet_embedder_learns_the_same_weights(faces, monkeypatch):
    monkeypatch.setattr(triplet, "fit", lambda build, run: fit(from_one_start(build), run))
    settings = RecogniserSettings(steps=STEPS)
    assert_replay_changes_nothing(
        lambda seed: triplet.fit_triplet_embedder(faces, settings, Run("test", seed)), monkeypatch
    )
