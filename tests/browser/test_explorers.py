"""Behaviour specific to each explorer. test_every_page.py runs the checks common to all."""

from urllib.parse import parse_qsl, urlsplit

import numpy as np
import pytest
from playwright.sync_api import expect
from pytest import approx

from ecolik import draw
from support.browsing import REVEAL_VEILS_JS, chromium_only, set_controls
from support.readouts import READ_STATE_JS, assert_readouts_match_reference, extract_number_strings


def get_readouts_at(explorer, settings):
    """Set the controls to `settings`, and return the numbers in the readouts."""
    set_controls(explorer, settings)
    return [
        float(text) for text in extract_number_strings(explorer.evaluate(READ_STATE_JS)["readouts"])
    ]


def test_intervals_explorer_shows_negative_and_undefined_wald_intervals(visit):
    explorer = visit("curvature").locator("[data-explorer=intervals]")
    explorer.page.evaluate(REVEAL_VEILS_JS)
    explorer.get_by_role("button", name="Chytrid").click()
    zero_line, wald_bar = (
        explorer.locator(f".explorer-panels .{css_class}").last for css_class in ("thin", "thick")
    )
    assert wald_bar.evaluate("e => e.getBBox().x") < zero_line.evaluate("e => e.getBBox().x")
    explorer.get_by_label("Frogs tested").press("End")
    assert explorer.evaluate(READ_STATE_JS)["settings"] == ["Binomial", "1000", "100 of 1000"]
    explorer.get_by_role("slider", name="Positive").press("Home")
    expect(explorer).to_contain_text("The Wald (Hessian) interval does not exist")


@chromium_only
@pytest.mark.parametrize(
    ("name", "max_trials", "settings"),
    [
        ("curvature", 30, ["Binomial", "{n}", "{k} of {n}"]),
        ("bayes", 20, ["{n}", "{k}"]),
        ("priors", 30, ["{n}", "{k}", "0.5", "2"]),
        ("priors", 30, ["{n}", "{k}", "0.25", "10"]),
        ("priors", 30, ["{n}", "{k}", "0.75", "20"]),
        ("priors", 30, ["{n}", "{k}", "0.75", "200"]),
    ],
)
def test_controls_accept_arbitrary_small_counts(visit, name, max_trials, settings):
    explorer = visit(name).locator("[data-explorer]").first
    for k, n in [(0, 1), (1, 1), (11, 13), (7, max_trials - 5), (max_trials - 1, max_trials)]:
        set_controls(explorer, [setting.format(k=k, n=n) for setting in settings])
        assert_readouts_match_reference(explorer.evaluate(READ_STATE_JS))


@chromium_only
def test_posterior_mean_is_midpoint_when_prior_and_data_have_equal_weight(visit):
    explorer = visit("priors").locator("[data-explorer=prior]")
    for k, n in [(3, 10), (30, 100)]:
        _, _, mean, *_ = get_readouts_at(explorer, [str(n), str(k), "0.75", str(n)])
        assert mean == (0.75 + 0.3) / 2


@chromium_only
def test_coverage_explorer_matches_lesson_claims(visit):
    explorer = visit("coverage").locator("[data-explorer=coverage]")
    for button in explorer.get_by_role("button").all():
        button.click()
        preset = explorer.evaluate(READ_STATE_JS)["settings"][:-1]
        covered_counts, survey_counts, _, _, exact_coverage = np.transpose(
            [get_readouts_at(explorer, [*preset, batch]) for batch in "12345"]
        )
        z_scores = abs(covered_counts - survey_counts * exact_coverage) / np.sqrt(
            survey_counts * exact_coverage * (1 - exact_coverage)
        )
        assert z_scores[0] < 1 and z_scores.max() < 2 and len(set(covered_counts)) > 2

    low_rate_coverage = [
        get_readouts_at(explorer, ["Poisson", "Wald", "0.5", n, "1"])[-1] for n in ("6", "96")
    ]
    clumped_coverage = [
        get_readouts_at(explorer, ["Clumped", "Wald", "3", n, "1"])[-1] for n in ("24", "96")
    ]
    assert (
        low_rate_coverage[0] < 0.85 and low_rate_coverage[1] > 0.93 and max(clumped_coverage) < 0.8
    )


