"""Compare the numbers in the built pages' text with values from R and from closed forms."""

import ast
import math

import pytest
import yaml
from scipy import stats

from support import LECTURE, ROOT, load_expected
from support.building import LESSONS, find_missing_phrases, load_article

R_VALUES = load_expected("exercises")
PIKA = LECTURE["pika_6"]
CHYTRID = LECTURE["chytrid"]
TADPOLES = LECTURE["tadpoles"]
FROGS = LECTURE["frogs"]
MYXOMATOSIS = LECTURE["myxomatosis"]
EXACT_COVERAGE = LECTURE["exact_coverage"]
FLAT_PRIOR = FROGS["flat_3_of_10"]
LECTURE_GRID = MYXOMATOSIS["lecture_grid"]
WIDE_GRID = MYXOMATOSIS["wide_grid"]
GLM_COVERAGE = R_VALUES["glm_coverage"]

BINOMIAL_CEILING_INTERVAL = [1 / h for h in reversed(TADPOLES["profile_h"])]
MAX_LESSON_WORDS = 20 * 130  # 20 minutes at 130 words a minute, a reading rate for mathematics


def format_interval(endpoints, decimal_count):
    return f"{endpoints[0]:.{decimal_count}f} to {endpoints[1]:.{decimal_count}f}"


def format_posterior_means(*cases):
    return " ".join(f"{FROGS[case]['mean']:.3f}" for case in cases)


