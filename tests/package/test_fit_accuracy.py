"""Fits compared with stored solutions, closed forms, statsmodels and Nelder-Mead profiles."""

import math

import numpy as np
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import optimize, stats

import ecolik
from support import load_expected
from support.models import (
    POSITIVE,
    SIMULATORS,
    UNIT_INTERVAL,
    simulate_litter_decay,
    simulate_zero_inflated_counts,
)
from support.oracle import CUTOFF, find_discrepancies, minimize_reference
from support.reference_problems import DATA, PROBLEMS, negative_binomial_nll

EXPECTED = load_expected("fit_truth")
Z_95 = stats.norm.ppf(0.975)


@pytest.mark.parametrize("name", [name for name in EXPECTED if "refuse" not in EXPECTED[name]])
def test_reference_problem_matches_stored_solution(name):
    fit = ecolik.fit(*PROBLEMS[name])
    expected = EXPECTED[name]
    assert fit.nll == approx(expected["nll"], abs=1e-5)
    for parameter, endpoints in expected["interval"].items():
        endpoints = np.array(endpoints, dtype=float)
        width = (
            2 * np.abs(endpoints - expected["estimate"][parameter])[np.isfinite(endpoints)].mean()
        )
        assert fit.interval(parameter) == approx(endpoints, abs=1e-4 * width)
        expected_se = expected["se"][parameter] or math.nan
        assert fit.se[parameter] == approx(expected_se, rel=1e-3, nan_ok=True)


@pytest.mark.parametrize("seed", [0, 2])
@pytest.mark.parametrize("simulate", SIMULATORS)
def test_endpoints_match_reference_profile(simulate, seed):
    problem = simulate(np.random.default_rng(seed))
    assert find_discrepancies(problem, ecolik.fit(*problem)) == []


@pytest.mark.parametrize(
    ("simulate", "seed"),
    [
        (simulate_litter_decay, 5),
        (simulate_litter_decay, 31),
        (simulate_litter_decay, 35),
        (simulate_zero_inflated_counts, 19),
    ],
)
def test_profile_handles_nuisance_bound_changing_activity(simulate, seed):
    problem = simulate(np.random.default_rng(seed))
    fit = ecolik.fit(*problem)
    assert find_discrepancies(problem, fit) == []
    assert "not quadratic" not in repr(fit)


@pytest.mark.parametrize("parameter_count", [2, 5, 10])
@pytest.mark.parametrize("family", [sm.families.Poisson(), sm.families.Binomial()])
def test_glm_matches_statsmodels(family, parameter_count):
    rng = np.random.default_rng(parameter_count)
    covariates = rng.normal(3, 1, (300, parameter_count - 1))
    scales = 10.0 ** rng.integers(-3, 4, parameter_count - 1)
    x = sm.add_constant(covariates * scales)
    mean = family.link.inverse((x - x.mean(axis=0))[:, 1:] @ (0.3 / x.std(axis=0)[1:]))
    is_poisson = isinstance(family, sm.families.Poisson)
    y = rng.poisson(mean) if is_poisson else rng.binomial(1, mean)

    def nll(**coefficients):
        linear_predictor = x @ list(coefficients.values())
        cumulant = np.exp(linear_predictor) if is_poisson else np.logaddexp(0, linear_predictor)
        return np.sum(cumulant - y * linear_predictor)

    fit = ecolik.fit(nll, {f"b{index}": 0 for index in range(parameter_count)})
    glm_fit = sm.GLM(y, x, family).fit(tol=1e-12)
    assert (list(fit.estimate.values()) - glm_fit.params) / glm_fit.bse == approx(0, abs=1e-4)
    assert list(fit.se.values()) == approx(glm_fit.bse, rel=1e-3)
    for endpoint in fit.interval("b1"):
        constrained_fit = sm.GLM(
            y, np.delete(x, 1, axis=1), family, offset=endpoint * x[:, 1]
        ).fit()
        assert glm_fit.llf - constrained_fit.llf == approx(CUTOFF, abs=3e-4)


@pytest.mark.parametrize("n", [3, 20, 10**7])
@pytest.mark.parametrize("start", [0, 0.5, 1])
def test_zero_or_all_successes_give_estimate_at_bound(n, start):
    expected_high = -math.expm1(-CUTOFF / n)
    # math.log and math.log1p raise if the NLL is evaluated at a bound.
    no_success_fit = ecolik.fit(
        lambda p: -0 * math.log(p) - n * math.log1p(-p), {"p": start}, {"p": UNIT_INTERVAL}
    )
    assert no_success_fit.estimate["p"] == approx(0)
    assert no_success_fit.interval("p") == approx((0, expected_high), rel=1e-4)
    assert math.isnan(no_success_fit.se["p"])
    assert "on its bound" in repr(no_success_fit)
    all_success_fit = ecolik.fit(
        lambda p: -stats.binom.logpmf(20, 20, p), {"p": start}, {"p": UNIT_INTERVAL}
    )
    assert all_success_fit.interval("p") == approx((math.exp(-CUTOFF / 20), 1), rel=1e-5)


