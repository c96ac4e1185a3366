"""The sampler's convergence diagnostics, seeding, memory use and error messages."""

import tracemalloc

import arviz
import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import signal, stats

import ecolik
from ecolik.bayes.mcmc.diagnostics import compute_diagnostics

NORMAL_PRIOR = {"m": stats.norm(0, 5)}
R_HAT_RTOL = 1e-6  # ArviZ uses the same formula
ESS_RTOL = 0.02  # ArviZ's autocorrelation sum includes half of one more pair of lags


def sample_posterior(nll, prior, seed=1, **options):
    return ecolik.sample(nll, prior, seed=seed, **{"vectorized": True} | options)


def quadratic_nll(m):
    return (m - 1) ** 2 / 2


def compute_arviz_diagnostics(draws):
    tail_ess = arviz.ess(draws, method="tail", prob=(0.05, 0.95))
    return map(float, [arviz.rhat(draws), arviz.ess(draws, method="bulk"), tail_ess])


@pytest.mark.parametrize(
    "transform_chains",
    [
        lambda chains: chains,
        lambda chains: np.exp(3 * chains),
        lambda chains: chains + [[0], [0], [0], [0.5]],
        lambda chains: chains * [[1], [1], [1], [3]],
        lambda chains: chains + np.linspace(0, 2, 2000),
        lambda chains: np.repeat(chains[:, ::5], 5, axis=1),
    ],
    ids=["stationary", "heavy tail", "shifted chain", "scaled chain", "trend", "repeated draws"],
)
def test_diagnostics_match_arviz(transform_chains):
    innovations = np.random.default_rng(0).normal(size=(4, 2000))
    chains = transform_chains(signal.lfilter([1], [1, -0.7], innovations))
    actual_r_hat, *actual_ess = compute_diagnostics(chains)
    expected_r_hat, *expected_ess = compute_arviz_diagnostics(chains)
    assert actual_r_hat == approx(expected_r_hat, rel=R_HAT_RTOL)
    assert actual_ess == approx(expected_ess, rel=ESS_RTOL)


def test_summary_table_matches_arviz():
    prior = NORMAL_PRIOR | {"rate": stats.expon(scale=[1, 2])}
    posterior = sample_posterior(lambda m, rate: (quadratic_nll(m) + rate).sum(axis=-1), prior)
    draws = arviz.from_dict({"posterior": posterior.draws})
    expected = arviz.summary(draws, round_to="none")
    # The tail ESS in arviz.summary depends on a global setting, so pass the quantiles explicitly.
    tail_ess = arviz.ess(draws, method="tail", prob=(0.05, 0.95))
    expected["ess_tail"] = np.append(tail_ess["m"], tail_ess["rate"])
    actual = pd.DataFrame(posterior.table()).set_index("parameter")
    assert list(actual.index) == list(expected.index) == ["m", "rate[0]", "rate[1]"]
    tolerances = {"mean": 1e-9, "r_hat": R_HAT_RTOL, "ess_bulk": ESS_RTOL, "ess_tail": ESS_RTOL}
    for column, tolerance in tolerances.items():
        assert list(actual[column]) == approx(list(expected[column]), rel=tolerance)
    assert expected.r_hat.max() < 1.01
    assert expected[["ess_bulk", "ess_tail"]].min(axis=None) > 1000


def test_draws_depend_only_on_seed():
    first_draws = sample_posterior(quadratic_nll, NORMAL_PRIOR).draws["m"]
    assert np.array_equal(sample_posterior(quadratic_nll, NORMAL_PRIOR).draws["m"], first_draws)
    assert np.array_equal(
        sample_posterior(quadratic_nll, NORMAL_PRIOR, vectorized=False).draws["m"], first_draws
    )
    assert not np.array_equal(
        sample_posterior(quadratic_nll, NORMAL_PRIOR, seed=2).draws["m"], first_draws
    )


def test_narrow_support_requires_start():
    def nll(m):
        return np.where(abs(m - 7.3) < 1e-3, 0, np.nan)

    with pytest.raises(ValueError, match="give a start"):
        sample_posterior(nll, NORMAL_PRIOR)
    interval = sample_posterior(nll, NORMAL_PRIOR, start={"m": 7.3}).interval("m")
    assert interval == approx(stats.uniform(7.299, 0.002).interval(0.95), abs=5e-5)


