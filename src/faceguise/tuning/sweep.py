"""The whole of `faceguise sweep`: workers, MLflow runs, plots and the winner."""

import math
import multiprocessing
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import torch
from optuna.trial import FrozenTrial, TrialState

from faceguise.errors import FaceguiseError
from faceguise.files import read_json
from faceguise.progress import say
from faceguise.records import Record
from faceguise.runtime import cores
from faceguise.tracking.runs import Tracker
from faceguise.tuning.objectives import RECOGNISER, Objective
from faceguise.tuning.search import Search, describe
from faceguise.tuning.settings import Range, SweepSettings
from faceguise.workspace import repository
from faceguise.workspace.layout import Workspace
from faceguise.workspace.params import Params, edit_params


def sweep(
    workspace: Workspace, name: str, trials: int | None, minutes: float | None, workers: int, apply: bool
) -> None:
    search = _search(workspace, name)
    settings = search.objective.sweep
    for key, options in settings.space.items():  # a misspelt key or an impossible value stops it here
        for value in (options.low, options.high) if isinstance(options, Range) else options:
            search.objective.settings(search.with_values({key: value}))
    repository.dvc(workspace, "repro", "--quiet", "report" if name == RECOGNISER else "check")
    search.objective.check(search.params)

    budget = (
        trials or settings.trials,
        math.inf if minutes is None else time.time() + 60 * minutes,
        max(1, cores() // workers),
    )
    spawn = multiprocessing.get_context("spawn")
    helpers = [spawn.Process(target=_work, args=(workspace, name, *budget), daemon=True) for _ in range(workers - 1)]
    for helper in helpers:
        helper.start()
    _work(workspace, name, *budget)
    for helper in helpers:
        helper.join()

    _log(search, search.trials(TrialState.COMPLETE, TrialState.PRUNED), plots=True)
    if not (finished := search.trials(TrialState.COMPLETE)):
        raise FaceguiseError("No trial has finished. See the reasons above, or allow more trials or time.")
    if settings.objective == "pareto":
        for trial in sorted(search.study.best_trials, key=lambda trial: trial.values):
            say(f"On the front: {trial.values[0]:.4f} at {trial.values[1]:.3g} GMac, with {describe(trial.params)}")
    best = min(finished, key=lambda trial: trial.values)
    say(f"Trial {best.number} wins: {search.objective.measure} {best.values[0]:.4f} with {describe(best.params)}.")
    if apply:
        edit_params(workspace.params, {f"{search.objective.block}.{key}": value for key, value in best.params.items()})
        say("It is now in params.yaml. Run `dvc repro`.")


def _search(workspace: Workspace, name: str) -> Search:
    params = Params.read(workspace.params)
    if params.get(f"sweeps.{name}") is None:
        raise FaceguiseError(
            f"params.yaml has no sweeps.{name}. Add one with a `space`: see `faceguise params sweeps`."
        )
    return Search(Objective(workspace, name, params.block(f"sweeps.{name}", SweepSettings)), params)


def _work(workspace: Workspace, name: str, trials: int, deadline: float, threads: int) -> None:
    torch.set_num_threads(threads)
    search, logged = _search(workspace, name), set[int]()
    while time.time() < deadline and search.next_trial(trials):
        if fresh := [t for t in search.trials(TrialState.COMPLETE, TrialState.PRUNED) if t.number not in logged]:
            with suppress(FaceguiseError):  # Optuna keeps the scores until MLflow is back
                _log(search, fresh)
                logged |= {trial.number for trial in fresh}


def _log(search: Search, trials: list[FrozenTrial], plots: bool = False) -> None:
    objective, study = search.objective, search.study
    tags = {"data_hash": read_json(objective.workspace.faces / "about.json")["hash"]}
    with Tracker.open(objective.workspace) as tracker:
        parent = tracker.log(
            Record("sweep", study.study_name, objective.sweep.model_dump(exclude={"trials"})), None, tags
        )
        for trial in trials:
            metrics = {objective.measure: trial.values[0]} if trial.state == TrialState.COMPLETE else {}
            metrics |= {"gmac": trial.user_attrs["gmac"]} if "gmac" in trial.user_attrs else {}
            curves = {"validation": list(enumerate(trial.user_attrs.get("curve", []), 1))}
            outcome = {"outcome": trial.user_attrs.get("stopped", "complete")}
            tracker.log(Record("trial", str(trial.number), trial.params, metrics, curves), None, tags | outcome, parent)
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
    if len({trial.values[0] for trial in search.trials(TrialState.COMPLETE)}) > 1:
        drawn["importance"] = plots.plot_param_importances(study, **first)  # type: ignore[arg-type]
    if len(study.directions) > 1:
        drawn["pareto"] = plots.plot_pareto_front(study, target_names=[measure, "GMac"])
    for name, axes in drawn.items():
        axes.figure.savefig(folder / f"plot-{name}.png", bbox_inches="tight")
