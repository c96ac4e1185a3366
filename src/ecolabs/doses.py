"""Logistic regression: mayfly mortality against the dose of road salt, and its LC50."""

import numpy as np
from scipy import stats
from scipy.special import expit, logit

import ecolik
from ecolabs import sentences, steps
from ecolabs.rng import Chance
from ecolabs.steps import NLLStep, NumericStep, Step, Study
from ecolik.core.typing import Array

DOSES = np.repeat([0.25, 0.5, 1, 2, 4, 8, 16], 2)  # grams per litre, with two jars at each
LOG2_DOSES = np.log2(DOSES)
NYMPHS_PER_JAR = 12
# The number of doses at which some jar has both outcomes. This many rule out separation.
MIN_PARTIAL_MORTALITY_DOSES = 3
SLOPE_BOUNDS = (0, 5)  # bracket the endpoints of the slope's slice interval
ODDS_RATIO_TOL = 0.02  # allows for a slope rounded to about two decimal places
PROBABILITY_TOL = 0.005  # allows for rounding to two decimal places


def study(chance: Chance) -> Study:
    """Simulate binomial death counts, redrawing any that risk separation, and build the steps."""
    slope = chance.draw_uniform(0.8, 1.3)
    lc50 = chance.draw_uniform(3, 6)
    distribution = stats.binom(NYMPHS_PER_JAR, expit(slope * (LOG2_DOSES - np.log2(lc50))))
    while True:
        death_counts = chance.draw_integers(distribution, len(DOSES))
        has_both_outcomes = (death_counts > 0) & (death_counts < NYMPHS_PER_JAR)
        if len(set(DOSES[has_both_outcomes])) >= MIN_PARTIAL_MORTALITY_DOSES:
            break
    lc50_interval, lab_steps = _build_steps(death_counts)
    return Study(
        data={"dose": DOSES, "nymphs": NYMPHS_PER_JAR, "dead": death_counts},
        true_values={"LC50": lc50, "odds ratio": np.exp(slope)},
        target_name="LC50",
        interval=lc50_interval,
        steps=lab_steps,
    )


def _build_steps(death_counts: Array) -> tuple[ecolik.Interval, list[Step]]:
    """Fit logit(p) = a + b * log2(dose). Return the LC50's profile interval, and the steps."""

    def nll(a: float, b: float, x: Array = LOG2_DOSES) -> float:
        return -stats.binom.logpmf(death_counts, NYMPHS_PER_JAR, expit(a + b * x)).sum()

    def compute_lc50(a: float, b: float) -> float:
        return 2 ** (-a / b)

    fit = ecolik.fit(nll, {"a": 0, "b": 0})
    a, b = fit.estimate.values()
    lc50_interval = fit.interval(compute_lc50)
    mortality = expit(a + 3 * b)  # at 2**3 = 8 g/L
    slope_interval = fit.interval("b")
    cutoff = ecolik.cutoff()
    doubled_cutoff_level = stats.chi2.cdf(4 * cutoff, 1)  # the level whose cutoff is 2 * cutoff
    return lc50_interval, [
        NLLStep(
            nll,
            [{"a": 0, "b": 0.5}, {"a": -2, "b": 1}, {"a": -1, "b": 0.2}],
            {
                "That uses the dose itself. Use its log to base 2.": lambda a, b: nll(a, b, DOSES),
                "That uses natural logs. For doublings, use np.log2.": (
                    lambda a, b: nll(a, b, np.log(DOSES))
                ),
                "That is the chance of living. Model the chance of dying.": (
                    lambda a, b: nll(-a, -b)
                ),
            },
            "Turn the line into a probability with expit, and give that to stats.binom.logpmf.",
        ),
        NumericStep(
            np.exp(b),
            ODDS_RATIO_TOL,
            {
                "That is the change in the log-odds. Undo the log to get a factor.": b,
                "The dose is in logs to base 2, but log-odds are natural logs.": 2**b,
                "That is the factor for halving the dose.": np.exp(-b),
            },
            "Fit the model. One doubling adds the slope to the log-odds.",
        ),
        NumericStep(
            mortality,
            PROBABILITY_TOL,
            {
                "Those are the log-odds. Turn them into a probability.": logit(mortality),
                "Give a probability, between 0 and 1, and not a percentage.": 100 * mortality,
                "That is the probability at 4 g/L.": expit(a + 2 * b),
                "Those are the odds. Turn them into a probability.": mortality / (1 - mortality),
                "You put 8 into the line, but the line takes log2 of the dose.": expit(a + 8 * b),
            },
            "Work out the line at that dose, and then use expit.",
        ),
        steps.make_interval_step(
            slope_interval,
            {
                steps.SLICE_HINT: (
                    steps.find_endpoints(lambda slope: nll(a, slope), b, SLOPE_BOUNDS, cutoff)
                ),
                steps.DEVIANCE_CUTOFF_HINT: fit.interval("b", doubled_cutoff_level),
                steps.WALD_HINT: fit.interval("b", method="wald"),
            },
            "At each slope, refit the intercept. Then find where that curve has risen by 1.92.",
        ),
        steps.make_interval_step(
            np.exp(slope_interval),
            {
                "Those are the ends for the slope. Convert each one.": slope_interval,
                steps.WALD_HINT: fit.interval(lambda b: np.exp(b), method="wald"),
            },
            "Do to each end of the slope's interval what you did to the slope in step 2.",
        ),
        steps.make_interval_step(
            lc50_interval,
            {
                "Those are doublings. Turn them back into doses.": np.log2(lc50_interval),
                "The dose is in logs to base 2, so undo them with np.exp2, and not np.exp.": (
                    np.exp(np.log2(lc50_interval))
                ),
                steps.WALD_HINT: fit.interval(compute_lc50, method="wald"),
            },
            "Half die where the line is zero. Give fit.interval a function for that dose.",
        ),
        sentences.make_sentence_step(
            compute_lc50(a, b),
            lc50_interval,
            [
                "the units, which are grams per litre",
                'any odds ratio as a factor for the odds, and not as "times as likely"',
                *sentences.PROFILE_CHECKLIST,
            ],
        ),
    ]
