"""Profiles with several branches, severe ill-conditioning, or a simpler model as their limit."""

import math

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import ecolik
from support.models import POSITIVE, UNIT_INTERVAL, Problem
from support.oracle import CUTOFF
from support.reference_problems import binomial_nll, poisson_nll

DAY = np.arange(12.0)
EXPONENTS = np.linspace(-2, 150, 50_000)


def scan_linear_models(basis, y, sd, basis_at_point):
    """Profile the model y = a + b * basis[row] by least squares on each row, with known `sd`.

    `basis` has one row for each value of the nonlinear parameter, and one column for each
    observation. `basis_at_point` is each row's value at the prediction point.

    Returns a mask of the rows within CUTOFF of the minimum NLL, and the 95% profile interval
    for the prediction.
    """
    centred = basis - basis.mean(axis=1, keepdims=True)
    sum_of_squares = (centred**2).sum(axis=1)
    slopes = centred @ y / sum_of_squares
    offsets = basis_at_point - basis.mean(axis=1)
    nlls = -(slopes**2) * sum_of_squares / (2 * sd**2)
    nll_margin = nlls.min() + CUTOFF - nlls
    is_accepted = nll_margin > 0
    half_widths = sd * np.sqrt(2 * nll_margin.clip(0) * (1 / len(y) + offsets**2 / sum_of_squares))
    predictions = y.mean() + slopes * offsets
    low = (predictions - half_widths)[is_accepted].min()
    high = (predictions + half_widths)[is_accepted].max()
    return is_accepted, (low, high)


def simulate_decay(seed):
    rng = np.random.default_rng(seed)
    y = 2 + rng.uniform(0.3, 2) * np.exp(-DAY / 3) + rng.normal(0, 0.4, len(DAY))

    def nll(floor, drop, rate):
        return (((y - floor - drop * np.exp(-rate * DAY)) / 0.4) ** 2).sum() / 2

    start = {"floor": 1, "drop": 1, "rate": 0.5}
    return y, Problem(nll, start, {"drop": POSITIVE, "rate": POSITIVE})


@pytest.mark.parametrize("seed", [1, 6], ids=["same basin", "beyond barrier"])
def test_decay_interval_is_unbounded_when_linear_limit_is_below_cutoff(seed):
    y, problem = simulate_decay(seed)
    fit = ecolik.fit(*problem)
    rates = np.geomspace(1e-5, 50, 3000)
    is_accepted, expected_interval = scan_linear_models(np.exp(-rates[:, None] * DAY), y, 0.4, 1)
    assert is_accepted[0]  # the curve tends to a line as rate -> 0 and drop -> inf
    assert fit.interval("drop").high == math.inf
    assert fit.interval(lambda floor, drop: floor + drop) == approx(expected_interval, abs=2e-3)


def test_decay_with_optimum_at_linear_limit_raises():
    with pytest.raises(ecolik.FitError, match=r"No finite.*floor goes to -inf, drop goes to inf"):
        ecolik.fit(*simulate_decay(13)[1])


def fit_power_curve(seed):
    """Return a fit of c + a * x**b, the scan's accepted b values, and its interval at x = 5."""
    rng = np.random.default_rng(seed)
    x = rng.uniform(1, 10, 15)
    y = 2 + rng.uniform(0.3, 2) * x**0.7 + rng.normal(0, 1, 15)
    fit = ecolik.fit(lambda c, a, b: ((y - c - a * x**b) ** 2).sum() / 2, dict.fromkeys("cab", 1))
    is_accepted, expected_interval = scan_linear_models(x ** EXPONENTS[:, None], y, 1, 5**EXPONENTS)
    return fit, EXPONENTS[is_accepted], expected_interval


def test_ill_conditioned_power_curve_matches_scan():
    fit, accepted_exponents, expected_interval = fit_power_curve(12)
    assert fit.interval("b") == approx((accepted_exponents[0], accepted_exponents[-1]), abs=0.01)
    assert fit.interval(lambda c, a, b: c + a * 5**b) == approx(expected_interval, abs=0.01)


@pytest.mark.parametrize("seed", [3, 8])
def test_exponent_interval_crosses_zero(seed):
    # a and c diverge as b -> 0.
    fit, accepted_exponents, expected_interval = fit_power_curve(seed)
    assert accepted_exponents[0] < 0
    assert fit.interval("b") == approx((accepted_exponents[0], accepted_exponents[-1]), abs=0.01)
    assert fit.interval(lambda c, a, b: c + a * 5**b) == approx(expected_interval, abs=0.01)


def test_exponent_interval_is_unbounded_as_coefficient_vanishes():
    fit, accepted_exponents, _ = fit_power_curve(17)
    assert accepted_exponents[-1] == EXPONENTS[-1]
    assert fit.interval("b").high == math.inf