# Maps a lesson to the control settings that its explorer's prompt asks for, and a predicate for the
# lesson's claim. The predicate takes an array with one row of readouts for each list of settings.
PROMPT_CASES = {
    "likelihood": (
        [["1.50"], ["2.90"], ["3.00"], ["3.10"], ["7.00"]],
        lambda rows: rows[:, -1].argmin() == 2 and list(rows[[0, -1], :6].argmax(axis=1)) == [1, 3],
    ),
    "curvature": (
        [["Binomial", "20", "2 of 20"], ["Binomial", "200", "20 of 200"]],
        lambda rows: rows[0, 4] < 0 and max(abs(rows[1, 2:4] - rows[1, 4:])) < 0.01,
    ),
    "profiles": (
        [["0.526"], ["0.608"], ["0.682"]],
        lambda rows: all(np.diff(rows[:, 0]) > 0) and rows[1, 2] == approx(rows[2, 1], abs=0.05),
    ),
    "logistic": (
        [["−2", "0.8", distance] for distance in "345"],
        lambda rows: (
            np.diff(rows[:, 0]) == approx(0.8)
            and rows[1:, 1] / rows[:-1, 1] == approx(rows[0, -1], abs=0.02)
            and np.ptp(np.diff(rows[:, 3])) > 0.02
        ),
    ),
    "bayes": (
        [["4", "3", hypotheses] for hypotheses in ("3", "11", "201")],
        lambda rows: (np.diff(rows[:, :2], axis=0) < 0).all() and rows[2, 2] == rows[2, 3],
    ),
    "predictions": (
        [["100"]],
        lambda rows: rows[0, 1] / rows[0, 0] < 2 and rows[0, 2] < 40 and rows[0, 3] > 0,
    ),
    "comparison": (
        [[curve, day] for day in ("9", "30") for curve in ("power", "saturating")],
        lambda rows: np.ptp(rows[:2, 2]) < 0.3 and np.ptp(rows[2:, 2]) > 2,
    ),
    "mcmc": (
        [[size, "2000"] for size in ("0.01", "0.5", "10")],
        lambda rows: (
            rows[0, 0] > 90
            and 10 < rows[1, 0] < 50
            and rows[2, 0] < 1
            and rows[1, 1] > 3 * max(rows[0, 1], rows[2, 1])
        ),
    ),
    "groups": (
        [["Big, predators", sd] for sd in ("0.2", "0.45", "0.8", "1")],
        lambda rows: (
            list(rows[:, 2] < 1.92) == [False, True, True, False] and rows[1, 1] < 0 < rows[2, 1]
        ),
    ),
    "identifiability": (
        [["1", "201"], ["1", "2000"], ["2", "201"]],
        lambda rows: rows[0, 2] == rows[1, 2] == 1 and rows[2, 2] < 0.6,
    ),
}


@chromium_only
@pytest.mark.parametrize("name", PROMPT_CASES)
def test_prompted_settings_give_readouts_described_in_lesson(visit, name):
    states, matches_lesson_text = PROMPT_CASES[name]
    explorer = visit(name).locator("[data-explorer]")
    rows = np.array([get_readouts_at(explorer, settings) for settings in states])
    assert matches_lesson_text(rows), rows


@chromium_only
def test_residual_checks_detect_misfit_in_large_samples_and_often_miss_it_in_small(visit):
    explorer = visit("simulation").locator("[data-explorer]")

    def get_failed_checks(scenario, quadrat_count, seed):
        set_controls(explorer, [scenario, quadrat_count, seed])
        return explorer.locator("output").last.text_content()

    expected_checks = {
        "Nothing": "none",
        "A hump": "pattern",
        "Clumping": "variance",
        "Extra zeros": "zeros",
    }
    seeds = "123"
    for scenario, check in expected_checks.items():
        for seed in seeds:
            assert check in get_failed_checks(scenario, "80", seed)
    misspecified = list(expected_checks)[1:]
    results = [
        get_failed_checks(scenario, "8", seed) for scenario in misspecified for seed in seeds
    ]
    assert results.count("none") >= 4


