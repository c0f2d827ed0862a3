import itertools

import numpy as np
import pytest

from faceguise.metrics.intervals import accuracy_interval, difference_interval

ROUNDS = 1000


def owners(random, people, most_photos):
    return np.repeat(np.arange(people), random.integers(1, most_photos + 1, people))


@pytest.mark.parametrize("people", [5, 10, 30])
@pytest.mark.parametrize(("accuracy", "likeness"), list(itertools.product([0.5, 0.85, 0.97], [1, 20])))
def test_accuracy_intervals_cover(people, accuracy, likeness):
    """At a low likeness, most people are nearly always or nearly never recognised."""
    random, covered = np.random.default_rng(0), 0
    for _ in range(ROUNDS):
        who = owners(random, people, 10)
        chances = random.beta(accuracy * likeness, (1 - accuracy) * likeness, people)[who]
        luck_of_seeds = random.normal(0, 0.1, (3, 1)) * np.minimum(chances, 1 - chances)
        interval = accuracy_interval(random.random(len(who)) < chances + luck_of_seeds, who)
        covered += interval.low <= accuracy <= interval.high
    assert covered >= 0.93 * ROUNDS


@pytest.mark.parametrize("people", [5, 10, 30])
@pytest.mark.parametrize(("share_helped", "gain"), [(0, 0), (1, 0.2), (0.3, 0.5), (0.1, 0.5)])
def test_difference_intervals_cover(people, share_helped, gain):
    random, covered = np.random.default_rng(0), 0
    for _ in range(ROUNDS):
        who = owners(random, people, 10)
        chances = random.uniform(0, 0.5, people)
        helped = chances + gain * (random.random(people) < share_helped)
        before, after = (random.random(len(who)) < chance[who] for chance in (chances, helped))
        interval = difference_interval(after.astype(int) - before, who)
        covered += interval.low <= share_helped * gain <= interval.high
    assert covered >= 0.93 * ROUNDS


def test_five_people_who_are_all_right_leave_doubt_and_one_person_tells_nothing():
    five, one = (accuracy_interval(np.ones(50), np.arange(50) % people) for people in (5, 1))
    # Wilson's bound for 5 of 5, with Student's 2.776 for the normal quantile.
    assert (five.mean, five.low, five.high) == pytest.approx((1, 5 / (5 + 2.776**2), 1), abs=1e-3)
    assert (one.low, one.high) == (0, 1)


def test_the_unit_is_the_person_and_many_people_give_a_tight_interval():
    outcomes = np.repeat([1, 0, 1, 1], 100)
    by_person, by_photo = (accuracy_interval(outcomes, who) for who in (np.repeat(range(4), 100), np.arange(400)))
    assert by_person.mean == by_photo.mean == 0.75 and by_person.low < 0.3
    assert (by_photo.low, by_photo.high) == pytest.approx((0.705, 0.790), abs=0.002)  # Wilson's for 300 of 400


def test_seeds_that_disagree_widen_an_interval():
    steady, erratic = np.full((2, 50), 0.1), np.array([[-0.1], [0.3]]) * np.ones(50)
    assert difference_interval(erratic, np.arange(50)).low < 0 < difference_interval(steady, np.arange(50)).low
