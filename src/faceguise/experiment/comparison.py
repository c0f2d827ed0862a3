"""The table of arms, and the recommendation that is drawn from it."""

from collections.abc import Sequence
from dataclasses import dataclass

from faceguise.errors import FaceguiseError
from faceguise.experiment.outcomes import Outcomes, is_control
from faceguise.experiment.recommendation import (
    RecommendationSettings,
    cross_validated,
    default_arm,
    recommend,
    synthesis_helps,
)
from faceguise.experiment.records import ArmRecord
from faceguise.metrics.intervals import Interval


@dataclass(frozen=True)
class ArmScores:
    """A figure is None where no probe measures it."""

    images: int
    control: bool
    variants: Interval | None
    plain: Interval | None
    by_variant: dict[str, Interval]
    over_best_control: Interval | None


@dataclass(frozen=True)
class Comparison:
    outcomes: Outcomes
    arms: dict[str, ArmScores]
    default: str
    recommended: str
    shipped: str
    best_control: str | None
    expected: Interval | None  # of following the recommendation, cross-validated over people
    synthesis_helps: bool
    validation_left_out: bool  # they chose a checkpoint or a sweep's winner, so they score nothing


def compare_arms(
    records: Sequence[ArmRecord], settings: RecommendationSettings = RecommendationSettings()
) -> Comparison:
    outcomes = Outcomes.of(records)
    validation = outcomes.probes.role == "validation"
    validation_chose = not settings.validation_people or any(record.details.validation_chose for record in records)
    if validation_chose:
        outcomes = outcomes[~validation]
    if settings.ship and settings.ship not in outcomes.correct:
        raise FaceguiseError(
            f"params.yaml: recommendation.ship is {settings.ship!r}, which has no generated image or is not an arm. "
            f"Choose from {', '.join(outcomes.correct)}."
        )

    variants, default = outcomes.variants, default_arm(records)
    recommended = recommend(outcomes, default)
    # The control to beat is the one that did best on these very probes, which only makes it harder to beat.
    best_control = max(variants.controls, key=variants.mean) if len(variants) else None
    images = {record.name: record.images for record in records}
    return Comparison(
        outcomes=outcomes,
        arms={arm: _scores(outcomes, arm, images[arm], best_control) for arm in outcomes.correct},
        default=default,
        recommended=recommended,
        shipped=settings.ship or recommended,
        best_control=best_control,
        expected=cross_validated(outcomes, default) if len(variants) else None,
        synthesis_helps=synthesis_helps(outcomes, recommended),
        validation_left_out=validation_chose and bool(validation.any()),
    )


def _scores(outcomes: Outcomes, arm: str, images: int, best_control: str | None) -> ArmScores:
    variants, plain = outcomes.variants, outcomes.plain
    names = sorted(set(variants.probes.variant))
    return ArmScores(
        images=images,
        control=is_control(arm),
        variants=variants.accuracy(arm) if len(variants) else None,
        plain=plain.accuracy(arm) if len(plain) else None,
        by_variant={name: variants[variants.probes.variant == name].accuracy(arm) for name in names},
        over_best_control=variants.gain(arm, best_control) if best_control else None,
    )
