"""Substitute random data in each lesson's first cell, and check the lesson's outputs.

To add a lesson, write a function that takes a random generator and returns a `LessonCase`, and list
it in CASE_GENERATORS.
"""

from typing import NamedTuple

import numpy as np
import pytest
import statsmodels.api as sm
from scipy import optimize, special, stats

import ecolik
from support.building import LESSONS
from support.lessons import run_lesson


class LessonCase(NamedTuple):
    data: dict  # replacement values for variables of the first cell
    expected_phrases: list[str]  # computed without ecolik
    initial_controls: dict = {}  # expected initial values of the explorers' controls
    unaffected_cells: list[str] = []  # a substring of each cell that does not depend on `data`


def draw_haypile_counts(rng):
    return rng.poisson(rng.uniform(1, 15), rng.integers(4, 14))


def draw_successes_and_trials(rng):
    trials = int(rng.integers(5, 45))
    return int(rng.integers(1, trials)), trials


def generate_uncertainty_case(rng):
    counts = draw_haypile_counts(rng)
    positive, swabbed = draw_successes_and_trials(rng)
    deviance = 2 * np.sum(special.xlogy(counts, counts.mean() / 4) + 4 - counts.mean())
    return LessonCase(
        {"haypiles": counts, "positive": positive, "swabbed": swabbed},
        [f"rate   4: deviance {deviance:.2f}"],
        unaffected_cells=["stats.chi2.ppf", "clean_pond", "tadpole_sizes"],
    )


def generate_curvature_case(rng):
    counts = draw_haypile_counts(rng)
    positive, swabbed = draw_successes_and_trials(rng)
    proportion = positive / swabbed
    wald_low = proportion - stats.norm.ppf(0.975) * np.sqrt(proportion * (1 - proportion) / swabbed)
    return LessonCase(
        {"haypiles": counts, "positive": positive, "swabbed": swabbed},
        [f"SE {np.sqrt(counts.mean() / len(counts)):.2f}", f"{swabbed} frogs: {wald_low:.3f}"],
        {"size": len(counts), "mean": counts.mean()},
        unaffected_cells=["walk ="],
    )


def generate_score_case(rng):
    counts = draw_haypile_counts(rng)
    rate = round(rng.uniform(0.5, 20), 1)
    return LessonCase(
        {"haypiles": counts, "true_rate": rate},
        [f"{counts.sum() / 2 - len(counts):5.2f} and", f"I = {24 / rate:.3f}"],
        unaffected_cells=["frog_scores", '"fir"', "Nine crops"],
    )


def generate_coverage_case(rng):
    rate = round(rng.uniform(0.3, 4), 1)
    plots = int(rng.integers(3, 11))
    totals = np.arange(500)
    covered_totals = totals[abs(totals - rate * plots) <= stats.norm.ppf(0.975) * np.sqrt(totals)]
    frog_data = {
        "true_share": round(rng.uniform(0.05, 0.5), 2),
        "swabbed": int(rng.integers(8, 40)),
    }
    return LessonCase(
        {"true_rate": rate, "plots": plots} | frog_data,
        [
            f"Wald: {stats.poisson.pmf(covered_totals, rate * plots).sum():.3f}",
            f"{4 * plots} plots:",
        ],
        {"rate": rate, "plots": plots},
        unaffected_cells=["wald_by_plots", '"seeds"', "Forest", "simulate_quasi_coverage"],
    )


def generate_profiles_case(rng):
    """Simulate binomial kills. Unlike the real data, they are not overdispersed."""
    initial = ecolik.data.load("tadpoles")["initial"]
    a = rng.uniform(0.3, 0.7)
    h = rng.uniform(0.005, 0.04)
    killed = rng.binomial(initial, a / (1 + a * h * initial))
    expected_phrases = [f"killed:  {killed}", "tadpoles, beta"]
    return LessonCase({"killed": killed}, expected_phrases, unaffected_cells=["Dragonfly larva"])


