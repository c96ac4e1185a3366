"""Upper limits on NLL evaluations, for a small sample, a distant start and an active bound."""

import functools

import numpy as np
import pytest
from scipy import stats

import ecolik
from support.models import POSITIVE

# R's BOD data set.
TIME = np.array([1, 2, 3, 4, 5, 7])
DEMAND = np.array([8.3, 10.3, 19, 16, 15.6, 19.8])

FEED_INDEX = np.arange(30) % 3
MASS = np.random.default_rng(1).normal(250 + 40 * FEED_INDEX, 50)

# Each value is (nll, start, bounds, max_evaluations). The limit is a few times the count that the
# fit needs, and far below the cost of a multistart search.
PROBLEMS = {
    "small sample": (
        lambda a, b, sd: -stats.norm.logpdf(DEMAND, a + b * TIME, sd).sum(),
        {"a": 0, "b": 0, "sd": 4},
        {"sd": POSITIVE},
        1500,
    ),
    "distant start": (
        lambda mean, sd: -stats.norm.logpdf(MASS, mean[FEED_INDEX], sd).sum(),
        {"mean": np.zeros(3), "sd": 60},
        {"sd": POSITIVE},
        2000,
    ),
    "active bound": (lambda p: -stats.binom.logpmf(0, 20, p), {"p": 0.5}, {"p": (0, 1)}, 160),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_regular_fit_stays_below_evaluation_limit(name):
    nll, start, bounds, max_evaluations = PROBLEMS[name]
    evaluated_points = []

    @functools.wraps(nll)
    def counting_nll(**values):
        evaluated_points.append(values)
        return nll(**values)

    ecolik.fit(counting_nll, start, bounds).table()
    assert len(evaluated_points) < max_evaluations
