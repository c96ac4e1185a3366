"""`Model`: small-sample intervals, random effects, residual checks and data validation."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import integrate, special, stats

import ecolik
from support import LECTURE, load_expected
from support.models import POSITIVE

# R's BOD data set.
TIME = np.array([1, 2, 3, 4, 5, 7])
DEMAND = np.array([8.3, 10.3, 19, 16, 15.6, 19.8])

HAYPILE_COUNTS = np.array([2, 5, 3, 0, 4, 4])
COVARIATE = np.linspace(-1, 1, 120)


def fit_linear_model(data=DEMAND, fixed=None, make_normal=stats.norm):
    model = ecolik.Model(lambda a, b, sd: make_normal(a + b * TIME, sd), data)
    return ecolik.fit(model, {"a": 0, "b": 0, "sd": 5}, {"sd": POSITIVE}, fixed)


def fit_poisson_model(data, groups=None):
    def make_distribution(a, b, sd=0, effect=0):
        return stats.poisson(np.exp(a + b * COVARIATE + sd * effect))

    scales = {} if groups is None else {"sd": 1}
    model = ecolik.Model(make_distribution, data, groups)
    return model, ecolik.fit(model, {"a": 0, "b": 0} | scales, dict.fromkeys(scales, POSITIVE))


@pytest.mark.parametrize(
    "make_normal", [stats.norm, lambda mu, sigma: stats.Normal(mu=mu, sigma=sigma)]
)
def test_linear_regression_matches_t_intervals_and_test(make_normal):
    fit = fit_linear_model(make_normal=make_normal)
    expected = stats.linregress(TIME, DEMAND)
    t_quantile = stats.t.ppf(0.975, 4)
    slope_endpoints = expected.slope + t_quantile * expected.stderr * np.array([-1, 1])
    assert fit.interval("b") == approx(slope_endpoints, abs=2e-3)
    assert fit.interval("b", method="wald") == approx(slope_endpoints, abs=2e-3)
    intercept_endpoints = expected.intercept + t_quantile * expected.intercept_stderr * np.array(
        [-1, 1]
    )
    assert fit.interval(lambda a, b: a + 0 * b) == approx(intercept_endpoints, abs=1e-2)
    result = ecolik.likelihood_ratio_test(fit_linear_model(fixed={"b": 0}), fit)
    assert result.p_value == approx(expected.pvalue, rel=1e-4)
    assert "estimated from 6 rows (4 df)" in repr(fit)


def test_poisson_model_matches_closed_forms_in_fit_grid_and_sample():
    model = ecolik.Model(lambda rate: stats.poisson(rate), pd.Series(HAYPILE_COUNTS))
    fit = ecolik.fit(model, {"rate": 1}, {"rate": POSITIVE})
    assert fit.cutoff() == approx(LECTURE["cutoff_1df"])
    prior = {"rate": stats.expon()}
    expected = stats.gamma(19, scale=1 / 7)
    grid = {"rate": np.linspace(0.01, 9, 400)}
    grid_posterior = ecolik.grid_posterior(model, grid, prior, vectorized=True)
    assert grid_posterior.interval("rate") == approx(expected.interval(0.95), abs=0.01)
    sampled_posterior = ecolik.sample(model, prior, seed=1, vectorized=True)
    assert sampled_posterior.interval("rate") == approx(expected.interval(0.95), abs=0.1)

    assert model.simulate(fit, 2000, seed=1).var() == approx(3, rel=0.05)
    # Each simulated data set uses its own posterior draw of the rate.
    for posterior in (grid_posterior, sampled_posterior):
        totals = model.simulate(posterior, 1000, seed=1).sum(axis=1)
        assert totals.var() == approx(6 * expected.mean() + 36 * expected.var(), rel=0.15)


def test_binomial_mixed_model_matches_glmer():
    initial, survived, predators, big = ecolik.data.load("tadpole_tanks").values()
    design = np.array([np.ones(48), predators, big, predators * big])
    expected = load_expected("thesis")
    model = ecolik.Model(
        lambda b, sd, effect: stats.binom(initial, special.expit(b @ design + sd * effect)),
        survived,
        groups=[f"tank {number}" for number in range(48)],
    )
    fit = ecolik.fit(model, {"b": np.zeros(4), "sd": 1}, {"sd": POSITIVE})
    assert fit.estimate["b"] == approx(expected["mixed"], abs=2e-3)
    assert fit.se["b"] == approx(expected["mixed_se"], abs=2e-3)
    assert "48 groups (44 df)" in repr(fit)


def test_marginal_nll_matches_trapezoid_rule_for_narrow_integrands():
    site = np.array([0, 1, 2, 0, 1, 2])
    data = np.array([0, 40, 9000, 1, 55, 9100])
    model = ecolik.Model(lambda a, sd, effect: stats.poisson(np.exp(a + sd * effect)), data, site)

    def integrate_nll(a, sd):
        z = np.linspace(-12, 12, 200_001)
        log_pmf = stats.poisson.logpmf(data[:, None], np.exp(a + sd * z))
        integrands = np.exp(log_pmf[:3] + log_pmf[3:]) * stats.norm.pdf(z)
        return -np.log(integrate.trapezoid(integrands, z)).sum()

    a, sd = np.array([[3, 5, 0], [1, 4, 2.5]])
    expected = [integrate_nll(*pair) for pair in zip(a, sd, strict=True)]
    assert [model(*pair) for pair in zip(a, sd, strict=True)] == approx(expected, abs=1e-3)
    assert model(a[:, None], sd[:, None]) == approx(expected, abs=1e-3)


def test_between_group_interval_matches_t_test_of_group_means():
    rng = np.random.default_rng(2)
    site = np.repeat(np.arange(6), 5)
    y = site % 2 + 2 * rng.normal(size=6)[site] + rng.normal(size=30)
    model = ecolik.Model(
        lambda a, b, sd, residual_sd, effect: stats.norm(
            a + b * (site % 2) + sd * effect, residual_sd
        ),
        y,
        site,
    )
    scales = {"sd": 1, "residual_sd": 1}
    fit = ecolik.fit(model, {"a": 0, "b": 0} | scales, dict.fromkeys(scales, POSITIVE))
    means = y.reshape(6, 5).mean(axis=1)
    expected = stats.ttest_ind(means[1::2], means[::2]).confidence_interval()
    assert fit.interval("b") == approx(expected, abs=0.01)


def test_split_plot_intervals_and_tests_match_anova():
    """Six blocks, of which three are watered. Each has the same five varieties."""
    rng = np.random.default_rng(1)
    block, variety = np.divmod(np.arange(30), 5)
    y = 3 * rng.normal(size=6)[block] + 0.3 * variety + rng.normal(size=30)

    def make_distribution(a, watered, b, sd, residual_sd, effect):
        fixed_effects = a + watered * (block % 2) + np.append(0, b)[variety]
        return stats.norm(fixed_effects + sd * effect, residual_sd)

    model = ecolik.Model(make_distribution, y, block)
    scales = {"sd": 1, "residual_sd": 1}
    start = {"a": 0, "watered": 0, "b": np.zeros(4)} | scales
    bounds = dict.fromkeys(scales, POSITIVE)
    fit = ecolik.fit(model, start, bounds)

    table = y.reshape(6, 5)
    block_means = table.mean(axis=1)
    variety_means = table.mean(axis=0)
    error_mean_square = np.sum((table - block_means[:, None] - variety_means + y.mean()) ** 2) / 20
    margins = np.sqrt(error_mean_square / 3) * np.array(stats.t.interval(0.95, 20))
    assert fit.interval("b[0]") == approx(variety_means[1] - variety_means[0] + margins, abs=0.005)
    contrast_interval = fit.interval(lambda b: b[3] - b[2])
    assert contrast_interval == approx(variety_means[4] - variety_means[3] + margins, abs=0.005)
    between_block_test = stats.ttest_ind(block_means[1::2], block_means[::2])
    assert fit.interval("watered") == approx(between_block_test.confidence_interval(), abs=0.02)

    for fixed, p_value in [
        ({"b": np.zeros(4)}, stats.f.sf(6 * variety_means.var(ddof=1) / error_mean_square, 4, 20)),
        ({"watered": 0}, between_block_test.pvalue),
    ]:
        result = ecolik.likelihood_ratio_test(ecolik.fit(model, start, bounds, fixed), fit)
        assert result.p_value == approx(p_value, rel=2e-3)
    assert "24 comparisons within groups (20 df)" in repr(fit)


@pytest.mark.parametrize(
    ("simulate_counts", "expected_misfit"),
    [
        (lambda rng: rng.poisson(np.exp(2 + COVARIATE)), None),
        (lambda rng: rng.poisson(np.exp(2 - COVARIATE**2)), "a pattern along x"),
        (lambda rng: rng.negative_binomial(3, 3 / (3 + np.exp(2 + COVARIATE))), "overdispersion"),
        (lambda rng: rng.binomial(10, 0.8, len(COVARIATE)), "underdispersion"),
        (
            lambda rng: rng.poisson(4, len(COVARIATE)) * (rng.random(len(COVARIATE)) > 0.2),
            "too many zeros",
        ),
    ],
)
def test_residual_check_reports_expected_misfit(simulate_counts, expected_misfit):
    model, fit = fit_poisson_model(simulate_counts(np.random.default_rng(1)))
    report = model.check(fit, against={"x": COVARIATE})
    if expected_misfit:
        assert expected_misfit in " ".join(report.misfits)
    else:
        assert report.misfits == []
        assert stats.kstest(report.residuals, "norm").pvalue > 0.05


def test_residual_check_detects_nonlinearity_with_groups_or_estimated_sd():
    rng = np.random.default_rng(1)
    site = np.arange(len(COVARIATE)) % 10
    model, fit = fit_poisson_model(
        rng.poisson(np.exp(2 - COVARIATE**2 + rng.normal(size=10)[site])), site
    )
    assert "a pattern along x" in " ".join(model.check(fit, against={"x": COVARIATE}).misfits)

    model = ecolik.Model(
        lambda a, b, sd: stats.norm(a + b * COVARIATE, sd), rng.normal(np.exp(COVARIATE), 0.2)
    )
    fit = ecolik.fit(model, {"a": 0, "b": 0, "sd": 1}, {"sd": POSITIVE})
    assert "a pattern along the fitted mean" in model.check(fit).misfits[0]


def test_comparison_uses_model_sample_size_and_rejects_different_data():
    fits = {"line": fit_linear_model(), "flat": fit_linear_model(fixed={"b": 0})}
    assert ecolik.compare(fits).aic["line"] == approx(fits["line"].aic + 2 * 3 * 4 / (6 - 3 - 1))
    with pytest.raises(ValueError, match="different data"):
        ecolik.compare(fits | {"logged": fit_linear_model(np.log(DEMAND))})
    with pytest.raises(ValueError, match="different data"):
        ecolik.likelihood_ratio_test(fit_linear_model(DEMAND + 1, fixed={"b": 0}), fits["line"])


@pytest.mark.parametrize(
    ("data", "covariate", "groups", "message"),
    [
        ([1, np.nan, 3], 1, None, "row 2 is missing"),
        ([1, None, 3], 1, None, "row 2 is missing"),
        ([1, 2, "many"], 1, None, "row 3 is 'many'"),
        ([1, 2.5, 3], 1, None, "row 2 is 2.5, but .* whole numbers"),
        ([1, 2, -3], 1, None, "row 3 is -3, but .* between 0 and inf"),
        ([[1], [2], [3]], 1, None, r"one column of numbers, but have shape \(3, 1\)"),
        ([1, 2, 3], [1, np.nan, 1], None, "row 2 has no distribution.* covariates is missing"),
        ([1, 2, 3], [1, 1], None, r"3 rows, but the distribution has shape \(2,\)"),
        ([1, 2, 3], [[1], [1], [1]], None, r"3 rows, but the distribution has shape \(3, 1\)"),
        ([1, 2, 3], 1, ["a", None, "b"], "missing value in data row 2"),
        ([1, 2, 3], 1, ["a", "b"], "one value for each of the 3 rows"),
        ([1, 2, 3], 1, ["a", "a", "a"], "one group"),
    ],
)
def test_invalid_data_error_names_cause(data, covariate, groups, message):
    with pytest.raises(ValueError, match=message):
        model = ecolik.Model(
            lambda a, effect=0: stats.poisson(np.exp(a + effect) * np.array(covariate)),
            data,
            groups,
        )
        ecolik.fit(model, {"a": 0})


def test_pandas_covariate_with_random_effect_error_suggests_to_numpy():
    table = pd.DataFrame({"x": COVARIATE, "site": np.arange(len(COVARIATE)) % 10})
    data = np.random.default_rng(1).poisson(np.exp(1 + COVARIATE + table.site / 9))
    model = ecolik.Model(
        lambda a, b, sd, effect: stats.poisson(np.exp(a + b * table.x + sd * effect)),
        data,
        table.site,
    )
    with pytest.raises(ValueError, match="to_numpy"):
        ecolik.fit(model, {"a": 0, "b": 0, "sd": 1}, {"sd": POSITIVE})
