"""Intervals and tests of linear contrasts, by the robust method or by likelihood ratio."""

import contextlib
import math
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ecolik.core.intervals import Interval
from ecolik.core.typing import Array, Function
from ecolik.likelihood.compare import likelihood_ratio_test
from ecolik.likelihood.fit import fit as fit_model
from ecolik.likelihood.result import Fit
from ecolik.likelihood.sandwich import NotReplicatedError
from ecolik.model.model import Model

ROBUST = "robust"
PROFILE = "profile"


class ContrastTest(NamedTuple):
    """A robust Wald test, or a likelihood ratio test, which also has a `deviance`."""

    f_statistic: float  # NaN if `denominator_df` is infinite
    df: int
    denominator_df: float
    p_value: float
    method: str
    deviance: float = math.nan


def make_linear_function(row: Array) -> Function:
    """Return ``b -> row @ b``. It skips zero weights, which give NaN against an infinity."""
    (indices,) = np.nonzero(row)
    return lambda b: b[indices] @ row[indices]


def compute_interval(fit: Fit, function: Function, method: str) -> tuple[Interval, str]:
    """Return an interval and its method, which is the profile if there is no robust variance."""
    if method == ROBUST:
        with contextlib.suppress(NotReplicatedError):
            return fit.interval(function, method=ROBUST), ROBUST
    return fit.interval(function), PROFILE


def run_contrast_test(
    fit: Fit, contrasts: Array, method: str, start: dict[str, Any], bounds: dict[str, Any]
) -> ContrastTest:
    """Test whether (q, p) `contrasts` of the coefficients are all zero.

    As with an interval, the likelihood ratio test stands in if there is no robust variance.
    """
    if method == ROBUST:
        with contextlib.suppress(NotReplicatedError):
            robust = fit.robust_test(lambda b: contrasts @ b)
            return ContrastTest(
                robust.f_statistic, robust.df, robust.denominator_df, robust.p_value, ROBUST
            )
    result = likelihood_ratio_test(_fit_under_null(fit, contrasts, start, bounds), fit)
    reference = result.reference
    f_statistic = math.nan
    if reference.stratum:
        f_statistic = reference.compute_f_statistic(result.deviance, result.df)
    return ContrastTest(
        f_statistic, result.df, reference.residual_df, result.p_value, PROFILE, result.deviance
    )


def _fit_under_null(
    fit: Fit, contrasts: Array, start: dict[str, Any], bounds: dict[str, Any]
) -> Fit:
    """Refit with ``contrasts @ b = 0``, by solving for q coefficients in terms of the others.

    The rest keep their meaning, so one that diverges still does so alone.
    """
    model = fit.model
    assert model, "a regression is always a Model"
    _, order = linalg.qr(contrasts, mode="r", pivoting=True)
    dependent, free = order[: len(contrasts)], np.sort(order[len(contrasts) :])
    expansion = np.eye(len(order))[free]
    expansion[:, dependent] = -np.linalg.solve(contrasts[:, dependent], contrasts[:, free]).T

    def distribution(b: Array, effect: Any = 0, **others: Any) -> Any:
        return model.function(b=b @ expansion, effect=effect, **others)

    restricted = Model(distribution, model.data, model.groups.codes if model.groups else None)
    return fit_model(restricted, start | {"b": start["b"][free]}, bounds, defer_profiles=True)
