"""Nonregular likelihoods: discontinuities, noise, kinks, singularities and infinite estimates."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, optimize, special, stats

import ecolik
from support.models import POSITIVE, UNIT_INTERVAL, Problem
from support.oracle import CUTOFF, find_discrepancies, minimize_reference
from support.reference_problems import binomial_nll, negative_binomial_nll, normal_nll, poisson_nll

UNDERDISPERSED_COUNTS = np.array([4, 5, 5, 6, 4, 5, 6, 5])  # relative to a Poisson or a binomial
YEAR = np.arange(1980, 2020)
NEST_COUNTS = np.random.default_rng(1).poisson(np.where(YEAR < 1997, 7, 3))


def recapture_nll(total):
    return -stats.hypergeom.logpmf(4, total, 23, 19)


def change_point_nll(when, mean_before, mean_after):
    return poisson_nll(NEST_COUNTS, np.where(when > YEAR, mean_before, mean_after))


@pytest.mark.parametrize(
    ("nll", "start", "message"),
    [
        (recapture_nll, {"total": 200}, "whole numbers of total.*gammaln"),
        (lambda n, p: binomial_nll([16, 22, 27], n, p), {"n": 50, "p": 0.4}, "whole numbers of n"),
        (lambda total: recapture_nll(round(total)), {"total": 200}, "jumps.*total.*integer grid"),
        (
            change_point_nll,
            {"when": 2003, "mean_before": 4, "mean_after": 3},
            "jumps.*when.*change point",
        ),
    ],
)
def test_integer_or_discontinuous_nll_raises(nll, start, message):
    with pytest.raises(ecolik.FitError, match=message):
        ecolik.fit(nll, start, dict.fromkeys(start, POSITIVE))


@pytest.mark.parametrize("years", [15, 30])
def test_ode_solver_noise_raises_until_tolerance_is_tightened(years):
    """At rtol=1e-3, the NLL has discontinuities above 1 within 2 SE of the estimate."""

    def solve_lotka_volterra(birth, death, rtol):
        def compute_derivatives(_, state):
            prey, predators = state
            return [prey * (birth - 0.02 * predators), predators * (0.01 * prey - death)]

        times = np.arange(years + 1)
        solution = integrate.solve_ivp(
            compute_derivatives, (0, years), [40, 9], t_eval=times, rtol=rtol
        )
        return np.log(solution.y)

    observed = np.random.default_rng(1).normal(solve_lotka_volterra(0.5, 0.6, rtol=1e-9), 0.1)

    def fit_rates(rtol):
        return ecolik.fit(
            lambda birth, death: normal_nll(
                observed, solve_lotka_volterra(birth, death, rtol), 0.1
            ),
            {"birth": 0.52, "death": 0.58},
            {"birth": POSITIVE, "death": POSITIVE},
        )

    def compute_residuals(rates):
        return np.ravel(observed - solve_lotka_volterra(*rates, rtol=1e-9)) / 0.1

    with pytest.raises(ecolik.FitError, match="tighten its tolerance"):
        fit_rates(rtol=1e-3)

    reference = optimize.least_squares(compute_residuals, [0.5, 0.6], diff_step=1e-5)
    expected_se = np.linalg.inv(reference.jac.T @ reference.jac).diagonal() ** 0.5
    fit = fit_rates(rtol=1e-10)
    assert list(fit.estimate.values()) == approx(reference.x, rel=1e-4)
    assert list(fit.se.values()) == approx(expected_se, rel=0.1)


@pytest.mark.parametrize(
    ("true_mean", "start", "lower_bound"), [(2.4, -1.5, -np.pi), (0.3, 5, 0), (5.9, 1, 0)]
)
def test_circular_mean_is_found_when_descent_reaches_bound(true_mean, start, lower_bound):
    angles = np.random.default_rng(0).vonmises(true_mean, 4, 30)

    def nll(mean, k):
        return 30 * (np.log(special.i0e(k)) + k) - k * np.cos(angles - mean).sum()

    upper_bound = lower_bound + 2 * np.pi
    bounds = {"mean": (lower_bound, upper_bound), "k": POSITIVE}
    fit = ecolik.fit(nll, {"mean": start, "k": 1}, bounds)
    assert fit.estimate["mean"] == approx(
        stats.circmean(angles, upper_bound, lower_bound), abs=1e-4
    )


@pytest.mark.parametrize(
    ("nll", "bounds", "limiting_nll"),
    [
        (
            lambda mean, k: negative_binomial_nll(UNDERDISPERSED_COUNTS, mean, k),
            {"k": POSITIVE},
            poisson_nll(UNDERDISPERSED_COUNTS, 5),
        ),
        (
            lambda mean, k: negative_binomial_nll(UNDERDISPERSED_COUNTS, mean, np.exp(k)),
            {},
            poisson_nll(UNDERDISPERSED_COUNTS, 5),
        ),
        (
            lambda mean, k: (
                -stats.betabinom.logpmf(UNDERDISPERSED_COUNTS, 10, k * mean, k * (10 - mean)).sum()
            ),
            {"mean": (0, 10), "k": POSITIVE},
            binomial_nll(UNDERDISPERSED_COUNTS, 10, 0.5),
        ),
        (
            lambda mean, k: -stats.t.logpdf(UNDERDISPERSED_COUNTS, k, mean).sum(),
            {"k": POSITIVE},
            normal_nll(UNDERDISPERSED_COUNTS, 5, 1),
        ),
    ],
)
def test_single_divergent_parameter_is_estimated_as_infinite(nll, bounds, limiting_nll):
    fit = ecolik.fit(nll, {"mean": 1, "k": 1}, bounds)
    assert fit.estimate["k"] == fit.interval("k").high == math.inf
    assert (fit.estimate["mean"], fit.nll) == approx((5, limiting_nll), abs=1e-3)
    assert nll(5, fit.interval("k").low) - limiting_nll == approx(CUTOFF, abs=0.01)
    assert math.isnan(fit.se["k"])
    assert "infinite limit" in repr(fit)


def test_infinite_estimate_is_accepted_despite_roundoff():
    initial = ecolik.data.load("tadpoles")["initial"]
    killed = np.array([2, 5, 5, 7, 9, 8, 11, 10, 9, 14, 15, 14, 14, 15, 18, 12])

    def nll(a, h, theta):
        p = a / (1 + a * h * initial)
        return -stats.betabinom.logpmf(killed, initial, p * theta, (1 - p) * theta).sum()

    bounds = {"a": (0, 1), "h": POSITIVE, "theta": POSITIVE}
    fit = ecolik.fit(nll, {"a": 0.5, "h": 0.01, "theta": 10}, bounds)
    # R: glm(cbind(killed, stocked - killed) ~ stocked, binomial("inverse"))
    assert (fit.estimate["a"], fit.estimate["h"]) == approx((0.93506, 0.051725), rel=1e-3)
    assert fit.estimate["theta"] == math.inf


def simulate_binomial_kills(seed):
    """Return a beta-binomial functional-response Problem whose data have no overdispersion."""
    initial = np.repeat([5, 10, 20, 40, 80], 3)
    killed = np.random.default_rng(seed).binomial(initial, 0.6 / (1 + 0.012 * initial))

    def nll(a, h, theta):
        p = a / (1 + a * h * initial)
        return -stats.betabinom.logpmf(killed, initial, p * theta, (1 - p) * theta).sum()

    start = {"a": 0.5, "h": 0.01, "theta": 10}
    return Problem(nll, start, dict.fromkeys(start, POSITIVE))


def test_endpoint_is_correct_when_nuisance_parameter_has_two_minima():
    problem = simulate_binomial_kills(223)
    assert find_discrepancies(problem, ecolik.fit(*problem)) == []


@pytest.mark.parametrize("seed", [238, 287])
def test_endpoint_is_correct_when_nuisance_parameter_reaches_bound(seed):
    problem = simulate_binomial_kills(seed)
    fit = ecolik.fit(*problem)
    endpoint_nll = minimize_reference(problem, [fit.estimate], a=fit.interval("a").low, h=0)
    assert endpoint_nll - fit.nll == approx(CUTOFF, abs=5e-3)


def test_search_stalled_by_roundoff_finds_infinite_estimate():
    assert ecolik.fit(*simulate_binomial_kills(430)).estimate["theta"] == math.inf


def test_unbounded_interval_is_detected_despite_roundoff():
    counts = np.random.default_rng(106).poisson(40, 300)
    fit = ecolik.fit(
        lambda m, k: negative_binomial_nll(counts, np.exp(m), np.exp(k)), {"m": 0, "k": 0}
    )
    assert poisson_nll(counts, counts.mean()) - fit.nll < CUTOFF
    assert fit.interval("k").high == math.inf


def test_nonsmooth_median_regression_endpoints_reach_cutoff():
    rng = np.random.default_rng(101)
    x = rng.uniform(0, 5, 21)
    y = 1 + x + rng.laplace(0, 1, 21)

    def minimize_absolute_deviation(a):
        # For a fixed intercept, an optimal line passes through a data point.
        return min(abs(y - a - b * x).sum() for b in (y - a) / x)

    fit = ecolik.fit(
        lambda a, b, s: 21 * np.log(s) + abs(y - a - b * x).sum() / s,
        {"a": 0, "b": 0, "s": 1},
        {"s": POSITIVE},
    )
    delta_nlls = [
        21 * np.log(minimize_absolute_deviation(a) / 21) + 21 - fit.nll for a in fit.interval("a")
    ]
    assert delta_nlls == approx([CUTOFF, CUTOFF], abs=1e-4)


def test_fully_censored_lifetimes_give_infinite_mean():
    fit = ecolik.fit(lambda mean: 100 / mean, {"mean": 10}, {"mean": POSITIVE})
    assert fit.estimate["mean"] == math.inf
    assert fit.interval("mean") == approx((100 / CUTOFF, math.inf), rel=1e-4)


def test_zero_width_logistic_threshold_has_nan_se():
    size = np.array([1, 2, 3, 4, 4, 5, 6, 7])
    mature = np.repeat([0, 1], 4)
    fit = ecolik.fit(
        lambda midpoint, width: binomial_nll(mature, 1, special.expit((size - midpoint) / width)),
        {"midpoint": 3, "width": 1},
        {"width": POSITIVE},
    )
    assert dict(fit.estimate) == approx({"midpoint": 4, "width": 0})
    assert math.isnan(fit.se["midpoint"])


def test_roundoff_at_distant_start_does_not_stop_search_early():
    """Fit a sum of three exponentials whose NLL is about 1e16 at the start."""
    # At 1e-9 or less, roundoff at the minimum exceeds the convergence tolerance, and whether
    # `fit` reports it as a discontinuity depends on the last bits of the arithmetic.
    error_sd = 1e-7
    hours = np.linspace(0, 1.15, 24)
    true_values = np.array([0.1, 1, 0.86, 3, 1.56, 5])

    def compute_mean(b):
        return b[::2] @ np.exp(-np.outer(b[1::2], hours))

    observed = np.random.default_rng(0).normal(compute_mean(true_values), error_sd)

    def compute_residuals(b):
        return (compute_mean(b) - observed) / error_sd

    def nll(b):
        return sum(compute_residuals(b) ** 2) / 2

    reference = optimize.least_squares(compute_residuals, true_values, "cs", xtol=1e-15, ftol=1e-15)
    fit = ecolik.fit(nll, {"b": [1.2, 0.3, 5.6, 5.5, 6.5, 7.6]})
    assert fit.nll == approx(reference.cost, abs=1e-3)


def test_zero_count_gives_infinite_log_ratio():
    fit = ecolik.fit(lambda a, b: poisson_nll([30, 0], np.exp([a, a + b])), {"a": 0.5, "b": 0.5})
    assert (fit.estimate["a"], fit.estimate["b"]) == approx((math.log(30), -math.inf), rel=1e-5)
    assert fit.interval("b") == approx((-math.inf, math.log(math.expm1(CUTOFF / 30))), rel=1e-4)


def test_theta_logistic_interval_matches_exact_profile():
    rng = np.random.default_rng(2)
    size = np.exp(rng.uniform(2, 5, 25))
    growth = rng.normal(0.5 * (1 - size / 80), 0.25)

    def theta_logistic_nll(r, capacity, theta, sd):
        residuals = growth - r * (1 - (size / capacity) ** theta)
        return 25 * np.log(sd) + residuals @ residuals / (2 * sd**2)

    def profile_nll(theta):
        # For a fixed theta, the model is a linear regression on size**theta.
        return 12.5 * np.log1p(-(np.corrcoef(size**theta, growth)[0, 1] ** 2))

    reference = optimize.minimize_scalar(profile_nll, bounds=(0.01, 2))
    expected_high = optimize.brentq(
        lambda theta: profile_nll(theta) - reference.fun - CUTOFF, reference.x, 5
    )
    start = {"r": 1, "capacity": 50, "theta": 1, "sd": 1}
    fit = ecolik.fit(theta_logistic_nll, start, dict.fromkeys(start, POSITIVE))
    assert fit.estimate["theta"] == approx(reference.x, abs=0.01)
    assert fit.interval("theta") == approx((0, expected_high), abs=0.01)


@pytest.mark.parametrize("family", [stats.weibull_min, stats.gamma])
def test_likelihood_singular_at_data_point_raises(family):
    days = family.rvs(0.7, 5, 3, size=40, random_state=np.random.default_rng(5))

    def nll(shape, delay, scale):
        return -family.logpdf(days, shape, delay, scale).sum()

    bounds = {"shape": POSITIVE, "delay": (0, days.min()), "scale": POSITIVE}
    with pytest.raises(ecolik.FitError, match="infinite at a data point"):
        ecolik.fit(nll, {"shape": 1, "delay": 4, "scale": 2}, bounds)


@pytest.mark.parametrize(
    ("column_type", "max_size", "overlap_outcome"),
    [(np.array, 50, 1), (pd.Series, 50, 1), (np.array, 70, 1), (np.array, 50, 0)],
    ids=["at endpoint", "pandas", "at estimate", "separated"],
)
def test_probability_rounding_to_one_raises(column_type, max_size, overlap_outcome):
    size = column_type([5, 8, 10, 12, 14, 15, 16, 17, 18, 19, 20, 22, 25, 30, 40, 45, max_size])
    mature = column_type([0] * 5 + [overlap_outcome, 0, 0] + [1] * 9)

    def nll(a, b):
        p = 1 / (1 + np.exp(-(a + b * size)))
        return -(mature * np.log(p) + (1 - mature) * np.log(1 - p)).sum()

    with pytest.raises(ecolik.FitError, match=r"0 \* log\(0\).*separation"):
        ecolik.fit(nll, {"a": 0, "b": 0})


def test_nan_masked_by_np_where_is_accepted():
    def nll(p):
        return -np.where([True, False], [3 * np.log(p) + 7 * np.log1p(-p), np.log(-p)], 0).sum()

    assert ecolik.fit(nll, {"p": 0.5}, {"p": UNIT_INTERVAL}).estimate["p"] == approx(0.3)


@pytest.mark.parametrize("mean", [0, -2.2e-16, 1e-300, 1e-9])
def test_score_is_accurate_near_zero(mean):
    actual = ecolik.score(lambda mean: normal_nll(UNDERDISPERSED_COUNTS, mean, 1), {"mean": mean})
    assert actual["mean"] == approx(UNDERDISPERSED_COUNTS.sum(), rel=1e-6)
