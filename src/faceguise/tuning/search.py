"""An Optuna study that any number of workers share, and that survives being killed."""

import os
import time
import warnings
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import optuna
from optuna.trial import FrozenTrial, TrialState

from faceguise.core.progress import say
from faceguise.errors import FaceguiseError, TrainingFailed
from faceguise.files import locked
from faceguise.tuning.objectives import Objective, Values
from faceguise.tuning.settings import Range
from faceguise.workspace.params import Params

HEARTBEAT_S, GRACE_S = 3, 15
MOST_UNTRAINED = 30  # this many in a row mean that the space is used up
COUNTED = TrialState.COMPLETE, TrialState.PRUNED, TrialState.RUNNING
# Marks on a trial: it has today's settings; it drew another's values; it was refused before any training.
CURRENT, REPEAT, REFUSED = "current", "repeat", "refused"

optuna.logging.set_verbosity(optuna.logging.ERROR)
warnings.simplefilter("ignore", optuna.exceptions.ExperimentalWarning)


@dataclass(frozen=True)
class Search:
    objective: Objective

    @cached_property
    def current(self) -> Values:
        """Today's value of each parameter in the space."""
        known = Params(self.objective.settings({}).model_dump())
        return {key: known.get(key) for key in self.objective.sweep.space}

    @cached_property
    def study(self) -> optuna.Study:
        """Its name changes with all that would make its trials' scores incomparable."""
        workspace, sweep = self.objective.workspace, self.objective.sweep
        url = os.environ.get("FACEGUISE_OPTUNA_URL") or workspace.database("optuna.db")
        name = f"{self.objective.name}-{self.objective.key()[:8]}"
        retry = optuna.storages.RetryHeartbeatStaleTrialCallback(max_retry=3)
        with locked(workspace.scratch / "optuna"):  # workers that create the tables together crash
            storage = optuna.storages.RDBStorage(
                url, heartbeat_interval=HEARTBEAT_S, grace_period=GRACE_S, heartbeat_stale_trial_callback=retry
            )
            study = optuna.create_study(
                storage=storage,
                study_name=name,
                load_if_exists=True,
                directions=["minimize"] * (2 if sweep.objective == "pareto" else 1),
                sampler=optuna.samplers.TPESampler(n_startup_trials=6, constant_liar=True),
                pruner=optuna.pruners.SuccessiveHalvingPruner(min_resource=1, reduction_factor=3),
            )
            if not study.trials:
                self._enqueue(study, self.current, current=True)
        return study

    def trials(self, *states: TrialState) -> list[FrozenTrial]:
        return [trial for trial in self.study.get_trials(False, states) if REPEAT not in trial.user_attrs]

    def next_trial(self, wanted: int) -> bool:
        """Run one trial, or wait for another worker's. False once the study is finished."""
        optuna.storages.fail_stale_trials(self.study)
        if self._run_if_due(wanted):
            return True
        if running := self.trials(TrialState.RUNNING):  # it will finish, or prove to have been killed
            time.sleep(1)
        return bool(running)

    def _run_if_due(self, wanted: int) -> bool:
        """The lock lasts until the trial exists, or two workers could both take the budget's last place."""
        with ExitStack() as counting:
            counting.enter_context(locked(self.objective.workspace.scratch / "optuna-budget"))
            recent = self.study.get_trials(False)[-MOST_UNTRAINED:]
            exhausted = sum(not _trains(trial) for trial in recent) == MOST_UNTRAINED
            if exhausted or sum(map(_trains, self.trials(*COUNTED))) >= wanted:
                return False

            def score(trial: optuna.Trial) -> list[float]:
                counting.close()
                return self._score(trial)

            self.study.optimize(score, n_trials=1)
        return True

    def _enqueue(self, study: optuna.Study, values: Values, current: bool) -> None:
        """Values that lie outside their range, such as null, are kept beside the trial's parameters."""
        space = self.objective.sweep.space
        outside = {key: value for key, value in values.items() if not _fits(value, space[key])}
        inside = {key: value for key, value in values.items() if key not in outside}
        study.enqueue_trial(inside, {"outside": outside} | ({CURRENT: True} if current else {}))

    def _draw(self, trial: optuna.Trial) -> Values:
        """Values that no other trial has."""
        space, outside = self.objective.sweep.space, trial.user_attrs.get("outside", {})
        with locked(self.objective.workspace.scratch / "optuna"):
            for key in (key for key in space if key not in outside):
                _suggest(trial, key, space[key], self.current[key])
            values = values_of(trial)
            if any(other.number != trial.number and values_of(other) == values for other in self.trials(*COUNTED)):
                trial.set_user_attr(REPEAT, True)
                raise optuna.TrialPruned
        return values

    def _admit(self, trial: optuna.Trial, values: Values) -> float:
        """Its GMac. Settings that don't go together, or that cost too much, spend none of the budget."""
        most = self.objective.sweep.most_gmac
        try:
            trial.set_user_attr("gmac", gmac := self.objective.gmac(values))
            if most and gmac > most:
                raise FaceguiseError(f"its {gmac:.3g} GMac are over the budget")
        except FaceguiseError as error:
            trial.set_user_attr(REFUSED, True)
            raise _stopped(trial, str(error)) from None
        return gmac

    def _score(self, trial: optuna.Trial) -> list[float]:
        sweep, curve, current = self.objective.sweep, list[float](), CURRENT in trial.user_attrs
        values = self._draw(trial)
        gmac = self._admit(trial, values)

        def watch(score: float) -> None:
            curve.append(score)
            trial.set_user_attr("curve", curve)
            if sweep.objective != "pareto":
                trial.report(score, len(curve))
                if sweep.prune and not current and trial.should_prune():
                    raise _stopped(trial, f"it fell behind at check {len(curve)}")

        try:
            score = self.objective(values, watch)
        except TrainingFailed as error:
            raise _stopped(trial, str(error)) from None
        except FaceguiseError, OSError, KeyboardInterrupt:  # no fault of these values, so they get another turn
            self._enqueue(self.study, values, current)
            raise
        say(f"Trial {trial.number}: {self.objective.measure} {score:.4f} with {describe(values)}")
        return [score, gmac] if sweep.objective == "pareto" else [score]


