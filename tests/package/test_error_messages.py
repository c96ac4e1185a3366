"""Ill-posed problems and invalid arguments raise errors that name the cause."""

import numpy as np
import pytest
from scipy import special, stats

import ecolik
from support.models import POSITIVE, UNIT_INTERVAL
from support.reference_problems import PROBLEMS, binomial_nll, normal_nll, poisson_nll

COUNTS = np.array([2, 5, 3, 0, 4, 4])
X = np.linspace(1, 10, 20)
GROUP = np.repeat([0, 1], 10)
START = {"a": 0.5, "b": 0.5}
RATE_GRID = {"rate": np.linspace(0.1, 9, 50)}


def make_logistic_nll(outcomes, x):
    return lambda a, b: binomial_nll(outcomes, 1, special.expit(a + b * x))


def pika_nll(rate):
    return poisson_nll(COUNTS, rate)


@pytest.mark.parametrize(
    ("problem", "message"),
    [
        (PROBLEMS["separated_logistic"], "Complete separation.*b goes to inf.*Collect"),
        ((make_logistic_nll(X > 5.2, X - 5.2), START), "Complete separation.*b goes to inf"),
        (
            (
                lambda a, b: binomial_nll(X > 5.2, 1, special.expit((X - a) / b)),
                START,
                {"b": POSITIVE},
            ),
            "Complete separation.*b goes to 0",
        ),
        (
            (lambda b: make_logistic_nll(X > 5.2, X - 5.2)(0, b), {"b": 0.5}),
            "Complete separation.*b goes to inf",
        ),
        ((lambda a: -stats.gamma.logpdf(COUNTS, a).sum(), {"a": 1}), "infinite at a data point"),
        (
            (make_logistic_nll(GROUP | np.arange(20) % 2, 1 - GROUP), START),
            "No finite best fit.*separation",
        ),
        (PROBLEMS["density_times_detection"], "cannot tell density and detection apart.*fix"),
        ((lambda a, b: normal_nll(COUNTS, a + b, 1), START), "cannot tell a and b apart"),
        ((lambda a, b: (a + b - 3) ** 2, START), "cannot tell a and b apart"),
        (
            (
                lambda a, b: binomial_nll(12, 40, a * b),
                START,
                {"a": UNIT_INTERVAL, "b": UNIT_INTERVAL},
            ),
            "a and b apart",
        ),
        (
            (lambda a, b, c: normal_nll(X, a + b * X + c * 2 * X, 1), START | {"c": 0}),
            "tell b and c",
        ),
        ((lambda a, b: pika_nll(a), START), "stays the same as b changes"),
        ((lambda a, b: normal_nll([3, 3], a, b), START, {"b": POSITIVE}), "shrinks to zero"),
        ((lambda a: a**2 + np.random.default_rng().normal(), {"a": 1}), "random numbers"),
        ((lambda rate: -pika_nll(rate), {"rate": 1}, {"rate": POSITIVE}), "Check the sign"),
        ((lambda rate: -pika_nll(rate), {"rate": 1}), "Check the sign"),
        ((lambda p: -binomial_nll(2, 20, p), {"p": 0.5}, {"p": UNIT_INTERVAL}), "Check the sign"),
        ((lambda p: -binomial_nll(2, 20, p), {"p": 0.5}, {"p": (0.01, 0.99)}), "Check the sign"),
        ((lambda a, b: -normal_nll(COUNTS, a, b), START, {"b": POSITIVE}), "Check the sign"),
        ((lambda a, b: -make_logistic_nll(np.arange(20) % 2, X)(a, b), START), "Check the sign"),
    ],
)
def test_ill_posed_problem_raises_fit_error(problem, message):
    with pytest.raises(ecolik.FitError, match=message):
        ecolik.fit(*problem)


def fit_pika_rate():
    return ecolik.fit(pika_nll, {"rate": 1}, {"rate": POSITIVE})


def compute_pika_posterior():
    return ecolik.grid_posterior(pika_nll, RATE_GRID)