EXPECTED_PHRASES = {
    "uncertainty": [
        f"Values from {format_interval(CHYTRID['two_unit_rule'], 3)}",
        f"500 heads is only {LECTURE['coin']['five_hundred_of_1000']:.3f}",
        f"rate 3.00 {PIKA['se']:.3f} {format_interval(PIKA['likelihood_ratio'], 2)}",
        f"reaches {3 - PIKA['likelihood_ratio'][0]:.2f} below",
        f"bigger survey: {format_interval(LECTURE['pika_24']['likelihood_ratio'], 2)}",
        f"chytrid: {format_interval(CHYTRID['likelihood_ratio'], 3)}",
        f"The rise is {R_VALUES['rise_at_4']:.2f}",
        f"runs up to {LECTURE['chytrid_0_of_20']['likelihood_ratio'][1]:.3f}",
        f"exact limit is {R_VALUES['exact_limit']:.3f}",
        f"a limit of {stats.beta.ppf(0.95, 1, 20):.3f}",
        f"99% interval is {format_interval(R_VALUES['tadpoles_99'], 3)}",
    ],
    "curvature": [
        f"curvature {PIKA['curvature']:.2f}",
        f"SE {PIKA['se']:.2f}; {format_interval(PIKA['wald'], 2)}",
        f"The Wald interval is {format_interval(CHYTRID['wald'], 3)}",
        f"lower ends, {PIKA['wald'][0]:.2f} and {PIKA['likelihood_ratio'][0]:.2f}",
        f"rounds up to {math.ceil(3 * 3.92**2)} plots",
        f"becomes {format_interval(R_VALUES['log_wald'], 2)}",
    ],
    "score": [
        "I = 2.000",
        "1/I = 0.125",
        f"= {32**0.5:.2f}, twice",
        f"Here \\(I\\) is {6 / 3:g}, and the lucky crew would measure {6 / 4:g}.",
        f"variance {24 * 7.5 / 9:.0f}, steepness {24 / 3:.0f}",
        f"from the sandwich: {math.sqrt(7.5 / 24):.2f}",
        f"or {R_VALUES['fir_robust_se']:.2f} by sandwich",
        f"the curvature is {CHYTRID['curvature']:.0f}",
        f"The variance is {R_VALUES['fir_dispersion']:.0f} times",
    ],
    "coverage": [
        *(
            f"{label}: {coverage[method]:.3f}"
            for coverage in EXACT_COVERAGE.values()
            for label, method in [("Wald", "wald"), ("Likelihood ratio", "likelihood_ratio")]
        ),
        f"11 {stats.poisson.pmf(11, 18):.3f} {format_interval(R_VALUES['total_of_11'], 2)} hit",
        *(f"with an average width of {width:.2f}" for width in R_VALUES["frog_widths"]),
        *(f"quasi-Poisson, {plot_count} plots: 0.95" for plot_count in (6, 24, 96)),
        "{:.3f} for the Wald interval and {:.3f}".format(*R_VALUES["poor_habitat"]),
        "24 plots: Wald {:.3f} Likelihood ratio {:.3f}".format(*R_VALUES["clumped_24"]),
        f"Wald (glm) {GLM_COVERAGE['clumped_24']:.3f} 96 plots",
        f"Wald (glm): {GLM_COVERAGE['pikas']:.3f}",
        f"Wald (glm): {GLM_COVERAGE['frogs']:.3f}",
        f"interval covers {GLM_COVERAGE['poor_habitat']:.3f}, and its",
        f"interval covers {GLM_COVERAGE['rare_frogs']:.3f}, largely",
        f"We use the {R_VALUES['station_count']} stations",
        "Coverage is {:.3f} and {:.3f}".format(*R_VALUES["rare_frogs"]),
        f"gets there at {R_VALUES['plots_first_and_last'][0]} plots",
        f"as late as {R_VALUES['plots_first_and_last'][1]}",
        f"The interval is {format_interval(R_VALUES['seeds_binomial'], 3)}",
    ],
    "profiles": [
        f"= {TADPOLES['a']:.4f} and",
        f"= {TADPOLES['h']:.4f}.",
        f"slice: {format_interval(TADPOLES['slice_a'], 3)} "
        f"profile: {format_interval(TADPOLES['profile_a'], 3)}",
        "SEs {:.4f} and {:.4f}, correlation {:.2f}".format(
            *TADPOLES["se"], TADPOLES["correlation"]
        ),
        f"is {LECTURE['cutoff_2df']:.2f}.",
        f"gives {format_interval(TADPOLES['profile_h'], 4)}",
        f"would have claimed {format_interval(BINOMIAL_CEILING_INTERVAL, 1)}",
        f"{format_interval(R_VALUES['ceiling_betabinomial'], 0)} tadpoles",
        f"up to {R_VALUES['most_eaten']:.0%} of a tank",
        format_interval(R_VALUES["seeds_betabinomial"], 3),
        f"widens to {format_interval(R_VALUES['tadpoles_betabinomial'], 3)}",
    ],
    "logistic": [
        f"log 3, or {LECTURE['logistic']['logit_0.75']:.4f}",
        f"or {100 * LECTURE['logistic']['half_way']:.0f} m",
        f"= {LECTURE['logistic']['odds_per_100m']:.2f}, wherever",
        f"its square, {LECTURE['logistic']['odds_per_200m']:.2f}",
        f"profile interval {format_interval(R_VALUES['half_way'], 1)}",
        f"at about {R_VALUES['surest_density']:.0f} settlers",
        f"dispersion: {R_VALUES['reef_dispersion']:.2f}",
        f"slope: {R_VALUES['separated_slope']:.2f} to infinity",
        f"rises by {math.tanh(0.2):.3f}",
        f"The profile interval is {format_interval(R_VALUES['at_fifty'], 3)}",
        f"odds of death by {R_VALUES['size_odds_ratio']:.2f}",
    ],
    "bayes": [
        "3, 16 and 27, each over 256",
        "46/256",
        *(
            f"{grid['tallest_bar']:.3f} {grid['bar_over_spacing']:.2f}"
            for grid in LECTURE["nests"]["grids"][:3]
        ),
        f"limiting curve: {LECTURE['nests']['beta_4_2_peak']:.2f}",
        f"holds only {LECTURE['nests']['grids'][3]['tallest_bar']:.3f}",
        f"three hypotheses give {4 * 46 / 256 / 3:.2f}, and a flat",
        f"over all values gives {1 / 5:.2f}",
        f"its probability is {27 / 46:.3f}",
        f"{1.8 / 9.3:.3f}, {4.8 / 9.3:.3f} and {2.7 / 9.3:.3f}",
        f"is {stats.beta.cdf(0.05, 2, 90):.3f}",
    ],
    "priors": [
        *(f"mean by {method}: 0.6000" for method in ("grid", "quadrature", "conjugacy")),
        f"Beta(1, 1) {format_posterior_means('flat_3_of_10')}",
        f"Beta(15, 5) {format_posterior_means('beta_15_5_3_of_10', 'beta_15_5_ten_ponds')}",
        f"Beta(150, 50) {format_posterior_means('beta_150_50_3_of_10', 'beta_150_50_ten_ponds')}",
        f"mean of {31 / 42:.3f}",
        f"down to {151 / 242:.3f}",
        f"risen to {421 / 602:.3f}",
        "10 for one pond, and 100 for ten",
        f"posterior mean of {(7.5 + 3) / (10 + 10):.3f}",
        "160 visits for the first, and 1,600",
        f"Her posterior mean is {R_VALUES['boxed_mean']:.3f}",
        f"pull it to {R_VALUES['seeds_borrowed']:.3f}",
        f"mean {7.8 / 18:.3f}, 95% interval "
        + format_interval(stats.beta.interval(0.95, 4.8 + 3, 3.2 + 7), 3),
    ],
    "summaries": [
        "Mode {mode:.1f} Median {median:.1f} Mean {mean:.1f}".format(**LECTURE["lognormal_4_1"]),
        "mode {mode:.3f}, median {median:.3f}, mean {mean:.3f}".format(**FLAT_PRIOR),
        f"credible interval is {format_interval(FLAT_PRIOR['equal_tailed'], 3)}",
        f"{format_interval(FLAT_PRIOR['highest_density'], 3)}, leaving",
        f"with probability {stats.norm.cdf(0.5):.2f}",
        f"100 visits: Wald {format_interval(stats.norm.interval(0.95, 0.3, 0.0021**0.5), 2)}, "
        f"credible {format_interval(stats.beta.interval(0.95, 31, 71), 2)}",
        f"0.000 to {1 - 0.05 ** (1 / 11):.3f}",
        f"greater risk is {R_VALUES['larger_at_more_risk']:.3f}",
    ],
    "myxomatosis": [
        f"{MYXOMATOSIS['likelihood_at_40_0.15']:.1e}",
        f"shape {MYXOMATOSIS['shape']:.1f} and scale {MYXOMATOSIS['scale']:.4f}",
        f"{LECTURE_GRID['hpd_95_cells']:,} cells",
        f"is at {LECTURE_GRID['shape_mean']:.2f} and {LECTURE_GRID['scale_mean']:.4f}",
        f"{format_interval(LECTURE_GRID['shape_equal_tailed_to_nearest_cell'], 1)} for shape",
        f"for shape was {format_interval(MYXOMATOSIS['profile_shape'], 1)}",
        f"cut off {WIDE_GRID['mass_outside_lecture_grid']:.1%}",
        "from {1} to {3}".format(
            *(
                x
                for grid in (WIDE_GRID, LECTURE_GRID)
                for x in grid["scale_equal_tailed_to_nearest_cell"]
            )
        ),
        f"moves from {R_VALUES['flat_on_scale_shape']:.1f} to {R_VALUES['flat_on_rate_shape']:.1f}",
        "of the posterior, above scale = 0.3. Widen it or",
        f"mean shape falls to {R_VALUES['informed_shape']:.1f}",
        f"mean shape is {R_VALUES['grade_5_shape']:.1f}",
        f"implies a mean titer of {70 * 0.2:g}",
    ],
    "your-data": [
        "was {:.3f} ({:.3f} to {:.3f})".format(*R_VALUES["adelie_dimorphism"]),
        "showed no lack of fit",
    ],
}


