import numpy as np
import pytest
import torch
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from faceguise.metrics import matching
from faceguise.metrics.distances import fid, kid
from faceguise.metrics.intervals import mean_with_interval
from faceguise.workflows.census import count_networks


class Given(torch.nn.Identity):
    num_features = 12


@pytest.mark.filterwarnings("ignore:Metric")
def test_fid_and_kid_agree_with_torchmetrics():
    random = np.random.default_rng(0)
    real, made = random.normal(size=(60, 12)), random.normal(0.3, 1.4, (60, 12))
    references = FrechetInceptionDistance(Given()), KernelInceptionDistance(Given(), subsets=2, subset_size=60)
    for reference in references:
        reference.update(torch.tensor(real), real=True)
        reference.update(torch.tensor(made), real=False)
    assert fid(made, real) == pytest.approx(float(references[0].compute()), rel=1e-5)
    assert kid(made, real) == pytest.approx(float(references[1].compute()[0]), rel=1e-5)


def test_intervals_resample_people_not_photos():
    outcomes = np.repeat([1, 0, 1, 1], 50)
    by_person, by_photo = (mean_with_interval(outcomes, who) for who in (np.repeat(range(4), 50), np.arange(200)))
    assert by_person["mean"] == by_photo["mean"] == 0.75
    assert by_person["low"] < 0.3 < 0.65 < by_photo["low"]


def test_ties_and_missing_faces_count_against_a_probe():
    scores = np.array([[0.9, 0.1], [0.5, 0.5], [-np.inf, -np.inf]])
    assert matching.ranks_of_truth(scores, np.zeros(3, int)).tolist() == [1, 2, np.inf]


def test_tar_lets_through_just_the_asked_share_of_impostors():
    assert matching.tar_at_far(np.array([97.5, 98.5, 200, 3]), np.arange(100), 0.01) == 0.5


def test_each_fold_of_pairs_is_scored_at_the_other_folds_threshold():
    scores, same = np.array([0.9, 0.6, 0.5, 0.1]), np.array([True, False, True, False])
    assert matching.pairs_accuracy(scores, same, np.array([0, 0, 1, 1])) == 0.5


def test_networks_have_their_published_and_promised_sizes():
    rows = {(row["method"], row["preset"], row["network"]): row for row in count_networks()}
    generator, critic = (rows["cyclegan", "paper", role] for role in ("generator", "critic"))
    assert (generator["parameters"], round(generator["gmac"], 2)) == (11_378_179, 49.55)
    assert (critic["parameters"], round(critic["gmac"], 2)) == (2_764_737, 3.15)
    assert rows["recogniser", "single-photo-paper", "single_photo_cnn"]["parameters"] > 268e6
    ours = rows["composite", "default", "generator"]
    assert ours["size"] == 256 and ours["gmac"] <= 0.7 and ours["parameters"] <= 500_000
