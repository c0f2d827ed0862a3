import multiprocessing
import random
import signal
import time
from dataclasses import replace

import numpy as np
import pytest
import torch
from support import trained_method, wait_for

from faceguise.core.devices import device
from faceguise.errors import FaceguiseError, TrainingFailed
from faceguise.faces.splits import Split
from faceguise.metrics.intervals import Estimate
from faceguise.recognition.classifier import Plateau
from faceguise.recognition.recogniser import fit_recogniser
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import method_class
from faceguise.synthesis.methods.composite import pairs
from faceguise.synthesis.methods.composite.networks import CompositeGenerator
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.checkpoints import read_checkpoint
from faceguise.training.loop import Job, Run, fit

on_the_cpu = pytest.mark.skipif(device().type != "cpu", reason="a GPU adds its sums in a varying order")


def train_composite(faces, out):
    pairs.MOST_ROWS = 100  # every start draws them anew
    (model,) = trained_method("composite", steps=400, width=8, batch=2).models(
        TrainingData.of(Split.of(faces)), ["glasses"]
    )
    fit(model.build, Run("test", 1, out.with_suffix(".resume"), save_every_s=0.03))[0].save(out)


def same_weights(first, second):
    return all(torch.equal(a, b) for a, b in zip(first.values(), second.values(), strict=True))


def line_job(rate=0.1):
    line = torch.nn.Linear(1, 1)
    optimiser = torch.optim.SGD(line.parameters(), rate)

    def step(progress):
        yield optimiser, {"square": line(torch.ones(1, device=device())).float().square().sum()}

    return Job(line, [optimiser], step, 20)


@on_the_cpu
@pytest.mark.parametrize("name", ["composite", "cyclegan", "pix2pix", "mask_autoencoder", "dcgan"])
def test_an_interrupted_training_resumes_to_the_same_weights(name, split, tmp_path):
    model = next(trained_method(name, steps=8).models(TrainingData.of(split), ["mask", "glasses"]))

    def interrupted():
        job = model.build()

        def step(progress):
            if progress >= 0.5:
                raise KeyboardInterrupt
            return job.step(progress)

        return replace(job, step=step)

    run = Run(name, 3, tmp_path / "resume", save_every_s=0)
    with pytest.raises(KeyboardInterrupt):
        fit(interrupted, run)
    assert read_checkpoint(run.resume_from)[1]["history"]["step"] == 4
    assert same_weights(fit(model.build, run)[0].state_dict(), fit(model.build, Run(name, 3))[0].state_dict())


@on_the_cpu
@pytest.mark.slow
def test_twenty_kills_change_no_bit(faces, tmp_path):
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch._dynamo", __name__])  # which take far longer than the training

    def start(name):
        process = context.Process(target=train_composite, args=(faces, tmp_path / name), daemon=True)
        process.start()
        return process

    moments, checkpoint = random.Random(0), tmp_path / "broken.resume"
    for _ in range(20):
        before = checkpoint.exists() and checkpoint.stat().st_mtime_ns
        process = start("broken")
        wait_for(lambda before=before: checkpoint.exists() and checkpoint.stat().st_mtime_ns != before)
        time.sleep(moments.uniform(0, 0.06))
        process.kill()
        process.join()
        assert process.exitcode == -signal.SIGKILL
    for process in map(start, ("broken", "unbroken")):
        process.join()
        assert process.exitcode == 0
    assert same_weights(*(read_checkpoint(tmp_path / name)[0] for name in ("broken", "unbroken")))


@pytest.mark.parametrize(("noise", "kept"), [(0.01, 10), (1, 20)])
def test_an_earlier_checkpoint_is_kept_only_if_it_beats_the_last_by_more_than_noise(noise, kept):
    scores, seen, random = iter([3, 1, 2, 4]), [], np.random.default_rng(0)

    def validate(line):
        seen.append(line.weight.item())
        score = next(scores)
        return Estimate(score, random.normal(score, noise, 8).tolist(), 8)

    line, history = fit(lambda: line_job(0.01), Run("line", validate=validate))
    assert history.best_step == kept and line.weight.item() == seen[kept // 5 - 1] and seen[1] != seen[3]


def test_the_plateau_schedule_cuts_the_rate_once_the_loss_stops_falling():
    plateau, rates = Plateau(patience=3), []
    for loss in [1] * 5 + [20] * 6:
        plateau.note(torch.tensor(loss))
        rates.append(plateau.rate(0))
    assert rates == pytest.approx([1] * 7 + [0.8] * 3 + [0.64])


def test_a_diverging_loss_is_reported():
    with pytest.raises(TrainingFailed, match="Lower its rate"):
        fit(lambda: line_job(1e6), Run("line"))


def test_a_checkpoint_carries_its_architecture_and_refuses_a_newer_format(tmp_path):
    CompositeGenerator(48, 3, 24).save(path := tmp_path / "weights")
    assert CompositeGenerator.load(path).architecture == {"size": 48, "style_size": 8, "variants": 3, "width": 24}
    path.write_bytes(path.read_bytes().replace(b'version\\": 1', b'version\\": 9'))
    with pytest.raises(FaceguiseError, match="newer faceguise"):
        CompositeGenerator.load(path)


def test_the_cnn_learns_to_name_people(split):
    recogniser = fit_recogniser(split.gallery, RecogniserSettings(steps=100), Run("cnn"))
    assert np.mean(recogniser.test(split.probes.where(variant="plain"))[0]) > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("name", ["cyclegan", "pix2pix", "mask_autoencoder", "dcgan"])
def test_paper_generators_take_real_steps(name, split):
    few = {"batch": 4} if name == "dcgan" else {}
    model = next(method_class(name)(preset="paper", steps=1, **few).models(TrainingData.of(split), ["mask"]))
    torch.manual_seed(0)
    before = model.build().product.state_dict()
    assert not same_weights(before, fit(model.build, Run(name))[0].state_dict())


@pytest.mark.slow
@pytest.mark.parametrize("preset", RecogniserSettings.PRESETS)
def test_paper_recognisers_take_real_steps(preset, split):
    recogniser = fit_recogniser(split.gallery, RecogniserSettings(preset=preset, steps=2, batch=4), Run(preset))
    assert len({loss for _, loss in recogniser.history.curves["cross-entropy"]}) == 2
