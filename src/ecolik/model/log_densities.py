"""Closed-form log densities of the common SciPy families.

SciPy broadcasts every argument to the full shape before it evaluates a density. Quadrature and
finite differences add large leading axes to the mean alone, so most of that work repeats. These
formulas leave each term in its own shape, and are several times as fast.
"""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special, stats

from ecolik.core.typing import Array

LOG_SQRT_TWO_PI = math.log(2 * math.pi) / 2


def _norm(y: Array, loc: Any = 0, scale: Any = 1) -> Array:
    return np.square((y - loc) / scale) * -0.5 - (np.log(scale) + LOG_SQRT_TWO_PI)


def _lognorm(y: Array, s: Any, *, scale: Any = 1) -> Array:
    return _norm(np.log(y), np.log(scale), s) - np.log(y)


def _gamma(y: Array, a: Any, *, scale: Any = 1) -> Array:
    ratio = y / scale
    return a * np.log(ratio) - ratio - (_log_gamma(a) + np.log(y))


def _beta(y: Array, a: Any, b: Any) -> Array:
    return (a - 1) * np.log(y) + (b - 1) * np.log1p(-y) - _log_beta(a, b)


def _poisson(y: Array, mu: Any) -> Array:
    return y * np.log(mu) - mu - _log_factorial(y)


def _nbinom(y: Array, n: Any, p: Any) -> Array:
    log_coefficient = -_log_beta(n, y + 1) - np.log(n + y) + _require_count(y)
    return _log_bernoulli_sequence(n, y, p) + log_coefficient


def _binom(y: Array, n: Any, p: Any) -> Array:
    return _log_bernoulli_sequence(y, n - y, p) + _log_choose(n, y)


def _bernoulli(y: Array, p: Any) -> Array:
    return _binom(y, 1, p)


def _betabinom(y: Array, n: Any, a: Any, b: Any) -> Array:
    return _log_beta(y + a, n - y + b) - _log_beta(a, b) + _log_choose(n, y)


def _log_bernoulli_sequence(successes: Any, failures: Any, p: Any) -> Array:
    return successes * np.log(p) + failures * np.log1p(-p)


def _log_gamma(x: Any) -> Array:
    return special.gammaln(np.where(x > 0, x, math.nan))


def _log_beta(a: Any, b: Any) -> Array:
    return special.betaln(np.where(a > 0, a, math.nan), np.where(b > 0, b, math.nan))


def _require_count(x: Any) -> Array:
    """Return 0 for a non-negative integer, and NaN for anything else."""
    return np.where((x >= 0) & (x == np.floor(x)), 0, math.nan)


def _log_factorial(x: Any) -> Array:
    return special.gammaln(x + 1) + _require_count(x)


def _log_choose(n: Any, k: Any) -> Array:
    return _log_factorial(n) - _log_factorial(k) - _log_factorial(n - k)


# Each formula has SciPy's argument names, and is not finite for any invalid argument.
FORMULAS: dict[type, Callable[..., Array]] = {
    type(stats.norm): _norm,
    type(stats.lognorm): _lognorm,
    type(stats.gamma): _gamma,
    type(stats.beta): _beta,
    type(stats.poisson): _poisson,
    type(stats.nbinom): _nbinom,
    type(stats.binom): _binom,
    type(stats.bernoulli): _bernoulli,
    type(stats.betabinom): _betabinom,
}
SIGNATURES = {family: inspect.signature(formula) for family, formula in FORMULAS.items()}


@np.errstate(all="ignore")
def try_log_density(frozen: Any, values: Any) -> Array | None:
    """Return a frozen distribution's log density, or None to leave it to SciPy.

    SciPy handles other families, a `loc` shift, and every case whose result is not finite.
    """
    family = type(getattr(frozen, "dist", None))
    if family not in FORMULAS:
        return None
    try:
        arguments = SIGNATURES[family].bind(values, *frozen.args, **frozen.kwds).arguments
    except TypeError:
        return None
    result = FORMULAS[family](**{name: np.asarray(x, float) for name, x in arguments.items()})
    return result if np.isfinite(result.sum()) else None
