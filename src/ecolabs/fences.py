"""Poisson mixed model: oak seedling density with and without deer fences, in plots within sites."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import optimize, stats

import ecolik
from ecolabs import sentences, steps
from ecolabs.rng import Chance
from ecolabs.steps import NLLStep, NumericStep, Step, Study
from ecolik.core.typing import Array

SITE_COUNT = 12
PLOTS_PER_SITE = 5
PLOT_COUNT = SITE_COUNT * PLOTS_PER_SITE
SITE_INDICES = np.repeat(np.arange(SITE_COUNT), PLOTS_PER_SITE)  # (plots,)
FENCE_INDICATOR = SITE_INDICES % 2  # (plots,), 1 if fenced
UNFENCED_DENSITY = 1.5  # seedlings per unit area, at a site whose effect is 0

DISPERSION_TOL_PERCENT = 1  # under the 3% error from dividing by 60 plots in place of 58
FITTED_MEAN_RTOL = 1e-3  # allows for a fit from another start

MISSING_AREA_HINT = (
    "That leaves out the area. A plot twice as large should hold twice the seedlings."
)
CHI_SQUARED_CUTOFF_HINT = (
    "That is the profile at a cutoff of 1.92, as lme4 gives. With only twelve sites, this step "
    "asks for the higher cutoff that your fit's .interval uses. Its .cutoff() gives it."
)
NORMAL_WALD_HINT = "That is the Wald interval, from 1.96 standard errors. Use the profile."
LOG_SCALE_HINT = "Those are the ends for the log of the ratio. Undo the log."


def study(chance: Chance) -> Study:
    """Simulate Poisson counts with a random intercept per site, and build the steps."""
    ratio = chance.draw_uniform(1.3, 3)
    site_sd = chance.draw_uniform(0.4, 0.6)
    area = chance.draw_integers(stats.randint(2, 9), PLOT_COUNT)
    while True:
        site_effects = chance.draw_sample(stats.norm(0, site_sd), SITE_COUNT)[SITE_INDICES]
        mean = UNFENCED_DENSITY * area * ratio**FENCE_INDICATOR * np.exp(site_effects)
        seedlings = chance.draw_integers(stats.poisson(mean), PLOT_COUNT)
        # Redraw if a site's total is 0, since the t interval needs the log of its density.
        if np.bincount(SITE_INDICES, seedlings).all():
            break
    ratio_interval, lab_steps = _build_steps(area, seedlings)
    return Study(
        data={
            "site": SITE_INDICES + 1,
            "fenced": FENCE_INDICATOR,
            "area": area,
            "seedlings": seedlings,
        },
        true_values={"ratio": ratio, "site SD": site_sd},
        target_name="ratio",
        interval=ratio_interval,
        steps=lab_steps,
    )


def _build_steps(area: Array, seedlings: Array) -> tuple[ecolik.Interval, list[Step]]:
    """Fit the pooled and mixed models. Return the mixed interval for exp(b), and the steps."""

    def make_model(area: Any = area, groups: Any = None) -> ecolik.Model:
        def make_distribution(a: float, b: float, sd: float = 0, effect: Any = 0) -> Any:
            return stats.poisson(area * np.exp(a + b * FENCE_INDICATOR + sd * effect))

        return ecolik.Model(make_distribution, seedlings, groups)

    pooled_model = make_model()
    mixed_model = make_model(groups=SITE_INDICES)
    pooled_fit = ecolik.fit(pooled_model, {"a": 0, "b": 0})
    mixed_fit = ecolik.fit(mixed_model, {"a": 0, "b": 0, "sd": 0.5}, {"sd": (0, None)})
    pooled_interval = ecolik.Interval(*np.exp(pooled_fit.interval("b")))
    mixed_interval = ecolik.Interval(*np.exp(mixed_fit.interval("b")))
    pooled_mean = pooled_model.build_distribution(pooled_fit.estimate).get_location()
    site_densities = np.bincount(SITE_INDICES, seedlings) / np.bincount(SITE_INDICES, area)
    points = [{"a": 0.5, "b": 0.5}, {"a": 0.0, "b": 1.0}, {"a": 1.0, "b": 0.0}]
    return mixed_interval, [
        NLLStep(
            pooled_model,
            points,
            {MISSING_AREA_HINT: make_model(area=1)},
            "The mean is the area times np.exp of the line, and the counts are Poisson.",
        ),
        steps.make_interval_step(
            pooled_interval,
            {LOG_SCALE_HINT: np.log(pooled_interval)},
            "Fit your NLL, and convert both ends of the interval for b.",
        ),
        _make_dispersion_step(seedlings, pooled_mean),
        _make_t_interval_step(np.log(site_densities)),
        NLLStep(
            mixed_model,
            [point | {"sd": sd} for point, sd in zip(points, [0.5, 0.2, 1], strict=True)],
            {
                MISSING_AREA_HINT: make_model(area=1, groups=SITE_INDICES),
                "That gives each plot its own effect. Plots at one site should share theirs.": (
                    make_model(groups=np.arange(PLOT_COUNT))
                ),
                "That makes the two treatments the groups. The groups are the sites.": (
                    make_model(groups=FENCE_INDICATOR)
                ),
                "The sites have no effect yet. Add sd * effect to the line.": (
                    lambda a, b, sd: pooled_model(a, b)
                ),
            },
            "Add sd * effect to the line, inside np.exp, and give the Model groups=site.",
        ),
        ModelCheckStep(
            mixed_model.build_distribution(mixed_fit.usable_estimate).get_location(),
            mixed_model.check(mixed_fit).misfits,
        ),
        steps.make_interval_step(
            mixed_interval,
            {
                LOG_SCALE_HINT: np.log(mixed_interval),
                "That is the interval that ignored the sites.": pooled_interval,
                steps.WALD_HINT: np.exp(mixed_fit.interval("b", method="wald")),
                CHI_SQUARED_CUTOFF_HINT: np.exp(_compute_chi_squared_interval(mixed_fit)),
                NORMAL_WALD_HINT: np.exp(
                    stats.norm.interval(0.95, mixed_fit.estimate["b"], mixed_fit.se["b"])
                ),
            },
            "Convert both ends of the mixed model's interval for b.",
        ),
        sentences.make_sentence_step(
            np.exp(mixed_fit.estimate["b"]),
            mixed_interval,
            [
                "that the ratio is of fenced to open",
                "the number of sites, and that they had a random effect",
                *sentences.PROFILE_CHECKLIST,
            ],
        ),
    ]


def _compute_chi_squared_interval(fit: ecolik.Fit) -> ecolik.Interval:
    """Return the profile interval for b at a cutoff of 1.92, which is a lower level for `fit`."""
    level = optimize.brentq(lambda level: fit.cutoff(level) - ecolik.cutoff(), 0.5, 0.99)
    return fit.interval("b", level)


def _make_dispersion_step(seedlings: Array, fitted_mean: Array) -> Step:
    """Return the step for Pearson's chi-squared statistic over its residual degrees of freedom."""
    squared_residuals = (seedlings - fitted_mean) ** 2
    pearson_terms = squared_residuals / fitted_mean
    residual_df = len(seedlings) - 2
    dispersion = np.sum(pearson_terms) / residual_df
    return NumericStep(
        dispersion,
        dispersion * DISPERSION_TOL_PERCENT / 100,
        {
            "Close. Divide by the number of plots less the two parameters.": np.mean(pearson_terms),
            "Divide each square by its variance, which for a Poisson is its mean.": (
                squared_residuals.sum() / residual_df
            ),
        },
        "Square each plot's distance from its fitted mean, and divide by that mean. Add those up, "
        "and divide by the number of plots less the two parameters.",
    )


