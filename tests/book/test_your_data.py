"""The template, run with only its first cell changed."""

import json
import re
import subprocess

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import stats
from statsmodels.stats.multitest import multipletests

import ecolik
from support import ROOT
from support.template import TemplateRun, make_categorical

STUDIES = {
    "BOD": ("demand", "normal", {"Time": "linear"}, {}),
    "PlantGrowth": ("weight", "normal", make_categorical("group"), {}),
    "ToothGrowth": (
        "len",
        "normal",
        make_categorical("supp", "dose"),
        {"interaction": ["supp", "dose"]},
    ),
    "trees": ("Volume", "lognormal", {"Girth": "log", "Height": "log"}, {}),
    "Insurance": (
        "Claims",
        "Poisson",
        make_categorical("District", "Group", "Age"),
        {"effort": "Holders"},
    ),
    "Machines": ("score", "normal", make_categorical("Machine"), {"cluster": "Worker"}),
    "quine": ("Days", "negative binomial", make_categorical("Eth", "Sex", "Age", "Lrn"), {}),
    "cbpp": (
        "incidence",
        "binomial",
        make_categorical("period"),
        {"trials": "size", "cluster": "herd"},
    ),
    "Owls": (
        "SiblingNegotiation",
        "zero-inflated negative binomial",
        make_categorical("FoodTreatment"),
        {"effort": "BroodSize", "cluster": "Nest"},
    ),
    "swiss": ("farming", "beta", {"Education": "linear"}, {}),
}
INTERVAL_PATTERN = r"(-?[\d.]+) \((-?[\d.]+) to (-?[\d.]+)\)"


@pytest.fixture(scope="module")
def study_directory(rscript, tmp_path_factory):
    directory = tmp_path_factory.mktemp("studies")
    subprocess.run([rscript, ROOT / "tests/support/expected/studies.R"], cwd=directory, check=True)
    return directory


@pytest.fixture
def run_template(tmp_path, monkeypatch):
    """Return a function that runs the page up to its saved table, on a file or a dictionary."""
    monkeypatch.chdir(tmp_path)

    def run_template(data, *settings, **options):
        if isinstance(data, dict):
            pd.DataFrame(data).to_csv("study.csv", index=False)
            data = "study.csv"
        run = TemplateRun(data, *settings, **options).run_through("estimates.csv")
        (path,) = tmp_path.glob("*-estimates.csv")
        return run, pd.read_csv(path)

    yield run_template
    plt.close("all")


@pytest.mark.further
@pytest.mark.parametrize("name", STUDIES)
def test_real_study_matches_r(run_template, study_directory, name):
    *settings, options = STUDIES[name]
    run, saved = run_template(study_directory / f"{name}.csv", *settings, **options)
    study = json.loads((study_directory / "studies.json").read_text())[name]
    expected = np.array(study["effects"], ndmin=2)
    actual = saved[["estimate", "low", "high"]].to_numpy()[: len(expected)]
    assert actual[:, : expected.shape[1]] == approx(expected, abs=2e-3, rel=2e-3)
    quoted = np.array(re.findall(INTERVAL_PATTERN, run.printed), dtype=float)
    assert quoted[: len(actual)] == approx(actual, abs=np.ptp(actual) / 100)
    if study["p"]:
        assert f"P = {study['p']:.3f}" in run.printed or study["p"] < 0.001


def test_split_plot_names_its_model_and_is_not_called_failed(run_template):
    rng = np.random.default_rng(1)
    block, treatment = np.arange(72) // 12, np.arange(72) // 6 % 2
    y = rng.normal(rng.normal(0, 2, 6)[block] + rng.normal(0, 2, 12)[2 * block + treatment])
    data = {"y": y, "C": np.array(["dry", "wet"])[treatment], "block": block}
    options = {"cluster": "block", "axis_labels": {"C": "watering"}}
    run, saved = run_template(data, "y", "normal", make_categorical("C"), **options)
    differences = np.diff(y.reshape(6, 2, 6).mean(axis=2)).ravel()
    expected = sm.stats.DescrStatsW(differences)
    assert [saved.low[0], saved.high[0]] == approx(expected.tconfint_mean(), abs=2e-3)
    assert f"F(1, 5) = {expected.ttest_mean()[0] ** 2:.2f}" in run.printed
    assert "linear mixed model" in run.printed and "levels of watering" in run.printed
    assert "for which the robust intervals allow" in run.printed and "failed" not in run.printed


def test_table_has_every_pair_with_likelihood_ratio_and_holm_p_values(run_template):
    level = np.repeat(list("abcd"), 3)
    counts = np.array([2, 5, 3, 6, 9, 7, 1, 4, 4, 12, 8, 9])
    _, saved = run_template({"y": counts, "t": level}, "y", "Poisson", make_categorical("t"))
    totals = counts.reshape(4, 3).sum(axis=1)
    first, second = (totals[index] for index in np.triu_indices(4, 1))
    assert list(saved.estimate) == approx(second / first, rel=1e-4)
    expected = stats.power_divergence([first, second], lambda_="log-likelihood").pvalue
    assert list(saved.p) == approx(expected, rel=1e-3)
    assert list(saved.p_holm) == approx(multipletests(expected, method="holm")[1], rel=1e-3)


