import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from aaii.evaluation.pooling import SHARED, strongest_p
from aaii.recipes.gate import Gate


def strangers(rng, animals, calls=30):
    """Most are plainly other animals, and one in six is nearly a twin of a known one, whose calls score about 3."""
    means = np.where(rng.random(animals) < 1 / 6, rng.uniform(1, 3, animals), rng.normal(0, 0.3, animals))
    return means[:, None] + rng.normal(0, 0.4, (animals, calls))


def test_the_promised_rate_holds_whether_or_not_the_known_animals_include_twins():
    rng = np.random.default_rng(0)
    new = strangers(rng, 600, 1).ravel()
    rates = [
        (Gate.of(strangers(rng, 8), rng.normal(3, 0.4, 100)).decide(new, None, 0.1) == "known").mean()
        for _ in range(30)
    ]
    assert 0.04 < np.mean(rates) < 0.11 and max(rates) < 0.15


@given(st.integers(0, 2**32), st.floats(0.01, 100), st.floats(-100, 100))
def test_p_falls_with_the_score_and_ignores_its_units(seed, scale, shift):
    held, scores = strangers(np.random.default_rng(seed), 5), np.linspace(-2, 5, 20)
    p = Gate.of(held, np.empty(0)).stranger_p(scores)
    assert (np.diff(p) <= 0).all()
    np.testing.assert_allclose(
        Gate.of(held * scale + shift, np.empty(0)).stranger_p(scores * scale + shift), p, atol=1e-3
    )


def test_singing_more_does_not_help_a_stranger_and_strangers_do_not_drown_a_resident():
    rng = np.random.default_rng(0)
    for calls in (1, 10, 100):
        deviates = np.sqrt(SHARED) * rng.normal(size=(3000, 1)) + np.sqrt(1 - SHARED) * rng.normal(size=(3000, calls))
        assert np.mean([strongest_p(own) <= 0.02 for own in deviates]) < 0.03
    assert strongest_p(np.r_[np.full(10, 2.7), rng.normal(-0.5, 0.7, 40)]) < 0.02
