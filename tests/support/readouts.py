"""Reference values for each explorer's readouts, computed with SciPy or stored from R."""

import functools
import re

import numpy as np
import pytest
from scipy import optimize, special, stats

from support import LECTURE, load_expected
from support.browsing import GET_VALUE_TEXT_JS
from support.reference_problems import DATA, PROBLEMS

NORMAL_QUANTILE = stats.norm.ppf(0.975)
DELTA_NLL_CUTOFF = LECTURE["cutoff_1df"]
MAX_DELTA_NLL = 99  # replaces an infinite NLL at a bound, for the root finder
THESIS_VALUES = load_expected("thesis")
HAYPILE_COUNTS = np.array([2, 5, 3, 0, 4, 4])
GRADE_1_DAYS, GRADE_1_TITERS = np.array(THESIS_VALUES["grade_1"])

ROUNDING_TOL = 0.51  # in units of the last displayed digit: half a unit, and a margin for ties
READOUT_RTOL = 1e-4  # allows for the convergence error of the optimisers


@np.errstate(all="ignore")
def minimize_nelder_mead(nll, start, bounds=None):
    options = {"xatol": 1e-7, "fatol": 1e-9}
    return optimize.minimize(nll, start, method="Nelder-Mead", options=options, bounds=bounds)


def gamma_log_likelihood(y, shape, scale):
    """The log-likelihood, up to a term that depends only on `y`."""
    return np.sum(shape * np.log(y / scale) - y / scale - special.gammaln(shape))


@functools.cache
def compute_bootstrap_estimates():
    """Return (a, h) for 100 parametric bootstrap samples of the tadpoles."""
    initial = np.array(DATA["reedfrog_holling2"]["initial"])
    rng = np.random.default_rng(1)
    _, a, h, log_theta = THESIS_VALUES["holling"]

    def compute_beta_shapes(a, h, log_theta):
        p = a / (1 + a * h * initial)
        return np.exp(log_theta) * np.array([p, 1 - p])

    bounds = [(0.01, 0.99), (1e-6, 1), (np.log(0.1), np.log(1000))]

    def fit_sample(killed):
        def nll(parameters):
            alpha, beta = compute_beta_shapes(*parameters)
            return np.sum(
                special.betaln(alpha, beta)
                - special.betaln(alpha + killed, beta + initial - killed)
            )

        return minimize_nelder_mead(nll, [a, h, log_theta], bounds).x[:2]

    estimates = []
    for _ in range(100):
        probabilities = rng.beta(*compute_beta_shapes(a, h, log_theta))
        estimates.append(fit_sample(rng.binomial(initial, probabilities)))
    return np.array(estimates)


@np.errstate(divide="ignore")
def compute_likelihood_ratio_interval(nll, estimate, upper_bound):
    """Return the 95% interval within [0, upper_bound]. An endpoint may equal its bound."""

    def compute_excess(x):
        return min(nll(x) - nll(estimate), MAX_DELTA_NLL) - DELTA_NLL_CUTOFF

    def find_endpoint(bound):
        if compute_excess(bound) < 0:
            return bound
        return optimize.brentq(compute_excess, estimate, bound)

    return [find_endpoint(0), find_endpoint(upper_bound)]


def compute_intervals_readouts(model, sample_size, observed):
    """`observed` is the mean count for the Poisson model, and "k of n" for the binomial."""
    if model == "Poisson":
        total = round(sample_size * observed)
        mean = total / sample_size
        endpoints = compute_likelihood_ratio_interval(
            lambda rate: -stats.poisson.logpmf(total, sample_size * rate), mean, 99
        )
        variance = mean / sample_size
    else:
        total = int(observed.split(" of ")[0])
        mean = total / sample_size
        endpoints = compute_likelihood_ratio_interval(
            lambda p: -stats.binom.logpmf(total, sample_size, p), mean, 1
        )
        variance = mean * (1 - mean) / sample_size
    if not variance:  # the Wald interval is undefined
        return [mean, *endpoints]
    half_width = NORMAL_QUANTILE * variance**0.5
    return [mean, 1 / variance, *endpoints, mean - half_width, mean + half_width]


