import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binomtest
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from aaii.evaluation.grouping import group
from aaii.evaluation.intervals import over_encounters, paired_bootstrap
from aaii.evaluation.metrics import Answers
from aaii.recipes.interface import softmax


def population(animals, clips, rng, skill=1.5):
    """Animals that differ in how easy they are, and whose clips share their errors."""
    truth = np.repeat(np.arange(animals), clips)
    logits = (
        rng.normal(size=(len(truth), animals))
        + rng.normal(0, 0.7, (animals, animals))[truth]
        + skill * np.eye(animals)[truth]
    )
    return Answers(softmax(logits), truth, np.arange(len(truth)))


@given(st.integers(0, 10**6), st.integers(3, 6))
def test_metrics_equal_scikit_learns_with_ties_and_an_animal_left_out(seed, animals):
    rng = np.random.default_rng(seed)
    truth = np.r_[np.arange(animals), rng.integers(animals, size=30)]
    scores = rng.integers(4, size=(len(truth), animals + 1)) / 4
    answers = Answers(scores, truth, np.arange(len(truth)))
    for weights in (np.ones(animals), np.arange(animals) > 0):
        kept, present = weights[truth] > 0, np.flatnonzero(weights)
        own, named = np.arange(animals + 1) == truth[kept, None], scores[kept].argmax(axis=1)
        expected = {
            "auc": roc_auc_score(own[:, present], scores[kept][:, present]),
            "auc_pooled": roc_auc_score(own.ravel(), scores[kept].ravel()),
            "accuracy": (named == truth[kept]).mean(),
            "balanced_accuracy": np.mean([(named[truth[kept] == k] == k).mean() for k in present]),
        }
        assert {name: answers.statistic(name)(weights[None] * 1.0)[0] for name in expected} == pytest.approx(expected)
    assert answers.by_animal()[0]["auc"].value == pytest.approx(roc_auc_score(truth == 0, scores[:, 0]))


@pytest.mark.parametrize("animals", [8, 17])
@pytest.mark.parametrize("skill", [0, 1.5, 3])
def test_intervals_cover_the_truth(animals, skill):
    rng = np.random.default_rng(0)
    studies = [population(animals, 20, rng, skill) for _ in range(200)]
    for metric in ("auc", "auc_pooled", "balanced_accuracy"):
        value, low, high = np.array([answers.estimate(metric) for answers in studies]).T
        assert ((low <= value.mean()) & (value.mean() <= high)).mean() >= 0.9


def test_a_paired_bootstrap_finds_no_difference_between_equals_but_a_real_one():
    rng = np.random.default_rng(0)

    def difference(skill):
        return paired_bootstrap(
            population(8, 20, rng, skill).statistic("auc"), population(8, 20, rng).statistic("auc"), 8, 0
        )

    assert np.mean([found.low < 0 < found.high for found in (difference(1.5) for _ in range(100))]) >= 0.9
    assert difference(5).value > 0


def test_a_perfect_score_still_has_an_interval_and_an_undefined_one_is_not_zero():
    perfect = Answers(np.eye(4), np.arange(4), np.arange(4)).estimate("balanced_accuracy")
    assert perfect.value == 1 and 0 < perfect.low < 0.6
    assert np.isnan(Answers(np.eye(2)[[0, 0]], np.zeros(2, int), np.arange(2)).estimate("auc").value)


def test_permutations_move_whole_animals():
    rng = np.random.default_rng(0)
    assert np.mean([population(8, 40, rng, skill=0).permutation_p(0) < 0.05 for _ in range(100)]) <= 0.1
    assert population(8, 40, rng, skill=3).permutation_p(0) < 0.01


def test_a_difference_that_was_never_seen_is_not_known_to_be_zero():
    truth = np.arange(190) % 10
    songs = Answers(np.eye(10)[truth], truth, np.arange(190) // 5)
    value, low, high = songs.change(np.zeros(190))
    # No event in 38 trials leaves up to 9.2% by Wilson's interval, and 9.3% by Clopper and Pearson's.
    assert (value, low, high) == pytest.approx((0, -0.092, 0.092), abs=0.001)
    assert songs.estimate("auc").low < 0.96


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=1, max_size=40), st.integers(2, 5))
def test_an_interval_over_encounters_gains_nothing_from_more_microphones(clips, microphones):
    right, encounter = map(np.array, zip(*clips, strict=True))
    once = over_encounters(right, encounter)
    assert 0 <= once.low <= once.value <= once.high <= 1 and once.low < once.high
    assert over_encounters(right.repeat(microphones), encounter.repeat(microphones)) == pytest.approx(once)
    alone = binomtest(int(right.sum()), len(right)).proportion_ci(method="wilson")
    assert over_encounters(right, np.arange(len(right)))[1:] == pytest.approx(alone, abs=1e-6)


@pytest.mark.parametrize("animals", [1, 5, 30, 200])
def test_groups_are_counted(animals):
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(animals), 40 if animals < 10 else 10)
    rows = (rng.normal(size=(animals, 80))[truth] + rng.normal(size=(len(truth), 80))).astype(np.float32)
    found = group(rows - rows.mean(axis=0), 0)
    assert found.fewest <= found.labels.max() + 1 == pytest.approx(animals, rel=0.1)
    assert adjusted_rand_score(truth, found.labels) > 0.9
