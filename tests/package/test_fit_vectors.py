"""Vector parameters and fixed parameters, compared with closed forms."""

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import optimize, stats

import ecolik
from support.models import POSITIVE
from support.oracle import CUTOFF
from support.reference_problems import normal_nll, poisson_nll

COUNTS = np.array([0, 0, 0, 0, 3, 5, 2, 4, 1, 0, 2, 1])
SITE_INDEX = np.repeat([0, 1, 2], 4)


def site_nll(mean, effort=1):
    return poisson_nll(COUNTS, effort * mean[SITE_INDEX])


def test_thirty_level_factor_matches_closed_form():
    plot_index = np.repeat(np.arange(30), 5)
    mass = np.random.default_rng(0).normal(plot_index, 2)
    means = mass.reshape(30, 5).mean(axis=1)
    sd = np.std(mass - means[plot_index])

    def nll(mean, sd):
        return 150 * np.log(sd) + ((mass - mean[plot_index]) ** 2).sum() / (2 * sd**2)

    fit = ecolik.fit(nll, {"mean": np.zeros(30), "sd": 1}, {"sd": POSITIVE})
    half_width = sd * np.sqrt(30 * np.expm1(CUTOFF / 75))
    assert fit.estimate["mean"] == approx(means, abs=1e-4)
    assert fit.se["mean"] == approx(np.full(30, sd / 5**0.5), rel=1e-3)
    expected_endpoints = means + [[-half_width], [half_width]]
    assert np.array(fit.interval("mean")) == approx(expected_endpoints, abs=2e-4 * half_width)
    assert len(repr(fit).splitlines()) == 1 + 31 + 1


def test_table_reports_vector_element_at_bound():
    fit = ecolik.fit(site_nll, {"mean": [1, 1, 1]}, {"mean": POSITIVE})
    table = pd.DataFrame(fit.table()).set_index("parameter")
    assert list(table.index) == ["mean[0]", "mean[1]", "mean[2]"]
    assert list(table.estimate) == approx([0, 3.5, 1], abs=1e-5)
    assert list(table.se) == approx([np.nan, 14**0.5 / 4, 0.5], rel=1e-3, nan_ok=True)
    assert list(table.loc["mean[0]", ["low", "high"]]) == approx([0, CUTOFF / 4], rel=1e-4)
    assert fit.profile("mean[2]", [2]).rise == approx([4 - 4 * np.log(2)], abs=1e-5)


def test_matrix_parameter_respects_per_element_bounds():
    observed = np.array([[1.0, 2], [3, 4]])
    bounds = {"m": (None, np.array([[9, 9], [2.5, 9]]))}
    fit = ecolik.fit(lambda m: normal_nll(observed, m, 1), {"m": np.zeros((2, 2))}, bounds)
    assert fit.estimate["m"] == approx(np.array([[1, 2], [2.5, 4]]), abs=1e-5)


def test_unidentified_element_is_named_in_error():
    with pytest.raises(ecolik.FitError, match=r"stays the same as mean\[3\] changes"):
        ecolik.fit(site_nll, {"mean": np.ones(4)}, {"mean": POSITIVE})


def test_fixed_parameter_has_zero_se_and_no_aic_penalty():
    fit = ecolik.fit(
        lambda mean, sd: normal_nll(COUNTS, mean, sd), {"mean": 0, "sd": 9}, fixed={"sd": 2}
    )
    expected = stats.norm(1.5, 2 / 12**0.5)
    assert fit.interval("mean") == approx(expected.interval(0.95), rel=1e-5)
    assert (fit.estimate["sd"], fit.se["sd"], *fit.interval("sd")) == (2, 0, 2, 2)
    assert fit.aic == approx(2 * normal_nll(COUNTS, 1.5, 2) + 2)
    assert fit.interval(lambda mean, sd: mean / sd).high == approx(
        expected.ppf(0.975) / 2, rel=1e-5
    )


@pytest.mark.parametrize("container_type", [np.array, list])
def test_fixed_accepts_array_or_list(container_type):
    fit = ecolik.fit(site_nll, {"effort": 1}, fixed={"mean": container_type([1, 2, 3])})
    expected_high = optimize.brentq(lambda e: 24 * e - 18 - 18 * np.log(e / 0.75) - CUTOFF, 0.75, 2)
    assert (fit.estimate["effort"], fit.interval("effort").high) == approx(
        (0.75, expected_high), rel=1e-4
    )