def test_peak_memory_is_below_draws_times_observations():
    y = np.random.default_rng(0).normal(size=10_000)
    tracemalloc.start()
    posterior = sample_posterior(lambda m: ((y - m) ** 2).sum(axis=-1) / 2, NORMAL_PRIOR)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < posterior.draws["m"].size * y.nbytes / 20


@pytest.mark.parametrize(
    ("nll", "prior", "message"),
    [
        (lambda m: 200 * np.cos(5 * m), NORMAL_PRIOR, "separate modes"),
        (
            lambda r: 3 * r,
            {"r": stats.gamma(0.001, scale=1000)},
            "draws of r .*finite at the bound",
        ),
        (lambda p: stats.binom.logpmf(3, 10, p), {"p": stats.beta(2, 2)}, "Check the sign"),
        (lambda m: -quadratic_nll(m), NORMAL_PRIOR, "Check the sign"),
        (lambda m: m + np.random.default_rng().random(), NORMAL_PRIOR, "random numbers"),
    ],
)
def test_unsampleable_posterior_raises_fit_error(nll, prior, message):
    with pytest.raises(ecolik.FitError, match=message):
        sample_posterior(nll, prior)


def test_unconverged_chains_raise_at_iteration_limit(monkeypatch):
    # 512 draws cannot reach the required effective sample size of 1,000.
    monkeypatch.setattr("ecolik.bayes.mcmc.sample.SAMPLING_ROUND_LENGTHS", (32,))
    with pytest.raises(ecolik.FitError, match=r"do not agree about m \(R-hat.*Try"):
        sample_posterior(quadratic_nll, NORMAL_PRIOR)


def test_hierarchical_funnel_raises_within_call_limit():
    effects = np.array([28, 8, -3, 7, -1, 1, 18, 12])
    standard_errors = np.array([15, 10, 16, 11, 9, 11, 10, 18])
    call_count = 0

    def nll(mean, sd, site):
        nonlocal call_count
        call_count += 1
        assert call_count < 60_000
        squared_z_scores = ((effects - site) / standard_errors) ** 2 + ((site - mean) / sd) ** 2
        return (squared_z_scores / 2 + np.log(sd)).sum(axis=-1)

    site_prior = stats.norm(np.zeros(8), 1000)
    prior = {"mean": stats.norm(0, 5), "sd": stats.halfcauchy(scale=5), "site": site_prior}
    with pytest.raises(ecolik.FitError, match="random effects"):
        sample_posterior(nll, prior)


@pytest.mark.parametrize(
    ("nll", "prior", "options", "message"),
    [
        (lambda m, sd: m, NORMAL_PRIOR, {}, "also takes sd: add it to prior"),
        (quadratic_nll, {"m": stats.poisson(3)}, {}, "discrete"),
        (quadratic_nll, {"m": stats.norm}, {}, "parameters filled in"),
        (quadratic_nll, {"m": stats.norm(0, -1)}, {}, "invalid parameters"),
        (quadratic_nll, [stats.norm()], {}, "must be a dictionary"),
        (quadratic_nll, NORMAL_PRIOR, {"start": {"mm": 1}}, "Did you mean 'm'"),
        (quadratic_nll, {"m": stats.expon()}, {"start": {"m": -1}}, "m, -1, .*support, 0 to inf"),
        (lambda m: m * np.nan, NORMAL_PRIOR, {}, "missing values"),
        (lambda m: quadratic_nll(m).sum(), NORMAL_PRIOR, {}, r"sum\(axis=-1\)"),
        (
            lambda m: quadratic_nll(m - np.ones(3)),
            NORMAL_PRIOR,
            {"vectorized": False},
            r"forget \.sum\(\)",
        ),
    ],
)
def test_invalid_argument_raises_value_error(nll, prior, options, message):
    with pytest.raises(ValueError, match=message):
        sample_posterior(nll, prior, **options)
