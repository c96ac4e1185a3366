"""The package's results compared with the lecture's, as computed in R."""

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import ecolik
from support import LECTURE
from support.reference_problems import PROBLEMS

HAYPILE_COUNTS = [2, 5, 3, 0, 4, 4]
PROBABILITY_GRID = {"p": np.linspace(0, 1, 1001)}


def make_binomial_nll(k, n):
    return lambda p: -stats.binom.logpmf(k, n, p)


def test_cutoffs_match_r():
    assert ecolik.cutoff() == approx(LECTURE["cutoff_1df"])
    assert ecolik.cutoff(df=2) == approx(LECTURE["cutoff_2df"])


@pytest.mark.parametrize(
    ("case", "nll", "upper_bound"),
    [
        ("pika_6", lambda p: -stats.poisson.logpmf(HAYPILE_COUNTS, p).sum(), None),
        ("pika_24", lambda p: -stats.poisson.logpmf(HAYPILE_COUNTS * 4, p).sum(), None),
        ("chytrid", make_binomial_nll(2, 20), 1),
    ],
)
def test_one_parameter_fit_matches_r(case, nll, upper_bound):
    fit = ecolik.fit(nll, {"p": 0.5}, {"p": (0, upper_bound)})
    expected = LECTURE[case]
    assert fit.estimate["p"] == approx(expected["mle"], rel=1e-6)
    assert fit.se["p"] ** -2 == approx(expected["curvature"], rel=1e-3)
    assert fit.interval("p", method="wald") == approx(expected["wald"], rel=1e-4)
    assert fit.interval("p") == approx(expected["likelihood_ratio"], rel=2e-5)


def test_custom_level_reproduces_two_unit_rule():
    fit = ecolik.fit(make_binomial_nll(2, 20), {"p": 0.5}, {"p": (0, 1)})
    endpoints = fit.interval("p", level=stats.chi2.cdf(4, 1))
    assert endpoints == approx(LECTURE["chytrid"]["two_unit_rule"], rel=2e-5)


def test_tadpole_covariance_slice_profile_and_surface_match_r():
    fit = ecolik.fit(*PROBLEMS["reedfrog_holling2"])
    expected = LECTURE["tadpoles"]
    assert fit.covariance[0, 1] / np.prod(expected["se"]) == approx(
        expected["correlation"], rel=1e-3
    )
    assert fit.slice("a", expected["slice_a"]).rise == approx(LECTURE["cutoff_1df"], abs=1e-4)
    profile = fit.profile("a", expected["profile_a"])
    assert profile.rise == approx(LECTURE["cutoff_1df"], abs=1e-5)
    surface = fit.surface(h=[expected["h"], *profile.path["h"]], a=expected["profile_a"])
    assert surface.shape == (3, 2)
    assert [surface[1, 0], surface[2, 1]] == approx([LECTURE["cutoff_1df"]] * 2, abs=1e-5)


def test_score_matches_poisson_formula():
    def nll(rate):
        return -stats.poisson.logpmf(HAYPILE_COUNTS, rate).sum()

    assert ecolik.score(nll, {"rate": 2.5})["rate"] == approx(18 / 2.5 - 6)


@pytest.mark.parametrize("expected", LECTURE["nests"]["grids"])
def test_nest_grid_posterior_matches_r(expected):
    hypothesis_count = expected["hypotheses"]
    grid = {"p": np.arange(1, hypothesis_count + 1) / (hypothesis_count + 1)}
    weights = {"p": np.ones(hypothesis_count)}
    posterior = ecolik.grid_posterior(make_binomial_nll(3, 4), grid, weights)
    assert posterior.probability.max() == approx(expected["tallest_bar"])
    if hypothesis_count > 3:  # three grid points are too few to approximate a density
        continuous_posterior = ecolik.grid_posterior(make_binomial_nll(3, 4), grid)
        assert continuous_posterior.density.max() == approx(expected["bar_over_spacing"])


@pytest.mark.parametrize(
    ("case", "shape", "k", "n"),
    [
        ("flat_3_of_10", (1, 1), 3, 10),
        ("beta_15_5_3_of_10", (15, 5), 3, 10),
        ("beta_150_50_3_of_10", (150, 50), 3, 10),
        ("beta_15_5_ten_ponds", (15, 5), 30, 100),
        ("beta_150_50_ten_ponds", (150, 50), 30, 100),
    ],
)
def test_conjugate_quadrature_and_grid_posteriors_match_r(case, shape, k, n):
    prior = stats.beta(*shape)
    expected = LECTURE["frogs"][case]
    posterior = ecolik.grid_posterior(make_binomial_nll(k, n), PROBABILITY_GRID, {"p": prior})
    assert ecolik.beta_update(prior, k, n).args == (expected["alpha"], expected["beta"])
    assert ecolik.quadrature(make_binomial_nll(k, n), prior).mean == approx(expected["mean"])
    assert posterior.mean["p"] == approx(expected["mean"])
    assert posterior.mode["p"] == approx(expected["mode"], abs=5e-4)
    assert posterior.marginal("p").quantile(0.5) == approx(expected["median"], abs=2e-5)
    assert posterior.interval("p") == approx(expected["equal_tailed"], abs=2e-5)
    hpd_interval = posterior.interval("p", method="highest-density")
    assert hpd_interval == approx(expected["highest_density"], abs=2e-5)
    assert posterior.cautions == ()


def test_myxomatosis_grid_posterior_matches_r():
    rabbits = ecolik.data.load("myxomatosis")
    expected = LECTURE["myxomatosis"]["lecture_grid"]
    titer = rabbits["titer"][rabbits["grade"] == 1]
    posterior = ecolik.grid_posterior(
        lambda shape, scale: -stats.gamma.logpdf(titer, shape, scale=scale).sum(axis=-1),
        {"shape": np.linspace(10, 100, 901), "scale": np.linspace(0.01, 0.3, 291)},
        vectorized=True,
    )
    for name, step in [("shape", 0.1), ("scale", 0.001)]:
        assert posterior.mean[name] == approx(expected[f"{name}_mean"])
        endpoints = expected[f"{name}_equal_tailed_to_nearest_cell"]
        assert posterior.interval(name) == approx(endpoints, abs=step / 2)
    assert posterior.contour_height() * 0.1 * 0.001 == approx(expected["hpd_95_cell_probability"])
    assert "roughly 1% of the posterior above scale = 0.3" in repr(posterior)
    draws = posterior.draw(20_000, seed=1)
    assert draws["shape"].mean() == approx(expected["shape_mean"], rel=0.01)
    assert np.corrcoef(draws["shape"], draws["scale"])[0, 1] < -0.8