@chromium_only
def test_dependent_control_change_is_announced(visit):
    explorer = visit("priors").locator("[data-explorer]")
    notice = explorer.locator(".explorer-moved")
    set_controls(explorer, ["10", "4", "0.25", "100"])
    explorer.get_by_role("button", name="Ten ponds").click()
    assert explorer.evaluate(READ_STATE_JS)["settings"] == ["100", "30", "0.25", "100"]
    expect(notice).to_be_empty()
    explorer.get_by_label("Visits").press("Home")
    expect(notice).to_have_text("Heard on is now 1.")
    expect(explorer.locator(".moved")).to_contain_text("Heard on")


@chromium_only
def test_teaching_page_links_set_explorer_state(visit):
    page = visit("teaching")
    urls = page.locator("article a[href*='-explorer']").evaluate_all("all => all.map(a => a.href)")
    assert len(urls) > 5
    for url in urls:
        page.goto(url)
        explorer = page.locator(f"#{urlsplit(url).fragment}")
        expect(explorer.locator(".explorer-controls")).to_be_in_viewport()
        state = explorer.evaluate("root => root.state")
        for key, value in parse_qsl(urlsplit(url).query):
            assert str(state[key.partition(".")[2]]) == value


@chromium_only
@pytest.mark.parametrize(
    ("name", "settings", "mark_selector", "dimension"),
    [
        ("curvature", ["Binomial", "200", "20 of 200"], ".thick", "width"),
        ("curvature", ["Binomial", "1000", "500 of 1000"], ".thick", "width"),
        ("coverage", ["Poisson", "Wald", "0.25", "96"], ".thin", "height"),
        ("coverage", ["Clumped", "Likelihood ratio", "4", "4"], ".thin", "height"),
        ("bayes", ["4", "3", "101", "Probability"], ".fill", "height"),
    ],
)
def test_axis_rescales_to_state_with_animation(visit, name, settings, mark_selector, dimension):
    explorer = visit(name).locator("[data-explorer]").first
    assert explorer.evaluate("root => root.getAnimations({ subtree: true }).length") == 0
    animation_names = set_controls(explorer, settings)
    assert "explorer-tag" in animation_names

    chart = explorer.locator(".explorer-panels svg")
    mark_size = chart.locator(mark_selector).first.evaluate(f"path => path.getBBox().{dimension}")
    assert 0.3 < mark_size / chart.evaluate(f"svg => svg.viewBox.baseVal.{dimension}") < 1


def test_mark_color_follows_each_host_theme_attribute(visit):
    def format_css_rgb(color):
        return f"rgb{tuple(bytes.fromhex(color[1:]))}"

    page = visit("logistic", theme="light")
    dot = page.locator(".explorer-panels .dots").first
    for element, attribute, dark_value in [
        ("html", "data-theme", "dark"),  # the book
        ("html", "theme", "dark"),  # Colab
        ("body", "class", "vscode-dark"),
        ("body", "data-jp-theme-light", "false"),  # JupyterLab
    ]:
        for value, expected_color in [(dark_value, draw.ON_DARK[draw.INK]), ("light", draw.INK)]:
            page.locator(element).evaluate(
                "(e, pair) => e.setAttribute(...pair)", [attribute, value]
            )
            expect(dot).to_have_css("stroke", format_css_rgb(expected_color))


@chromium_only
@pytest.mark.parametrize(
    ("name", "settings", "preset", "kept_setting"),
    [
        ("simulation", ["Clumping", "8"], "Large survey", "Clumping"),
        ("comparison", ["Ricker"], "Day 30", "Ricker"),
        ("mcmc", ["10", "2000"], "About right", "2000"),
    ],
)
def test_preset_keeps_the_setting_under_comparison(visit, name, settings, preset, kept_setting):
    explorer = visit(name).locator("[data-explorer]")
    set_controls(explorer, settings)
    explorer.get_by_role("button", name=preset).click()
    assert kept_setting in explorer.evaluate(READ_STATE_JS)["settings"]


def test_url_value_that_is_not_a_stop_is_announced(visit):
    page = visit("identifiability")
    page.goto(f"{page.url}?ridge.quadrats=600&ridge.visits=2")
    message = page.locator(".explorer-moved.visible")
    expect(message).to_have_text("Quadrats has no stop at 600, so it moved to 500.")