def _make_t_interval_step(log_densities: Array) -> Step:
    """Return the step for the ratio's two-sample t interval, from the (sites,) `log_densities`."""
    fenced = log_densities[1::2]
    unfenced = log_densities[::2]
    t_interval = np.array(stats.ttest_ind(fenced, unfenced).confidence_interval())
    welch_interval = np.array(
        stats.ttest_ind(fenced, unfenced, equal_var=False).confidence_interval()
    )
    quantile_ratio = stats.norm.ppf(0.975) / stats.t.ppf(0.975, SITE_COUNT - 2)
    normal_interval = t_interval.mean() + quantile_ratio * (t_interval - t_interval.mean())
    return steps.make_interval_step(
        np.exp(t_interval),
        {
            "": np.exp(welch_interval),  # also correct, and the default of R's t.test
            LOG_SCALE_HINT: t_interval,
            "With twelve sites, use Student's t on 10 degrees of freedom in place of 1.96.": (
                np.exp(normal_interval)
            ),
            "That is open over fenced. Turn it the other way up.": np.exp(-t_interval[::-1]),
        },
        "For each site, take the log of its total seedlings over its total area. Compare "
        "the two sets of six with stats.ttest_ind, and take its .confidence_interval().",
    )


@dataclass
class ModelCheckStep:
    """Grades a `Model.check` report by its fitted means only: a correct one may list misfits."""

    expected_means: Array
    expected_misfits: list[str]

    def get_hint(self, answer: Any) -> str:
        if not isinstance(answer, ecolik.Report):
            return "Give the whole result of model.check."
        if np.allclose(answer.fitted, self.expected_means, rtol=FITTED_MEAN_RTOL):
            return ""
        return "That is the check of another model. Check the one with a random effect."

    def format_expected(self) -> str:
        return " ".join(self.expected_misfits) or "passes"
