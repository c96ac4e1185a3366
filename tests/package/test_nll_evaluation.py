"""NLL evaluation: exception propagation, progress output, evaluation limits and pandas sums."""

import math

import numpy as np
import pandas as pd
import pytest
from pytest import approx
from scipy import special, stats

import ecolik
from ecolik.core import progress
from ecolik.likelihood import objective
from support.reference_problems import PROBLEMS

PRIOR = stats.uniform(-5, 15)
METHODS = {
    "fit": lambda nll: ecolik.fit(nll, {"rate": 1}),
    "grid": lambda nll: ecolik.grid_posterior(nll, {"rate": np.linspace(-5, 10, 301)}),
    "quadrature": lambda nll: ecolik.quadrature(nll, PRIOR),
    "sample": lambda nll: ecolik.sample(nll, {"rate": PRIOR}, seed=1),
}


def pika_nll(rate):
    return 6 * rate - 18 * np.log(rate)


@pytest.mark.parametrize("successful_call_count", [0, 5, 12])
@pytest.mark.parametrize("method", METHODS)
def test_nll_exception_propagates_with_parameter_note(method, successful_call_count):
    user_error = ValueError("user error")
    evaluated_rates = []

    def nll(rate):
        evaluated_rates.append(rate)
        if len(evaluated_rates) > successful_call_count:
            raise user_error
        return pika_nll(rate)

    with pytest.raises(ValueError) as exc_info:
        METHODS[method](nll)
    assert exc_info.value is user_error
    assert user_error.args == ("user error",)
    assert user_error.__notes__ == [f"The NLL was called with rate = {evaluated_rates[-1]:g}."]


@pytest.mark.parametrize(("delay_seconds", "expects_progress"), [(0, True), (1e6, False)])
@pytest.mark.parametrize("method", ["fit", "grid", "sample"])
def test_progress_prints_only_after_delay(
    monkeypatch, capsys, method, delay_seconds, expects_progress
):
    monkeypatch.setattr(progress, "INITIAL_DELAY_SECONDS", delay_seconds)
    METHODS[method](pika_nll)
    captured = capsys.readouterr()
    assert captured.out == ""
    assert (captured.err.startswith("\r") and captured.err.endswith("\n")) == expects_progress


def test_fit_raises_at_evaluation_limit(monkeypatch):
    monkeypatch.setattr(objective, "MAX_EVALUATIONS_PER_PARAMETER", 20)
    with pytest.raises(ecolik.FitError, match=r"not converged after 1\d\d evaluations"):
        ecolik.fit(*PROBLEMS["young_fish_vonbert"])


def test_nonconvergent_fit_terminates():
    call_count = 0

    def unbounded_nll(x, y):
        nonlocal call_count
        call_count += 1
        assert call_count < 130_000
        return 1e4 * (y - math.sin(x)) ** 2 - math.asinh(x)

    with pytest.raises(ecolik.FitError, match="not converged|No finite best fit"):
        ecolik.fit(unbounded_nll, {"x": 1, "y": 0})


@pytest.mark.parametrize("sum_terms", [pd.Series.sum, np.sum])
def test_fit_excludes_points_where_pandas_skips_nan(sum_terms):
    background = pd.Series([0.0, 2, 3])
    counts = pd.Series([0, 2, 4])

    def nll(rate):
        return sum_terms(background + rate - counts * np.log(background + rate))

    # The NLL increases from rate = 0, and its first term is NaN for rate < 0.
    assert ecolik.fit(nll, {"rate": 1}).interval("rate").low == approx(0, abs=1e-4)


def test_grid_excludes_points_where_pandas_skips_nan():
    counts = pd.Series([2, 5, 3, 0, 4, 4])
    posterior = METHODS["grid"](lambda rate: (rate - counts * np.log(rate)).sum())
    expected = stats.gamma(19, scale=1 / 6).interval(0.95)
    assert posterior.interval("rate") == approx(expected, rel=1e-3)


def test_infeasible_start_with_pandas_sum_raises():
    counts = pd.Series([2, 5, 3])
    with pytest.raises(ValueError, match="pandas"):
        ecolik.fit(lambda rate: (rate - special.xlogy(counts, rate)).sum(), {"rate": -1})


def test_infeasible_start_is_not_reported_as_missing_data():
    times = pd.Series([2.1, 13.5, 14.4, 15.2, 16.9, 19.3])
    with pytest.raises(ValueError, match="nan or inf at the start"):
        ecolik.fit(lambda t: ((times - t) / 3 - 2 * np.log(times - t)).sum(), {"t": 5})
