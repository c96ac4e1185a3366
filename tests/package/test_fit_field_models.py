"""Ten ecological models, compared with Nelder-Mead profiles and statsmodels' Hessian."""

import numpy as np
import pytest
from pytest import approx
from scipy import special, stats
from statsmodels.tools.numdiff import approx_hess3

import ecolik
from support.models import POSITIVE, UNIT_INTERVAL, Problem
from support.oracle import find_discrepancies


def make_positive_problem(nll, **start):
    return Problem(nll, start, dict.fromkeys(start, POSITIVE))


def simulate_hazard_rate_distances(rng):
    distances = rng.uniform(0, 100, 220)
    distances = distances[rng.random(220) < -np.expm1(-((distances / 35) ** -2.5))]
    nodes, weights = special.roots_legendre(60)

    def nll(scale, shape):
        def compute_detection_probability(x):
            return -np.expm1(-((x / scale) ** -shape))

        # Gauss-Legendre quadrature over distances from 0 to 100.
        normalizer = 50 * weights @ compute_detection_probability(50 * nodes + 50)
        return -np.log(compute_detection_probability(distances) / normalizer).sum()

    return make_positive_problem(nll, scale=10, shape=1)


def simulate_n_mixture_counts(rng):
    counts = rng.binomial(rng.poisson(5, 30)[:, None], 0.4, (30, 3))
    abundances = np.arange(120)[:, None]
    log_coefficients = np.log(special.comb(abundances[..., None], counts) + 1e-300).sum(axis=-1)
    log_coefficients = log_coefficients - special.gammaln(abundances + 1)
    site_totals = counts.sum(axis=1)

    def nll(density, p):
        log_detection = site_totals * np.log(p) + (3 * abundances - site_totals) * np.log1p(-p)
        log_joint = log_coefficients + abundances * np.log(density) - density + log_detection
        return -np.log(np.exp(log_joint).sum(axis=0)).sum()

    return Problem(nll, {"density": 2, "p": 0.5}, {"density": POSITIVE, "p": UNIT_INTERVAL})


def simulate_rogers_predation(rng):
    prey = np.repeat([4, 8, 16, 32, 64], 5)

    def compute_fraction_eaten(a, h):
        lambert_w = special.lambertw(a * h * prey * np.exp(-a * (1 - h * prey))).real
        return 1 - lambert_w / (a * h * prey)

    eaten = rng.binomial(prey, compute_fraction_eaten(1.2, 0.05))

    def nll(a, h):
        return -stats.binom.logpmf(eaten, prey, compute_fraction_eaten(a, h)).sum()

    return make_positive_problem(nll, a=0.5, h=0.01)


def simulate_ring_recoveries(rng):
    years = np.arange(8)

    def compute_cell_probabilities(first_year_survival, adult_survival, reporting_rate):
        survivorship = np.append(1, first_year_survival * adult_survival**years)
        recovery_probabilities = -np.diff(survivorship) * reporting_rate
        return np.append(recovery_probabilities, 1 - recovery_probabilities.sum())

    ring_counts = rng.multinomial(3000, compute_cell_probabilities(0.4, 0.7, 0.08))

    def nll(**values):
        return -ring_counts @ np.log(compute_cell_probabilities(**values))

    start = {"first_year_survival": 0.5, "adult_survival": 0.5, "reporting_rate": 0.5}
    return Problem(nll, start, dict.fromkeys(start, UNIT_INTERVAL))


def simulate_fat_tailed_dispersal(rng):
    distances = rng.uniform(1, 60, 45)

    def compute_seed_density(fecundity, u, p):
        return fecundity * p / (np.pi * u) * np.exp(-(p + 1) * np.log1p(distances**2 / u))

    trap_counts = rng.poisson(compute_seed_density(20_000, 200, 1.2))

    def nll(**values):
        return -stats.poisson.logpmf(trap_counts, compute_seed_density(**values)).sum()

    return make_positive_problem(nll, fecundity=1000, u=50, p=1)


