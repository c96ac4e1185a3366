"""Profile likelihood intervals: exponential and gamma models of seed dispersal distance."""

import numpy as np
from scipy import stats

import ecolik
from ecolabs import sentences, steps
from ecolabs.rng import Chance
from ecolabs.steps import NLLStep, NumericStep, Step, Study
from ecolik.core.typing import Array, Function

SEED_COUNT = 50
MIN_DISTANCE = 0.01  # metres; a distance rounded to 0 would have a gamma density of 0
SHAPE_BOUNDS = (0.1, 50)  # bracket the endpoints of each interval for the shape
SE_TOL_PERCENT = 1  # allows for the truncation error of finite differences
PROFILE_DELTA_NLL_TOL = 0.05  # allows for a grid search over the scale
RATE_AS_SCALE_HINT = "SciPy's scale is in metres. You have given it a rate, which is one over that."


def study(chance: Chance) -> Study:
    """Simulate gamma-distributed distances, and return them with the lab's steps."""
    shape = chance.draw_uniform(2, 4)
    mean = chance.draw_uniform(8, 25)
    distance = chance.draw_sample(stats.gamma(shape, scale=mean / shape), SEED_COUNT)
    distance = distance.round(2).clip(MIN_DISTANCE)
    exponential_steps = _build_exponential_steps(distance)
    mean_interval, gamma_steps = _build_gamma_steps(distance)
    return Study(
        data={"distance": distance},
        true_values={"mean distance": mean, "shape": shape},
        target_name="mean distance",
        interval=mean_interval,
        steps=exponential_steps + gamma_steps,
    )


def _build_exponential_steps(distance: Array) -> list[Step]:
    """Return steps 1 to 3: the exponential model's NLL, interval and standard error."""

    def nll(mean: float) -> float:
        return -stats.expon.logpdf(distance, scale=mean).sum()

    estimate = distance.mean()
    se = estimate / np.sqrt(SEED_COUNT)
    cutoff = ecolik.cutoff()
    bounds = [estimate / 10, estimate * 10]
    wald_interval = estimate + se * np.array(stats.norm.interval(0.95))
    wald_half_width = wald_interval[1] - estimate
    return [
        NLLStep(
            nll,
            [{"mean": 10}, {"mean": 5}, {"mean": 30}],
            {
                RATE_AS_SCALE_HINT: lambda mean: nll(1 / mean),
                steps.POSITIONAL_SCALE_HINT: lambda mean: -stats.expon.logpdf(distance, mean).sum(),
            },
            "Use stats.expon.logpdf, with the mean as its scale.",
        ),
        steps.make_interval_step(
            steps.find_endpoints(nll, estimate, bounds, cutoff),
            {
                steps.DEVIANCE_CUTOFF_HINT: steps.find_endpoints(nll, estimate, bounds, 2 * cutoff),
                steps.WALD_HINT: wald_interval,
            },
            "Subtract the NLL at the estimate, and find where what is left equals 1.92.",
        ),
        NumericStep(
            se,
            se * SE_TOL_PERCENT / 100,
            {
                "That is the variance. Take its square root.": se**2,
                "That is the curvature. The standard error is one over its square root.": se**-2,
                "That is the whole margin, which is 1.96 standard errors.": wald_half_width,
            },
            "Measure the slope on each side of the estimate, and see how fast it changes.",
        ),
    ]


def _build_gamma_steps(distance: Array) -> tuple[ecolik.Interval, list[Step]]:
    """Fit the gamma model. Return the profile interval for its mean, and steps 4 to 8."""

    def nll(shape: float, scale: float) -> float:
        return -stats.gamma.logpdf(distance, shape, scale=scale).sum()

    def profile_nll(shape: float) -> float:
        return nll(shape, distance.mean() / shape)  # the conditional MLE of the scale

    def slice_nll(shape: float) -> float:
        return nll(shape, fit.estimate["scale"])

    def compute_mean(shape: float, scale: float) -> float:
        return shape * scale

    def find_shape_endpoints(shape_nll: Function, cutoff: float) -> list[float]:
        return steps.find_endpoints(shape_nll, fit.estimate["shape"], SHAPE_BOUNDS, cutoff)

    fit = ecolik.fit(nll, {"shape": 2, "scale": 5}, {"shape": (0, None), "scale": (0, None)})
    cutoff = ecolik.cutoff()
    mean_interval = fit.interval(compute_mean)
    delta_nll = profile_nll(1) - fit.nll  # a shape of 1 is the exponential model
    return mean_interval, [
        NLLStep(
            nll,
            [{"shape": 2, "scale": 5}, {"shape": 3, "scale": 8}, {"shape": 5, "scale": 2}],
            {
                RATE_AS_SCALE_HINT: lambda shape, scale: nll(shape, 1 / scale),
                steps.POSITIONAL_SCALE_HINT: (
                    lambda shape, scale: -stats.gamma.logpdf(distance, shape, scale).sum()
                ),
            },
            "Use stats.gamma.logpdf, with the distances first, then the shape, then scale=.",
        ),
        NumericStep(
            delta_nll,
            PROFILE_DELTA_NLL_TOL,
            {
                steps.SLICE_HINT: slice_nll(1) - fit.nll,
                "That is the deviance, which is twice the rise.": 2 * delta_nll,
                "That is the NLL itself. Subtract the NLL of the best fit.": profile_nll(1),
            },
            "With the shape held at 1, find the scale that gives the lowest NLL. It is in metres, "
            "so let the search go up to 100.",
        ),
        steps.make_interval_step(
            fit.interval("shape"),
            {
                steps.SLICE_HINT: find_shape_endpoints(slice_nll, cutoff),
                steps.DEVIANCE_CUTOFF_HINT: find_shape_endpoints(profile_nll, 2 * cutoff),
                "3.00 is for a joint region. You are testing one parameter, so use 1.92.": (
                    find_shape_endpoints(profile_nll, ecolik.cutoff(df=2))
                ),
                steps.WALD_HINT: fit.interval("shape", method="wald"),
            },
            "Do what you did in step 2, but with the profile in place of the NLL.",
        ),
        steps.make_interval_step(
            mean_interval,
            {
                "You multiplied two intervals, but a high shape goes with a low scale.": (
                    np.multiply(fit.interval("shape"), fit.interval("scale"))
                ),
                steps.WALD_HINT: fit.interval(compute_mean, method="wald"),
            },
            "Give fit.interval a function that turns the shape and the scale into the mean.",
        ),
        sentences.make_sentence_step(
            distance.mean(),
            mean_interval,
            ["the units, which are metres", "the gamma model", *sentences.PROFILE_CHECKLIST],
        ),
    ]
