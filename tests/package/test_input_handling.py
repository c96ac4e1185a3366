"""Common input forms and mistakes: missing values, vectorization, element labels and tables."""

import io
import sys

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pytest import approx
from scipy import special, stats

import ecolik
from support.reference_problems import poisson_nll

RNG = np.random.default_rng(1)
DEPTH = RNG.uniform(0, 3, 40)
COUNTS = RNG.poisson(np.exp(0.3 + 0.5 * DEPTH))
DESIGN = sm.add_constant(DEPTH)
GLM_FIT = sm.GLM(COUNTS, DESIGN, sm.families.Poisson()).fit()
DEPTH_WITH_NAN = pd.Series(np.where(np.arange(40) < 5, np.nan, DEPTH))


def regression_nll(b):
    return -stats.poisson.logpmf(COUNTS, np.exp(b @ DESIGN.T)).sum(axis=-1)


@pytest.mark.parametrize(
    "nll",
    [
        lambda b: ((COUNTS - b * DEPTH_WITH_NAN) ** 2).sum(),
        lambda b: np.sum((COUNTS - b * DEPTH_WITH_NAN) ** 2),
        lambda b: np.nansum((COUNTS - b * DEPTH_WITH_NAN.to_numpy()) ** 2),
        lambda b: ((COUNTS - b * DEPTH_WITH_NAN) ** 2).groupby(COUNTS).sum().to_numpy().sum(),
        lambda b: ((pd.Series(COUNTS, range(3, 43)) - b * pd.Series(DEPTH)) ** 2).sum(),
    ],
    ids=["pandas", "np.sum", "np.nansum", "groupby", "other row labels"],
)
@pytest.mark.parametrize(
    "method",
    [
        lambda nll: ecolik.fit(nll, {"b": 1}),
        lambda nll: ecolik.grid_posterior(nll, {"b": np.linspace(0, 5, 200)}),
        lambda nll: ecolik.sample(nll, {"b": stats.norm()}, seed=1),
    ],
    ids=["fit", "grid", "sample"],
)
def test_sum_that_skips_nan_rows_raises(nll, method):
    with pytest.raises(ValueError, match=r"skipped \d+ nan.*drop those rows"):
        method(nll)


def test_explicitly_masked_nan_rows_are_accepted():
    x = DEPTH_WITH_NAN.to_numpy()
    fit = ecolik.fit(lambda m: np.where(np.isnan(x), 0, (x - m) ** 2).sum(), {"m": 0})
    assert fit.estimate["m"] == approx(DEPTH[5:].mean())


def test_existing_trace_function_receives_every_nll_call():
    evaluated_values = []
    traced_code = []
    column = pd.Series(DEPTH)

    def nll(m):
        evaluated_values.append(m)
        return ((column - m) ** 2).sum()

    original_trace = sys.gettrace()
    sys.settrace(lambda frame, *_: traced_code.append(frame.f_code))
    try:
        ecolik.fit(nll, {"m": 0})
    finally:
        sys.settrace(original_trace)
    assert traced_code.count(nll.__code__) == len(evaluated_values)


def row_dependent_nll(a, b):
    weights = np.exp(b * DEPTH)
    return -stats.poisson.logpmf(COUNTS, a * weights / weights.mean()).sum(axis=-1)


def test_vectorized_nll_with_dependent_rows_raises():
    grid = {"b": np.linspace(-1, 2, 30), "a": np.linspace(1, 8, 5000)}
    with pytest.raises(ValueError, match="vectorized.*depends on the other rows"):
        ecolik.grid_posterior(row_dependent_nll, grid, vectorized=True)
    prior = {"a": stats.expon(scale=9), "b": stats.norm()}
    with pytest.raises(ValueError, match="vectorized.*depends on the other rows"):
        ecolik.sample(row_dependent_nll, prior, seed=1, vectorized=True)


@pytest.mark.parametrize("compute_predictor", [lambda b: DESIGN @ b, lambda b: b[0] + b[1] * DEPTH])
def test_shape_error_mentions_vectorized(compute_predictor):
    prior = {"b": stats.norm([0, 0])}
    with pytest.raises(ValueError, match="vectorized=True"):
        ecolik.sample(
            lambda b: poisson_nll(COUNTS, np.exp(compute_predictor(b))),
            prior,
            seed=1,
            vectorized=True,
        )


@pytest.mark.parametrize("seed", [1, 2])
def test_sample_covers_tail_where_likelihood_is_flat(seed):
    detections = np.arange(5)
    site_counts = np.array([15, 10, 8, 7, 0])
    prior = stats.norm(0, 10)

    def nll(a, b):
        psi = special.expit(a)
        p = special.expit(b)
        occupied_term = psi * p**detections * (1 - p) ** (4 - detections)
        likelihood = occupied_term + (1 - psi) * (detections == 0)
        return -(site_counts * np.log(likelihood)).sum(axis=-1)

    a = np.linspace(-5, 60, 2000)
    b = np.linspace(-3, 2, 100)
    log_prior = prior.logpdf(a)[:, None] + prior.logpdf(b)
    mass = special.softmax(log_prior - nll(a[:, None, None], b[:, None])).sum(axis=1)
    posterior = ecolik.sample(nll, {"a": prior, "b": prior}, seed=seed, vectorized=True)
    assert mass[a > posterior.interval("a").high].sum() == approx(0.025, abs=0.015)


def test_sample_rejects_too_many_parameters_before_evaluation():
    with pytest.raises(ecolik.FitError, match="too many parameters.*100"):
        ecolik.sample(lambda b: 1 / 0, {"b": stats.norm(np.zeros(100))}, seed=1)