@pytest.mark.parametrize("seed", [4, 20, 56])
def test_segmented_regression_interval_covers_all_local_minima(seed):
    rng = np.random.default_rng(seed)
    x = rng.uniform(0, 10, rng.integers(15, 60))
    y = 1 + rng.uniform(0.7, 1.5) * np.maximum(x - 5, 0) + rng.normal(0, 0.7, len(x))

    def nll(intercept, slope, change_point):
        return (((y - intercept - slope * np.maximum(x - change_point, 0)) / 0.7) ** 2).sum() / 2

    basis = np.maximum(x - np.linspace(1, 9, 8000)[:, None], 0)
    _, expected = scan_linear_models(basis, y, 0.7, 0)
    fit = ecolik.fit(nll, {"intercept": 1, "slope": 1, "change_point": 4.5})
    assert fit.interval("intercept") == approx(expected, abs=1e-3)


def test_flat_profile_followed_by_barrier_has_finite_endpoint():
    """In its step-function limit, the curve fits only if the step lies between two densities."""
    rng = np.random.default_rng(5)
    prey = np.repeat([2, 4, 8, 16, 32, 64.0], 2)
    eaten = rng.poisson(rng.uniform(4, 20) / (1 + (rng.uniform(5, 40) / prey) ** 1.5))

    def nll(asymptote, half_saturation, exponent):
        return poisson_nll(eaten, asymptote / (1 + (half_saturation / prey) ** exponent))

    start = {"asymptote": 10, "half_saturation": 10, "exponent": 1}
    fit = ecolik.fit(nll, start, dict.fromkeys(start, POSITIVE))
    grid = np.geomspace(1, 300, 40)
    profile_nll = min(nll(asymptote, 7.9, exponent) for asymptote in grid for exponent in grid)
    assert profile_nll > fit.nll + CUTOFF
    assert fit.interval("half_saturation").low == approx(8, rel=1e-3)


@pytest.mark.parametrize("seed", [0, 22])
def test_mixture_intervals_reach_bounds_when_one_component_suffices(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.normal(0, 1, 25), rng.normal(rng.uniform(1, 5), 1, 15)]

    def nll(weight, first_mean, separation, sd):
        means = [[first_mean], [first_mean + separation]]
        first_density, second_density = np.exp(-(((y - means) / sd) ** 2) / 2) / sd
        density = weight * first_density + (1 - weight) * second_density
        return -np.log(density / math.sqrt(2 * math.pi)).sum()

    start = {"weight": 0.5, "first_mean": 0, "separation": 2, "sd": 1}
    fit = ecolik.fit(nll, start, {"weight": UNIT_INTERVAL, "separation": POSITIVE, "sd": POSITIVE})
    assert -stats.norm.logpdf(y, y.mean(), y.std()).sum() < fit.nll + CUTOFF
    # Either component can have zero weight, and its mean is then unconstrained.
    assert fit.interval("weight") == (0, 1)
    assert fit.interval("first_mean").low == -math.inf
    assert fit.interval("separation").high == math.inf


def estimate_mixture_sds(y, start):
    """Return the sorted SDs from `ecolik.fit` at `start`, and from EM at a fixed start."""

    def compute_weighted_densities(weight, mean, sd):
        return [weight, 1 - weight] * np.exp(-(((y[:, None] - mean) / sd) ** 2) / 2) / sd

    def nll(**values):
        return -np.log(compute_weighted_densities(**values).sum(axis=1)).sum()

    fit = ecolik.fit(nll, start, {"weight": UNIT_INTERVAL, "sd": POSITIVE})

    weight = 0.5
    mean = np.array([0, 4])
    sd = np.ones(2)
    for _ in range(500):
        densities = compute_weighted_densities(weight, mean, sd)
        responsibilities = densities / densities.sum(axis=1, keepdims=True)
        component_sizes = responsibilities.sum(axis=0)
        weight = responsibilities[:, 0].mean()
        mean = y @ responsibilities / component_sizes
        sd = np.sqrt((responsibilities * (y[:, None] - mean) ** 2).sum(axis=0) / component_sizes)
    return sorted(fit.estimate["sd"]), sorted(sd)


@pytest.mark.parametrize("seed", [2, 6, 21])
def test_heteroscedastic_mixture_avoids_singularity(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.normal(0, 1, 35), rng.normal(rng.uniform(3, 6), 1.5, 25)]
    actual, expected = estimate_mixture_sds(y, {"weight": 0.5, "mean": [0, 4], "sd": [1, 1]})
    assert actual == approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", [0, 7])
