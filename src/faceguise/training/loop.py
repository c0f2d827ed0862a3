"""The one training loop.

Randomness is reseeded from the seed and the step, and the rate is a function of the step, so a resumed run
ends with the same weights as an unbroken one.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from faceguise import ranks
from faceguise.devices import autocast, device
from faceguise.errors import TrainingFailed
from faceguise.files import seed_from
from faceguise.progress import say, track
from faceguise.training.checkpoints import read_checkpoint, write_checkpoint

Product = TypeVar("Product", bound=nn.Module)
# An optimiser, and the named losses whose sum it should lower next.
Update = tuple[Optimizer, dict[str, Tensor]]

CURVE_POINTS = 50


def warm_cosine(progress: float) -> float:
    return min(1, 0.1 + progress / 0.05) * (1 + math.cos(math.pi * progress)) / 2


def flat_then_linear(progress: float) -> float:
    return min(1, 2 * (1 - progress))


def constant(progress: float) -> float:
    return 1


@dataclass
class Job(Generic[Product]):
    """What to train. `step` is told the progress from 0 to 1, and each update is applied as it is yielded."""

    product: Product  # the network that is kept
    optimisers: list[Optimizer]
    step: Callable[[float], Iterator[Update]]
    steps: int
    helpers: list[nn.Module] = field(default_factory=list)  # critics and other state needed only in training
    rate: Callable[[float], float] = warm_cosine
    ema_share: float = 0  # the share of the steps that the product's weights are averaged over
    mixed_precision: bool = True


@dataclass(frozen=True)
class Run:
    """How to train it."""

    label: str
    seed: int = 0
    resume_from: Path | None = None  # its name must change with the settings and the data
    validate: Callable[[Any], float] | None = None  # from a network to a score; lower wins
    validations: int = 4
    save_every_s: float = 20


@dataclass
class History:
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    step: int = 0
    best_step: int = 0
    best_score: float | None = None
    seconds: float = 0

    def note(self, name: str, value: float) -> None:
        self.curves.setdefault(name, []).append((self.step, value))


def fit(build: Callable[[], Job[Product]], run: Run) -> tuple[Product, History]:
    """Train the job that `build` makes. Returns the best validated product, or the last one."""
    started = time.monotonic()
    torch.manual_seed(run.seed)
    job = build()
    live = nn.ModuleList([job.product, *job.helpers]).to(device()).to(memory_format=torch.channels_last)
    average = copy.deepcopy(job.product) if job.ema_share else job.product
    best = copy.deepcopy(job.product) if run.validate else average
    networks = nn.ModuleList([live, average, best])
    full_rates = [(group, group["lr"]) for optimiser in job.optimisers for group in optimiser.param_groups]
    history = History()
    if run.resume_from and all(ranks.gathered(run.resume_from.exists())):
        history = _restore(run.resume_from, networks, job.optimisers)
        say(f"{run.label}: resuming at step {history.step} of {job.steps}.")
    earlier_seconds, saved = history.seconds, time.monotonic()
    validation_steps = {math.ceil(job.steps * (turn + 1) / run.validations) for turn in range(run.validations)}

    live.train()
    for step in track(range(history.step, job.steps), run.label, job.steps - history.step):
        torch.manual_seed(seed_from(run.seed, step, ranks.rank()))
        for group, full_rate in full_rates:
            group["lr"] = full_rate * job.rate(step / job.steps)
        losses = _take_step(job, step / job.steps)
        history.step = step + 1
        if job.ema_share:
            _blend(average, job.product, max(1 / (job.ema_share * job.steps + 1), 4 / (step + 4)))

        if history.step % math.ceil(job.steps / CURVE_POINTS) == 0 or history.step == job.steps:
            _note_losses(history, losses, run.label)
        if run.validate and history.step in validation_steps:
            score = run.validate(average.eval())
            live.train()
            history.note("validation", score)
            if history.best_score is None or score <= history.best_score:
                history.best_score, history.best_step = score, history.step
                best.load_state_dict(average.state_dict())
        history.seconds = earlier_seconds + time.monotonic() - started
        due = time.monotonic() - saved > run.save_every_s or history.step == job.steps
        if run.resume_from and due and ranks.leads():
            _save(run.resume_from, networks, job.optimisers, history)
            saved = time.monotonic()
    history.best_step = history.best_step or job.steps
    return best.eval(), history


def _take_step(job: Job, progress: float) -> dict[str, Tensor]:
    losses: dict[str, Tensor] = {}
    updates = job.step(progress)
    while True:
        with autocast(job.mixed_precision):
            update = next(updates, None)
        if update is None:
            return losses
        optimiser, parts = update
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        optimiser.zero_grad()
        torch.stack([part.float() for part in parts.values()]).sum().backward(inputs=weights)
        if ranks.world_size() > 1:
            _average_over_ranks([weight.grad for weight in weights if weight.grad is not None])
        optimiser.step()
        losses |= {name: part.detach() for name, part in parts.items()}


def _average_over_ranks(gradients: list[Tensor]) -> None:
    """Data parallelism by hand: the DDP wrapper can't follow a step that uses a network in several updates."""
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / ranks.world_size()
    ranks.group().all_reduce(flat)
    for gradient, mean in zip(gradients, flat.split([g.numel() for g in gradients]), strict=True):
        gradient.copy_(mean.view(gradient.shape))


@torch.no_grad()
def _blend(average: nn.Module, live: nn.Module, weight: float) -> None:
    torch._foreach_lerp_(list[Tensor](average.parameters()), list[Tensor](live.parameters()), weight)
    for kept, current in zip(average.buffers(), live.buffers(), strict=True):
        kept.copy_(current)


def _note_losses(history: History, losses: Mapping[str, Tensor], label: str) -> None:
    for name, loss in losses.items():
        if not math.isfinite(loss):
            raise TrainingFailed(f"{label}: the {name} loss is {loss:g} at step {history.step}. Lower its rate.")
        history.note(name, float(loss))


def _save(path: Path, networks: nn.Module, optimisers: list[Optimizer], history: History) -> None:
    moments = {
        f"optimiser/{number}/{weight}/{name}": value
        for number, optimiser in enumerate(optimisers)
        for weight, state in optimiser.state_dict()["state"].items()
        for name, value in state.items()
    }
    write_checkpoint(path, networks.state_dict() | moments, {"history": vars(history)})


def _restore(path: Path, networks: nn.Module, optimisers: list[Optimizer]) -> History:
    tensors, header = read_checkpoint(path)
    for key in [key for key in tensors if key.startswith("optimiser/")]:
        _, number, index, name = key.split("/")
        optimiser, value = optimisers[int(number)], tensors.pop(key)
        weight = [weight for group in optimiser.param_groups for weight in group["params"]][int(index)]
        # Fused optimisers need each moment laid out in memory like its weight.
        like = torch.empty_like(weight).copy_(value) if value.shape == weight.shape else value.to(weight.device)
        optimiser.state[weight][name] = like
    networks.load_state_dict(tensors)
    return History(**header["history"])
