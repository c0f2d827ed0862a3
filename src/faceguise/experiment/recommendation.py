"""Which arm to train on, what to expect of that choice, and whether synthesis helped."""

from collections.abc import Collection, Sequence

import numpy as np
from pydantic import Field

from faceguise.core.settings import Settings
from faceguise.experiment.outcomes import Outcomes
from faceguise.experiment.records import ArmRecord
from faceguise.metrics.intervals import TAIL, Interval, accuracy_interval

DEFAULTS = ("overlay-filtered", "composite-filtered", "erasing")  # the first wins a tie
FOLDS = 10
# A rival takes over once its lead exceeds the noise at this one-sided level. It is laxer than `TAIL`, as a wrong
# switch between like arms costs little and a missed one may cost much.
SWITCH_TAIL = 0.1


class RecommendationSettings(Settings):
    ship: str | None = Field(None, description="The final recogniser's arm; the recommended one if unset")
    validation_people: bool = Field(True, description="Score arms on them too. `sweep --apply` turns it off")


def default_arm(records: Sequence[ArmRecord]) -> str:
    """The one of `DEFAULTS` that shows the most variants. No probe plays a part."""
    shown = {record.name: len(record.details.variants) for record in records}
    return max((name for name in DEFAULTS if name in shown), key=shown.__getitem__)


def recommend(outcomes: Outcomes, default: str) -> str:
    """The default, unless rivals beat it on real variants by more than noise. Then the most accurate of those."""
    variants = outcomes.variants
    if not len(variants):
        return default
    winners = [arm for arm in variants.correct if variants.gain(arm, default, SWITCH_TAIL).low > 0]
    harmless = [arm for arm in winners if not harms_plain(outcomes, arm, default)]
    return max(harmless, key=variants.mean, default=default)


def harms_plain(outcomes: Outcomes, arm: str, default: str) -> bool:
    plain = outcomes.plain
    return len(plain) > 0 and plain.gain(arm, default).high < 0


def cross_validated(outcomes: Outcomes, default: str) -> Interval:
    """Accuracy on real variants, with each person scored by the arm that is recommended without them."""
    variants = outcomes.variants
    correct, people = [], list[str]()
    for fold in _folds(variants.people):
        arm = recommend(outcomes[~outcomes.probes.person.isin(fold)], default)
        left_out = variants[variants.probes.person.isin(fold)]
        correct.append(left_out.correct[arm])
        people += list(left_out.probes.person)
    return accuracy_interval(np.hstack(correct), np.array(people))


def _folds(people: Sequence[str]) -> list[Collection[str]]:
    return [people[start::FOLDS] for start in range(min(FOLDS, len(people)))]


def synthesis_helps(outcomes: Outcomes, arm: str) -> bool:
    """Whether a pool's arm beats every control. The more pools were tried, the clearer its lead must be."""
    variants = outcomes.variants
    if arm not in variants.pool_arms or not len(variants):
        return False
    tried = len({variants.correct[name].tobytes() for name in variants.pool_arms})
    return all(variants.gain(arm, control, TAIL / tried).low > 0 for control in variants.controls)