def test_mixture_escapes_local_minimum_despite_singularities(seed):
    rng = np.random.default_rng(seed)
    y = np.r_[rng.normal(0, 1, 35), rng.normal(5, 1, 25), rng.normal(14, 1, rng.integers(2, 8))]
    actual, expected = estimate_mixture_sds(y, {"weight": 0.8, "mean": [2, 12], "sd": [2, 2]})
    assert actual == approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    "seed", [10, 168, 227], ids=["second minimum", "local maximum", "shoulder"]
)
@pytest.mark.parametrize("level", [0.8, 0.95])
def test_cauchy_location_interval_matches_scan(seed, level):
    y = 3 * np.random.default_rng(seed).standard_cauchy(4)
    locations = np.linspace(-30, 30, 60_001)

    def nll(location):
        return np.log1p(np.subtract.outer(location, y) ** 2).sum(axis=-1)

    accepted = locations[nll(locations) < nll(locations).min() + stats.chi2.ppf(level, 1) / 2]
    fit = ecolik.fit(nll, {"location": np.median(y) + 0.1})
    assert fit.interval("location", level) == approx((accepted[0], accepted[-1]), abs=2e-3)


def test_endpoint_follows_branch_at_distant_nuisance_value():
    def nll(x, y):
        second_branch_nll = 1 + ((x - 3) / 2) ** 2 / 2 + ((y - 2) / 0.3) ** 2 / 2
        return -np.logaddexp(-(x**2 + y**2) / 2, -second_branch_nll)

    expected_high = 3 + 2 * math.sqrt(2 * (CUTOFF - 1))
    assert ecolik.fit(nll, {"x": 0, "y": 0}).interval("x").high == approx(expected_high, abs=1e-3)


def test_growth_curve_endpoint_matches_linear_limit():
    rng = np.random.default_rng(102)
    age = rng.uniform(1, rng.uniform(4, 12), 20)
    length = 50 * (1 - np.exp(-0.2 * (age + 0.5))) + rng.normal(0, 3, 20)

    def nll(asymptote, rate, t0, sd):
        residuals = length - asymptote * (1 - np.exp(-rate * (age - t0)))
        return 20 * np.log(sd) + residuals @ residuals / (2 * sd**2)

    def linear_limit_nll(t0):
        # As asymptote -> inf, the curve tends to a line through (t0, 0).
        sum_of_squares = np.linalg.lstsq((age - t0)[:, None], length)[1][0]
        return 10 * np.log(sum_of_squares / 20) + 10

    start = {"asymptote": 50, "rate": 0.3, "t0": 0, "sd": 2}
    fit = ecolik.fit(nll, start, dict.fromkeys(["asymptote", "rate", "sd"], POSITIVE))
    assert linear_limit_nll(fit.interval("t0").low) - fit.nll == approx(CUTOFF, abs=2e-3)


def test_interval_reaches_bound_jointly_with_another_parameter():
    rng = np.random.default_rng(34)
    size = rng.uniform(20, 160, 20)
    growth = 0.6 * (1 - (size / 100) ** rng.uniform(0.3, 2)) + rng.normal(0, 0.2, 20)

    def nll(rate, capacity, theta):
        return (((growth - rate * (1 - (size / capacity) ** theta)) / 0.2) ** 2).sum() / 2

    start = {"rate": 0.5, "capacity": 90, "theta": 1}
    fit = ecolik.fit(nll, start, dict.fromkeys(start, POSITIVE))
    assert nll(math.exp(-9.6) / 95**15.8, 1, 15.8) < fit.nll + CUTOFF
    assert fit.interval("capacity").low == 0


def test_exponentially_approached_limit_gives_infinite_estimate():
    """Ten of ten traps have a catch, each with probability 1 - exp(-rate)."""
    fit = ecolik.fit(lambda rate: -10 * np.log1p(-np.exp(-rate)), {"rate": 1}, {"rate": POSITIVE})
    assert fit.estimate["rate"] == math.inf
    assert fit.interval("rate") == approx((-np.log1p(-np.exp(-CUTOFF / 10)), math.inf), rel=1e-4)


@pytest.mark.parametrize("bounds", [{"t": POSITIVE}, {}])
@pytest.mark.parametrize("flat_region_max", [5, 300])
def test_bounded_flat_region_raises(flat_region_max, bounds):
    with pytest.raises(ecolik.FitError, match="stays the same as t changes"):
        ecolik.fit(lambda t: 5 + max(3 - t, 0, t - flat_region_max) ** 2, {"t": 1}, bounds)


def test_logistic_curve_with_optimum_at_step_limit_raises():
    dose = np.arange(8)
    death_counts = [0, 0, 0, 2, 6, 5, 6, 5]

    def nll(asymptote, midpoint, slope):
        return binomial_nll(death_counts, 10, asymptote * special.expit(slope * (dose - midpoint)))

    start = {"asymptote": 0.7, "midpoint": 4, "slope": 1}
    with pytest.raises(ecolik.FitError, match=r"No finite best fit.*slope goes to inf.*a step"):
        ecolik.fit(nll, start, {"asymptote": UNIT_INTERVAL, "slope": POSITIVE})
