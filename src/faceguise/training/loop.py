"""The one training loop.

Randomness is reseeded from the seed and the step, and the rate is a function of the step, so on a CPU a resumed
run ends with the same weights as an unbroken one.
"""

import copy
import math
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from faceguise.core import ranks
from faceguise.core.devices import autocast, device, torch_threads
from faceguise.core.parallel import cores
from faceguise.core.progress import say, track
from faceguise.errors import TrainingFailed
from faceguise.files import seed_from
from faceguise.metrics.intervals import Estimate
from faceguise.training.checkpoints import read_checkpoint, write_checkpoint
from faceguise.training.replay import Replay

# An optimiser, and the named losses whose sum it should lower next.
Update = tuple[Optimizer, dict[str, Tensor]]

CURVE_POINTS = 50
EMA_RAMP = 4  # early on, the average covers about the last quarter of the steps taken so far


def warm_cosine(progress: float) -> float:
    return min(1, 0.1 + progress / 0.05) * (1 + math.cos(math.pi * progress)) / 2


def flat_then_linear(progress: float) -> float:
    return min(1, 2 * (1 - progress))


def constant(progress: float) -> float:
    return 1


@dataclass
class Job[Product: nn.Module]:
    """What to train. `step` is told the progress from 0 to 1, and each update is applied as it is yielded."""

    product: Product  # the network that is kept
    optimisers: list[Optimizer]
    step: Callable[[float], Iterator[Update]]
    steps: int
    helpers: list[nn.Module] = field(default_factory=list)  # discriminators and other state needed only in training
    rate: Callable[[float], float] = warm_cosine
    ema_share: float = 0  # the share of the steps that the product's weights are averaged over
    mixed_precision: bool = True
    replayable: bool = False  # every step makes the same calls, whatever the progress, and none leaves the device


@dataclass(frozen=True)
class Run:
    """How to train it."""

    label: str
    seed: int = 0
    resume_from: Path | None = None  # its name must change with the settings and the data
    validate: Callable[[Any], Estimate] | None = None  # from a network to a score; lower wins
    validations: int = 4
    save_every_s: float = 20
    large: bool = False  # only a large network gains from more than one thread


@dataclass
class History:
    curves: dict[str, list[tuple[int, float]]] = field(default_factory=dict)
    step: int = 0
    best_step: int = 0  # the checkpoint that is kept
    best_score: float | None = None
    validations: list[dict[str, Any]] = field(default_factory=list)  # the fields of each `Estimate`
    seconds: float = 0

    def note(self, name: str, value: float) -> None:
        self.curves.setdefault(name, []).append((self.step, value))


def fit[Product: nn.Module](build: Callable[[], Job[Product]], run: Run) -> tuple[Product, History]:
    """Train the job that `build` makes. The last checkpoint is kept, unless one validates better by more than noise."""
    with torch_threads(cores() if run.large else 1):
        return _train(build, run)


def _train[Product: nn.Module](build: Callable[[], Job[Product]], run: Run) -> tuple[Product, History]:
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

    replay = Replay(job.optimisers) if job.replayable and device().type == "cuda" and ranks.world_size() == 1 else None

    if not job.steps:  # building it was all the work
        return job.product.eval(), _unstepped(job.product, run, started)
    live.train()
    for step in track(range(history.step, job.steps), run.label, job.steps - history.step):
        torch.manual_seed(seed_from(run.seed, step, ranks.rank()))
        for group, full_rate in full_rates:
            group["lr"] = full_rate * job.rate(step / job.steps)
        take_step = partial(_take_step, job, step / job.steps)
        losses = replay(take_step) if replay else take_step()
        history.step = step + 1
        if job.ema_share:
            _blend(average, job.product, _ema_weight(step, job.ema_share * job.steps))

        if history.step % math.ceil(job.steps / CURVE_POINTS) == 0 or history.step == job.steps:
            _note_losses(history, losses, run.label)
        if run.validate and history.step in validation_steps:
            score = run.validate(average.eval())
            live.train()
            history.note("validation", score.value)
            history.validations.append(asdict(score))
            if history.best_score is None or score.value <= history.best_score:
                history.best_score, history.best_step = score.value, history.step
                best.load_state_dict(average.state_dict())
        history.seconds = earlier_seconds + time.monotonic() - started
        due = time.monotonic() - saved > run.save_every_s or history.step == job.steps
        if run.resume_from and due and ranks.leads():
            _save(run.resume_from, networks, job.optimisers, history)
            saved = time.monotonic()

    if history.validations:
        scores = [Estimate(**fields) for fields in history.validations]
        if min(scores, key=lambda score: score.value).is_below(scores[-1]):
            return best.eval(), history
        history.best_score = scores[-1].value
    history.best_step = job.steps
    return average.eval(), history


def _unstepped(product: nn.Module, run: Run, started: float) -> History:
    history = History()
    if run.validate:
        history.best_score = run.validate(product.eval()).value
        history.note("validation", history.best_score)
    history.seconds = time.monotonic() - started
    return history


def _ema_weight(step: int, window: float) -> float:
    """The newest weights' share of an average over `window` steps. It starts at 1, to forget the random start."""
    settled = 1 / (window + 1)
    ramping = EMA_RAMP / (step + EMA_RAMP)
    return max(settled, ramping)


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
            _average_over_ranks(weights)
        optimiser.step()
        losses |= {name: part.detach() for name, part in parts.items()}


def _average_over_ranks(weights: list[Tensor]) -> None:
    """Data parallelism by hand: the DDP wrapper can't follow a step that uses a network in several updates."""
    # Zeros stand in for gradients that this rank's batch did not reach, so that all ranks send as many numbers.
    gradients = [torch.zeros_like(weight) if weight.grad is None else weight.grad for weight in weights]
    flat = torch.cat([gradient.flatten() for gradient in gradients]) / ranks.world_size()
    ranks.group().all_reduce(flat)
    means = flat.split([weight.numel() for weight in weights])
    for weight, gradient, mean in zip(weights, gradients, means, strict=True):
        weight.grad = gradient.copy_(mean.view(gradient.shape))


@torch.no_grad()
def _blend(average: nn.Module, live: nn.Module, weight: float) -> None:
    torch._foreach_lerp_(list[Tensor](average.parameters()), list[Tensor](live.parameters()), weight)
    for kept, current in zip(average.buffers(), live.buffers(), strict=True):
        if kept.dtype != torch.uint8:  # pictures never change, and are large
            kept.copy_(current)


def _note_losses(history: History, losses: Mapping[str, Tensor], label: str) -> None:
    """Every rank looks at every rank's losses, so that they all stop together."""
    by_rank = ranks.gathered({name: float(loss) for name, loss in losses.items()})
    for name in sorted(set().union(*by_rank)):
        values = [own[name] for own in by_rank if name in own]
        mean = sum(values) / len(values)
        if not math.isfinite(mean):
            raise TrainingFailed(f"{label}: the {name} loss is {mean:g} at step {history.step}. Lower its rate.")
        history.note(name, mean)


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