def values_of(trial: optuna.Trial | FrozenTrial) -> Values:
    return trial.params | trial.user_attrs.get("outside", {})


def describe(values: Values) -> str:
    return ", ".join(
        f"{key} {value:.3g}" if isinstance(value, float) else f"{key} {value}" for key, value in values.items()
    )


def _trains(trial: FrozenTrial) -> bool:
    return REPEAT not in trial.user_attrs and REFUSED not in trial.user_attrs


def _stopped(trial: optuna.Trial, reason: str) -> optuna.TrialPruned:
    trial.set_user_attr("stopped", reason)
    say(f"Trial {trial.number} is stopped: {reason}")
    return optuna.TrialPruned(reason)


def _fits(value: Any, options: list[Any] | Range) -> bool:
    return isinstance(options, list) or (value is not None and options.low <= value <= options.high)


def _suggest(trial: optuna.Trial, key: str, options: list[Any] | Range, current: Any) -> Any:
    if isinstance(options, list):
        # Optuna refuses a choice that is not listed, and a list that changes.
        listed = trial.study.user_attrs.get(f"choices of {key}") or options + [current] * (current not in options)
        trial.study.set_user_attr(f"choices of {key}", listed)
        return trial.suggest_categorical(key, listed)
    if isinstance(options.low, int) and isinstance(options.high, int) and not isinstance(current, float):
        return trial.suggest_int(key, options.low, options.high, log=options.log)
    return trial.suggest_float(key, options.low, options.high, log=options.log)