def generate_logistic_case(rng):
    a = round(rng.uniform(-5, 3), 1)
    b = round(rng.choice([-1, 1]) * rng.uniform(0.2, 2), 2)
    reef = ecolik.data.load("damselfish")
    row_indices = rng.choice(len(reef["area"]), 60)
    return LessonCase(
        {"intercept": a, "slope": b, "reef": {name: reef[name][row_indices] for name in reef}},
        [f"{np.tanh(b / 4):.3f}"],
        {"a": a, "b": b},
        unaffected_cells=["and back", "tidy_nll", "tadpole_sizes"],
    )


def generate_bayes_case(rng):
    k, n = draw_successes_and_trials(rng)
    return LessonCase(
        {"fledged": k, "nests": n},
        [f"P(p > 0.5) = {stats.binom.cdf(k, n + 1, 0.5):.2f}"],
        {"successes": k, "trials": n},
        unaffected_cells=["tadpole_sizes"],
    )


def generate_priors_case(rng):
    k, n = draw_successes_and_trials(rng)
    pond_counts = rng.binomial(10, rng.uniform(0.1, 0.9), 10)
    return LessonCase(
        {"heard": k, "visits": n, "ten_ponds": pond_counts},
        [f"quadrature: {(15 + k) / (20 + n):.4f}", f"{(150 + pond_counts.sum()) / 300:.3f}"],
        {"k": k, "n": n},
        unaffected_cells=["supplier", "cuts =", "visits_needed", '"seeds"'],
    )


def generate_summaries_case(rng):
    k, n = draw_successes_and_trials(rng)
    log_mean = rng.uniform(2, 7)
    return LessonCase(
        {"heard": k, "visits": n, "log_mean": log_mean, "log_sd": rng.uniform(0.3, 1.3)},
        [f"Median {np.exp(log_mean):5.1f}", f"mode {k / n:.3f}"],
        unaffected_cells=["position", "silent", "tadpole_sizes"],
    )


def resample_rabbits(rng):
    """Return (day, titer), sampled with replacement from the rabbits of one random virus grade."""
    rabbits = ecolik.data.load("myxomatosis")
    grade = rng.choice(np.unique(rabbits["grade"]))
    row_indices = rng.choice(np.flatnonzero(rabbits["grade"] == grade), rng.integers(20, 40))
    return rabbits["day"][row_indices], rabbits["titer"][row_indices]


def simulate_tank_survival(rng):
    tanks = ecolik.data.load("tadpole_tanks")
    log_odds = 2 - rng.uniform(1, 3) * tanks["predators"] + rng.normal(0, 0.7, len(tanks["big"]))
    return {"survived": rng.binomial(tanks["initial"], special.expit(log_odds))}


def generate_myxomatosis_case(rng):
    _, titer = resample_rabbits(rng)
    return LessonCase(
        {"titer": titer},
        [f"{len(titer)} rabbits, from {titer.min():.1f}"],
        unaffected_cells=['"grade"] == 5', "Day of infection", "plateau"],
    )


def generate_likelihood_case(rng):
    counts = draw_haypile_counts(rng)
    risk = round(rng.uniform(0.1, 0.9), 2)
    nll_at_rate_1 = len(counts) + special.gammaln(counts + 1).sum()
    return LessonCase(
        {"haypiles": counts, "risk": risk},
        [f"{3 * risk * (1 - risk) ** 2:.3f} from SciPy", f"NLL {nll_at_rate_1:.2f} at a rate of 1"],
        unaffected_cells=["Meadow cover", "tallies", "tray_nll", "fox_nll", "fish_nll"],
    )


