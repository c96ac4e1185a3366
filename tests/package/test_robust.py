"""Cluster-robust intervals and tests, against clubSandwich and closed forms, and their errors."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import ecolik
from support import load_expected
from support.models import POSITIVE

CASES = load_expected("robust")


def fit_regression(design, y, groups=None, family="normal"):
    def make_distribution(b, sigma=None, sd=0, effect=0):
        linear_predictor = b @ design.T + sd * effect
        if family == "poisson":
            return stats.poisson(np.exp(linear_predictor))
        if family == "lognormal":
            return stats.lognorm(sigma, scale=np.exp(linear_predictor))
        return stats.norm(linear_predictor, sigma)

    names = ["sigma"] * (family != "poisson") + ["sd"] * (groups is not None)
    scales = dict.fromkeys(names, np.std(y) if family == "normal" else 1)
    start = {"b": np.zeros(design.shape[1])} | scales
    model = ecolik.Model(make_distribution, y, groups)
    return ecolik.fit(model, start, dict.fromkeys(scales, POSITIVE), defer_profiles=True)


def make_two_samples():
    """Return a design and a response, for 24 and 8 rows with SDs of 1 and 2.5."""
    x = np.repeat([0, 1], [24, 8])
    return np.column_stack([np.ones(32), x]), np.random.default_rng(1).normal(x, 1 + 1.5 * x)


@pytest.mark.parametrize("name", CASES)
def test_intervals_and_joint_test_match_clubsandwich(name):
    case = CASES[name]
    family = "poisson" if name == "poisson" else "normal"
    fit = fit_regression(np.array(case["design"]), case["y"], case["groups"], family)
    expected = np.array([case["low"], case["high"]])
    errors = (np.array(fit.interval("b", method="robust")) - expected) / np.ptp(expected, axis=0)
    assert abs(errors).max() < 0.002
    result = fit.robust_test(lambda b: b[case["tested"]])
    actual = [result.f_statistic, result.df, result.denominator_df]
    assert actual == approx(case["test"][:3], rel=0.005)
    assert np.log(result.p_value) == approx(np.log(case["test"][3]), rel=0.005)


def test_paired_design_matches_paired_t_test():
    rng = np.random.default_rng(1)
    pair, treatment = np.divmod(np.arange(12), 2)
    y = rng.normal(0, 3, 6)[pair] + rng.normal(treatment)
    fit = fit_regression(np.column_stack([np.ones(12), treatment]), y, pair)
    expected = stats.ttest_rel(y[1::2], y[::2])
    assert fit.interval("b[1]", 0.9, "robust") == approx(
        expected.confidence_interval(0.9), abs=1e-3
    )
    assert fit.robust_test("b[1]").p_value == approx(expected.pvalue, rel=1e-3)


def test_standard_error_for_two_samples_is_welchs():
    design, y = make_two_samples()
    welch = stats.ttest_ind(y[24:], y[:24], equal_var=False)
    result = fit_regression(design, y).robust_test("b[1]")
    assert result.f_statistic == approx(welch.statistic**2, rel=1e-3)


def test_monotonic_function_transforms_the_endpoints():
    fit = fit_regression(*make_two_samples())
    actual = fit.interval(lambda b: np.exp(b[1]), method="robust")
    assert np.log(actual) == approx(fit.interval("b[1]", method="robust"), abs=1e-4)


def test_lognormal_matches_normal_on_log_scale():
    design, y = make_two_samples()
    actual = fit_regression(design, np.exp(y), family="lognormal").interval("b", method="robust")
    expected = fit_regression(design, y).interval("b", method="robust")
    assert np.array(actual) == approx(np.array(expected), abs=1e-3)


def test_redundant_contrasts_count_once():
    fit = fit_regression(*make_two_samples())
    repeated = fit.robust_test(lambda b: [b[1], 2 * b[1]])
    assert repeated.df == 1
    assert repeated.p_value == approx(fit.robust_test("b[1]").p_value)


def test_plain_nll_is_rejected():
    fit = ecolik.fit(lambda mean: (mean - 1) ** 2, {"mean": 0})
    with pytest.raises(ValueError, match="plain NLL.*ecolik.Model"):
        fit.interval("mean", method="robust")


@pytest.mark.parametrize("quantity", ["sigma", lambda b, sigma: b[1] / sigma])
def test_dispersion_parameter_is_rejected(quantity):
    with pytest.raises(ValueError, match="sigma is a dispersion parameter"):
        fit_regression(*make_two_samples()).interval(quantity, method="robust")


def test_only_the_estimate_at_a_limit_is_rejected():
    design = np.repeat(np.eye(2), 4, axis=0)
    counts = np.array([2, 5, 3, 6, 0, 0, 0, 0])
    fit = fit_regression(design, counts, family="poisson")
    with pytest.raises(ecolik.FitError, match=r"b\[1\] is at a limit"):
        fit.interval("b[1]", method="robust")
    half_width = stats.t.ppf(0.975, 3) * stats.sem(counts[:4]) / 4
    expected = np.log(4) + np.array([-half_width, half_width])
    assert fit.interval("b[0]", method="robust") == approx(expected, abs=1e-3)


def test_level_with_one_cluster_is_rejected():
    design = np.repeat(np.eye(2), [5, 1], axis=0)
    with pytest.raises(ecolik.FitError, match="single cluster"):
        fit_regression(design, [3, 1, 4, 1, 5, 9]).interval("b[1]", method="robust")


@pytest.mark.parametrize(("group_count", "message"), [(2, "2 groups"), (3, "joint test of 3")])
def test_too_few_clusters_are_rejected(group_count, message):
    rng = np.random.default_rng(1)
    groups, level = np.divmod(np.arange(8 * group_count), 8)
    design = np.column_stack([np.ones(len(groups)), np.eye(4)[level % 4, 1:]])
    fit = fit_regression(design, rng.normal(3 * groups), groups)
    with pytest.raises(ecolik.FitError, match=f"Too few clusters.*{message}"):
        fit.robust_test(lambda b: b[1:])
