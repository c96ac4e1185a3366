"""Simulated ecological likelihood problems.

Each `simulate_*` function draws a data set from the NumPy generator `rng` and returns a `Problem`.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

POSITIVE = (0, None)
UNIT_INTERVAL = (0, 1)


class Problem(NamedTuple):
    """The first three arguments of `ecolik.fit`."""

    nll: Callable
    start: dict
    bounds: dict


def simulate_occupancy(rng):
    detections = rng.binomial(4, 0.35 * (rng.random(40) < 0.85))

    def nll(psi, p):
        occupied_term = psi * stats.binom.pmf(detections, 4, p)
        return -np.log(occupied_term + (1 - psi) * (detections == 0)).sum()

    return Problem(nll, {"psi": 0.5, "p": 0.5}, {"psi": UNIT_INTERVAL, "p": UNIT_INTERVAL})


def simulate_beverton_holt(rng):
    eggs = rng.uniform(2e6, 6e7, 25)
    recruits = 3e-4 * eggs / (1 + 8e-8 * eggs) * rng.lognormal(0, 0.3, 25)

    def nll(a, b, sigma):
        return -stats.norm.logpdf(np.log(recruits), np.log(a * eggs / (1 + b * eggs)), sigma).sum()

    start = {"a": 1e-2, "b": 1e-6, "sigma": 1}
    return Problem(nll, start, dict.fromkeys(start, POSITIVE))


def simulate_uncentred_trend(rng):
    year = np.arange(1995, 2020)
    nest_counts = rng.poisson(60 * np.exp(-0.04 * (year - 1995)))

    def nll(initial_size, r):
        return -stats.poisson.logpmf(nest_counts, initial_size * np.exp(r * year)).sum()

    return Problem(nll, {"initial_size": 40, "r": 0}, {"initial_size": POSITIVE})


def simulate_light_response(rng):
    light = np.linspace(20, 300, 15)
    growth = 12 * light / (500 + light) + rng.normal(0, 0.5, 15)

    def nll(asymptote, half_saturation, sigma):
        mean = asymptote * light / (half_saturation + light)
        return -stats.norm.logpdf(growth, mean, sigma).sum()

    start = {"asymptote": 5, "half_saturation": 100, "sigma": 1}
    return Problem(nll, start, dict.fromkeys(start, POSITIVE))


def simulate_censored_survival(rng):
    lifetimes = 200 * rng.weibull(1.6, 50)
    is_uncensored = lifetimes < 180
    observed_days = np.minimum(lifetimes, 180)

    def nll(shape, scale):
        log_density = stats.weibull_min.logpdf(observed_days, shape, scale=scale)
        log_survival = stats.weibull_min.logsf(observed_days, shape, scale=scale)
        return -np.where(is_uncensored, log_density, log_survival).sum()

    return Problem(nll, {"shape": 1, "scale": 10}, {"shape": POSITIVE, "scale": POSITIVE})


def simulate_removal_sampling(rng):
    catches = rng.multinomial(120, [0.3, 0.21, 0.147, 0.343])[:3]

    def nll(abundance, p):
        uncaught_count = abundance - catches.sum()
        log_coefficient = special.gammaln(abundance + 1) - special.gammaln(uncaught_count + 1)
        failure_count = catches @ np.arange(3) + 3 * uncaught_count
        return -(log_coefficient + catches.sum() * np.log(p) + failure_count * np.log1p(-p))

    bounds = {"abundance": (catches.sum(), None), "p": UNIT_INTERVAL}
    return Problem(nll, {"abundance": 200, "p": 0.5}, bounds)


def simulate_between_site_variance(rng):
    standard_errors = rng.uniform(0.2, 0.6, 12)
    effects = rng.normal(0.4, np.hypot(standard_errors, 0.1))

    def nll(mean, tau):
        return -stats.norm.logpdf(effects, mean, np.hypot(standard_errors, tau)).sum()

    return Problem(nll, {"mean": 0, "tau": 1}, {"tau": POSITIVE})


def simulate_thermal_niche(rng):
    temperature = rng.uniform(5, 25, 40)
    counts = rng.poisson(9 * np.exp(-((temperature - 17) ** 2) / 32))

    def nll(amplitude, optimum, width):
        mean = amplitude * np.exp(-((temperature - optimum) ** 2) / (2 * width**2))
        return -stats.poisson.logpmf(counts, mean).sum()

    start = {"amplitude": 1, "optimum": 10, "width": 10}
    return Problem(nll, start, {"amplitude": POSITIVE, "width": POSITIVE})


def simulate_normal_mixture(rng):
    lengths = np.concatenate([rng.normal(12, 2, 70), rng.normal(20, 2, 30)])

    def nll(weight, first_mean, second_mean, sigma):
        first_density = stats.norm.pdf(lengths, first_mean, sigma)
        second_density = stats.norm.pdf(lengths, second_mean, sigma)
        return -np.log(weight * first_density + (1 - weight) * second_density).sum()

    start = {"weight": 0.5, "first_mean": 10, "second_mean": 15, "sigma": 5}
    return Problem(nll, start, {"weight": UNIT_INTERVAL, "sigma": POSITIVE})


def simulate_identity_link_poisson(rng):
    depth = np.arange(12.0)
    counts = rng.poisson(8 - 0.7 * depth)

    def nll(a, b):
        return -stats.poisson.logpmf(counts, a + b * depth).sum()

    return Problem(nll, {"a": 5, "b": 0}, {})


def simulate_litter_decay(rng):
    years = np.linspace(0, 3, 14)
    mass = rng.normal(15 + 85 * np.exp(-0.3 * years), 4)

    def nll(residue, labile, k, sigma):
        return -stats.norm.logpdf(mass, residue + labile * np.exp(-k * years), sigma).sum()

    start = {"residue": 13, "labile": 33, "k": 0.18, "sigma": 2.5}
    return Problem(nll, start, dict.fromkeys(start, POSITIVE))


def simulate_zero_inflated_counts(rng):
    counts = rng.negative_binomial(2, 0.4, 60) * (rng.random(60) > 0.1)

    def nll(mean, k, zero_inflation):
        count_pmf = stats.nbinom.pmf(counts, k, k / (k + mean))
        return -np.log(zero_inflation * (counts == 0) + (1 - zero_inflation) * count_pmf).sum()

    bounds = {"mean": POSITIVE, "k": POSITIVE, "zero_inflation": UNIT_INTERVAL}
    return Problem(nll, {"mean": 1.1, "k": 3.5, "zero_inflation": 0.45}, bounds)


SIMULATORS = [
    simulate_occupancy,
    simulate_beverton_holt,
    simulate_uncentred_trend,
    simulate_light_response,
    simulate_censored_survival,
    simulate_removal_sampling,
    simulate_between_site_variance,
    simulate_thermal_niche,
    simulate_normal_mixture,
    simulate_identity_link_poisson,
]
