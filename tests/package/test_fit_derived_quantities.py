"""Intervals for derived quantities, compared with reparameterized fits in R and closed forms."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import optimize, special, stats

import ecolik
from support import load_expected
from support.models import POSITIVE
from support.oracle import CUTOFF
from support.reference_problems import PROBLEMS, binomial_nll, negative_binomial_nll, poisson_nll

EXPECTED = load_expected("functions")
Z_95 = stats.norm.ppf(0.975)
ENDPOINT_RTOL = 1e-4  # the package's stated accuracy, as a fraction of the interval's width


def assert_endpoints_close(actual, expected):
    expected = np.array(expected, dtype=float)
    width = np.ptp(expected) if np.isfinite(expected).all() else abs(expected).min()
    assert np.array(actual) == approx(expected, abs=ENDPOINT_RTOL * width)


@pytest.fixture(scope="module")
def tadpole_fit():
    return ecolik.fit(*PROBLEMS["reedfrog_holling2"])


@pytest.fixture(scope="module")
def quadratic_fit():
    """A fit with independent estimates a = 1 and b = 0.5, each with a standard error of 1."""
    return ecolik.fit(lambda a, b: ((a - 1) ** 2 + (b - 0.5) ** 2) / 2, {"a": 0, "b": 0})


def test_functional_response_intervals_match_r(tadpole_fit):
    def compute_half_saturation(a, h):
        return 1 / (a * h)

    assert_endpoints_close(tadpole_fit.interval(lambda h: 1 / h), EXPECTED["most_eaten"])
    assert_endpoints_close(
        tadpole_fit.interval(compute_half_saturation), EXPECTED["half_saturation"]
    )
    assert_endpoints_close(
        tadpole_fit.interval(compute_half_saturation, level=0.8), EXPECTED["half_saturation_80"]
    )


def test_prediction_band_matches_r(tadpole_fit):
    prey = np.array([0, *EXPECTED["densities"]])
    band = tadpole_fit.interval(lambda a, h: a * prey / (1 + a * h * prey))
    zero_density_interval, *other_intervals = np.transpose(band)
    assert list(zero_density_interval) == [0, 0]
    for actual, expected in zip(other_intervals, np.transpose(EXPECTED["band"]), strict=True):
        assert_endpoints_close(actual, expected)


def test_prediction_with_nuisance_parameter_matches_r():
    fit = ecolik.fit(*PROBLEMS["fir_negbin"])
    assert_endpoints_close(fit.interval(lambda a, b: a * 15**b), EXPECTED["cones_at_15"])


def test_treatment_contrasts_match_r():
    initial, survived, predators, _ = ecolik.data.load("tadpole_tanks").values()
    fit = ecolik.fit(
        lambda p: binomial_nll(survived, initial, p[predators]), {"p": [0.5, 0.5]}, {"p": (0, 1)}
    )
    assert_endpoints_close(fit.interval(lambda p: p[0] - p[1]), EXPECTED["survival_gap"])
    assert_endpoints_close(
        fit.interval(lambda p: np.exp(np.diff(special.logit(p))[0])), EXPECTED["odds_ratio"]
    )


def test_delta_method_matches_predict_glm():
    initial, survived, predators, big = ecolik.data.load("tadpole_tanks").values()

    def nll(b):
        return binomial_nll(survived, initial, special.expit(b[0] + b[1] * predators + b[2] * big))

    fit = ecolik.fit(nll, {"b": np.zeros(3)})
    actual = fit.interval(lambda b: special.expit(b.sum()), method="wald")
    assert_endpoints_close(actual, EXPECTED["delta_survival"])


def test_ratio_intervals_with_estimate_at_bound_match_closed_form():
    fit = ecolik.fit(lambda mean: poisson_nll([0, 14], mean), {"mean": [1, 1]}, {"mean": POSITIVE})
    max_ratio = math.expm1(CUTOFF / 14)
    assert_endpoints_close(fit.interval(lambda mean: mean[0] / mean[1]), (0, max_ratio))
    assert_endpoints_close(fit.interval(lambda mean: mean[1] / mean[0]), (1 / max_ratio, math.inf))
    assert_endpoints_close(
        fit.interval(lambda mean: np.log(mean[0] / mean[1])), (-math.inf, math.log(max_ratio))
    )
    low, _ = fit.interval(lambda mean: 2 * mean, method="wald")
    assert low == approx([math.nan, 28 - 2 * Z_95 * 14**0.5], rel=1e-3, nan_ok=True)


@pytest.mark.parametrize("survived", [0, 20])
@pytest.mark.parametrize(
    "function",
    [
        lambda p: np.arcsin(np.sqrt(p)),
        lambda p: p ** (1 / 30),
        lambda p: -1 / np.log(p),  # a lifespan; evaluates to -inf at p = 1
    ],
    ids=["arcsine", "daily survival", "lifespan"],
)
def test_slowly_converging_function_attains_limit_at_bound(function, survived):
    fit = ecolik.fit(lambda p: binomial_nll(survived, 20, p), {"p": 0.5}, {"p": (0, 1)})
    min_p = math.exp(-CUTOFF / 20)
    with np.errstate(divide="ignore"):
        expected = abs(function(np.array([min_p, 1] if survived else [0, 1 - min_p])))
    assert_endpoints_close(fit.interval(function), expected)


def test_reciprocal_of_unbounded_interval_reaches_zero():
    low = load_expected("fit_truth")["negbin_near_poisson"]["interval"]["k"][0]
    fit = ecolik.fit(*PROBLEMS["negbin_near_poisson"])
    assert_endpoints_close(fit.interval(lambda k: 1 / k), (0, 1 / low))


@pytest.mark.parametrize("seed", [1, 6, 25, 27])  # seed 25 gives a finite estimate of k
def test_endpoint_is_correct_when_one_term_converges_slowly(seed):
    counts = np.random.default_rng(seed).binomial(10, 0.5, 10)
    fit = ecolik.fit(
        lambda m, k: negative_binomial_nll(counts, m, k), {"m": 1, "k": 2}, {"k": (1, None)}
    )
    low = optimize.brentq(lambda m: poisson_nll(counts, m) - fit.nll - CUTOFF, 1, counts.mean())
    for function in [lambda m, k: m + 5 / k**0.5, lambda m, k: m + 20 / np.log(k)]:
        assert fit.interval(function).low == approx(low, rel=1e-3)


@pytest.mark.parametrize("start", [0.2, 0.5])
@pytest.mark.parametrize("infected", [7, 18, 20])
def test_difference_endpoint_releases_active_bound(infected, start):
    fit = ecolik.fit(
        lambda p: binomial_nll([0, infected], 20, p), {"p": [start] * 2}, {"p": (0, 1)}
    )

    def compute_excess_nll(difference):
        p0 = np.linspace(0, 1 - difference, 2001)
        nlls = -stats.binom.logpmf(0, 20, p0) - stats.binom.logpmf(infected, 20, p0 + difference)
        return np.nanmin(nlls) - fit.nll - CUTOFF

    expected = optimize.brentq(compute_excess_nll, 0, infected / 20)
    assert fit.interval(lambda p: p[1] - p[0]).low == approx(expected, abs=2e-5)


def test_ratio_of_two_zero_rates_is_unbounded():
    fit = ecolik.fit(lambda a, b: 8 * a + 5 * b, {"a": 1, "b": 1}, {"a": POSITIVE, "b": POSITIVE})
    assert fit.interval(lambda a, b: a / b) == (0, math.inf)
    assert fit.interval(lambda a, b: np.log(a / b)) == (-math.inf, math.inf)
    assert fit.interval(lambda a, b: 1 / (b - a)) == (-math.inf, math.inf)


def test_scaled_log_of_zero_rate_has_infinite_lower_endpoint():
    fit = ecolik.fit(lambda rate: 8 * rate, {"rate": 1}, {"rate": POSITIVE})
    expected = (-math.inf, math.log(1e12 * CUTOFF / 8))
    assert fit.interval(lambda rate: np.log(1e12 * rate)) == approx(expected, rel=1e-5)


def test_daily_survival_difference_with_zero_survivors_matches_profile():
    fit = ecolik.fit(lambda p: binomial_nll([0, 9], 20, p), {"p": [0.5, 0.5]}, {"p": (0, 1)})
    max_survival = optimize.brentq(
        lambda p: binomial_nll([0, 9], 20, [0, p]) - fit.nll - CUTOFF, 0.45, 0.99
    )
    interval = fit.interval(lambda p: p[1] ** (1 / 30) - p[0] ** (1 / 30))
    assert interval.high == approx(max_survival ** (1 / 30), abs=1e-4)


def test_function_of_infinite_estimate_has_finite_interval():
    counts = [4, 5, 5, 6, 4, 5, 6, 5]
    fit = ecolik.fit(lambda k: negative_binomial_nll(counts, 5, k), {"k": 1}, {"k": POSITIVE})
    assert fit.interval(lambda k: k**-0.5).low == 0
    low, high = fit.interval(lambda k: 1 + 5 / k)  # the variance-to-mean ratio
    assert low == approx(1, abs=1e-4)
    delta_nll = negative_binomial_nll(counts, 5, 5 / (high - 1)) - poisson_nll(counts, 5)
    assert delta_nll == approx(CUTOFF, abs=1e-3)


@pytest.mark.parametrize(
    "function",
    [
        lambda a, b: a * b,
        lambda a, b: np.maximum(a, b),
        lambda a, b: (a - 1) ** 2,
        lambda a, b: np.cos(2 * a),
        lambda a, b: np.exp(b - (a - 1) ** 2),
        lambda a, b: special.expit(10 * (a + b)),
    ],
)
def test_endpoints_equal_extrema_over_confidence_region(quadratic_fit, function):
    # Each function attains its extrema on the boundary of the region, a circle of radius Z_95.
    boundary = Z_95 * np.exp(1j * np.linspace(0, 2 * np.pi, 100_000))
    values = function(1 + boundary.real, 0.5 + boundary.imag)
    assert_endpoints_close(quadratic_fit.interval(function), (values.min(), values.max()))


def test_large_band_and_surface_do_not_exhaust_evaluation_limit(quadratic_fit, monkeypatch):
    monkeypatch.setattr("ecolik.likelihood.objective.MAX_EVALUATIONS_PER_PARAMETER", 100)
    x = np.linspace(0, 3, 100)
    _, high = quadratic_fit.interval(lambda a, b: a + b * x)
    assert high == approx(1 + 0.5 * x + Z_95 * np.hypot(1, x), rel=1e-4)
    expected_delta_nll = ((x[:, None] - 1) ** 2 + (x - 0.5) ** 2) / 2
    assert quadratic_fit.surface(a=x, b=x) == approx(expected_delta_nll, abs=1e-6)


def test_ratio_is_unbounded_when_denominator_interval_contains_zero(quadratic_fit):
    assert quadratic_fit.interval(lambda a, b: a / b) == (-math.inf, math.inf)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (lambda a: max(a - 1.5, 0), (0, Z_95 - 0.5)),
        (lambda a: a > 0, (0, 1)),
        (lambda a: abs(a), (0, 1 + Z_95)),
    ],
    ids=["hinge", "step", "kink"],
)
def test_nonsmooth_function_interval_matches_closed_form(quadratic_fit, function, expected):
    assert_endpoints_close(quadratic_fit.interval(function), expected)


@pytest.mark.parametrize("function", [lambda a: np.sqrt(a), lambda a: np.log(a)])
def test_function_undefined_in_confidence_region_raises(quadratic_fit, function):
    with pytest.raises(ValueError, match="nan for some parameter values that the data allow"):
        quadratic_fit.interval(function)


def test_endpoint_is_accurate_when_profile_is_nearly_flat():
    def nll(x, y):  # the profile's asymptote is 1% above the cutoff
        return 1.01 * CUTOFF * np.tanh(x**2 / 4) + (y - np.sin(x)) ** 2

    endpoint = 2 * math.atanh(1 / 1.01) ** 0.5
    fit = ecolik.fit(nll, {"x": 0.3, "y": 0})
    assert_endpoints_close(fit.interval(lambda x: np.exp(x)), np.exp([-endpoint, endpoint]))
