"""Multistart search for the global minimum from Halton points, and tests of when it is needed."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator

import numpy as np
from scipy.stats import qmc

from ecolik.core.errors import DOMAIN_ERRORS
from ecolik.core.typing import Array
from ecolik.likelihood.diagnostics import is_unbounded_below
from ecolik.likelihood.objective import MAX_GLOBAL_SEARCH_EVALUATIONS, Objective
from ecolik.likelihood.optimum import Optimum, find_optimum
from ecolik.optimize.newton import run_newton
from ecolik.optimize.state import Iterate
from ecolik.optimize.tolerances import (
    BACKTRACK_FACTOR,
    MIN_SIGNAL_TO_NOISE,
    NLL_COARSE_TOL,
    NLL_EQUALITY_TOL,
)

# Multistart stops after this many starts per distinct minimum. With one minimum found, a basin
# that attracts 1/3 of the starts is missed with probability (2/3)**8 = 0.04.
STARTS_PER_MINIMUM = 8
MAX_STARTS = 64  # allows for eight distinct minima
BARRIER_TEST_SEGMENTS = 8  # from Halton points, besides the one from the user's start
BARRIER_TEST_POINTS = 8  # on each segment; far fewer evaluations than one local search


def has_barrier(optimum: Optimum) -> bool:
    """Return True if the NLL increases anywhere on a segment from a starting point to the minimum.

    This is the hill-valley test (Ursem 1999). The segments are straight in the user's parameters,
    and hold any dispersion, since a regression's NLL is then unimodal.
    """
    objective, minimum = optimum.objective, optimum.minimum
    constrain = objective.transform.constrain
    starts = np.vstack([objective.start, _sample_start_points(objective, BARRIER_TEST_SEGMENTS)])
    dispersions = list(optimum.error_strata.dispersions)
    starts[:, dispersions] = minimum.point[dispersions]
    for start in constrain(starts):
        segment = np.linspace(start, constrain(minimum.point), BARRIER_TEST_POINTS, endpoint=False)
        with contextlib.suppress(*DOMAIN_ERRORS):
            if _has_increase(np.append(objective.evaluate_values(segment), minimum.nll)):
                return True
    return False


def has_barrier_before_bound(optimum: Optimum) -> bool:
    """Return True if the NLL is not monotonic towards an active bound.

    A periodic parameter can descend to one bound though its global minimum is nearer the other. A
    dispersion cannot be periodic.
    """
    objective = optimum.objective
    for index, side in enumerate(optimum.active_bounds):
        if side and index not in optimum.error_strata.dispersions:
            nlls = objective(objective.problem.make_wide_slice(optimum.minimum.point, index))
            if _has_increase(nlls[:: int(side)]):
                return True
    return False


def _has_increase(nlls: Array) -> bool:
    return bool((np.diff(nlls[np.isfinite(nlls)]) > NLL_EQUALITY_TOL).any())


def run_multistart(initial: Optimum) -> Optimum:
    """Return the lowest valid minimum found, with the higher ones as its `other_minima`."""
    objective = initial.objective
    best = initial
    minima, has_singularities = _collect_local_minima(initial)
    while (minimum := minima.pop(0)) is not initial.minimum:
        candidate = find_optimum(objective, objective.problem.evaluate_point(minimum.point))
        if is_unbounded_below(candidate):  # the coarse search stopped short of a singularity
            has_singularities = True
        elif not (has_singularities and _is_spurious(candidate, initial)):
            best = candidate
            break
    other_minima = () if has_singularities else tuple(minima)
    return dataclasses.replace(best, other_minima=other_minima, has_singularities=has_singularities)


def _collect_local_minima(initial: Optimum) -> tuple[list[Iterate], bool]:
    """Return the distinct minima, lowest first, and whether any search reached a singularity."""
    objective = initial.objective
    minima = [initial.minimum]
    has_singularities = False
    max_evaluation_count = objective.evaluation_count + MAX_GLOBAL_SEARCH_EVALUATIONS
    searches = _run_local_searches(objective)
    for start_count, (result, has_converged) in enumerate(searches, start=1):
        tolerance = NLL_EQUALITY_TOL + MIN_SIGNAL_TO_NOISE * result.ftol
        is_distinct = all(abs(result.nll - minimum.nll) > tolerance for minimum in minima)
        if objective.is_singularity(result):
            has_singularities = True
        elif is_distinct and (has_converged or result.nll < initial.minimum.nll):
            minima.append(result)
        if start_count >= STARTS_PER_MINIMUM * len(minima):
            break
        if objective.evaluation_count > max_evaluation_count:
            break
    return sorted(minima, key=lambda minimum: minimum.nll), has_singularities


def _is_spurious(candidate: Optimum, initial: Optimum) -> bool:
    """Detect a minimum where one component of a mixture has collapsed onto a few data points.

    Each such point lowers the NLL by the log of the factor by which the basin narrows, and some two
    points are always close. So a lower minimum must gain more than two points could.
    """
    narrowing = np.prod(initial.se / candidate.se)  # NaN without two full, valid covariances
    return bool(2 * np.log(narrowing) > initial.minimum.nll - candidate.minimum.nll)


def _run_local_searches(objective: Objective) -> Iterator[tuple[Iterate, bool]]:
    """Yield the result of a coarse Newton search from each Halton point."""
    problem = objective.problem
    for point in _sample_start_points(objective, MAX_STARTS):
        offset = point - objective.start
        with contextlib.suppress(*DOMAIN_ERRORS):
            start = problem.evaluate_point(objective.start + offset)
            while start.nll == math.inf and offset.any():
                offset /= BACKTRACK_FACTOR
                start = problem.evaluate_point(objective.start + offset)
            yield run_newton(problem, start, ftol=NLL_COARSE_TOL)


def _sample_start_points(objective: Objective, count: int) -> Array:
    """Return (count, n) points within a typical scale of the start, or of two bounds' midpoint."""
    center = np.where(objective.transform.has_two_bounds, 0, objective.start)
    unit_points = qmc.Halton(len(center), seed=0).random(count)
    return center + (2 * unit_points - 1) * objective.get_typical_scale(objective.start)
