import numpy as np
import pandas as pd
import pytest

from faceguise.experiment import champions
from faceguise.experiment.champions import HOLDER, NEW, SOURCES, Kids
from faceguise.experiment.outcomes import Outcomes
from faceguise.experiment.records import FilteredVariant, PoolRecord
from faceguise.metrics.distances import kid_over_people


def kids(random, people, **flaws):
    """Four images of each person in each set, with features that lie `flaw` away from the real ones."""
    looks, owners = random.normal(size=(people, 16)), np.arange(people).repeat(4)

    def images(flaw):
        return looks[owners] + flaw + random.normal(size=(len(owners), 16))

    real, flaws = images(0), {SOURCES: 1.5} | flaws
    scores = {name: kid_over_people(images(flaw), real, owners, owners, range(people)) for name, flaw in flaws.items()}
    return Kids(scores, simulated=False, ranks=True)


def promoted(together, measured=True, holder_measured=True):
    return champions.against_generator("new", "old", together, measured, holder_measured).promoted


@pytest.mark.parametrize("people", [5, 10, 30])
def test_two_equally_good_generators_rarely_swap_the_title(people):
    random = np.random.default_rng(0)
    assert sum(promoted(kids(random, people, new=0.5, old=0.5)) for _ in range(200)) <= 6


def test_a_better_generator_mostly_takes_the_title_and_the_decision_gives_its_grounds():
    random = np.random.default_rng(0)
    assert sum(promoted(kids(random, 30, new=0.2, old=0.8)) for _ in range(50)) >= 45
    together = kids(random, 30, new=0.2, old=0.8)
    reason = champions.against_generator("new", "old", together, True, True).reason
    assert f"{together.of['new'].value:.4f}, against {together.of['old'].value:.4f} for old" in reason


def test_a_measured_generator_displaces_only_an_unmeasured_one_when_they_cannot_be_compared():
    assert promoted(None, holder_measured=False)
    assert not promoted(None) and not promoted(None, measured=False, holder_measured=False)


def test_samples_that_cannot_tell_real_from_unchanged_rank_nothing():
    blind = Kids(kids(np.random.default_rng(0), 30, old=1, new=0).of, simulated=False, ranks=False)
    assert not promoted(blind) and champions.best_generator({"old": "", "new": ""}, blind) == "old"


def test_the_first_sound_generator_of_a_run_stands_until_it_is_beaten():
    together = kids(np.random.default_rng(0), 30, a=1, b=0.95, c=0.1)
    assert champions.best_generator({"a": "", "b": ""}, together) == "a"
    assert champions.best_generator({"a": "", "b": "", "c": ""}, together) == "c"
    assert champions.best_generator({"a": "", "c": "a fault"}, together) == "a"


def test_the_gates_bar_a_generator_with_no_identity_figure_or_worse_images_than_its_sources():
    together = kids(np.random.default_rng(0), 30, good=0.3, blurred=3)
    assert champions.generator_fault("good", 0.9, 0.5, together) == ""
    assert "no figure" in champions.generator_fault("good", None, 0.5, together)
    assert "only 40%" in champions.generator_fault("good", 0.4, 0.5, together)
    assert "than unchanged photos" in champions.generator_fault("blurred", 0.9, 0.5, together)


def test_a_part_takes_its_identity_figure_from_its_combinations():
    pool = PoolRecord("pool", "composite", {}, details={"glasses+mask": FilteredVariant(identity_kept=0.2)})
    assert [pool.identity_kept(name) for name in ("glasses", "mask", "cap")] == [0.2, 0.2, None]


def outcomes(**accuracies):
    probes = pd.DataFrame({"person": np.arange(40).astype(str), "variant": "mask"})
    return Outcomes(probes, {arm: np.full((1, 40), accuracy) for arm, accuracy in accuracies.items()})


@pytest.mark.parametrize(
    ("accuracy", "same_photos", "expected"),
    [(0.9, True, True), (0.71, True, False), (0.69, False, True), (0.5, False, False)],
)
def test_a_recogniser_must_be_better_or_with_newer_photos_no_worse(accuracy, same_photos, expected):
    shared = outcomes(**{NEW: accuracy, HOLDER: 0.7})
    decision = champions.against_recogniser("version 1", shared, True, same_photos, True, True)
    assert decision.promoted == expected and f"{accuracy:.1%}, against 70.0% for version 1" in decision.reason


def test_a_recogniser_that_is_worse_than_no_augmentation_is_barred():
    scores = outcomes(none=0.7, classical=0.5, erasing=0.7)
    assert "worse than no augmentation" in champions.recogniser_fault(scores, "classical")
    assert champions.recogniser_fault(scores, "erasing") == ""
