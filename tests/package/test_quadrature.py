"""Quadrature compared with closed forms, and the errors of `quadrature` and `beta_update`."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import ecolik


@pytest.mark.parametrize(
    ("k", "n", "shape"), [(3, 10, 1), (0, 10, 0.01), (10, 10, 0.2), (30_000, 100_000, 2)]
)
def test_beta_prior_matches_conjugate_posterior(k, n, shape):
    result = ecolik.quadrature(lambda p: -stats.binom.logpmf(k, n, p), stats.beta(shape, shape))
    expected = stats.beta(k + shape, n - k + shape)
    assert result.log_marginal_likelihood == approx(stats.betabinom.logpmf(k, n, shape, shape))
    assert result.mean == approx(expected.mean())
    assert result.pdf([expected.mean()]) == approx([expected.pdf(expected.mean())], rel=1e-5)


def test_likelihood_in_prior_tail_matches_closed_form():
    result = ecolik.quadrature(lambda mean: -stats.norm.logpdf(50, mean, 0.1), stats.norm(0, 1))
    assert result.mean == approx(50 / 1.01)
    assert result.log_marginal_likelihood == approx(stats.norm.logpdf(50, 0, 1.01**0.5))


@pytest.mark.parametrize(
    ("nll", "prior", "expected_mean"),
    [
        (lambda v: 10 * np.log(v) + 8 / v, stats.invgamma(0.001, scale=0.001), 8.001 / 9.001),
        (lambda rate: 3 * rate, stats.gamma(0.001, scale=1000), 0.001 / 3.001),
        (lambda mean: (mean - 1e4) ** 2 / 2e-4, stats.cauchy(), 1e4),
    ],
)
def test_diffuse_prior_gives_expected_mean(nll, prior, expected_mean):
    assert ecolik.quadrature(nll, prior).mean == approx(expected_mean, rel=1e-5)


def test_nonsmooth_laplace_prior_matches_closed_form():
    """The posterior is a mixture of two truncated normals, one on each side of zero."""
    result = ecolik.quadrature(lambda mean: (mean - 2) ** 2 / 2, stats.laplace())
    components = [stats.truncnorm(-np.inf, -3, loc=3), stats.truncnorm(-1, np.inf, loc=1)]
    weights = np.exp([2, -2]) * stats.norm.cdf([-3, 1])
    means = [component.mean() for component in components]
    assert result.mean == approx(np.average(means, weights=weights))


def test_noisy_nll_raises():
    with pytest.raises(ValueError, match="has not converged"):
        ecolik.quadrature(lambda m: m**2 / 2 + np.sin(1e7 * m) / 100, stats.norm(0, 3))


def test_narrow_modes_are_weighted_by_prior():
    prior = stats.norm(0, 3)
    modes = np.array([-2, 4])
    result = ecolik.quadrature(lambda m: -stats.norm.logpdf(9, (m - 1) ** 2, 0.01), prior)
    assert result.mean == approx(np.average(modes, weights=prior.pdf(modes)), abs=1e-4)


@pytest.mark.parametrize(
    ("log_likelihood", "prior"),
    [
        (lambda p: stats.binom.logpmf(3, 10, p), stats.beta(15, 5)),
        (lambda rate: stats.poisson.logpmf([2, 3], rate).sum(), stats.gamma(5)),
    ],
)
def test_wrong_sign_raises(log_likelihood, prior):
    with pytest.raises(ValueError, match="Check the sign"):
        ecolik.quadrature(log_likelihood, prior)


def test_integer_parameter_raises():
    with pytest.raises(ValueError, match="whole number"):
        ecolik.quadrature(lambda n: -stats.binom.logpmf(12, n, 0.3), stats.uniform(0, 500))


@pytest.mark.parametrize(
    ("prior", "description"),
    [
        (0.5, "an object of type float"),
        (stats.beta, "an object of type beta_gen"),
        (stats.norm(), "a norm distribution from -inf to inf"),
        (stats.beta(2, 2, scale=100), "a beta distribution from 0.0 to 100.0"),
    ],
)
def test_beta_update_error_names_prior_argument(prior, description):
    with pytest.raises(ValueError, match=f"^prior must be a Beta distribution.*got {description}"):
        ecolik.beta_update(prior, 3, 10)