def test_unbounded_interval_is_invariant_to_reparameterization():
    y = DATA["negbin_near_poisson"]["y"]
    low = EXPECTED["negbin_near_poisson"]["interval"]["k"][0]
    log_fit = ecolik.fit(lambda mu, k: negative_binomial_nll(y, mu, np.exp(k)), {"mu": 1, "k": 1})
    assert log_fit.interval("k") == approx((math.log(low), math.inf), rel=1e-4)
    assert "is open" in repr(log_fit)
    inverse_fit = ecolik.fit(
        lambda mu, k: negative_binomial_nll(y, mu, 1 / k), {"mu": 1, "k": 1}, {"k": POSITIVE}
    )
    assert inverse_fit.interval("k") == approx((0, 1 / low), rel=1e-4)


# Each seed produces different roundoff errors, as different platforms do.
@pytest.mark.parametrize("seed", range(2, 10))
def test_estimate_at_bound_is_accurate_despite_roundoff(seed):
    y = np.random.default_rng(seed).binomial(10, 0.4, 40)
    fit = ecolik.fit(
        lambda mu, a: negative_binomial_nll(y, mu, 1 / a), {"mu": 1, "a": 1}, {"a": POSITIVE}
    )
    # A roundoff error of 1e-6 in the NLL can displace the minimizer by about 0.002 SE.
    expected_se = math.sqrt(y.mean() / 40)
    assert fit.estimate["a"] == 0
    assert fit.estimate["mu"] == approx(y.mean(), abs=expected_se / 200)
    assert fit.se["mu"] == approx(expected_se, rel=1e-3)


def test_minimum_at_domain_boundary_has_interval_but_no_se():
    fit = ecolik.fit(
        lambda upper_limit: -stats.uniform.logpdf([2, 7, 10], 0, upper_limit).sum(),
        {"upper_limit": 30},
    )
    assert fit.interval("upper_limit") == approx((10, 10 * math.exp(CUTOFF / 3)), rel=1e-5)
    assert math.isnan(fit.se["upper_limit"])
    assert "not quadratic" in repr(fit)


def test_estimate_at_domain_boundary_is_identifiable():
    x = np.linspace(0, 10, 25)
    y = np.random.default_rng(2).poisson(0.4 + 0.8 * x)
    fit = ecolik.fit(lambda a, b: np.sum(a + b * x - y * np.log(a + b * x)), {"a": 1, "b": 1})
    assert dict(fit.estimate) == approx({"a": 0, "b": y.sum() / x.sum()}, abs=1e-3)


def test_lower_minimum_found_during_fit_replaces_estimate():
    fit = ecolik.fit(lambda x: min((x - 1) ** 2 / 2, 2 * (x - 2.5) ** 2 - 1), {"x": 0})
    assert (fit.estimate["x"], fit.nll) == approx((2.5, -1))
    assert fit.interval("x").high == approx(2.5 + Z_95 / 2, rel=1e-5)


def test_lower_minimum_found_after_fit_raises():
    fit = ecolik.fit(lambda x: min(x**2 / 2, (x - 9) ** 2 - 1), {"x": 0.1})
    with pytest.raises(ecolik.FitError, match="lower minimum .* near x = [89]"):
        fit.profile("x", [9])


def test_endpoint_search_escapes_saddle_point():
    # y = 0 is stationary for every x, but is the conditional minimum only for |x| < 1.5.
    def nll(x, y):
        return x**2 / 2 + y**2 * (1 - min(x**2, 9) / 2.25) / 2 + y**4 / 2

    endpoint = optimize.brentq(lambda x: x**2 / 2 - (1 - x**2 / 2.25) ** 2 / 8 - CUTOFF, 1.5, 3)
    fit = ecolik.fit(nll, {"x": 0.5, "y": 0.5})
    assert fit.interval("x") == approx((-endpoint, endpoint), rel=1e-4)


def test_extreme_parameter_scales_give_accurate_se():
    def nll(x, y):
        return 1e6 + ((x - 1e-9) / 1e-10) ** 2 / 2 + ((y - 3e8) / 1e7) ** 2 / 2

    fit = ecolik.fit(nll, {"x": 0, "y": 0})
    assert dict(fit.se) == approx({"x": 1e-10, "y": 1e7}, rel=1e-3, abs=0)


def test_surface_minimizes_over_nuisance_parameters():
    y = np.array([1.0, 2, 4, 8])

    def nll(mean, sd, nuisance):
        return -stats.norm.logpdf(y, mean, sd).sum() + nuisance**2 / 2

    fit = ecolik.fit(nll, {"mean": 0, "sd": 1, "nuisance": 1}, {"sd": POSITIVE})
    expected_delta_nll = 2 * math.log(np.mean((y - 6) ** 2) / y.var()) + 0.5
    assert fit.surface(mean=[6], nuisance=[1])[0, 0] == approx(expected_delta_nll, abs=1e-5)


def test_surface_releases_nuisance_parameter_from_bound():
    problem = simulate_litter_decay(np.random.default_rng(5))
    fit = ecolik.fit(*problem)
    fixed = {"k": 0.58, "labile": 73.0}
    assert fit.estimate["residue"] == 0
    expected_delta_nll = minimize_reference(problem, [problem.start], **fixed) - fit.nll
    assert fit.surface(**fixed)[0, 0] == approx(expected_delta_nll, abs=1e-4)
