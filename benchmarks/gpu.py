"""Times a training step of each `paper` preset on the GPU, replayed as a CUDA graph and launched kernel by kernel."""

import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch
import typer

from faceguise.core.devices import describe_device
from faceguise.core.progress import hide_bars
from faceguise.faces.prepare import FaceSettings, prepare
from faceguise.faces.splits import Split, SplitSettings
from faceguise.photos.demo import demo_photos
from faceguise.recognition.classifier import classifier_job
from faceguise.recognition.settings import RecogniserSettings
from faceguise.synthesis.method import method_class
from faceguise.synthesis.training_data import TrainingData
from faceguise.training.augment import CLASSICAL
from faceguise.training.loop import Job, Run, fit

UNTIMED = 10


def step_ms(build: Callable[[], Job], replayed: bool, steps: int) -> float:
    job, times = build(), []

    def rate(progress: float) -> float:
        """Asked before each step, so it serves as the clock."""
        torch.cuda.synchronize()
        times.append((round(progress * steps), time.perf_counter()))
        return 1

    fit(lambda: replace(job, steps=steps, rate=rate, replayable=replayed), Run("Timing"))
    started = dict(times)
    return 1000 * (started[steps - 1] - started[UNTIMED]) / (steps - 1 - UNTIMED)


def main(steps: int = 40):
    hide_bars()
    print(describe_device())
    with tempfile.TemporaryDirectory() as scratch:
        faces = prepare(demo_photos(Path(scratch)), Path(scratch) / "faces", FaceSettings(), SplitSettings())
        data, builds = TrainingData.of(Split.of(faces)), {}
        for name in ("cyclegan", "pix2pix", "mask_autoencoder", "dcgan"):
            builds[name] = next(method_class(name)(preset="paper").models(data, ["mask"])).build
        for name in RecogniserSettings.PRESETS:
            builds[name] = partial(classifier_job, faces, RecogniserSettings(preset=name), CLASSICAL)
        for name, build in builds.items():
            launched, replayed = (step_ms(build, replayed, steps) for replayed in (False, True))
            print(f"{name}: {replayed:.1f} ms replayed, {launched:.1f} ms launched")


if __name__ == "__main__":
    typer.run(main)