def compute_coverage_readouts(distribution_name, method, rate, plot_count, batch_number):
    true_total = rate * plot_count
    if distribution_name == "Poisson":
        total_distribution = stats.poisson(true_total)
    else:
        total_distribution = stats.nbinom(2 * plot_count, 2 / (2 + rate))

    def is_covered(total):
        if method == "Wald":
            return abs(total - true_total) <= NORMAL_QUANTILE * np.sqrt(total)
        delta_nll = stats.poisson.logpmf(total, total) - stats.poisson.logpmf(total, true_total)
        return delta_nll <= DELTA_NLL_CUTOFF

    survey_count = 50
    uniform_draws = np.random.default_rng(2731).random((5, survey_count))
    totals = total_distribution.ppf(uniform_draws[int(batch_number) - 1])
    uncovered_totals = totals[~is_covered(totals)]
    possible_totals = np.arange(2000)
    exact_coverage = total_distribution.pmf(possible_totals) @ is_covered(possible_totals)
    return [
        survey_count - len(uncovered_totals),
        survey_count,
        sum(uncovered_totals < true_total),
        sum(uncovered_totals > true_total),
        exact_coverage,
    ]


def compute_profile_readouts(a):
    nll = PROBLEMS["reedfrog_holling2"].nll
    optimum = LECTURE["tadpoles"]
    conditional_fit = optimize.minimize_scalar(
        lambda h: nll(a, h), bounds=(0, 0.1), options={"xatol": 1e-9}
    )
    profile_delta_nll = conditional_fit.fun - optimum["nll"]
    slice_delta_nll = nll(a, optimum["h"]) - optimum["nll"]
    return [conditional_fit.x, profile_delta_nll, slice_delta_nll]


def compute_logistic_readouts(a, b, x):
    log_odds = a + b * x
    odds = np.exp(log_odds)
    larger_term = float(f"{max(odds, 1 / odds):.3g}")
    odds_terms = [larger_term, 1] if odds > 0.999 else [1, larger_term]
    return [log_odds, *odds_terms, special.expit(log_odds), np.exp(b)]


def compute_grid_readouts(trials, successes, grid_size, axis_scale):
    failures = trials - successes
    p = np.arange(1, grid_size + 1) / (grid_size + 1)
    weights = p**successes * (1 - p) ** failures
    max_probability = weights.max() / weights.sum()
    max_density = stats.beta.pdf(successes / trials, successes + 1, failures + 1)
    grid_density = max_probability * (grid_size + 1)
    bar_height = max_probability if axis_scale == "Probability" else grid_density
    return [1 / (grid_size + 1), bar_height, grid_density, max_density]


def compute_prior_readouts(trials, successes, prior_mean, prior_sample_size):
    alpha = prior_mean * prior_sample_size
    beta = (1 - prior_mean) * prior_sample_size
    posterior = stats.beta(alpha + successes, beta + trials - successes)
    prior_weight_percent = 100 * prior_sample_size / (prior_sample_size + trials)
    return [alpha, beta, posterior.mean(), *posterior.interval(0.95), prior_weight_percent]


def compute_likelihood_readouts(rate):
    nll_terms = rate - HAYPILE_COUNTS * np.log(rate) + special.gammaln(HAYPILE_COUNTS + 1)
    return [*nll_terms, nll_terms.round(3).sum()]


def compute_comparison_readouts(model, prediction_day):
    mean_function = {
        "constant": lambda day, a, b: a + 0 * day,
        "power": lambda day, a, b: a * day**b,
        "saturating": lambda day, a, b: a * day / (b + day),
        "Ricker": lambda day, a, b: a * day * np.exp(-b * day),
    }[model]

    def nll(parameters):
        # The estimate of a gamma's mean does not depend on its shape, so use a shape of 1.
        mean = mean_function(GRADE_1_DAYS, *parameters)
        return np.sum(GRADE_1_TITERS / mean + np.log(mean))

    a, b = minimize_nelder_mead(nll, [5, 0.2]).x
    aic = THESIS_VALUES["aic"]
    return [aic[model], aic[model] - min(aic.values()), mean_function(prediction_day, a, b)]


def compute_bootstrap_readouts(sample_count):
    a, h = compute_bootstrap_estimates()[: int(sample_count)].T
    kills = 50 * a / (1 + 50 * a * h)
    return [kills.min(), kills.max(), 1 / h.max(), np.sum(1 / h > 200), sample_count]


def compute_residuals_readouts(scenario, quadrat_count, seed):
    x = np.linspace(-1, 1, int(quadrat_count))
    rng = np.random.default_rng(int(seed))
    mean = np.exp(1.5 + 0.6 * x + (0.5 - 1.5 * x**2) * (scenario == "A hump"))
    if scenario == "Clumping":
        counts = rng.negative_binomial(3, 3 / (3 + mean))
    else:
        counts = rng.poisson(mean)
    if scenario == "Extra zeros":
        counts *= rng.random(len(x)) > 0.2

    def nll(parameters):
        log_mean = parameters[0] + parameters[1] * x
        return np.sum(np.exp(log_mean) - counts * log_mean)

    a, b = minimize_nelder_mead(nll, [1, 0]).x
    expected_zero_count = np.exp(-np.exp(a + b * x)).sum()
    return [np.sum(counts == 0), expected_zero_count]