@pytest.mark.parametrize(
    ("invalid_call", "message"),
    [
        (lambda: ecolik.fit(lambda r: poisson_nll([1, np.nan], r), {"r": 1}), "missing values"),
        (lambda: ecolik.fit(lambda p: binomial_nll(5, 3, p), {"p": 0.5}), "impossible"),
        (lambda: ecolik.fit(pika_nll, {"rate": np.nan}), "missing values"),
        (
            lambda: ecolik.fit(lambda r: -stats.poisson.logpmf(COUNTS, r), {"r": 1}),
            r"forget \.sum\(\)",
        ),
        (lambda: ecolik.fit(lambda rate: None, {"rate": 1}), "return"),
        (lambda: ecolik.fit(pika_nll(1), {"rate": 1}), "function itself"),
        (lambda: ecolik.fit(pika_nll, {"rat": 1}), "Did you mean 'rate'"),
        (lambda: ecolik.fit(pika_nll, {"rate": 1}, {"rte": POSITIVE}), "Did you mean 'rate'"),
        (lambda: ecolik.fit(lambda a, b: a, {"a": 1}), "also takes b"),
        (lambda: ecolik.fit(pika_nll, {"rate": -1}, {"rate": POSITIVE}), "outside its bounds"),
        (lambda: ecolik.fit(pika_nll, {"rate": 1}, {"rate": (5, 0)}), r"\(low, high\)"),
        (lambda: ecolik.fit(pika_nll, {"rate": 1}, [POSITIVE]), "bounds must be a dictionary"),
        (lambda: ecolik.fit(pika_nll, {"rate": 1}, fixed={"rte": 2}), "Did you mean 'rate'"),
        (
            lambda: ecolik.fit(pika_nll, {"rate": COUNTS}, {"rate": ([0, 0], None)}),
            "takes 6 numbers",
        ),
        (lambda: fit_pika_rate().interval(lambda rte: 1 / rte), "Did you mean 'rate'"),
        (lambda: fit_pika_rate().interval(lambda rate: np.log(-rate)), "function is nan"),
        (lambda: fit_pika_rate().interval("rate", "wald"), "method='wald'"),
        (lambda: fit_pika_rate().interval("rate", level=95), "write level=0.95"),
        (lambda: fit_pika_rate().interval("Rate"), "Did you mean 'rate'"),
        (lambda: fit_pika_rate().interval("rate", method="hessian"), "profile, wald"),
        (lambda: fit_pika_rate().profile("rate", [-1]), "within its bounds"),
        (lambda: compute_pika_posterior().interval("rate", level=95), "write level=0.95"),
        (lambda: ecolik.grid_posterior(pika_nll, {"rate": [-2.0, -1]}), "zero everywhere"),
        (
            lambda: ecolik.grid_posterior(pika_nll, RATE_GRID, {"rate": stats.uniform(20, 1)}),
            "zero every",
        ),
        (lambda: ecolik.grid_posterior(pika_nll, RATE_GRID, {"rte": stats.norm()}), "Did you mean"),
        (lambda: ecolik.grid_posterior(pika_nll, RATE_GRID, {"rate": 0.5}), "SciPy distribution"),
        (lambda: ecolik.grid_posterior(pika_nll, {"rate": [3, 2, 1]}), "increasing"),
        (lambda: ecolik.grid_posterior(lambda rate: COUNTS * rate, RATE_GRID), r"forget \.sum\(\)"),
        (lambda: ecolik.grid_posterior(pika_nll, RATE_GRID, vectorized=True), r"sum\(axis=-1\)"),
        (
            lambda: ecolik.grid_posterior(lambda rate: -pika_nll(rate), {"rate": [0.0, 1]}),
            "the sign",
        ),
        (lambda: ecolik.grid_posterior(lambda rate: -pika_nll(rate), RATE_GRID), "the sign"),
        (lambda: ecolik.beta_update(stats.beta(1, 1), 5, 3), "successes from 0 to trials"),
        (lambda: ecolik.beta_update(stats.norm(), 1, 3), "Beta"),
        (lambda: ecolik.data.load("tadpole"), "Did you mean 'tadpoles'"),
    ],
)
def test_invalid_argument_raises_value_error(invalid_call, message):
    with pytest.raises(ValueError, match=message):
        invalid_call()


def test_profile_raises_after_data_are_mutated():
    counts = COUNTS.copy()
    fit = ecolik.fit(lambda rate: poisson_nll(counts, rate), {"rate": 1})
    counts[0] = 20
    with pytest.raises(ValueError, match="have changed"):
        fit.profile("rate")
