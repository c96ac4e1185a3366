"""Fourteen likelihood problems, from regular to ill-posed, and the NLLs that they are built from.

The problem and parameter names are keys in expected/fit_truth.json, which holds their solutions.
"""

import numpy as np
from scipy import special, stats

from support import load_expected
from support.models import POSITIVE, UNIT_INTERVAL, Problem

PROBLEMS = {}
DATA = load_expected("fit_data")


def register_problem(name, start, positive="", unit_interval=""):
    """Return a decorator that adds `PROBLEMS[name]`.

    The decorated function takes the columns of `DATA[name]` and returns the NLL. `positive` and
    `unit_interval` list the parameters that have those bounds, separated by spaces.
    """
    bounds = dict.fromkeys(positive.split(), POSITIVE)
    bounds |= dict.fromkeys(unit_interval.split(), UNIT_INTERVAL)

    def register_factory(make_nll):
        columns = {key: np.array(values) for key, values in DATA[name].items() if key != "source"}
        PROBLEMS[name] = Problem(make_nll(**columns), start, bounds)
        return make_nll

    return register_factory


def negative_binomial_nll(counts, mean, k):
    return -stats.nbinom.logpmf(counts, k, k / (k + mean)).sum()


def poisson_nll(counts, mean):
    return -stats.poisson.logpmf(counts, mean).sum()


def binomial_nll(successes, trials, p):
    return -stats.binom.logpmf(successes, trials, p).sum()


def normal_nll(values, mean, sigma):
    return -stats.norm.logpdf(values, mean, sigma).sum()


@register_problem("reedfrog_holling2", {"a": 0.5, "h": 0.0125}, positive="a h")
def make_holling_nll(initial, killed):
    return lambda a, h: binomial_nll(killed, initial, a / (1 + a * h * initial))


@register_problem("myxo_gamma", {"shape": 30, "scale": 0.2}, positive="shape scale")
def make_gamma_nll(titer):
    return lambda shape, scale: -stats.gamma.logpdf(titer, shape, scale=scale).sum()


@register_problem("fir_negbin", {"a": 1, "b": 2, "k": 1}, positive="a k")
def make_power_law_nll(dbh, cones):
    return lambda a, b, k: negative_binomial_nll(cones, a * dbh**b, k)


@register_problem(
    "snails_logistic", dict.fromkeys(["b0", "species", "exposure", "humidity", "temp"], 0)
)
def make_multiple_logistic_nll(deaths, n, **covariates):
    columns = [covariates[name] for name in ("species_b", "exposure", "humidity", "temp")]
    design = np.array([np.ones_like(n), *columns])

    def nll(b0, species, exposure, humidity, temp):
        linear_predictor = [b0, species, exposure, humidity, temp] @ design
        return binomial_nll(deaths, n, special.expit(linear_predictor))

    return nll


@register_problem("zero_of_n", {"p": 0.2}, unit_interval="p")
def make_proportion_nll(k, n):
    return lambda p: binomial_nll(k, n, p)


@register_problem(
    "zip_no_extra_zeros", {"lam": 2, "pzero": 0.2}, positive="lam", unit_interval="pzero"
)
def make_zero_inflated_poisson_nll(y):
    def nll(lam, pzero):
        return -np.log((1 - pzero) * stats.poisson.pmf(y, lam) + np.where(y, 0, pzero)).sum()

    return nll


@register_problem("salmon_ricker", {"a": 8, "b": 5e-7, "sigma": 2e6}, positive="a b sigma")
def make_ricker_nll(spawners, recruits):
    return lambda a, b, sigma: normal_nll(recruits, a * spawners * np.exp(-b * spawners), sigma)


@register_problem("year_poisson", {"a": 3, "b": 0})
def make_poisson_trend_nll(year, count):
    return lambda a, b: poisson_nll(count, np.exp(a + b * year))


@register_problem(
    "young_fish_vonbert", {"linf": 60, "k": 0.3, "t0": 0, "sigma": 3}, positive="linf k sigma"
)
def make_von_bertalanffy_nll(age, length):
    return lambda linf, k, t0, sigma: normal_nll(length, -linf * np.expm1(k * (t0 - age)), sigma)


@register_problem("negbin_near_poisson", {"mu": 3, "k": 2}, positive="mu k")
def make_negative_binomial_nll(y):
    return lambda mu, k: negative_binomial_nll(y, mu, k)


@register_problem("linear_poisson", {"a": 10, "b": -0.2}, positive="a")
def make_identity_link_poisson_nll(depth, y):
    return lambda a, b: poisson_nll(y, a + b * depth)


@register_problem("large_negbin", {"mu": 5, "k": 1}, positive="mu k")
def make_frequency_table_nll(value, freq):
    counts = np.repeat(value, freq)
    return lambda mu, k: negative_binomial_nll(counts, mu, k)


@register_problem("separated_logistic", {"a": 0, "b": 0})
def make_separated_logistic_nll(size, mature):
    return lambda a, b: binomial_nll(mature, 1, special.expit(a + b * size))


@register_problem(
    "density_times_detection",
    {"density": 4, "detection": 0.5},
    positive="density",
    unit_interval="detection",
)
def make_nonidentifiable_nll(area, y):
    return lambda density, detection: poisson_nll(y, density * detection * area)
