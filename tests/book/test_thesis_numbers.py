"""Compare the numbers in the refresher and in Part 6 with values from R and from closed forms."""

import math
import re

import numpy as np
import pytest
from pytest import approx
from scipy import stats

from support import load_expected
from support.building import find_missing_phrases, load_published_text

R_VALUES = load_expected("thesis")
AIC = R_VALUES["aic"]
EFFECTS_AND_SES = zip(R_VALUES["effects"], R_VALUES["effects_se"], strict=True)
CEILING_WALD_INTERVAL = [
    1 / R_VALUES["holling"][2] + z * R_VALUES["ceiling_se"] for z in stats.norm.interval(0.95)
]
CROWDING_MODEL_PARAMETERS = ["intercept", "predation", "size", "interaction", "crowding", "sd"]
GROUP_CUTOFF = 48 / 2 * math.log1p(stats.f.ppf(0.95, 1, 43) / 43)
PIKA_NLL = 18 - 18 * math.log(3) + sum(math.lgamma(y + 1) for y in [2, 5, 3, 0, 4, 4])


def format_interval(endpoints, decimal_count):
    return f"{endpoints[0]:.{decimal_count}f} to {endpoints[1]:.{decimal_count}f}"


EXPECTED_PHRASES = {
    "likelihood": [
        f"{3 * 0.3 * 0.7**2:.3f} by hand, {3 * 0.3 * 0.7**2:.3f} from SciPy",
        f"{PIKA_NLL:.2f} at a rate of 3",
        f"The NLLs are {7 - 7 * math.log(3) - 3 * math.log(2.5) + math.log(5040 * 6):.2f}",
    ],
    "predictions": [
        f"profile {format_interval(R_VALUES['kill_at_50'], 1)} "
        f"{format_interval(R_VALUES['ceiling'], 0)}",
        f"SE {R_VALUES['ceiling_se']:.1f}, so the interval is "
        + format_interval(CEILING_WALD_INTERVAL, 0),
        "Holling: NLL {:.2f}, a = {:.2f}".format(*R_VALUES["holling"]),
        "Rogers: NLL {:.2f}, a = {:.2f}".format(*R_VALUES["rogers"])
        + f" ({format_interval(R_VALUES['rogers_a'], 2)})",
        f"interval of {format_interval(R_VALUES['safety'], 2)}",
    ],
    "treatments": [
        f"falls to {163 / 280:.2f} for small tadpoles and {101 / 280:.2f}",
        f"first minus second: {format_interval(R_VALUES['germination_difference'], 2)}",
        *(f"{estimate:#.3g} {se:.3f}" for estimate, se in EFFECTS_AND_SES),
        f"{R_VALUES['binomial_deviance']:.2f} 1 "
        f"{stats.chi2.sf(R_VALUES['binomial_deviance'], 1):.4f}",
        f"variance is {R_VALUES['dispersion']:.1f} times",
        f"about {-(101 - 261 - 163 + 258) / 2.8:.0f} percentage points",
        f"10 tadpoles, with predators: {56 / 80:.2f}",
        f"interval of {format_interval(R_VALUES['risk_ratio'], 2)}",
        f"interval of {format_interval(R_VALUES['crop_ratio'], 2)}",
    ],
    "comparison": [
        *(f"{aic:.1f} {aic - AIC['saturating']:.1f}" for aic in AIC.values()),
        f"{AIC['power'] + 24 / 23:.1f} {AIC['power'] - AIC['saturating']:.1f}",
        f"{AIC['constant'] - AIC['power'] + 2:.2f} 1",
        "a titer of {:.1f}, and the saturating curve {:.1f}".format(*R_VALUES["day_30"]),
        f"the {stats.chi2.sf(2, 1):.0%} that AIC chose",
        f"Its AIC is {R_VALUES['normal_aic']:.1f}",
        f"exponent of {R_VALUES['grade_5_exponent']:.2f}",
    ],
    "simulation": [
        f"under 1.92: {2 * stats.t.cdf(math.sqrt(4 * math.expm1(3.84 / 6)), 4) - 1:.0%}",
        f"Cutoff {3 * math.log1p(stats.t.ppf(0.975, 4) ** 2 / 4):.2f}",
        "negative binomial: The data show too many zeros.",
    ],
    "mcmc": [
        f"grid: mean shape {R_VALUES['rabbit_shape'][0]:.0f}",
        f"is {2 * stats.norm.sf(math.log(99) / 10):.0%} sure",
    ],
    "groups": [
        f"as in lme4: {format_interval(R_VALUES['lme4_interaction'], 3)}",
        f"cutoff {GROUP_CUTOFF:.2f}",
        f"Cutoff {GROUP_CUTOFF:.2f}",
        *(
            f"{name} {value:#.3g}"
            for name, value in zip(CROWDING_MODEL_PARAMETERS, R_VALUES["crowded"], strict=True)
        ),
        f"P value is {stats.chi2.sf(R_VALUES['crowded_deviances'][1], 1):.3f}, "
        f"or {stats.chi2.sf(R_VALUES['mixed_deviance'], 1):.3f} if",
        f"with predators: {format_interval(R_VALUES['tank_means'], 3)}",
    ],
    "identifiability": [
        f"found in {60 / 201:.3f} of 201 quadrats",
        *(
            f"{visit_count} visits: occupancy {fit['estimate']:.3f}, "
            f"from {format_interval(fit['interval'], 3)}"
            for visit_count, fit in enumerate(R_VALUES["occupancy"], start=2)
        ),
        *(
            f"visits {visit_count}, {prior}: occupancy {mean:.2f}"
            for prior, means in zip(
                ["Beta(2, 4)", "Beta(4, 2)"], R_VALUES["occupancy_posterior_means"], strict=True
            )
            for visit_count, mean in zip([1, 3], means, strict=True)
        ),
        "Not identifiable",
        "correlation 0.000",  # a gamma's mean and shape are orthogonal parameters
        f"The product is {21 / 201:.3f}",
        "twice: {}; three times: {}".format(
            *(format_interval(interval, 2) for interval in R_VALUES["planned_occupancy"])
        ),
    ],
}


