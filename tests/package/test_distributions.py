"""`ZeroInflated`, and the closed-form log densities that stand in for SciPy's."""

import itertools

import numpy as np
import pytest
from pytest import approx
from scipy import stats
from statsmodels.distributions.discrete import zipoisson

import ecolik
from ecolik.model.distributions import DistributionAdapter
from ecolik.model.log_densities import try_log_density

DETECTION_FREQUENCIES = [141, 39, 13, 8]  # quadrats with 0, 1, 2 and 3 detections
VALID_CASES = [
    (stats.norm(2, 3), 0.5),
    (stats.lognorm(0.7, scale=3), 0.5),
    (stats.gamma(2.5, scale=3), 0.5),
    (stats.beta(2, 3.5), 0.4),
    (stats.poisson(mu=2.5), 3),
    (stats.nbinom(1.5, 0.3), 3),
    (stats.binom(7, 0.3), 3),
    (stats.bernoulli(0.3), 1),
    (stats.betabinom(7, 1.5, 2.5), 3),
]


@pytest.mark.parametrize(("frozen", "value"), VALID_CASES, ids=lambda x: str(getattr(x, "args", x)))
def test_log_density_matches_scipy_for_valid_and_invalid_arguments(frozen, value):
    assert try_log_density(frozen, value) is not None
    family = getattr(stats, frozen.dist.name)
    numbers = [-1.5, 0, 0.4, 1, 2.5, 3]
    for y, *arguments in itertools.product(numbers, repeat=1 + min(family.numargs + 1, 2)):
        other = family(*arguments, *frozen.args[len(arguments) :])
        with np.errstate(all="ignore"):
            expected = other.logpmf(y) if hasattr(other, "pmf") else other.logpdf(y)
            actual = DistributionAdapter(other, "").log_density(y)
        assert actual == approx(expected, nan_ok=True), (y, arguments)


def test_zero_inflated_poisson_matches_statsmodels():
    actual = ecolik.ZeroInflated(stats.poisson(2.5), 0.3)
    expected = zipoisson(2.5, 0.3)
    counts = np.arange(-1, 9)
    for method in ("pmf", "cdf", "sf"):
        assert getattr(actual, method)(counts) == approx(getattr(expected, method)(counts))
    quantiles = np.array([0.1, 0.5, 0.9])
    assert actual.ppf(quantiles) == approx(expected.ppf(quantiles))
    assert (actual.mean(), actual.var()) == approx((0.7 * 2.5, 0.7 * 2.5 * (1 + 0.3 * 2.5)))
    assert np.mean(actual.rvs(20_000, 1) == 0) == approx(expected.pmf(0), abs=0.01)


def test_zero_inflated_binomial_matches_unmarked_occupancy_model():
    """The crossbill detections of 1999. The expected values are from R's unmarked."""
    detections = np.repeat(np.arange(4), DETECTION_FREQUENCIES)
    model = ecolik.Model(lambda psi, p: ecolik.ZeroInflated(stats.binom(3, p), 1 - psi), detections)
    fit = ecolik.fit(model, {"psi": 0.5, "p": 0.5}, {"psi": (0, 1), "p": (0, 1)})
    assert [fit.estimate["psi"], *fit.interval("psi")] == approx([0.3968, 0.3054, 0.5177], abs=1e-3)
    assert np.mean(model.simulate(fit, 500, seed=1) > 0) == approx(
        np.mean(detections > 0), abs=0.01
    )
    prior = dict.fromkeys(["psi", "p"], stats.uniform())
    posterior = ecolik.sample(model, prior, seed=1, vectorized=True)
    grid = dict.fromkeys(prior, np.linspace(0.005, 0.995, 100))
    expected = ecolik.grid_posterior(model, grid, prior, vectorized=True)
    assert posterior.mean["psi"] == approx(expected.mean["psi"], abs=0.005)


def test_zero_inflation_of_continuous_distribution_is_rejected():
    with pytest.raises(ValueError, match="distribution of counts"):
        ecolik.ZeroInflated(stats.gamma(2), 0.3)
