"""Which probes each arm named correctly, and the intervals that follow."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from faceguise.core.names import PLAIN
from faceguise.experiment.records import ArmRecord
from faceguise.metrics.intervals import TAIL, Interval, accuracy_interval, difference_interval

PATCH = "patch"
CONTROLS = ("none", "jitter", "classical", "erasing", PATCH)
ADAPTED = "-adapted"  # ends the name of an arm whose embedder is tuned on its images


def is_control(arm: str) -> bool:
    return arm.removesuffix(ADAPTED) in CONTROLS


@dataclass(frozen=True)
class Outcomes:
    probes: pd.DataFrame
    correct: dict[str, np.ndarray]  # by arm: a row per seed, a column per probe

    @classmethod
    def of(cls, records: Sequence[ArmRecord]) -> Outcomes:
        """With the controls first."""
        correct = {record.name: record.correct for record in records}
        controls = {name: correct[name] for name in (*CONTROLS, PATCH + ADAPTED) if name in correct}
        return cls(records[0].probes, controls | correct)

    def __len__(self) -> int:
        return len(self.probes)

    def __getitem__(self, chosen: pd.Series) -> Outcomes:
        columns = chosen.to_numpy(bool)
        return Outcomes(self.probes[columns], {arm: rows[:, columns] for arm, rows in self.correct.items()})

    @property
    def people(self) -> list[str]:
        return sorted(set(self.probes.person))

    @property
    def controls(self) -> list[str]:
        return [arm for arm in self.correct if is_control(arm)]

    @property
    def pool_arms(self) -> list[str]:
        return [arm for arm in self.correct if not is_control(arm)]

    @property
    def plain(self) -> Outcomes:
        return self[self.probes.variant == PLAIN]

    @property
    def variants(self) -> Outcomes:
        return self[self.probes.variant != PLAIN]

    def mean(self, arm: str) -> float:
        return float(self.correct[arm].mean())

    def accuracy(self, arm: str) -> Interval:
        return accuracy_interval(self.correct[arm], self.probes.person.to_numpy(str))

    def gain(self, arm: str, over: str, tail: float = TAIL) -> Interval:
        return difference_interval(self.correct[arm] - self.correct[over], self.probes.person.to_numpy(str), tail)
