import numpy as np
import pytest
import torch
from torchmetrics.image.fid import FrechetInceptionDistance
from torchmetrics.image.kid import KernelInceptionDistance

from faceguise.experiment.census import count_networks
from faceguise.metrics import matching
from faceguise.metrics.distances import fid, kid, kid_over_people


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


def test_kid_without_a_person_is_the_kid_of_the_other_rows():
    random = np.random.default_rng(0)
    made, real = random.normal(size=(9, 5)), random.normal(size=(6, 5))
    makers, owners = np.array(list("aaabbbccc")), np.array(list("aabbdd"))
    estimate = kid_over_people(made, real, makers, owners, ["a", "b", "c", "d"])
    assert estimate.value == kid(made, real) and estimate.people == 3
    assert estimate.without_each == pytest.approx([kid(made[makers != who], real[owners != who]) for who in "abcd"])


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
    generator, critic = (rows["cyclegan", "paper", role] for role in ("generator", "discriminator"))
    assert (generator["parameters"], round(generator["gmac"], 2)) == (11_378_179, 49.55)
    assert (critic["parameters"], round(critic["gmac"], 2)) == (2_764_737, 3.15)
    assert rows["recogniser", "single-photo-paper", "single_photo_cnn"]["parameters"] > 268e6
    ours = rows["composite", "default", "generator"]
    assert ours["size"] == 256 and ours["gmac"] <= 0.7 and ours["parameters"] <= 500_000
