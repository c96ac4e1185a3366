"""Profile endpoints of every parameter: by direct solution, or failing that by continuation."""

import math
from collections.abc import Collection

import numpy as np

from ecolik.core.typing import BatchFunction
from ecolik.likelihood.optimum import Optimum
from ecolik.likelihood.profile.bound_constrained import get_bounded_solver
from ecolik.likelihood.profile.branches import may_have_branches, search_branches
from ecolik.likelihood.profile.continuation import (
    EndpointPair,
    IntervalEndpoints,
    ParameterProfile,
    ProfilePoint,
    make_coordinate_function,
    trace_profile,
)
from ecolik.likelihood.profile.venzon_moolgavkar import solve_endpoint_pair
from ecolik.optimize.state import Iterate
from ecolik.optimize.tolerances import MAX_SCALED_STEP, SLICE_POINT_COUNT


def compute_endpoints(optimum: Optimum, cutoff: float) -> IntervalEndpoints:
    """Return every endpoint at `cutoff`, for an optimum that has passed the fit's diagnostics."""
    endpoints = solve_endpoints(optimum, cutoff)
    trace_missing_endpoints(optimum, endpoints, cutoff)
    if may_have_branches(optimum, endpoints, cutoff):
        search_branches(optimum, endpoints, cutoff)
    return endpoints


def compute_endpoint(optimum: Optimum, index: int, side: int, cutoff: float) -> ProfilePoint:
    """Return one endpoint, for an optimum whose profiles show no sign of other branches."""
    solved = _solve_parameter_endpoints(optimum, index, cutoff, [side])
    return solved.get(side) or _trace_endpoint(optimum, index, side, cutoff)


def solve_endpoints(optimum: Optimum, cutoff: float) -> IntervalEndpoints:
    """Return the endpoints that a direct method finds: usually all of them."""
    indices = range(len(optimum.objective.labels))
    return [_solve_parameter_endpoints(optimum, index, cutoff, (-1, 1)) for index in indices]


def solve_derived_endpoints(
    optimum: Optimum, quantity: BatchFunction, cutoff: float
) -> EndpointPair:
    """Return those of a scalar quantity's endpoints that a direct method finds."""
    if solver := get_bounded_solver(optimum):
        pair = {side: solver.solve_quantity(quantity, side, cutoff) for side in (-1, 1)}
        if any(pair.values()):
            return {side: endpoint for side, endpoint in pair.items() if endpoint}
    return solve_endpoint_pair(optimum, quantity, cutoff)


def _solve_parameter_endpoints(
    optimum: Optimum, index: int, cutoff: float, sides: Collection[int]
) -> EndpointPair:
    if solver := get_bounded_solver(optimum):
        pair = {side: solver.solve_parameter(index, side, cutoff) for side in sides}
        return {side: endpoint for side, endpoint in pair.items() if endpoint}
    return solve_endpoint_pair(optimum, make_coordinate_function(index), cutoff, sides)


def trace_missing_endpoints(optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float) -> bool:
    """Complete `endpoints` in place, by continuation. Return True if any was missing."""
    missing = [
        (index, side)
        for index, pair in enumerate(endpoints)
        for side in (-1, 1)
        if side not in pair
    ]
    for index, side in missing:
        endpoints[index][side] = _trace_endpoint(optimum, index, side, cutoff)
    return bool(missing)


def _trace_endpoint(optimum: Optimum, index: int, side: int, cutoff: float) -> ProfilePoint:
    active_side = optimum.active_bounds[index]
    if side == active_side:
        return ProfilePoint(side * math.inf, 0, optimum.minimum)
    start = _find_plateau_edge(optimum, index, cutoff) if active_side else optimum.minimum
    return trace_profile(ParameterProfile(optimum, index, start), side, cutoff)


def _find_plateau_edge(optimum: Optimum, index: int, cutoff: float) -> Iterate:
    """Leave an active bound along the slice, which needs no refits, up to half the cutoff."""
    problem = optimum.objective.problem
    iterate = optimum.minimum
    direction = -optimum.active_bounds * np.eye(len(iterate.point))[index]
    for distance in (1, MAX_SCALED_STEP):
        for _ in range(SLICE_POINT_COUNT):
            step = distance * direction * problem.get_typical_scale(iterate.point)
            trial = problem.evaluate_step(iterate, step)
            if not abs(trial.nll - optimum.minimum.nll) < cutoff / 2:
                break
            iterate = trial
    return iterate