def minimize_holling_nll(initial, killed):
    """Return the minimum NLL of the beta-binomial Holling type II model, by Nelder-Mead."""

    def nll(parameters):
        a, h, log_theta = parameters
        p = a / (1 + a * h * initial)
        theta = np.exp(log_theta)
        return -stats.betabinom.logpmf(killed, initial, p * theta, (1 - p) * theta).sum()

    # At log_theta = 15, the NLL equals its binomial limit to well within the printed precision.
    bounds = [(0.01, 0.99), (0, 1), (-5, 15)]
    return optimize.minimize(nll, [0.5, 0.02, 3], method="Nelder-Mead", bounds=bounds).fun


def generate_predictions_case(rng):
    initial = ecolik.data.load("tadpoles")["initial"]
    a = rng.uniform(0.4, 0.6)
    h = rng.uniform(0.015, 0.04)
    p = a / (1 + a * h * initial)
    killed = rng.binomial(initial, rng.beta(30 * p, 30 * (1 - p)))
    expected_phrases = [
        f"Holling: NLL {minimize_holling_nll(initial, killed):.2f},",
        "Rogers:  NLL",
    ]
    return LessonCase(
        {"killed": killed},
        expected_phrases,
    )


def generate_treatments_case(rng):
    data = simulate_tank_survival(rng)
    tanks = ecolik.data.load("tadpole_tanks")
    baseline = (tanks["predators"] == 0) & (tanks["big"] == 0)
    proportion = data["survived"][baseline].sum() / tanks["initial"][baseline].sum()
    return LessonCase(
        data,
        [f"{special.logit(proportion):6.3f}, SE"],
        unaffected_cells=["Tadpoles stocked", "print(group)", "pair", "fir_nll"],
    )


def generate_comparison_case(rng):
    day, titer = resample_rabbits(rng)
    # With normal errors, the least-squares fit is the maximum-likelihood fit.
    least_squares_fit = optimize.least_squares(
        lambda parameters: parameters[0] * day / (parameters[1] + day) - titer, [8, 1]
    )
    residuals = least_squares_fit.fun
    normal_nll = -stats.norm.logpdf(residuals, scale=np.sqrt(np.mean(residuals**2))).sum()
    return LessonCase(
        {"day": day, "titer": titer},
        [f"saturating, normal  3  {normal_nll:.2f}"],
        unaffected_cells=["on_fresh", "that AIC chose", "fit_mild"],
    )


def generate_simulation_case(rng):
    truth = {"a": rng.uniform(1, 2.5), "b": rng.uniform(-1, 1)}
    moisture = np.sort(rng.uniform(-1, 1, rng.integers(25, 60)))
    # The lesson simulates its counts with this seed.
    counts = stats.poisson.rvs(np.exp(truth["a"] + truth["b"] * moisture), random_state=1)
    glm_fit = sm.GLM(counts, sm.add_constant(moisture), sm.families.Poisson()).fit()
    return LessonCase(
        {"truth": truth, "moisture": moisture},
        [f"Negative log-likelihood {-glm_fit.llf:.3f}.", "60 quadrats: power"],
        unaffected_cells=["rises", "seedlings", "textbook", '"fir"'],
    )


def compute_posterior_mean_shape(titer):
    """Return the gamma shape's posterior mean under the lesson's priors, by a Riemann sum."""
    shape = np.linspace(0.2, 200, 1000)[:, None]
    scale = np.geomspace(0.02, 2, 1000)
    log_likelihood = (
        (shape - 1) * np.log(titer).sum()
        - titer.sum() / scale
        - len(titer) * (shape * np.log(scale) + special.gammaln(shape))
    )
    log_prior = -shape / 100 - scale
    log_cell_width = np.log(scale)  # up to a constant, on a geometric grid
    weights = special.softmax(log_likelihood + log_prior + log_cell_width)
    return np.sum(weights * shape)


def generate_mcmc_case(rng):
    _, titer = resample_rabbits(rng)
    unaffected_cells = ["position", "normal(0, sd", "nest_nll", "tank_nll", "is_safer"]
    mean_shape = compute_posterior_mean_shape(titer)
    expected_phrases = [f"grid:  mean shape {mean_shape:.0f},", "chain: mean shape"]
    return LessonCase({"titer": titer}, expected_phrases, unaffected_cells=unaffected_cells)


