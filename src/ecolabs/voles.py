"""Grid posterior: the size of a vole population, from mark-recapture counts."""

import numpy as np
from scipy import stats

import ecolik
from ecolabs import sentences, steps
from ecolabs.rng import Chance
from ecolabs.steps import NLLStep, NumericStep, Step, Study
from ecolik.core.typing import Array

MARKED_COUNT = 40
NIGHT_COUNT = 4
PRIOR_SHAPE = 8
PRIOR_RATE = 0.04
PRIOR = stats.gamma(PRIOR_SHAPE, scale=1 / PRIOR_RATE)
SIZE_GRID = np.arange(MARKED_COUNT + 1, 801)
SIZE_THRESHOLD = 150  # step 5 asks for the probability of a smaller population

QUANTILE_TOL = 1.5  # voles: a cumulative sum may cross its level one grid step to either side
HPD_ENDPOINT_TOL = 2 * QUANTILE_TOL  # both endpoints of a highest-density interval may shift
POSTERIOR_TOL_DIVISOR = 1000  # of the largest probability, so the tolerance scales with it
TAIL_PROBABILITY_TOL = 0.002  # allows for rounding

MISSING_PRIOR_HINT = "That leaves out the prior. Multiply by it before you scale."


def study(chance: Chance) -> Study:
    """Simulate a population size and binomial recapture counts, and build the steps."""
    # The true size is drawn from the prior, so the credible intervals have 95% coverage.
    size = int(chance.draw_sample(PRIOR, 1)[0].clip(SIZE_GRID[0], SIZE_GRID[-1]).round())
    caught = chance.draw_integers(stats.randint(10, 21), NIGHT_COUNT)
    recaptured = chance.draw_integers(stats.binom(caught, MARKED_COUNT / size), NIGHT_COUNT)
    size_interval, lab_steps = _build_steps(caught, recaptured)
    return Study(
        data={"marked": MARKED_COUNT, "caught": caught, "recaptured": recaptured},
        true_values={"population": size},
        target_name="population",
        interval=size_interval,
        steps=lab_steps,
    )


def _normalize_weights(weights: Array) -> Array:
    return weights / weights.sum()


def _compute_quantiles(probabilities: Array, *levels: float) -> Array:
    """Return the first size at which the cumulative `probabilities` reach each of `levels`."""
    return SIZE_GRID[np.searchsorted(probabilities.cumsum(), levels)]


def _build_steps(caught: Array, recaptured: Array) -> tuple[ecolik.Interval, list[Step]]:
    """Compute the posterior on SIZE_GRID. Return its equal-tailed interval, and the steps."""

    def nll(size: float, successes: Array = recaptured) -> float:
        return -stats.binom.logpmf(successes, caught, MARKED_COUNT / size).sum()

    nlls: Array = np.array([nll(size) for size in SIZE_GRID.tolist()])
    prior = PRIOR.pdf(SIZE_GRID)
    likelihood = np.exp(-nlls)
    posterior = _normalize_weights(prior * likelihood)
    median, low, high = _compute_quantiles(posterior, 0.5, 0.025, 0.975)
    threshold_index = SIZE_THRESHOLD - SIZE_GRID[0]
    tail_probability = posterior[:threshold_index].sum()
    grid_posterior = ecolik.grid_posterior(nll, {"size": SIZE_GRID}, {"size": PRIOR})
    lab_steps: list[Step] = [
        NLLStep(
            nll,
            [{"size": 200}, {"size": 60}, {"size": 500}],
            {"That counts the unmarked voles.": lambda size: nll(size, caught - recaptured)},
            "Each vole that you catch is marked with probability marked / size.",
        ),
        NumericStep(
            PRIOR.interval(0.95),
            QUANTILE_TOL,
            {
                "SciPy wants a scale, and you have given it the rate. Use one over that.": (
                    stats.gamma.interval(0.95, PRIOR_SHAPE, scale=PRIOR_RATE)
                ),
                steps.POSITIONAL_SCALE_HINT: (
                    stats.gamma.interval(0.95, PRIOR_SHAPE, 1 / PRIOR_RATE)
                ),
                "The rate has become a shift. Give the scale by name, as one over the rate.": (
                    stats.gamma.interval(0.95, PRIOR_SHAPE, PRIOR_RATE)
                ),
            },
            "Make the distribution with stats.gamma, and use its ppf at 0.025 and 0.975.",
        ),
        NumericStep(
            posterior,
            posterior.max() / POSTERIOR_TOL_DIVISOR,
            {
                "That is prior times likelihood. Now divide by its sum.": prior * likelihood,
                MISSING_PRIOR_HINT: _normalize_weights(likelihood),
                "The likelihood is np.exp of minus the NLL. You have lost the minus sign.": (
                    _normalize_weights(prior * np.exp(nlls - nlls.max()))
                ),
                "You multiplied by the NLL. Turn it back into a likelihood first.": (
                    _normalize_weights(prior * nlls)
                ),
            },
            "At each size, multiply the prior's density by the likelihood. Then divide by the sum.",
        ),
        NumericStep(
            [low, high],
            QUANTILE_TOL,
            {
                "That leaves 5% in each tail. A 95% interval leaves 2.5%.": (
                    _compute_quantiles(posterior, 0.05, 0.95)
                ),
                "Those are positions in the array. Look up the size at each.": (
                    np.array([low, high]) - SIZE_GRID[0]
                ),
                MISSING_PRIOR_HINT: (
                    _compute_quantiles(_normalize_weights(likelihood), 0.025, 0.975)
                ),
            },
            "Add up the posterior from the left, and find where it passes 0.025 and 0.975.",
        ),
        NumericStep(
            tail_probability,
            TAIL_PROBABILITY_TOL,
            {
                # Accept <= as well as <.
                "": tail_probability + posterior[threshold_index],
                "That is the chance of 150 or more.": 1 - tail_probability,
                "You added the first 150 entries, but the sizes start at 41.": (
                    posterior[:SIZE_THRESHOLD].sum()
                ),
            },
            "Add up the posterior over all the sizes below 150. Give a number between 0 and 1.",
        ),
        NumericStep(
            grid_posterior.interval("size", method="highest-density"),
            HPD_ENDPOINT_TOL,
            {"That is the equal-tailed interval again. Set method=.": [low, high]},
            "Give ecolik.grid_posterior the NLL, the grid and the prior.",
        ),
        sentences.SentenceStep(
            median,
            (low, high),
            QUANTILE_TOL,
            [
                "that the estimate is the posterior median",
                "that the interval is a 95% equal-tailed credible one, and not a confidence one",
                "which prior you used",
            ],
        ),
    ]
    return ecolik.Interval(low, high), lab_steps