def test_quadratic_is_detected_and_its_peak_located(run_template):
    rng = np.random.default_rng(1)
    x = rng.uniform(200, 2000, 60)
    data = {"height (m)": x, "species": rng.poisson(np.exp(3 - ((x - 900) / 600) ** 2))}
    run, _ = run_template(data, "species", "Poisson", {"height (m)": "linear"})
    assert re.search(r"failed its check: .*a pattern along height \(m\)", run.printed)

    run, saved = run_template(data, "species", "Poisson", {"height (m)": "quadratic"})
    glm = sm.GLM(data["species"], np.vander(x, 3), sm.families.Poisson()).fit()
    assert saved.estimate[0] == approx(-glm.params[1] / (2 * glm.params[0]), rel=1e-4)
    assert "The peak along height (m) was" in run.printed and "failed" not in run.printed


def test_saturating_curve_has_no_peak(run_template):
    dose = np.repeat([0, 10, 20, 30, 40, 50], 4)
    data = {"dose": dose, "mass": np.random.default_rng(1).normal(dose / (40 + dose), 0.05)}
    run, _ = run_template(data, "mass", "normal", {"dose": "quadratic"})
    assert "peak" not in run.printed and "for 50 relative to 0" in run.printed


def test_labels_stay_text_and_effort_is_an_offset(run_template):
    name, labels = '=treat "x" + y', ["+N", "$P^$", "_control"]
    data = {name: np.repeat(labels, 2), "seeds": [9, 15, 4, 2, 5, 3], "hours": [1, 2, 1, 1, 3, 1]}
    run, saved = run_template(data, "seeds", "Poisson", {name: labels[::-1]}, effort="hours")
    assert list(saved.estimate) == approx([3 / 2, 8 / 2, 8 / 3], rel=1e-4)
    assert "for “+N” relative to “_control”" in run.printed
    assert saved.quantity.str.startswith("ratio of means").all()  # so it is never a formula
    run.run_through("figure.pdf")
    means = pd.read_csv("study-seeds-means.csv")
    assert list(means.estimate) == approx([2, 3, 8], rel=1e-4)


def test_level_of_zeros_gets_an_open_profile_interval(run_template):
    data = {"plot": ["bare"] * 3 + ["sown"] * 3, "seeds": [0, 0, 0, 2, 5, 3]}
    _, saved = run_template(data, "seeds", "Poisson", make_categorical("plot"))
    min_fraction = np.exp(-ecolik.cutoff() / 10)  # of the ten seeds, in the sown plots
    expected = [np.inf, min_fraction / (1 - min_fraction), np.inf]
    assert list(saved.loc[0, ["estimate", "low", "high"]]) == approx(expected, rel=1e-3)


def test_unreplicated_level_falls_back_to_profile_and_says_so(run_template):
    data = {"t": list("aaaabbbbc"), "y": [3, 1, 4, 1, 5, 9, 2, 6, 5]}
    run, saved = run_template(data, "y", "normal", make_categorical("t"))
    assert list(saved.method) == ["robust (HC2)", "profile likelihood", "profile likelihood"]
    assert "Results marked * have no robust standard error" in run.printed


def test_no_predictors_gives_t_interval(run_template):
    run, _ = run_template({"mass": [8.3, 10.3, 19, 16, 15.6, 19.8]}, "mass", "normal", {})
    assert "The mean was 14.8 (10.0 to 19.7)." in run.printed  # R's t.test


def test_large_numbers_have_no_exponent(run_template):
    data = {"x": np.arange(6) * 1e6, "y": np.array([8.3, 10.3, 19, 16, 15.6, 19.8]) * 1e6}
    run, _ = run_template(data, "y", "normal", {"x": "linear"})
    assert "each increase of 1,000,000 in x" in run.printed
    assert not re.search(r"\de[+-]\d", run.printed)


def test_figure_keeps_its_panels_with_long_labels_and_marks_adjustment(run_template):
    rng = np.random.default_rng(1)
    species = np.repeat([f"Penguin number {x} (Pygoscelis longinominis)" for x in range(3)], 10)
    data = {"y": rng.normal(size=30), "species": species, "x": rng.normal(size=30)}
    run, _ = run_template(data, "y", "normal", {"species": "categorical", "x": "linear"})
    figure = run.run_through("figure.pdf").namespace["figure"]
    for axes in figure.axes:
        assert min(axes.get_position().size * figure.get_size_inches()) > 2
        assert "adjusted" in axes.get_ylabel()
    means, points = figure.axes[0].lines
    assert means.zorder > points.zorder