def generate_groups_case(rng):
    data = simulate_tank_survival(rng)
    tanks = ecolik.data.load("tadpole_tanks")
    has_predators = tanks["predators"] == 1
    survival = (data["survived"] / tanks["initial"])[has_predators]
    # The OLS interval for an indicator's coefficient is the pooled two-sample t interval.
    ols_fit = sm.OLS(survival, sm.add_constant(tanks["big"][has_predators])).fit()
    low, high = ols_fit.conf_int()[1]
    return LessonCase(
        data,
        [f"big minus small, with predators: {low:.3f} to {high:.3f}"],
        unaffected_cells=[
            "hermitenorm",
            "48 - 5",
            "compute_se",
            "tortoises",
            "pulls",
            "parallel",
            '"fir"',
        ],
    )


def generate_identifiability_case(rng):
    is_occupied = rng.random((rng.integers(150, 300), 1)) < rng.uniform(0.3, 0.7)
    found = is_occupied * rng.binomial(1, rng.uniform(0.35, 0.6), (len(is_occupied), 3))
    # With two visits the model is saturated, so the MLE has a closed form.
    _, once, twice = np.bincount(found[:, :2].sum(axis=1))
    detection = 2 * twice / (once + 2 * twice)
    occupancy = twice / len(found) / detection**2
    return LessonCase(
        {"found": found},
        [f"2 visits: occupancy {occupancy:.3f}", "Not identifiable"],
        {"quadrats": len(found)},
        unaffected_cells=["titer"],
    )


CASE_GENERATORS = {
    "likelihood": generate_likelihood_case,
    "uncertainty": generate_uncertainty_case,
    "curvature": generate_curvature_case,
    "score": generate_score_case,
    "coverage": generate_coverage_case,
    "profiles": generate_profiles_case,
    "logistic": generate_logistic_case,
    "bayes": generate_bayes_case,
    "priors": generate_priors_case,
    "summaries": generate_summaries_case,
    "myxomatosis": generate_myxomatosis_case,
    "predictions": generate_predictions_case,
    "treatments": generate_treatments_case,
    "comparison": generate_comparison_case,
    "simulation": generate_simulation_case,
    "mcmc": generate_mcmc_case,
    "groups": generate_groups_case,
    "identifiability": generate_identifiability_case,
}


def run_and_check_lesson(name, seed):
    """Run lesson `name` on the case for `seed`, and check its phrases and initial controls.

    Returns the non-empty outputs of the cells that depend on the data, keyed by the cell's code.
    """
    case = CASE_GENERATORS[name](np.random.default_rng(seed))
    result = run_lesson(name, case.data)
    text = "".join(result.outputs.values())
    assert [phrase for phrase in case.expected_phrases if phrase not in text] == [], case.data
    if case.initial_controls:
        assert result.initial_states
    all_controls = {key: value for state in result.initial_states for key, value in state.items()}
    actual_controls = {key: all_controls[key] for key in case.initial_controls}
    assert actual_controls == pytest.approx(case.initial_controls)
    return {
        code: output
        for code, output in result.outputs.items()
        if output and not any(substring in code for substring in case.unaffected_cells)
    }


@pytest.mark.parametrize("name", LESSONS)
def test_lesson_prints_expected_values_for_new_data(name):
    assert run_and_check_lesson(name, seed=0)


@pytest.mark.further
@pytest.mark.parametrize("name", LESSONS)
def test_every_output_changes_with_data(name):
    first_run, *other_runs = (run_and_check_lesson(name, seed) for seed in (1, 2, 3))
    constant_cells = [
        code
        for code, output in first_run.items()
        if all(outputs.get(code) == output for outputs in other_runs)
    ]
    assert constant_cells == []
