"""Sampled posteriors checked against closed forms and by simulation-based calibration."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats

import ecolik

PROBABILITIES = np.array([0.025, 0.5, 0.975])
# Four binomial standard errors, at an effective sample size of 1,000.
PROBABILITY_TOLS = 4 * np.sqrt(PROBABILITIES * (1 - PROBABILITIES) / 1000)


def sample_posterior(nll, seed=1, **prior):
    return ecolik.sample(nll, prior, seed=seed, vectorized=True)


def assert_quantiles_match(draws, expected):
    for probability, tolerance in zip(PROBABILITIES, PROBABILITY_TOLS, strict=True):
        fraction_below = (draws < expected.ppf(probability)).mean(axis=(0, 1))
        assert fraction_below == approx(probability, abs=tolerance)


@pytest.mark.parametrize(
    ("nll", "prior", "expected"),
    [
        (lambda x: -stats.binom.logpmf(0, 10, x), stats.beta(0.5, 0.5), stats.beta(0.5, 10.5)),
        (
            lambda x: 10 * np.log(x) + 8 / x,
            stats.invgamma(0.001, scale=0.001),
            stats.invgamma(10.001, scale=8.001),
        ),
        (lambda x: 3 * x, stats.gamma(0.1, scale=1000), stats.gamma(0.1, scale=1 / 3.001)),
        (lambda x: (x - 5e6) ** 2 / 2, stats.norm(0, 1e7), stats.norm(5e6)),
        (lambda x: 3 * x - 2 * np.log(x), stats.norm(0, 1000), stats.gamma(3, scale=1 / 3)),
        (
            lambda x: -stats.uniform.logpdf([2, 7, 10], 0, x).sum(axis=-1),
            stats.uniform(0, 1e4),
            stats.pareto(2, scale=10),
        ),
        (lambda x: (x - 1) ** 2 / 2, stats.Normal(mu=0, sigma=1), stats.norm(0.5, 0.5**0.5)),
        (lambda x: 0 * x, stats.halfcauchy(), stats.halfcauchy()),
    ],
    ids=[
        "mode at bound",
        "diffuse prior",
        "singular density",
        "distant mode",
        "nan region",
        "support boundary",
        "scipy random variable",
        "constant likelihood",
    ],
)
def test_scalar_posterior_matches_closed_form(nll, prior, expected):
    assert_quantiles_match(sample_posterior(nll, x=prior).draws["x"], expected)


@pytest.mark.parametrize("size", [3, 10, 20])
def test_skewed_vector_posterior_matches_gamma(size):
    counts = np.arange(size) % 5 * 3
    posterior = sample_posterior(
        lambda rate: (2 * rate - counts * np.log(rate)).sum(axis=-1),
        rate=stats.expon(scale=np.full(size, 10)),
    )
    assert_quantiles_match(posterior.draws["rate"], stats.gamma(counts + 1, scale=1 / 2.1))


def test_uncentred_regression_matches_t_intervals():
    year = np.arange(1990, 2020)
    day = np.random.default_rng(0).normal(720 - 0.3 * year, 4)
    posterior = sample_posterior(
        lambda a, b, sd: -stats.norm.logpdf(day, a + b * year, sd).sum(axis=-1),
        a=stats.norm(0, 1e5),
        b=stats.norm(0, 100),
        sd=stats.loguniform(1e-3, 1e3),
    )
    regression = stats.linregress(year, day)  # these priors reproduce the t intervals
    assert_quantiles_match(posterior.draws["b"], stats.t(28, regression.slope, regression.stderr))
    prediction_years = np.array([1990, 2005, 2030])
    standard_errors = regression.stderr * np.sqrt(
        year.var() + (prediction_years - year.mean()) ** 2
    )
    expected = stats.t(
        28, regression.intercept + regression.slope * prediction_years, standard_errors
    ).interval(0.95)
    actual = posterior.interval(lambda a, b: a + b * prediction_years)
    assert (abs(np.subtract(actual, expected)) < standard_errors / 4).all()


@pytest.mark.parametrize(
    ("centre", "prior"),
    [(0, stats.norm(1, 3)), (20, stats.norm(0, 100)), (5, stats.uniform(0, 50))],
)
def test_sign_symmetric_modes_are_weighted_by_prior(centre, prior):
    posterior = sample_posterior(lambda x: ((x - centre) ** 2 - 9) ** 2 / 0.02, x=prior)
    weight = special.expit(prior.logpdf(centre + 3) - prior.logpdf(centre - 3))
    assert (posterior.draws["x"] > centre).mean() == approx(weight, abs=PROBABILITY_TOLS[1])


@pytest.mark.parametrize("seed", [0, 3])
@pytest.mark.parametrize(
    ("true_first_mean", "true_second_mean", "prior"),
    [
        (0, 6, stats.norm(0, 100)),
        (40, 55, stats.norm(0, 100)),
        (12, 20, stats.lognorm(2, scale=10)),
        (300, 340, stats.norm(0, 1000)),
    ],
)
def test_label_switching_modes_have_equal_mass(true_first_mean, true_second_mean, prior, seed):
    true_means = np.repeat([true_first_mean, true_second_mean], [30, 20])
    lengths = np.random.default_rng(0).normal(true_means, (true_second_mean - true_first_mean) / 6)

    def nll(first_mean, second_mean, weight, sd):
        first_kernel = -((lengths - first_mean) ** 2) / (2 * sd**2)
        second_kernel = -((lengths - second_mean) ** 2) / (2 * sd**2)
        log_density = np.logaddexp(np.log(weight) + first_kernel, np.log1p(-weight) + second_kernel)
        return (np.log(sd) - log_density).sum(axis=-1)

    nuisance_priors = {"weight": stats.uniform(), "sd": stats.expon(scale=20)}
    draws = sample_posterior(
        nll, seed, first_mean=prior, second_mean=prior, **nuisance_priors
    ).draws
    assert (draws["first_mean"] > draws["second_mean"]).mean() == approx(
        0.5, abs=PROBABILITY_TOLS[1]
    )


def simulate_occupancy_nll(rng, psi, p):
    site_counts = np.bincount(rng.binomial(4, p * (rng.random(25) < psi)), minlength=5)
    detections = np.arange(5)

    def nll(psi, p):
        occupied_term = psi * p**detections * (1 - p) ** (4 - detections)
        return -np.log(occupied_term + (1 - psi) * (detections == 0)) @ site_counts

    return nll


def simulate_seedling_nll(rng, asymptote, half_saturation):
    light = np.array([1, 2, 4, 8, 16])
    counts = rng.poisson(asymptote * light / (half_saturation + light))

    def nll(asymptote, half_saturation):
        mean = asymptote * light / (half_saturation + light)
        return (mean - counts * np.log(mean)).sum(axis=-1)

    return nll


@pytest.mark.parametrize(
    ("simulate", "prior"),
    [
        (simulate_occupancy_nll, {"psi": stats.uniform(), "p": stats.beta(2, 2)}),
        (
            simulate_seedling_nll,
            {"asymptote": stats.gamma(2, scale=5), "half_saturation": stats.expon(scale=5)},
        ),
    ],
)
def test_simulation_based_calibration_ranks_are_uniform(simulate, prior):
    """Talts et al. (2018). The rank of the NLL detects a sampler that ignores the data."""
    rng = np.random.default_rng(0)
    ranks = []
    for _ in range(30):
        true_values = {
            name: distribution.rvs(random_state=rng) for name, distribution in prior.items()
        }
        nll = simulate(rng, **true_values)
        draws = sample_posterior(nll, rng, **prior).draw(1000, rng)
        draw_nlls = nll(**{name: values[:, None] for name, values in draws.items()})
        nll_rank = np.mean(draw_nlls < nll(**true_values))
        parameter_ranks = [np.mean(draws[name] < true_values[name]) for name in prior]
        ranks.append([nll_rank, *parameter_ranks])
    assert stats.kstest(ranks, stats.uniform().cdf).pvalue.min() > 0.01
