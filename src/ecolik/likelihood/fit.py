"""Maximum likelihood fitting: a local search, with multistart if its result looks irregular."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.core.errors import FitError
from ecolik.core.typing import Function
from ecolik.likelihood import diagnostics
from ecolik.likelihood.model_objective import ModelObjective
from ecolik.likelihood.multistart import has_barrier, has_barrier_before_bound, run_multistart
from ecolik.likelihood.objective import Objective
from ecolik.likelihood.optimum import Optimum, find_optimum
from ecolik.likelihood.profile.bound_constrained import get_bounded_solver
from ecolik.likelihood.profile.branches import has_heavy_tails, may_have_branches, search_branches
from ecolik.likelihood.profile.continuation import IntervalEndpoints, LowerMinimumError
from ecolik.likelihood.profile.endpoints import solve_endpoints, trace_missing_endpoints
from ecolik.likelihood.result import Fit
from ecolik.model.model import Model

# A search is long, and may have passed other basins, beyond this times (parameters + 1)**2 calls.
LONG_SEARCH_FACTOR = 20
MAX_RESTARTS = 10  # an NLL that yields a lower minimum this many times is taken to have none
WALD_TEST_DISTANCE = 2  # standard errors: about the end of a 95% interval
MIN_QUADRATIC_RATIO = 0.4  # of the predicted increase; a Poisson mean from one event gives 0.57


@np.errstate(all="ignore")  # a search routinely evaluates points outside the NLL's domain
def fit(
    nll: Function,
    start: Mapping[str, Any],
    bounds: Mapping[str, Any] | None = None,
    fixed: Mapping[str, Any] | None = None,
    *,
    defer_profiles: bool = False,
) -> Fit:
    """Find the parameter values that minimise a negative log-likelihood (NLL).

    Every parameter is profiled straight away. At any sign of another local minimum, the search is
    repeated from many starting points. It can still miss a lower minimum that lies far away.

    Parameters
    ----------
    nll
        A function of named parameters that returns one number, or a `Model`.
    start
        A rough value for each parameter, at which the NLL is finite. An array makes that
        parameter a vector, and a pandas Series also labels its elements.
    bounds
        ``(low, high)`` for any parameter that has limits; ``None`` is no limit.
    fixed
        Values at which to hold some parameters, whatever `start` and `bounds` say. Here and in
        `bounds`, a label such as ``"b[1]"`` picks one element of a vector.
    defer_profiles
        If the NLL is close to quadratic in every effect, profile only when an interval needs it.
        That saves most of the time in a regression of which you want only robust intervals, a test
        or an AIC. Do not use it if the NLL may have several minima, as a mixture's does.

    Raises
    ------
    FitError
        If there is no unique best fit, or the NLL is not smooth enough to find it.
    ValueError
        If the arguments do not match, or the NLL is not one finite number at the start.

    Examples
    --------
    >>> def nll(rate):
    ...     return -stats.poisson.logpmf([2, 5, 3, 0, 4, 4], rate).sum()
    >>> pikas = fit(nll, start={"rate": 1}, bounds={"rate": (0, None)})
    >>> print(f"{pikas.estimate['rate']:.2f}: {pikas.interval('rate'):.2f}")
    3.00: 1.82 to 4.61
    """
    arguments = (start, bounds or {}, fixed or {})
    objective = (
        ModelObjective(nll, *arguments) if isinstance(nll, Model) else Objective(nll, *arguments)
    )
    with objective.progress:
        optimum = find_optimum(objective, objective.find_initial_iterate())
        is_deferred = defer_profiles and _is_nearly_quadratic(optimum)
        result = Fit(optimum, None) if is_deferred else _fit_with_profiles(optimum)
    if result.model:
        result.model.check_quadrature(result.usable_estimate)
        if not is_deferred:  # compute them now, in case the user's covariates change later
            for index in result.error_strata.dispersions:
                result.interval(objective.labels[index])
    return result


def _is_nearly_quadratic(optimum: Optimum) -> bool:
    """Return True if the NLL rises as expected at the Wald endpoints of every effect.

    Separation and ridges fail this test. A dispersion parameter is exempt, since its profile is
    often far from quadratic without affecting the others.
    """
    if not optimum.has_valid_covariance or diagnostics.is_unbounded_below(optimum):
        return False
    is_effect = np.full(len(optimum.se), True)
    is_effect[list(optimum.error_strata.dispersions)] = False
    root = optimum.covariance_root
    steps = root[:, is_effect].T @ root / optimum.se[is_effect, None] * is_effect
    points = optimum.minimum.point + WALD_TEST_DISTANCE * np.concatenate([steps, -steps])
    ratios = (optimum.objective(points) - optimum.minimum.nll) / (WALD_TEST_DISTANCE**2 / 2)
    return bool((ratios > MIN_QUADRATIC_RATIO).all())


def _fit_with_profiles(optimum: Optimum) -> Fit:
    objective = optimum.objective
    long_search_count = LONG_SEARCH_FACTOR * (len(objective.labels) + 1) ** 2
    is_long_search = objective.evaluation_count > long_search_count
    endpoints = solve_endpoints(optimum, optimum.default_cutoff)
    result = _try_local_fit(optimum, endpoints, is_long_search)
    return result or _fit_with_multistart(optimum, endpoints)


def _try_local_fit(
    optimum: Optimum, endpoints: IntervalEndpoints, is_long_search: bool
) -> Fit | None:
    """Complete `endpoints` in place. Return None on a sign of other minima or an ill-posed fit."""
    if not optimum.has_valid_covariance or diagnostics.is_unbounded_below(optimum):
        return None
    if has_barrier_before_bound(optimum):
        return None
    cutoff = optimum.default_cutoff
    try:
        needed_tracing = trace_missing_endpoints(optimum, endpoints, cutoff)
        if needed_tracing:
            diagnostics.check_continuity_at_minimum(optimum)
        if needed_tracing or get_bounded_solver(optimum):
            diagnostics.check_identifiability(optimum, endpoints)
    except FitError:  # multistart may avoid this error, or find its real cause
        return None
    if may_have_branches(optimum, endpoints, cutoff):
        return None
    # These are weak evidence: a distant start causes the first, and a small sample the second.
    is_suspect = is_long_search or has_heavy_tails(optimum, endpoints, cutoff)
    if is_suspect and has_barrier(optimum):
        return None
    return Fit(optimum, endpoints)


def _fit_with_multistart(initial: Optimum, endpoints: IntervalEndpoints) -> Fit:
    """Search for lower minima and other profile branches, and run every diagnostic."""
    objective = initial.objective
    diagnostics.check_continuity_at_start(objective)
    optimum = initial if diagnostics.is_unbounded_below(initial) else run_multistart(initial)
    for _ in range(MAX_RESTARTS):
        diagnostics.check_convergence(optimum)
        try:
            cutoff = optimum.default_cutoff
            if optimum.minimum is not initial.minimum:
                endpoints = solve_endpoints(optimum, cutoff)
            trace_missing_endpoints(optimum, endpoints, cutoff)
            search_branches(optimum, endpoints, cutoff)
            diagnostics.check_identifiability(optimum, endpoints)
            return Fit(optimum, endpoints)
        except LowerMinimumError as error:
            optimum = dataclasses.replace(
                find_optimum(objective, objective.problem.evaluate_point(error.point)),
                other_minima=(optimum.minimum, *optimum.other_minima),
                has_singularities=optimum.has_singularities,
            )
    raise FitError(
        f"No finite best fit: after {MAX_RESTARTS} restarts the NLL is still falling, at "
        f"{objective.format_point(optimum.minimum.point)}. Try giving bounds, or a simpler model."
    )
