"""The whole of `faceguise sweep`: workers, MLflow runs, plots and the winner."""

import math
import tempfile
import time
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path

from optuna.trial import FrozenTrial, TrialState

from faceguise.core.devices import describe_device, most_workers
from faceguise.core.parallel import Task, run_tasks
from faceguise.core.progress import say
from faceguise.core.records import Record
from faceguise.errors import FaceguiseError
from faceguise.tracking.runs import Tracker
from faceguise.tuning.objectives import objective_of
from faceguise.tuning.search import CURRENT, Search, describe, values_of
from faceguise.tuning.settings import SweepSettings
from faceguise.workspace import repository
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params
from faceguise.workspace.results import Preparation


def sweep(
    workspace: Workspace, name: str, trials: int | None, minutes: float | None, workers: int | None, apply: bool
) -> None:
    search = open_search(workspace, name)
    objective, settings = search.objective, search.objective.sweep
    objective.check_space()
    repository.dvc(workspace, "repro", "--quiet", "check", capture=True)
    if obstacle := objective.obstacle():
        raise FaceguiseError(obstacle)
    say(describe_device())
    if objective.NEEDS:
        repository.dvc(workspace, "repro", "--quiet", objective.NEEDS)

    trials, deadline = trials or settings.trials, math.inf if minutes is None else time.time() + 60 * minutes
    workers = workers or (1 if objective.is_large() else most_workers())
    run_tasks([Task(partial(_work, workspace, name, trials, deadline))] * min(workers, trials), "Sweeping")

    _log(search, search.trials(TrialState.COMPLETE, TrialState.PRUNED), plots=True)
    if not (finished := search.trials(TrialState.COMPLETE)):
        raise FaceguiseError("No trial has finished. See the reasons above, or allow more trials or time.")
    if settings.objective == "pareto":
        for trial in sorted(search.study.best_trials, key=lambda trial: trial.values):
            say(f"On the front: {trial.values[0]:.4f} at {trial.values[1]:.3g} GMac, with {describe(values_of(trial))}")
    best = min(finished, key=lambda trial: (trial.values, CURRENT not in trial.user_attrs))
    say(f"Trial {best.number} wins: {objective.measure} {best.values[0]:.4f} with {describe(values_of(best))}.")
    if apply:
        changes = {f"{objective.block}.{key}": value for key, value in values_of(best).items()}
        if values_of(best) != search.current:  # the people who chose it can no longer score it
            changes["recommendation.validation_people"] = False
        edit_params(workspace.params, changes)
        say("It is now in params.yaml. Run `dvc repro`, whose report scores it on people that the sweep never saw.")


def open_search(workspace: Workspace, name: str) -> Search:
    params = Params.read(workspace.params)
    if params.get(f"sweeps.{name}") is None:
        raise FaceguiseError(
            f"params.yaml has no sweeps.{name}. Add one with a `space`: see `faceguise params sweeps`."
        )
    return Search(objective_of(workspace, params, name, params.block(f"sweeps.{name}", SweepSettings)))


def _work(workspace: Workspace, name: str, trials: int, deadline: float) -> None:
    search, logged = open_search(workspace, name), set[int]()
    while time.time() < deadline and search.next_trial(trials):
        if fresh := [t for t in search.trials(TrialState.COMPLETE, TrialState.PRUNED) if t.number not in logged]:
            with suppress(FaceguiseError):  # Optuna keeps the scores until MLflow is back
                _log(search, fresh)
                logged |= {trial.number for trial in fresh}


def _log(search: Search, trials: list[FrozenTrial], plots: bool = False) -> None:
    objective, study = search.objective, search.study
    tags = {"data_hash": Preparation.of(objective.workspace).hash}
    with Tracker.open(objective.workspace) as tracker:
        parent = tracker.log(
            Record("sweep", study.study_name, objective.sweep.model_dump(exclude={"trials"})), None, tags
        )
        for trial in trials:
            metrics = {objective.measure: trial.values[0]} if trial.state == TrialState.COMPLETE else {}
            metrics |= {"gmac": trial.user_attrs["gmac"]} if "gmac" in trial.user_attrs else {}
            curves = {"validation": list(enumerate(trial.user_attrs.get("curve", []), 1))}
            outcome = {"outcome": trial.user_attrs.get("stopped", "complete")}
            tracker.log(
                Record("trial", str(trial.number), values_of(trial), metrics, curves), None, tags | outcome, parent
            )
        if plots and search.trials(TrialState.COMPLETE):
            with tempfile.TemporaryDirectory() as scratch:
                _plot(search, Path(scratch))
                tracker.attach(parent, Path(scratch))


def _plot(search: Search, folder: Path) -> None:
    import matplotlib

    matplotlib.use("agg")
    from optuna.visualization import matplotlib as plots

    measure, study = search.objective.measure, search.study
    first = {"target": lambda trial: trial.values[0], "target_name": measure}
    drawn = {"history": plots.plot_optimization_history(study, **first)}  # type: ignore[arg-type]
    space = list(search.objective.sweep.space)
    inside = [trial for trial in search.trials(TrialState.COMPLETE) if len(trial.params) == len(space)]
    if len({trial.values[0] for trial in inside}) > 1:
        with warnings.catch_warnings(action="ignore"):  # that low values count as good, which they do
            drawn["importance"] = plots.plot_param_importances(study, params=space, **first)  # type: ignore[arg-type]
    if len(study.directions) > 1:
        drawn["pareto"] = plots.plot_pareto_front(study, target_names=[measure, "GMac"])
    for name, axes in drawn.items():
        axes.figure.savefig(folder / f"plot-{name}.png", bbox_inches="tight")