@pytest.mark.parametrize("name", EXPECTED_PHRASES)
def test_page_contains_reference_values(site, name):
    assert find_missing_phrases(site, name, EXPECTED_PHRASES[name]) == []


def test_mcmc_summaries_match_grid_posteriors(site):
    def extract_numbers(pattern):
        return [
            float(text) for text in re.search(pattern, load_published_text(site, "mcmc")).groups()
        ]

    # Each tolerance allows for the Monte Carlo error of that chain, in the parameter's units.
    expected_shape = R_VALUES["rabbit_shape"]
    assert extract_numbers(r"chain: mean shape (\d+), from (\d+) to (\d+)") == approx(
        expected_shape, abs=5
    )
    assert extract_numbers(r"ESS ?shape (\S+) \S+ (\S+) to (\S+)") == approx(
        expected_shape, abs=1.5
    )
    assert extract_numbers(r"slope (\S+), from (\S+) to (\d\.\d)") == approx(
        R_VALUES["nest_slope"], abs=0.15
    )
    assert extract_numbers(r"upstream: (\d\.\d+)") == approx([0.5], abs=0.03)
    assert extract_numbers(r"sd (\d\.\d+), from (\S+) to (\d\.\d+)") == approx(
        R_VALUES["hierarchical_sd"], abs=0.06
    )


def test_robust_interval_equals_t_interval_on_slopes(site):
    """With a balanced design, CR2 reduces to the one-sample t interval on the clusters' slopes."""
    text = load_published_text(site, "groups")
    t_interval, robust = re.search(r"ten slopes: (\d.*?) robust: (\S+ to [\d.]+)", text).groups()
    assert robust == t_interval


def test_simulated_power_matches_normal_approximation(site):
    """The tolerances allow for the Monte Carlo error of the lesson's 100 simulated surveys."""
    text = load_published_text(site, "simulation")
    for quadrat_count in (15, 60):
        design_matrix = np.vander(np.linspace(-1, 1, quadrat_count), 2)
        information = design_matrix.T * np.exp(design_matrix @ [0.3, 1.5]) @ design_matrix
        se = np.linalg.inv(information)[0, 0] ** 0.5
        pattern = rf"{quadrat_count} quadrats: power (\d+)%, interval (\S+)"
        power, width = re.search(pattern, text).groups()
        assert int(power) / 100 == approx(stats.norm.sf(1.96 - 0.3 / se), abs=0.1)
        assert float(width) == approx(3.92 * se, abs=0.02)