def compute_metropolis_readouts(step_size, step_count):
    def log_posterior(point):
        return gamma_log_likelihood(GRADE_1_TITERS, *point) - point @ [1 / 100, 1]

    rng = np.random.default_rng(3)
    chain = [np.array([45, GRADE_1_TITERS.mean() / 45])]
    for _ in range(int(step_count)):
        current = chain[-1]
        proposal = current + step_size * rng.normal(0, [10, 0.03])
        if (proposal > 0).all():
            log_acceptance_ratio = log_posterior(proposal) - log_posterior(current)
        else:
            log_acceptance_ratio = -np.inf
        is_accepted = log_acceptance_ratio > 0 or np.log(rng.random()) < log_acceptance_ratio
        chain.append(proposal if is_accepted else current)
    shapes = np.array(chain)[:, 0]
    bin_count = 20
    visited_bins = {index for index in (shapes - 25) // 2.5 if 0 <= index < bin_count}
    return [100 * np.mean(np.diff(shapes) != 0), len(visited_bins), bin_count]


def get_pooling_readouts(_treatment, sd):
    """Return R's values from the row whose first entry is nearest to `sd`."""
    rows = THESIS_VALUES["pooling"]
    nearest_index = np.argmin([abs(row[0] - sd) for row in rows])
    return rows[nearest_index][1:]


def compute_ridge_readouts(visit_count, quadrat_count):
    counts = np.array(THESIS_VALUES["detection_counts"][int(visit_count) - 1])
    fractions = counts / counts.sum()
    y = np.arange(len(counts))

    def nll(occupancy, detection):
        probabilities = occupancy * stats.binom.pmf(y, y[-1], detection)
        probabilities[0] += 1 - occupancy
        return -quadrat_count * special.xlogy(fractions, probabilities).sum()

    @np.errstate(invalid="ignore")  # the NLL is infinite at an occupancy of 0
    def profile_nll(occupancy):
        return optimize.minimize_scalar(
            lambda detection: nll(occupancy, detection), bounds=(0, 1), options={"xatol": 1e-9}
        ).fun

    estimate = optimize.minimize_scalar(profile_nll, bounds=(0.2, 1)).x
    return [1 - fractions[0], *compute_likelihood_ratio_interval(profile_nll, estimate, 1)]


# Maps an explorer's name to a function of its controls' values, which returns the numbers in its
# readouts in display order.
READOUT_FUNCTIONS = {
    "intervals": compute_intervals_readouts,
    "coverage": compute_coverage_readouts,
    "profile": compute_profile_readouts,
    "logistic": compute_logistic_readouts,
    "grid": compute_grid_readouts,
    "prior": compute_prior_readouts,
    "likelihood": compute_likelihood_readouts,
    "bootstrap": compute_bootstrap_readouts,
    "compare": compute_comparison_readouts,
    "residuals": compute_residuals_readouts,
    "metropolis": compute_metropolis_readouts,
    "pooling": get_pooling_readouts,
    "ridge": compute_ridge_readouts,
}

READ_STATE_JS = f"""(root) => ({{
    name: root.dataset.explorer,
    settings: [...root.querySelectorAll("input, select")].map({GET_VALUE_TEXT_JS}),
    readouts: [...root.querySelectorAll("output")].map((output) => output.textContent).join(" "),
    drawn: [...root.querySelectorAll(".explorer-panels svg")].every((svg) => svg.getBBox().width),
}})"""


def extract_number_strings(text):
    """Return the numbers in `text` as strings, with ASCII minus signs and no thousands commas."""
    return re.findall(r"-?\d+\.?\d*", re.sub(r",(?=\d)", "", text).replace("−", "-"))


def parse_setting(text):
    """Convert a control's text to a float if it is numeric, and otherwise return it unchanged."""
    return float(text.replace("−", "-")) if re.fullmatch(r"−?[\d.]+", text) else text


@functools.cache
def compute_expected_readouts(explorer_name, *settings):
    return READOUT_FUNCTIONS[explorer_name](*map(parse_setting, settings))


def assert_readouts_match_reference(state):
    """Assert that `state`, from READ_STATE_JS, has the expected readouts and non-empty panels."""
    expected_values = compute_expected_readouts(state["name"], *state["settings"])
    displayed_values = extract_number_strings(state["readouts"])
    for displayed, expected in zip(displayed_values, expected_values, strict=True):
        decimal_count = len(displayed.partition(".")[2])
        tolerance = ROUNDING_TOL * 10**-decimal_count
        assert float(displayed) == pytest.approx(expected, abs=tolerance, rel=READOUT_RTOL), state
    assert state["drawn"], state