@pytest.mark.parametrize("method", ["profile", "wald"])
@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda b: round(np.exp(b @ [1, 2])), "steps"),
        (lambda b: stats.poisson.ppf(0.9, np.exp(DESIGN @ b)), "steps"),
        (lambda b: RNG.normal(b[0]), "random numbers"),
    ],
)
def test_discontinuous_or_random_derived_quantity_raises(function, message, method):
    with pytest.raises(ValueError, match=message):
        ecolik.fit(regression_nll, {"b": [0, 0]}).interval(function, method=method)


def test_element_label_is_accepted_as_parameter_name():
    start = {"b": pd.Series(0.0, ["intercept", "depth"])}
    fit = ecolik.fit(regression_nll, start, {"b[depth]": (0, None)})
    assert fit.table()["parameter"] == ["b[intercept]", "b[depth]"]
    assert fit.estimate["b[depth]"] == approx(GLM_FIT.params[1], rel=1e-4)
    assert fit.se["b[depth]"] == approx(GLM_FIT.bse[1], rel=1e-4)
    assert fit.interval("b[depth]", method="wald") == approx(GLM_FIT.conf_int()[1], rel=1e-4)
    assert fit.slice("b[depth]", [0.4]).path["b[depth]"] == approx([0.4])
    assert list(fit.estimate) == ["b"]

    prior = {"b": stats.norm([0, 0], 100)}
    posterior = ecolik.sample(regression_nll, prior, seed=1, start={"b[1]": 0.5}, vectorized=True)
    assert posterior.interval("b[1]") == approx(GLM_FIT.conf_int()[1], abs=0.2 * GLM_FIT.bse[1])
    assert posterior.mean["b[1]"] == approx(posterior.draws["b[1]"].mean())


def test_fixed_vector_element_matches_glm_offset():
    fit = ecolik.fit(regression_nll, {"b": np.zeros(2)}, {"b": (-9, 9)}, fixed={"b[1]": 0.5})
    offset_fit = sm.GLM(COUNTS, np.ones(40), sm.families.Poisson(), offset=0.5 * DEPTH).fit()
    assert [fit.aic, *fit.estimate["b"]] == approx(
        [offset_fit.aic, *offset_fit.params, 0.5], rel=1e-5
    )
    assert fit.se["b"] == approx([*offset_fit.bse, 0], rel=1e-4)
    assert fit.interval("b[1]") == (0.5, 0.5)
    assert "Fixed: b[1] = 0.5" in repr(fit)
    with pytest.raises(ValueError, match=r"Did you mean 'b\[\d\]'"):
        ecolik.fit(regression_nll, {"b": np.zeros(2)}, fixed={"b[2]": 0.5})


@pytest.mark.parametrize(
    "bounds", [[(None, None), (0, 0.4)], ((-9, None), (0, 0.4)), ([-9, 0], [9, 0.4])]
)
def test_per_element_bounds_are_applied(bounds):
    fit = ecolik.fit(regression_nll, {"b": [0.1, 0.1]}, {"b": bounds})
    expected_intercept = np.log(COUNTS.sum() / np.exp(0.4 * DEPTH).sum())
    assert fit.estimate["b"] == approx([expected_intercept, 0.4], rel=1e-4)


def test_ambiguous_bounds_raise():
    with pytest.raises(ValueError, match=r"could be \(lows, highs\)"):
        ecolik.fit(regression_nll, {"b": [0.5, 2.5]}, {"b": [(0, 1), (2, 3)]})


def test_fixed_accepts_dataframe():
    def nll(a, b, table):
        return poisson_nll(table["count"], np.exp(a + b * table.depth))

    table = pd.DataFrame({"count": COUNTS, "depth": DEPTH, "site": "north"})
    fit = ecolik.fit(nll, {"a": 0, "b": 0}, fixed={"table": table})
    assert fit.aic == approx(GLM_FIT.aic)
    assert "Fixed: table = a DataFrame" in repr(fit)
    assert fit.profile("b", [GLM_FIT.params[1]]).rise == approx([0], abs=1e-6)


def test_quadrature_accepts_truncated_prior():
    def nll(rate):
        return 6 * rate - 18 * np.log(rate)

    expected = stats.gamma(19, scale=1 / 6).expect(lb=0, ub=3, conditional=True)
    prior = stats.truncate(stats.Uniform(a=-5, b=3), lb=0)
    assert ecolik.quadrature(nll, prior).mean == approx(expected, rel=1e-5)


TREES = pd.read_csv(io.StringIO("dbh,cones,notes,blank\n9,19,,\n7,,lost,\n8,40,,\n12,55,,\n"))


@pytest.mark.parametrize(
    "transform_table",
    [
        lambda table: table,
        lambda table: table.drop(columns="blank"),
        lambda table: table.iloc[1:2],
        lambda table: pd.concat([table, table.assign(cones=1)]),
        lambda table: pd.concat([table, table], keys=["a", "b"]),
        lambda table: table.iloc[[2, 1, 1, 2, 2]],
        lambda table: table.join(pd.Series([1, 2, 3], [0, 0, 2], name="visit")),
    ],
)
def test_numbers_accepts_filtered_joined_or_resampled_table(transform_table):
    table = transform_table(TREES.dropna(subset=["cones"]))
    assert list(ecolik.data.numbers(table, "cones")[0]) == list(table.cones)


def test_groups_preserves_categorical_order():
    table = pd.DataFrame({"size": pd.cut([12, 1, 7], [0, 5, 10, 15, 20])})
    labels, indices = ecolik.data.groups(table, "size")
    assert (labels, list(indices)) == (["(0, 5]", "(5, 10]", "(10, 15]"], [2, 0, 1])
