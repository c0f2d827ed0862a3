"""An Optuna study that any number of workers share, and that survives being killed."""

import os
import time
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from faceguise.errors import FaceguiseError
from faceguise.files import digest, locked, read_json
from faceguise.progress import say
from faceguise.tuning.objectives import Objective
from faceguise.tuning.settings import Range
from faceguise.workflows.census import gmac_of
from faceguise.workspace.params import Params

HEARTBEAT_S, GRACE_S = 3, 15
MOST_REPEATS = 30  # this many in a row mean that a space of choices is used up

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)


@dataclass(frozen=True)
class Search:
    objective: Objective
    params: Params

    @cached_property
    def current(self) -> dict[str, Any]:
        """Today's value of each parameter in the space."""
        known = Params(self.objective.settings(self.params).model_dump())
        return {key: known.get(key) for key in self.objective.sweep.space}

    @cached_property
    def study(self) -> optuna.Study:
        """Its name changes with all that would make its trials' scores incomparable."""
        workspace, sweep = self.objective.workspace, self.objective.sweep
        fixed = self.with_values(dict.fromkeys(sweep.space))
        shaping = [fixed.get(key) for key in (self.objective.block, "seed", "variants", "quality")]
        shaping += [fixed.get("recogniser"), fixed.get("pool")] if self.objective.measure != "kid" else []
        key = digest(read_json(workspace.faces / "about.json"), shaping, sweep.model_dump(exclude={"trials"}))
        url = os.environ.get("FACEGUISE_OPTUNA_URL") or f"sqlite:///{workspace.home / 'optuna.db'}"
        retry = optuna.storages.RetryHeartbeatStaleTrialCallback(max_retry=3)
        with locked(workspace.scratch / "optuna"):  # workers that create the tables together crash
            storage = optuna.storages.RDBStorage(
                url, heartbeat_interval=HEARTBEAT_S, grace_period=GRACE_S, heartbeat_stale_trial_callback=retry
            )
            study = optuna.create_study(
                storage=storage,
                study_name=f"{self.objective.name}-{key[:8]}",
                load_if_exists=True,
                directions=["minimize"] * (2 if sweep.objective == "pareto" else 1),
                sampler=optuna.samplers.TPESampler(n_startup_trials=6, constant_liar=True),
                pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
            )
            if not study.trials:
                study.enqueue_trial(self.current, {"current": True})
        return study

    def with_values(self, values: dict[str, Any]) -> Params:
        return self.params.changed({f"{self.objective.block}.{key}": value for key, value in values.items()})

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return [trial for trial in self.study.get_trials(False, states) if "repeat" not in trial.user_attrs]

    def next_trial(self, wanted: int) -> bool:
        """Run one trial, or wait for another worker's. False once the study is finished."""
        optuna.storages.fail_stale_trials(self.study)
        recent = self.study.get_trials(False)[-MOST_REPEATS:]
        exhausted = sum("repeat" in trial.user_attrs for trial in recent) == MOST_REPEATS
        if len(self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING)) < wanted and not exhausted:
            self.study.optimize(self._score, n_trials=1)
        elif self.trials(TrialState.RUNNING):  # it will finish, or prove to have been killed
            time.sleep(1)
        else:
            return False
        return True

    def _draw(self, trial: optuna.Trial) -> dict[str, Any]:
        """Values that no other trial has."""
        space = self.objective.sweep.space
        # Optuna warns when the current settings lie outside the space.
        with locked(self.objective.workspace.scratch / "optuna"), warnings.catch_warnings(action="ignore"):
            values = {key: _suggest(trial, key, options, self.current[key]) for key, options in space.items()}
            others = self.trials(TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING)
            if any(other.number != trial.number and other.params == trial.params for other in others):
                trial.set_user_attr("repeat", True)
                raise optuna.TrialPruned
        return values

    def _score(self, trial: optuna.Trial) -> list[float]:
        sweep, curve = self.objective.sweep, list[float]()
        values = self._draw(trial)

        def watch(score: float) -> None:
            curve.append(score)
            trial.set_user_attr("curve", curve)
            if sweep.objective != "pareto":
                trial.report(score, len(curve))
                if sweep.prune and "current" not in trial.user_attrs and trial.should_prune():
                    raise FaceguiseError(f"it fell behind at check {len(curve)}")

        try:
            params = self.with_values(values)
            trial.set_user_attr("gmac", gmac := gmac_of(self.objective.settings(params)))
            if sweep.most_gmac and gmac > sweep.most_gmac:
                raise FaceguiseError(f"its {gmac:.3g} GMac are over the budget")
            score = self.objective(params, watch)
        except FaceguiseError as error:
            trial.set_user_attr("stopped", str(error))
            say(f"Trial {trial.number} is stopped: {error}")
            raise optuna.TrialPruned from error
        except KeyboardInterrupt:
            self.study.enqueue_trial(values, {"current": True} if "current" in trial.user_attrs else None)
            raise
        say(f"Trial {trial.number}: {self.objective.measure} {score:.4f} with {describe(values)}")
        return [score, gmac] if sweep.objective == "pareto" else [score]


def describe(values: dict[str, Any]) -> str:
    return ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
    )


def _suggest(trial: optuna.Trial, key: str, options: list[Any] | Range, current: Any) -> Any:
    if isinstance(options, list):
        # Optuna refuses a choice that is not listed, and a list that changes.
        listed = trial.study.user_attrs.get(f"choices of {key}") or options + [current] * (current not in options)
        trial.study.set_user_attr(f"choices of {key}", listed)
        return trial.suggest_categorical(key, listed)
    if isinstance(options.low, int) and isinstance(options.high, int) and not isinstance(current, float):
        return trial.suggest_int(key, options.low, options.high, log=options.log)
    return trial.suggest_float(key, options.low, options.high, log=options.log)
