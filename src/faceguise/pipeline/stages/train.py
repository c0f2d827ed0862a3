"""Trains and exports one method's generators."""

import itertools
import math
import shutil
from functools import partial
from pathlib import Path

from faceguise.core import ranks
from faceguise.core.fingerprints import fingerprint
from faceguise.core.parallel import Task
from faceguise.experiment.census import is_large_method
from faceguise.experiment.generators import GeneratorTrainer, wanted_variants
from faceguise.files import digest
from faceguise.pipeline.plans import Plan
from faceguise.training.loop import Run
from faceguise.workspace.inputs import evaluator_of, method_of
from faceguise.workspace.keys import method_key
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params
from faceguise.workspace.results import Preparation


def plan(workspace: Workspace, params: Params, name: str, folder: Path) -> Plan:
    method, enrolled = method_of(workspace, params, name), evaluator_of(workspace, params, "enrolled")
    variants = wanted_variants(method, params.variants)
    models = list(method.models(enrolled.data, variants))
    checkpoints, large = resume_folder(workspace, params, name), is_large_method(method)
    tasks = []
    for number, model in enumerate(models):
        run = Run(name, params.seed, checkpoints / f"{number}.safetensors", large=large)
        train = partial(_train, workspace, params, name, number, run, folder / f"{number:03}")
        tasks.append(Task(train, length=len(model.variants), multithreaded=large))
    if models and ranks.world_size() == 1:  # first, so that the generators find them in the cache
        learned = sorted({variant for model in models for variant in model.variants})
        tasks.append(Task(partial(enrolled.extract_shared, learned), length=math.inf))
    if method.painters():
        tasks.append(Task(partial(_measure_painters, workspace, params, name, variants)))

    def finish(results: list[None]) -> None:
        if ranks.leads():
            shutil.rmtree(checkpoints, ignore_errors=True)

    return Plan(tasks, finish)


def resume_folder(workspace: Workspace, params: Params, name: str) -> Path:
    """Its name changes with everything that shapes the training, so a stale checkpoint is never resumed."""
    settings = [params.get(key) for key in (f"methods.{name}", "seed", "variants", "quality")]
    code = fingerprint(__name__), method_key(workspace, params, name)
    key = digest(Preparation.of(workspace).hash, settings, code, ranks.world_size())
    return workspace.scratch / "resume" / f"{name}-{key}"


def _measure_painters(workspace: Workspace, params: Params, name: str, variants: list[str]) -> None:
    """The filter stage needs this. Here it runs on a core that would be idle."""
    painters = method_of(workspace, params, name).painters()
    evaluator_of(workspace, params, "enrolled").extract_painted(painters, variants, params.seed)


def _train(workspace: Workspace, params: Params, name: str, number: int, run: Run, folder: Path) -> None:
    """The method is built again here, since a user's own can't be sent to another process."""
    method = method_of(workspace, params, name)
    validation, enrolled = (evaluator_of(workspace, params, role) for role in ("validation", "enrolled"))
    models = method.models(enrolled.data, wanted_variants(method, params.variants))
    trainer = GeneratorTrainer(name, method, validation, enrolled, Preparation.of(workspace).crop)
    trainer.train(next(itertools.islice(models, number, None)), run, folder)