@pytest.mark.parametrize("name", EXPECTED_PHRASES)
def test_page_contains_reference_values(site, name):
    assert find_missing_phrases(site, name, EXPECTED_PHRASES[name]) == []


@pytest.mark.parametrize("name", LESSONS)
def test_lesson_has_required_sections_and_is_within_word_limit(site, name):
    article = load_article(site, name)
    assert len(article.select(".exercise")) >= 3
    collapsed_answers = article.select(":is(.exercise, .question) + details:not([open])")
    assert len(collapsed_answers) == len(article.select(".exercise, .question"))
    assert len(article.select("[data-check]")) >= 2
    assert article.select(".goals") and article.select("#what-to-remember")
    assert article.select("#in-a-paper .question")
    assert r"\sim" in article.get_text()  # the model, written as y ~ distribution
    assert len(article.select("figure figcaption")) == len(article.select(".drawing-light")) > 0
    for element in article.select("#exercises, details, .explorer"):
        element.extract()
    assert len(article.get_text().split()) < MAX_LESSON_WORDS


@pytest.mark.parametrize("name", LESSONS)
def test_visible_code_uses_only_basic_syntax(site, name):
    article = load_article(site, name)
    for hidden_cell in article.select(".tag_hide-input"):
        hidden_cell.extract()
    cells = [cell.get_text() for cell in article.select(".cell_input pre")]
    assert cells
    assert [code for code in cells if not uses_only_basic_syntax(code)] == []


def uses_only_basic_syntax(code):
    """Return False for star-unpacking, a nested comprehension or a decorator without a comment."""
    comprehension_types = ast.ListComp | ast.DictComp | ast.SetComp | ast.GeneratorExp
    for node in ast.walk(ast.parse(code)):
        loop_count = sum(isinstance(child, ast.comprehension) for child in ast.walk(node))
        if isinstance(node, ast.Starred) or (
            isinstance(node, comprehension_types) and loop_count > 1
        ):
            return False
    return all("#" in line for line in code.splitlines() if line.startswith("@"))


def test_lessons_are_the_numbered_chapters_and_the_refresher():
    """LESSONS lists the pages with exercises. A chapter without any would skip the lesson tests."""
    toc = yaml.safe_load((ROOT / "_toc.yml").read_text())
    numbered_chapters = [
        chapter["file"].removeprefix("book/")
        for part in toc["parts"]
        if part.get("numbered")
        for chapter in part["chapters"]
    ]
    assert sorted([*numbered_chapters, "likelihood"]) == LESSONS
