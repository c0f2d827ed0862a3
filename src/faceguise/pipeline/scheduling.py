"""Running the stages that exist once per method.

DVC runs one stage at a time, and most of ours train one small network. So the first stage of a kind that has to run
also does the work of the others that are out of date, on all cores. It leaves their results in `work/.ahead`, and
their own stages collect them without loading PyTorch.
"""

import functools
import importlib
import itertools
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from faceguise.core import ranks
from faceguise.core.parallel import run_tasks
from faceguise.core.progress import say
from faceguise.files import atomic, content_digest, digest, locked
from faceguise.pipeline.plans import Plan
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params

# Each stage's folder under work/, in the order in which a method passes through them.
OUTPUTS = {"train": "generators", "pool": "pools", "filter": "filtered", "recognise": "arms"}
CONTROLS = "controls"
KEY_FILE = "inputs"


@dataclass(frozen=True)
class Step:
    """One method's stage."""

    stage: str
    name: str

    def __str__(self) -> str:
        """Its name in dvc.yaml."""
        return CONTROLS if self.name == CONTROLS else f"{self.stage}@{self.name}"

    @property
    def earlier(self) -> list[Step]:
        stages = [] if self.name == CONTROLS else itertools.takewhile(self.stage.__ne__, OUTPUTS)
        return [Step(stage, self.name) for stage in stages]


class Scheduler:
    def __init__(self, workspace: Workspace, params: Params) -> None:
        self._workspace, self._params = workspace, params
        self._declared = Params.read(workspace.root / "dvc.yaml")
        # Shards are left out, since their table holds a hash of each image.
        self._content = functools.cache(lambda path: content_digest(workspace.root / path, ignored=".npy"))

    def run(self, step: Step) -> None:
        works_ahead = "DVC_STAGE" in os.environ and ranks.world_size() == 1 and os.environ.get("FACEGUISE_AHEAD") != "0"
        with locked(self._workspace.ahead) if works_ahead else nullcontext():
            if not works_ahead:
                self._work(step, [])
            elif self._is_current(step, self._waiting(step)):
                with atomic(self._output(step)) as draft:
                    shutil.move(self._waiting(step), draft)
            else:
                self._work(step, [other for other in self._companions(step) if self._is_due(other)])

    def _work(self, own: Step, others: Sequence[Step]) -> None:
        from faceguise.core.devices import most_workers

        others = [] if self._is_large(own) else [step for step in others if not self._is_large(step)]
        if others:
            say(f"While at it, doing the work of {', '.join(map(str, others))}.")
        targets = {own: self._output(own)} | {step: self._waiting(step) for step in others}
        with ExitStack() as drafts:
            plans = [self._plan(step, self._draft(step, target, drafts)) for step, target in targets.items()]
            tasks = [task for plan in plans for task in plan.tasks]
            results = iter(run_tasks(tasks, str(own), most_workers()))
            for plan in plans:
                plan.finish([next(results) for _ in plan.tasks])

    def _draft(self, step: Step, target: Path, drafts: ExitStack) -> Path:
        """A folder that becomes `target` when `drafts` closes. Only the leading rank writes."""
        if not ranks.leads():
            return target
        folder = drafts.enter_context(atomic(target))
        folder.mkdir()
        (folder / KEY_FILE).write_text(self._key(step))
        return folder

    def _plan(self, step: Step, folder: Path) -> Plan:
        stage = importlib.import_module(f"faceguise.pipeline.stages.{step.stage}")
        return stage.plan(self._workspace, self._params, step.name, folder)

    def _is_large(self, step: Step) -> bool:
        """A large network may train for hours, and fills the cores by itself. It waits for its own turn."""
        from faceguise.workspace.inputs import trains_large_network

        return trains_large_network(self._workspace, self._params, step.stage, step.name)

    def _companions(self, step: Step) -> list[Step]:
        """The controls need no generator, so they can fill the cores that the generators leave idle."""
        steps = [Step(step.stage, name) for name in self._params.methods]
        if step.stage in ("train", "recognise"):
            steps.append(Step("recognise", CONTROLS))
        return [other for other in steps if other != step]

    def _is_due(self, step: Step) -> bool:
        """Whether its inputs are ready, and its result is not."""
        done = self._is_current(step, self._output(step)) or self._is_current(step, self._waiting(step))
        return not done and all(self._is_current(earlier, self._output(earlier)) for earlier in step.earlier)

    def _is_current(self, step: Step, folder: Path) -> bool:
        return (folder / KEY_FILE).is_file() and (folder / KEY_FILE).read_text() == self._key(step)

    def _key(self, step: Step) -> str:
        """A hash of the files and parameters that dvc.yaml says the stage depends on."""
        place = CONTROLS if step.name == CONTROLS else f"{step.stage}.do"
        declared = self._declared.get(f"stages.{place}") or {}
        files = [str(file).replace("${key}", step.name) for file in declared.get("deps", [])]
        keys = [str(key).replace("${key}", step.name) for key in declared.get("params", [])]
        return digest([self._content(file) for file in files], [self._params.get(key) for key in keys])

    def _output(self, step: Step) -> Path:
        return self._workspace.output(OUTPUTS[step.stage], step.name)

    def _waiting(self, step: Step) -> Path:
        return self._workspace.ahead / str(step)