def simulate_gompertz_state_space(rng):
    lag = abs(np.arange(40) - np.arange(40)[:, None])

    def compute_cholesky_factor(c, process_sd, observation_sd):
        covariance = process_sd**2 / (1 - c**2) * c**lag + observation_sd**2 * np.eye(40)
        return np.linalg.cholesky(covariance)

    log_counts = 5 + compute_cholesky_factor(0.7, 0.3, 0.2) @ rng.normal(size=40)

    def nll(mean, c, process_sd, observation_sd):
        factor = compute_cholesky_factor(c, process_sd, observation_sd)
        z = np.linalg.solve(factor, log_counts - mean)
        return np.log(factor.diagonal()).sum() + z @ z / 2

    bounds = {"c": (-0.99, 0.99), "process_sd": POSITIVE, "observation_sd": POSITIVE}
    return Problem(nll, {"mean": 4, "c": 0.3, "process_sd": 0.5, "observation_sd": 0.5}, bounds)


def simulate_dose_response(rng):
    dose = np.geomspace(0.002, 2, 8)

    def compute_mortality(background, lc50, slope):
        return background + (1 - background) * special.ndtr(slope * np.log(dose / lc50))

    death_counts = rng.binomial(25, compute_mortality(0.08, 0.12, 1.1))

    def nll(**values):
        return -stats.binom.logpmf(death_counts, 25, compute_mortality(**values)).sum()

    bounds = {"background": UNIT_INTERVAL, "lc50": POSITIVE, "slope": POSITIVE}
    return Problem(nll, {"background": 0.1, "lc50": 1, "slope": 1}, bounds)


def simulate_annual_maximum_flows(rng):
    flow = stats.genextreme.rvs(-0.15, 900, 250, size=45, random_state=rng)

    def nll(location, scale, shape):
        log_t = -np.log1p(shape * (flow - location) / scale) / shape
        return (np.log(scale) - (shape + 1) * log_t + np.exp(log_t)).sum()

    return Problem(nll, {"location": 1000, "scale": 400, "shape": 0.1}, {"scale": POSITIVE})


def simulate_beta_regression(rng):
    altitude = rng.uniform(1800, 2600, 35)
    mean = special.expit(8 - 0.004 * altitude)
    cover = rng.beta(12 * mean, 12 * (1 - mean))

    def nll(a, b, precision):
        p = special.expit(a + b * altitude)
        alpha = p * precision
        beta = (1 - p) * precision
        kernel = (alpha - 1) * np.log(cover) + (beta - 1) * np.log1p(-cover)
        return (special.betaln(alpha, beta) - kernel).sum()

    return Problem(nll, {"a": 0, "b": 0, "precision": 1}, {"precision": POSITIVE})


def simulate_briere_development(rng):
    temperature = np.repeat([13.0, 16, 20, 24, 28, 31, 33], 4)

    def compute_rate(a, t_min, t_max):
        return a * temperature * (temperature - t_min) * np.sqrt(t_max - temperature)

    observed_rates = rng.normal(compute_rate(6e-5, 10, 35), 0.006)

    def nll(a, t_min, t_max, sd):
        residuals = observed_rates - compute_rate(a, t_min, t_max)
        return len(observed_rates) * np.log(sd) + (residuals**2).sum() / (2 * sd**2)

    start = {"a": 1e-4, "t_min": 5, "t_max": 40, "sd": 0.1}
    return Problem(nll, start, {"a": POSITIVE, "sd": POSITIVE})


@pytest.mark.parametrize(
    "simulate",
    [
        simulate_hazard_rate_distances,
        simulate_n_mixture_counts,
        simulate_rogers_predation,
        simulate_ring_recoveries,
        simulate_fat_tailed_dispersal,
        simulate_gompertz_state_space,
        simulate_dose_response,
        simulate_annual_maximum_flows,
        simulate_beta_regression,
        simulate_briere_development,
    ],
)
def test_estimates_se_and_endpoints_match_reference(simulate):
    problem = simulate(np.random.default_rng(7))
    fit = ecolik.fit(*problem)
    assert find_discrepancies(problem, fit) == []

    interior_estimates = {
        name: value
        for name, value in fit.estimate.items()
        if value not in problem.bounds.get(name, ())
    }

    def nll(values):
        return problem.nll(**fit.estimate | dict(zip(interior_estimates, values, strict=True)))

    point = np.array([*interior_estimates.values()])
    hessian = approx_hess3(point, nll, epsilon=1e-4 * abs(point))
    expected_se = np.linalg.inv(hessian).diagonal() ** 0.5
    assert [fit.se[name] for name in interior_estimates] == approx(expected_se, rel=2e-3)


def test_profile_handles_either_variance_reaching_zero():
    problem = simulate_gompertz_state_space(np.random.default_rng(2))
    assert find_discrepancies(problem, ecolik.fit(*problem)) == []
