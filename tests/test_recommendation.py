import numpy as np
import pytest

from faceguise.errors import FaceguiseError
from faceguise.experiment.comparison import compare_arms
from faceguise.experiment.outcomes import CONTROLS, Outcomes
from faceguise.experiment.recommendation import RecommendationSettings, default_arm, recommend, synthesis_helps
from faceguise.experiment.records import ArmDetails, ArmRecord
from faceguise.report.advice import advice

DEFAULT = "composite-filtered"
PHOTOS = 4  # masked ones of each person, who also has one plain probe


def arms(people, roles=None, plain=None, **named):
    """Each arm is given as how many of each person's masked photos it names. Controls that are not given name none."""
    roles = roles or ["enrolled"] * people
    probes = [(f"p{who}", kind, roles[who]) for who in range(people) for kind in ["mask"] * PHOTOS + ["plain"]]
    person, variant, role = map(list, zip(*probes, strict=True))
    columns = {"source": [str(row) for row in range(len(probes))], "person": person, "variant": variant, "role": role}
    records = []
    for key, right in (dict.fromkeys(CONTROLS, 0) | named).items():
        plain_right = (plain or {}).get(key, 1)
        rows = [[*(photo < count for photo in range(PHOTOS)), plain_right] for count in np.resize(right, people)]
        details = ArmDetails(probes=columns, correct=[np.ravel(rows).tolist()])
        records.append(ArmRecord("recogniser", DEFAULT if key == "default" else key, {"images": 9}, details=details))
    return records


def words(comparison):
    return " ".join(advice(comparison))


def test_the_table_has_the_worked_values():
    comparison = compare_arms(arms(4, none=1, erasing=[2, 2, 3, 1], default=[4, 3, 3, 2], plain={"default": 0}))
    chosen = comparison.arms[DEFAULT]
    assert list(comparison.arms) == [*CONTROLS, DEFAULT] and comparison.best_control == "erasing"
    assert (chosen.variants.mean, chosen.variants.probes, chosen.variants.people) == (0.75, 16, 4)
    assert chosen.plain.mean == 0 and chosen.by_variant["mask"] == chosen.variants
    # People gain 0.5, 0.25, 0 and 0.25. Their squared deviations sum to 0.125, and Student's quantile is 3.182.
    reach = 3.182 * ((0.125 + 0.2) / (4 * 3)) ** 0.5
    assert (chosen.over_best_control.mean, chosen.over_best_control.low) == pytest.approx(
        (0.25, 0.25 - reach), abs=1e-3
    )
    assert "On 16 real variant photos of 4 people it names 75.0%, against 25.0%" in words(comparison)
    assert "can't tell whether synthesis helps" in words(comparison)


def test_one_persons_photos_do_not_unseat_the_default_and_the_advice_owns_up_to_it():
    comparison = compare_arms(arms(27, default=[3] * 26 + [0], classical=3))
    assert comparison.recommended == DEFAULT
    assert "“classical” scores 2.8 points higher, but that may be chance" in words(comparison)


def test_validation_and_enrolled_people_both_choose():
    roles = ["validation"] * 2 + ["enrolled"] * 10
    comparison = compare_arms(arms(12, roles, default=1, classical=[4] * 2 + [1] * 10, erasing=[3] * 2 + [4] * 10))
    assert comparison.recommended == "erasing" and comparison.expected.people == 12
    assert "Synthesis did not help" in words(comparison)


@pytest.mark.parametrize("chose", ["a sweep's winner", "a checkpoint"])
def test_validation_people_who_chose_something_score_nothing(chose):
    records = arms(12, ["validation"] * 2 + ["enrolled"] * 10, default=[4] * 2 + [2] * 10)
    records[-1].details.validation_chose = chose == "a checkpoint"
    comparison = compare_arms(records, RecommendationSettings(validation_people=chose == "a checkpoint"))
    assert (comparison.expected.mean, comparison.expected.people) == (0.5, 10)
    assert "Validation people are left out" in words(comparison)


def test_the_expected_accuracy_scores_nobody_on_a_choice_that_they_made():
    """Three people make the rival win, and without any one of them it does not."""
    comparison = compare_arms(arms(10, default=[2] * 3 + [4] * 7, erasing=4))
    assert comparison.recommended == "erasing" and comparison.arms["erasing"].variants.mean == 1
    assert comparison.expected.mean == pytest.approx(0.85)


def test_a_rival_that_harms_plain_photos_is_passed_over():
    comparison = compare_arms(arms(20, default=2, patch=4, plain={"patch": 0}))
    assert comparison.recommended == DEFAULT and "worse on plain photos" in words(comparison)


def test_a_gain_that_jitter_alone_gives_is_not_credited_to_synthesis():
    assert "Synthesis helps" in words(compare_arms(arms(20, none=1, default=4)))
    assert "Synthesis helps" not in words(compare_arms(arms(20, none=1, jitter=4, default=4)))


@pytest.mark.parametrize(("drawn", "default"), [(["beard", "mask"], "overlay-filtered"), (["mask"], DEFAULT)])
def test_the_default_is_the_overlay_unless_composite_shows_more_variants(drawn, default):
    *controls, learned, overlay = arms(3, default=4, **{"overlay-filtered": 0})
    learned.details.variants, overlay.details.variants = ["beard", "mask"], drawn
    assert default_arm([*controls, learned, overlay]) == default and default_arm(controls) == "erasing"


def test_the_user_may_pick_the_arm_to_ship():
    comparison = compare_arms(arms(5, default=4), RecommendationSettings(ship="patch"))
    assert (comparison.recommended, comparison.shipped) == (DEFAULT, "patch")
    assert "fitted on “patch” instead" in words(comparison)
    with pytest.raises(FaceguiseError, match="no generated image"):
        compare_arms(arms(5, default=4), RecommendationSettings(ship="dcgan"))


@pytest.mark.parametrize("people", [5, 10, 30])
def test_with_no_true_effect_synthesis_is_rarely_said_to_help(people):
    random, said = np.random.default_rng(0), 0
    probes = arms(people)[0].probes.query("variant == 'mask'")
    for _ in range(100):
        ease = random.beta(2, 2, people).repeat(PHOTOS)
        names = ["erasing", DEFAULT, *(f"pool {number}" for number in range(5))]
        outcomes = Outcomes(probes, {name: 1.0 * (random.random((1, len(probes))) < ease) for name in names})
        said += synthesis_helps(outcomes, recommend(outcomes, DEFAULT))
    assert said <= 3
