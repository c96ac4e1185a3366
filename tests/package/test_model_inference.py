"""Defaults of a `Model`: criteria, dispersion intervals, boundary tests, checks and limits."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, special, stats

import ecolik
from ecolik import Model, compare, fit, likelihood_ratio_test
from support.models import POSITIVE

SCALE_BOUNDS = {"sd": POSITIVE, "sigma": POSITIVE}


def fit_one_way(seed, group_sd, fixed=None, calls=None):
    """Fit six groups of eight rows. Return the fit and the (groups, rows) data."""
    rng = np.random.default_rng(seed)
    table = rng.normal(0, group_sd, (6, 1)) + rng.normal(size=(6, 8))

    def make_distribution(mean, sd, sigma, effect):
        if calls is not None:
            calls.append(None)
        return stats.norm(mean + sd * effect, sigma)

    model = Model(make_distribution, table.ravel(), np.arange(48) // 8)
    return fit(model, {"mean": 0, "sd": 1, "sigma": 1}, SCALE_BOUNDS, fixed), table


def compute_one_way_nll(table, mean, sd, sigma):
    covariance = sigma**2 * np.eye(8) + sd**2
    return -stats.multivariate_normal.logpdf(table, np.full(8, mean), covariance).sum()


def test_grouped_binomial_models_are_ranked_by_aic():
    dose = np.arange(-2.0, 3)
    model = Model(
        lambda a, b, c: stats.binom(200, special.expit(a + b * dose + c * dose**2)),
        [20, 32, 75, 150, 190],
    )
    start = dict.fromkeys("abc", 0)
    result = compare({"line": fit(model, start, fixed={"c": 0}), "curve": fit(model, start)})
    assert result.criterion == "AIC"
    assert result.weight["curve"] == approx(0.997, abs=0.002)


def test_comparison_of_density_with_probability_is_rejected():
    families = {"counts": stats.poisson, "times": lambda mean: stats.expon(scale=mean)}
    fits = {
        name: fit(Model(lambda m, f=family: f(m), [1, 0, 2]), {"m": 1}, {"m": POSITIVE})
        for name, family in families.items()
    }
    with pytest.raises(ValueError, match="discrete and another is continuous"):
        compare(fits)


def test_residual_sd_interval_is_exact_for_any_parameterization():
    rng = np.random.default_rng(1)
    level = np.arange(24) % 4
    y = rng.normal(level)
    sum_of_squares = 6 * y.reshape(6, 4).var(axis=0).sum()
    expected = np.sqrt(sum_of_squares / stats.chi2.ppf([0.975, 0.025], 20))

    start = {"means": np.zeros(4), "s": 1}
    by_sd = fit(Model(lambda means, s: stats.norm(means[level], s), y), start, {"s": POSITIVE})
    assert by_sd.interval("s") == approx(expected, rel=1e-3)
    assert by_sd.interval(lambda s: 1 / s) == approx(1 / expected[::-1], rel=1e-3)
    by_precision = Model(lambda means, s: stats.norm(means[level], s**-0.5), y)
    actual = fit(by_precision, start, {"s": POSITIVE}).interval("s")
    assert actual == approx(expected[::-1] ** -2, rel=2e-3)


def test_sd_of_each_sample_uses_its_own_degrees_of_freedom():
    sample = np.repeat([0, 1], [20, 6])
    y = np.random.default_rng(1).normal(size=26)
    model = Model(lambda means, s: stats.norm(means[sample], s[sample]), y)
    result = fit(model, {"means": np.zeros(2), "s": np.ones(2)}, {"s": POSITIVE})
    expected = np.sqrt(6 * y[20:].var() / stats.chi2.ppf([0.975, 0.025], 5))
    assert result.interval("s[1]") == approx(expected, rel=1e-3)


def test_group_sd_test_uses_chi_squared_mixture():
    fuller, table = fit_one_way(1, 0.7)
    without_groups = Model(lambda mean, sigma: stats.norm(mean, sigma), table.ravel())
    for simpler in [
        fit_one_way(1, 0.7, {"sd": 0})[0],
        fit(without_groups, {"mean": 0, "sigma": 1}, {"sigma": POSITIVE}),
    ]:
        result = likelihood_ratio_test(simpler, fuller)
        assert result.p_value == approx(stats.chi2.sf(result.deviance, 1) / 2)


def test_poisson_against_negative_binomial_uses_chi_squared_mixture():
    y = [0, 7, 2, 1, 9, 3, 0, 4]
    poisson = fit(Model(lambda m: stats.poisson(m), y), {"m": 1}, {"m": POSITIVE})
    start = {"m": 1, "k": 1}
    model = Model(lambda m, k: stats.nbinom(k, k / (k + m)), y)
    result = likelihood_ratio_test(poisson, fit(model, start, dict.fromkeys(start, POSITIVE)))
    assert result.p_value == approx(stats.chi2.sf(result.deviance, 1) / 2)


@pytest.mark.parametrize(("seed", "group_sd"), [(1, 0), (2, 0), (3, 0.3), (4, 0.5)])
def test_endpoints_near_zero_group_sd_are_on_the_closed_form_profile(seed, group_sd):
    result, table = fit_one_way(seed, group_sd)
    for mean in result.interval("mean"):
        conditional = optimize.minimize(
            lambda scales, mean=mean: compute_one_way_nll(table, mean, *scales), [0.5, 1]
        )
        assert conditional.fun - result.nll == approx(result.cutoff(), abs=5e-3)


def test_zero_group_sd_needs_few_more_calls_than_a_large_one():
    ordinary_calls, boundary_calls = [], []
    fit_one_way(1, 4, calls=ordinary_calls)
    result, _ = fit_one_way(2, 0, calls=boundary_calls)
    assert result.interval("sd").low == 0
    assert len(boundary_calls) < 3 * len(ordinary_calls)


def test_function_that_mixes_a_batch_is_evaluated_singly():
    x = np.arange(6.0)
    y = [8.3, 10.3, 19, 16, 15.6, 19.8]
    model = Model(lambda a, b, s: stats.norm(a + b * x - np.mean(b * x), s), y)
    result = fit(model, {"a": 0, "b": 0, "s": 5}, {"s": POSITIVE})
    expected = stats.linregress(x, y)
    assert result.estimate["b"] == approx(expected.slope, rel=1e-4)
    assert result.se["b"] == approx(expected.stderr * np.sqrt(4 / 6), rel=1e-3)


def test_deferred_profiles_give_the_same_table_and_still_detect_separation():
    x = np.arange(8.0)

    def fit_logistic(y, **options):
        model = Model(lambda a, b: stats.bernoulli(special.expit(a + b * x)), y)
        return fit(model, {"a": 0, "b": 0}, **options)

    y = [0, 1, 0, 0, 1, 0, 1, 1]
    assert fit_logistic(y, defer_profiles=True).table() == fit_logistic(y).table()
    with pytest.raises(ecolik.FitError, match="separation"):
        fit_logistic(x > 3, defer_profiles=True)


def test_pandas_columns_in_different_orders_are_rejected():
    table = pd.DataFrame(np.random.default_rng(1).normal(size=(9, 3)), columns=["x", "y", "z"])
    ordered = table.sort_values("x")
    model = Model(lambda b, c: stats.norm(b * ordered.x + c * table.z), ordered.y)
    with pytest.raises(ValueError, match="different orders"):
        fit(model, {"b": 0, "c": 0})


def test_check_names_covariate_along_which_dispersion_differs():
    is_scrub = np.repeat([0, 1], [40, 15])
    y = np.random.default_rng(1).normal(0, 1 + 2 * is_scrub)
    model = Model(lambda mean, sigma: stats.norm(mean, sigma), y)
    result = fit(model, {"mean": 0, "sigma": 1}, {"sigma": POSITIVE})
    report = model.check(result, against={"habitat": np.array(["forest", "scrub"])[is_scrub]})
    assert "a dispersion that changes with habitat" in " ".join(report.misfits)


def check_repeated_measures(seed, slope_sd):
    rng = np.random.default_rng(seed)
    animal, week = np.divmod(np.arange(48), 6)
    y = rng.normal(rng.normal(0, 2, 8)[animal] + rng.normal(0, slope_sd, 8)[animal] * week)
    model = Model(
        lambda a, b, sd, sigma, effect: stats.norm(a + b * week + sd * effect, sigma), y, animal
    )
    start = {"a": 0, "b": 0, "sd": 1, "sigma": 1}
    result = fit(model, start, SCALE_BOUNDS, defer_profiles=True)
    return model.check(result, against={"week": week, "sex": np.array(["f", "m"])[animal % 2]})


def test_check_advises_robust_method_when_slopes_differ():
    reports = [" ".join(check_repeated_measures(seed, 1).misfits) for seed in range(8)]
    detected = [text for text in reports if "effect of week that differs among the groups" in text]
    assert len(detected) >= 6
    assert all('method="robust"' in text for text in detected)


def test_check_rarely_rejects_a_true_mixed_model():
    failure_count = sum(bool(check_repeated_measures(seed, 0).misfits) for seed in range(40))
    assert failure_count <= stats.binom.ppf(0.99, 40, 0.05)


def test_check_memory_is_bounded_and_row_limit_is_enforced(monkeypatch):
    model = Model(lambda mean: stats.norm(mean), np.random.default_rng(1).normal(size=20_000))
    result = fit(model, {"mean": 0})
    tracemalloc.start()
    model.check(result)
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak_bytes < 50e6
    monkeypatch.setattr("ecolik.model.model.MAX_ROW_COUNT", 1000)
    with pytest.raises(ValueError, match="at most 1,000 rows"):
        model.check(result)


def test_posteriors_reject_inaccurate_quadrature():
    """Each group is all successes or all failures, so at a huge SD each integrand is a step."""
    model = Model(
        lambda sd, effect: stats.binom(50, special.expit(sd * effect)), [0, 50, 0, 50], range(4)
    )
    prior = {"sd": stats.uniform(200, 100)}
    with pytest.raises(ecolik.FitError, match="does not settle"):
        ecolik.grid_posterior(model, {"sd": np.linspace(200, 300, 201)}, prior)
    with pytest.raises(ecolik.FitError, match="does not settle"):
        ecolik.sample(model, prior, seed=1, vectorized=True)
