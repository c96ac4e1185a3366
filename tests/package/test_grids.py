"""Grid posteriors compared with closed forms, and the truncation and resolution checks."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import ecolik

PROBABILITY_GRID = {"p": np.linspace(0, 1, 2001)}


def make_binomial_nll(k, n):
    return lambda p: -stats.binom.logpmf(k, n, p)


def assert_posterior_matches(posterior, name, expected, tolerance):
    """Compare the mean and 95% interval with those of `expected`, to `tolerance` times its SD."""
    actual = [posterior.mean[name], *posterior.interval(name)]
    assert actual == approx(
        [expected.mean(), *expected.interval(0.95)], abs=tolerance * expected.std()
    )
    assert posterior.cautions == ()


def test_large_sample_does_not_underflow():
    y = np.random.default_rng(0).poisson(3, 5000)
    posterior = ecolik.grid_posterior(
        lambda rate: -stats.poisson.logpmf(y, rate).sum(), {"rate": np.linspace(2.8, 3.2, 301)}
    )
    assert_posterior_matches(posterior, "rate", stats.gamma(y.sum() + 1, scale=1 / 5000), 0.002)


def test_nonuniform_grid_matches_beta_posterior():
    posterior = ecolik.grid_posterior(make_binomial_nll(3, 10), {"p": np.geomspace(1e-3, 1, 900)})
    assert_posterior_matches(posterior, "p", stats.beta(4, 8), 0.001)


@pytest.mark.parametrize("k", [0, 3, 10])
@pytest.mark.parametrize("shape", [0.5, 1])
def test_beta_posterior_matches_with_mode_at_boundary(k, shape):
    posterior = ecolik.grid_posterior(
        make_binomial_nll(k, 10), PROBABILITY_GRID, {"p": stats.beta(shape, shape)}
    )
    assert_posterior_matches(posterior, "p", stats.beta(k + shape, 10 - k + shape), 0.005)


def test_zero_times_log_zero_at_boundary_is_accepted():
    posterior = ecolik.grid_posterior(
        lambda p: -0 * np.log(p) - 20 * np.log(1 - p), PROBABILITY_GRID
    )
    assert_posterior_matches(posterior, "p", stats.beta(1, 21), 0.001)
    interval = posterior.interval("p", method="highest-density")
    assert interval == approx((0, 1 - 0.05 ** (1 / 21)), rel=1e-3)


def test_integer_grid_has_equal_prior_weights():
    totals = np.arange(5, 60)
    posterior = ecolik.grid_posterior(lambda n: -stats.binom.logpmf(5, n, 0.5), {"n": totals})
    assert posterior.probability == approx(stats.nbinom.pmf(totals - 5, 6, 0.5), abs=1e-9)


def test_vectorized_and_scalar_evaluation_agree():
    # The sample size equals each axis length, so array shapes cannot identify the axes.
    y = np.array([1.0, 2, 4, 8])

    def nll(mean, sd):
        return -stats.norm.logpdf(y, mean, sd).sum(axis=-1)

    grid = {"mean": [1, 2, 4, 6.0], "sd": [1, 2, 3, 5.0]}
    weights = dict.fromkeys(grid, [1] * 4)
    scalar_posterior = ecolik.grid_posterior(nll, grid, weights, vectorized=False)
    vectorized_posterior = ecolik.grid_posterior(nll, grid, weights, vectorized=True)
    assert vectorized_posterior.probability == approx(scalar_posterior.probability)


def test_bimodal_hpd_region_has_two_intervals():
    def nll(x):
        return (abs(x) - 5) ** 2 / 2

    posterior = ecolik.grid_posterior(nll, {"x": np.linspace(-10, 10, 1001)})
    expected_endpoints = np.ravel([stats.norm(centre).interval(0.95) for centre in (-5, 5)])
    assert np.ravel(posterior.marginal("x").highest_density()) == approx(
        expected_endpoints, abs=1e-3
    )
    with pytest.raises(ValueError, match="2 disjoint intervals"):
        posterior.interval("x", method="highest-density")


def test_uniform_posterior_has_central_hpd_interval():
    posterior = ecolik.grid_posterior(lambda p: 0.0, PROBABILITY_GRID, {"p": stats.uniform()})
    assert posterior.interval("p", method="highest-density") == approx((0.025, 0.975), abs=1e-4)


def recapture_nll(total):
    return -stats.hypergeom.logpmf(4, total, 23, 19)


def dispersion_nll(k):
    return -stats.nbinom.logpmf([0, 6, 1, 2, 11, 0, 4], k, k / (k + 3.4)).sum(axis=-1)


@pytest.mark.parametrize(
    ("nll", "grid", "prior", "message"),
    [
        # The first four percentages are tail masses of Beta(4, 8), Gamma(3) and the normal.
        (
            make_binomial_nll(3, 10),
            {"p": np.linspace(0, 0.6, 200)},
            {},
            "roughly 3%.*above p = 0.6",
        ),
        (
            make_binomial_nll(3, 10),
            {"p": np.linspace(0.35, 1, 200)},
            {},
            "roughly 57%.*below p = 0.35",
        ),
        (lambda p: 3 * p - 2 * np.log(p), PROBABILITY_GRID, {}, "roughly 42%.*above p = 1"),
        (lambda p: (p - 0.01) ** 2 / 0.02, PROBABILITY_GRID, {}, "roughly 4[56]%.*below p = 0"),
        (
            lambda p: 3 * p - 3 * np.log(p),
            PROBABILITY_GRID,
            {"p": stats.expon(scale=10)},
            "cuts off.*above p = 1",
        ),
        (recapture_nll, {"total": np.linspace(50, 150, 101)}, {}, "cuts off.*above total = 150"),
        (dispersion_nll, {"k": np.linspace(0.1, 50, 500)}, {}, "Give k a proper prior"),
        (dispersion_nll, {"k": np.linspace(0.1, 20_000, 20_000)}, {}, "Give k a proper prior"),
        (make_binomial_nll(3, 10), {"p": np.linspace(0, 1, 6)}, {}, "too coarse in p"),
        (make_binomial_nll(3, 4), {"p": [0.1, 0.5, 0.9]}, {}, "hypotheses.*weights"),
    ],
)
def test_truncated_or_coarse_grid_raises(nll, grid, prior, message):
    with pytest.raises(ValueError, match=message):
        ecolik.grid_posterior(nll, grid, prior, vectorized=True)


def test_small_truncated_mass_is_reported_in_repr():
    posterior = ecolik.grid_posterior(
        make_binomial_nll(3, 10), {"p": PROBABILITY_GRID["p"][: 1 + 1320]}
    )
    expected_caution = (
        f"cuts off roughly {stats.beta(4, 8).sf(0.66):.0%} of the posterior above p = 0.66"
    )
    assert expected_caution in repr(posterior)
    assert expected_caution in posterior._repr_html_()


def test_grid_may_end_at_prior_support_boundary():
    grid = {"m": np.linspace(0, 6, 400)}
    prior = {"m": stats.uniform(0, 6)}
    posterior = ecolik.grid_posterior(lambda m: (m - 1) ** 2 / 2, grid, prior)
    assert_posterior_matches(posterior, "m", stats.truncnorm(-1, 5, loc=1), 0.002)


def assert_accurate_or_too_coarse(nll, grid, prior, name, expected):
    try:
        posterior = ecolik.grid_posterior(nll, grid, prior, vectorized=True)
    except ValueError as error:
        assert "too coarse" in str(error)
    else:
        assert_posterior_matches(posterior, name, expected, 0.1)


@pytest.mark.parametrize("size", [8, 12, 17, 25, 40])
@pytest.mark.parametrize(("k", "n"), [(0, 10), (3, 10), (30, 100)])
def test_small_grid_is_accurate_or_rejected(k, n, size):
    grid = {"p": np.linspace(0, 1, size)}
    expected = stats.beta(k + 1, n - k + 1)
    assert_accurate_or_too_coarse(make_binomial_nll(k, n), grid, {}, "p", expected)


@pytest.mark.parametrize("size", [70, 90, 98, 99, 100])
def test_highly_correlated_posterior_is_accurate_or_rejected(size):
    grid = {"a": np.linspace(-5, 5, 101), "b": np.linspace(-5, 5, size)}
    assert_accurate_or_too_coarse(
        lambda a, b: a**2 / 2 + (a - b) ** 2 / 0.001, grid, {}, "a", stats.norm()
    )


@pytest.mark.parametrize("count", [1, 2])
def test_prior_varying_within_cell_is_accurate_or_rejected(count):
    grid = {"r": np.arange(0.005, 5, 0.01)}
    prior = {"r": stats.gamma(0.001, scale=1000)}
    expected = stats.gamma(count + 0.001, scale=1 / 3.001)
    assert_accurate_or_too_coarse(lambda r: 3 * r - count * np.log(r), grid, prior, "r", expected)


def test_discrete_prior_weights_are_applied():
    values = [0.05, 0.3, 0.35, 0.8]
    weights = [5, 1, 2, 2]
    posterior = ecolik.grid_posterior(make_binomial_nll(3, 10), {"p": values}, {"p": weights})
    product = weights * stats.binom.pmf(3, 10, values)
    assert posterior.probability == approx(product / product.sum())
    assert posterior.interval("p") == (0.05, 0.35)


def test_discrete_scipy_prior_matches_closed_form():
    grid = {"n": np.arange(60)}
    prior = {"n": stats.poisson(10)}
    posterior = ecolik.grid_posterior(lambda n: -stats.binom.logpmf(2, n, 0.6), grid, prior)
    expected = stats.poisson(4, loc=2)  # 2 detected, plus Poisson(10 * 0.4) undetected
    assert [posterior.mean["n"], *posterior.interval("n")] == approx([6, *expected.interval(0.95)])


def test_scipy_random_variable_is_accepted_as_prior():
    grid = {"m": np.linspace(-4, 7, 500)}
    prior = {"m": stats.Normal(mu=2, sigma=1)}
    posterior = ecolik.grid_posterior(lambda m: (m - 1) ** 2 / 2, grid, prior)
    assert_posterior_matches(posterior, "m", stats.norm(1.5, 0.5**0.5), 0.002)


def test_derived_quantity_interval_matches_closed_form():
    grid = dict.fromkeys("ab", np.linspace(-6, 6, 150))
    posterior = ecolik.grid_posterior(lambda a, b: (a**2 + (b - 1) ** 2) / 2, grid, vectorized=True)
    expected = stats.norm(1, 2**0.5).interval(0.95)
    assert posterior.interval(lambda a, b: b - a) == approx(expected, abs=0.1)
    assert pd.DataFrame(posterior.table())["mean"].tolist() == approx([0, 1], abs=1e-4)


def test_oversized_grid_raises_before_evaluation():
    with pytest.raises(ValueError, match="1,000,000,000 cells, and the limit is 20,000,000"):
        ecolik.grid_posterior(lambda a, b, c: 1 / 0, dict.fromkeys("abc", np.arange(1000)))


def test_peak_memory_is_below_cells_times_observations():
    y = np.random.default_rng(0).normal(size=100_000)
    tracemalloc.start()
    ecolik.grid_posterior(
        lambda mean: ((y - mean) ** 2).sum(axis=-1) / 2,
        {"mean": np.linspace(-0.02, 0.02, 2000)},
        vectorized=True,
    )
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < 2000 * y.nbytes / 10


def test_finite_nll_outside_parameter_domain_is_ignored():
    posterior = ecolik.grid_posterior(lambda p: -np.log(p**2 * (1 - p) ** 18), PROBABILITY_GRID)
    assert_posterior_matches(posterior, "p", stats.beta(3, 19), 0.001)

    def nll(alleles):  # 17 distinct alleles in 30 draws
        return special.gammaln(alleles - 16) - special.gammaln(alleles + 1) + 30 * np.log(alleles)

    full_support = np.arange(17, 5000)
    posterior = ecolik.grid_posterior(nll, {"alleles": np.arange(17, 120)})
    assert posterior.mean["alleles"] == approx(
        special.softmax(-nll(full_support)) @ full_support, abs=0.05
    )


def test_mass_between_integer_grid_and_domain_boundary_counts_as_truncated():
    with pytest.raises(ValueError, match="cuts off roughly 5%"):  # 1 - exp(-0.5 / 10)
        ecolik.grid_posterior(lambda x: x / 10 - 0 * np.log(x), {"x": np.arange(1, 150)})


def test_discrete_hypotheses_are_the_only_points_evaluated():
    nll_by_hypothesis = {0.2: 1.0, 0.5: 2.0}
    posterior = ecolik.grid_posterior(
        lambda p: nll_by_hypothesis[p], {"p": list(nll_by_hypothesis)}, {"p": [1, 1]}
    )
    assert posterior.probability == approx(special.softmax([-1, -2]))


def test_diffuse_prior_concentrated_in_first_cell_is_integrated():
    prior = stats.lognorm(3)
    grid = {"rate": np.linspace(0, 20, 1000)}
    posterior = ecolik.grid_posterior(lambda rate: rate / 2, grid, {"rate": prior})
    rates = prior.ppf(np.linspace(0, 1, 200_001)[1:-1])
    assert posterior.mean["rate"] == approx(np.average(rates, weights=np.exp(-rates / 2)), abs=0.01)


@pytest.mark.parametrize("offset", [0.1, 0.5, 0.9])
def test_support_boundary_between_grid_points_is_accurate(offset):
    """For 20 uniform observations with maximum 1, the upper limit's posterior is Pareto(19)."""
    grid = {"upper_limit": 1 + 0.012 * (np.arange(-5, 80) + offset)}
    posterior = ecolik.grid_posterior(
        lambda upper_limit: 20 * np.log(upper_limit) if upper_limit >= 1 else np.inf, grid
    )
    expected = stats.pareto(19)
    actual = [posterior.mean["upper_limit"], *posterior.interval("upper_limit")]
    assert actual == approx([expected.mean(), *expected.interval(0.95)], abs=expected.std() / 20)
