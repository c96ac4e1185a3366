"""Continuity, boundedness and identifiability checks, which reject an ill-posed fit."""

import math

import numpy as np

from ecolik.core.errors import WRONG_SIGN_ADVICE, FitError
from ecolik.core.formatting import join_with_and
from ecolik.core.numerics import RELATIVE_PERTURBATION, ROUNDOFF_RTOL
from ecolik.core.typing import Array, BatchFunction
from ecolik.core.validation import check_sign
from ecolik.likelihood.objective import Objective
from ecolik.likelihood.optimum import Optimum
from ecolik.likelihood.profile.continuation import EndpointPair, IntervalEndpoints, ParameterProfile
from ecolik.optimize.state import make_slice
from ecolik.optimize.tolerances import (
    BACKTRACK_FACTOR,
    MIN_SIGNAL_TO_NOISE,
    NLL_CONVERGENCE_TOL,
    NLL_EQUALITY_TOL,
    SEARCH_RADIUS,
    SLICE_POINT_COUNT,
)

DISCONTINUITY_TOL = 0.01  # in the NLL: it moves an endpoint by about 0.001 of the interval's width
MAX_RELEVANT_DELTA_NLL = 1000  # a discontinuity further above the minimum cannot affect a result
CONTINUITY_TEST_OFFSETS = np.linspace(-1, 1, 9)  # six third differences in each window
FLATNESS_TEST_FRACTION = 0.1  # of an interval's width, over which a quadratic increases by 0.08
DISCRETE_PARAMETER_ADVICE = (
    "try each value in turn, with fixed= or an integer grid in ecolik.grid_posterior"
)


def check_continuity_at_start(objective: Objective) -> None:
    """Reject an NLL that is random, needs integer parameters, or jumps near the start."""
    objective.evaluator.check_deterministic(objective.unpack(objective.start_values))
    perturbed_nlls = objective.evaluate_perturbations(objective.start_values, RELATIVE_PERTURBATION)
    for label, nlls in zip(objective.labels, perturbed_nlls, strict=True):
        if np.isinf(nlls).all() and not objective.has_returned_negative_infinity:
            raise FitError(
                f"The NLL exists only at whole numbers of {label}, so it has no gradient. Write "
                f"its factorials with scipy.special.gammaln, or {DISCRETE_PARAMETER_ADVICE}."
            )
    for index in range(len(objective.start)):
        _check_continuity(objective, objective.start, index, DISCONTINUITY_TOL)


def check_continuity_at_minimum(optimum: Optimum) -> None:
    """Reject a jump near the minimum. Even a small one can stop a search short of a minimum."""
    is_regular = optimum.has_valid_covariance or optimum.active_bounds.any()
    tolerance = DISCONTINUITY_TOL if is_regular else NLL_CONVERGENCE_TOL
    for index in np.flatnonzero(optimum.active_bounds == 0).tolist():
        _check_continuity(optimum.objective, optimum.minimum.point, index, tolerance)


def check_convergence(optimum: Optimum) -> None:
    """Reject a search that stopped at a singularity, a rounding artefact or a discontinuity."""
    objective, minimum = optimum.objective, optimum.minimum
    if is_unbounded_below(optimum):
        raise FitError(
            "The NLL keeps falling without limit, as far as "
            f"{objective.format_point(minimum.point)}. {WRONG_SIGN_ADVICE} If the sign is right, "
            "the likelihood is infinite at a data point: the model can fit it exactly, with a "
            "dispersion that shrinks to zero or a threshold that meets it. Bound that parameter "
            "well away from there, or fix it."
        )
    is_perfect_fit = abs(minimum.nll) <= NLL_EQUALITY_TOL  # `check_identifiability` reports this
    if not (optimum.has_valid_covariance or is_perfect_fit):
        objective.check_nan_from_saturation(minimum.point)
    for index in np.flatnonzero(optimum.active_bounds).tolist():
        nlls = objective(objective.problem.make_wide_slice(minimum.point, index))
        check_sign(objective.labels[index], nlls, FitError)
    check_continuity_at_minimum(optimum)


def is_unbounded_below(optimum: Optimum) -> bool:
    """Return True if the search stopped at a singularity, or where the NLL overflows to -inf."""
    objective = optimum.objective
    if optimum.has_valid_covariance and not optimum.active_bounds.any():
        return False
    if objective.is_singularity(optimum.minimum):
        return True
    return objective.has_returned_negative_infinity and not optimum.has_valid_covariance


def _check_continuity(objective: Objective, point: Array, index: int, tolerance: float) -> None:
    """Shrink a window around the largest third difference along one coordinate.

    That difference vanishes with the window at a kink or on a smooth curve, but not at a jump.
    """
    max_nll = objective(point[None])[0] + MAX_RELEVANT_DELTA_NLL
    center = point[index]
    width = objective.get_typical_scale(point)[index]
    min_width = MIN_SIGNAL_TO_NOISE * ROUNDOFF_RTOL * width
    while (width := width / BACKTRACK_FACTOR) > min_width:
        values = center + width * CONTINUITY_TEST_OFFSETS
        nlls = objective(make_slice(point, index, values))
        jumps = abs(np.diff(np.where(nlls < max_nll, nlls, np.nan), 3)) / 2
        max_jump = np.nanmax([0, *jumps]) - ROUNDOFF_RTOL * abs(max_nll)
        if max_jump > tolerance:
            center = values[np.nanargmax(jumps) :][:4].mean()
        elif not np.isnan(jumps).any():
            return
    if max_jump > tolerance:
        raise FitError(
            f"The NLL jumps by {max_jump:.1g} as {objective.labels[index]} changes (maximum "
            f"{tolerance:g}), so its gradient is unreliable. If that is noise from a solver or an "
            "integral, tighten its tolerance (rtol=1e-10). If it is a step, as from a change point "
            f"or a whole number, {DISCRETE_PARAMETER_ADVICE}. Or write factorials with "
            "scipy.special.gammaln."
        )


def check_function_continuity(
    optimum: Optimum, function: BatchFunction, cutoff: float, is_boolean: bool
) -> None:
    """Reject a derived quantity that is random or piecewise constant.

    A boolean one is allowed, since its interval is complete once both values have been seen.
    """
    minimum = optimum.minimum
    value, repeated_value = function(np.array([minimum.point, minimum.point]))
    if not np.array_equal(value, repeated_value, equal_nan=True):
        raise ValueError(
            "The function gives different answers for the same parameters, so it is not smooth. "
            "Leave out its random numbers. To draw new data, use Model.simulate."
        )
    # The vertices of a cross-polytope that contains the confidence region of a quadratic NLL.
    radius = math.sqrt(2 * cutoff * len(minimum.difference_basis))
    axes = optimum.objective.problem.scale_basis(minimum, 1 / minimum.step_size) * radius
    vertices = np.concatenate([axes, -axes, 0 * minimum.point[None]])
    is_constant = (function(minimum.point + minimum.step_size * vertices) == value).all(axis=0)
    if is_boolean or not is_constant.any():
        return

    def evaluate_constant_elements(points: Array) -> Array:
        return np.where(is_constant, function(points), 0)

    if any(_has_jump(evaluate_constant_elements, minimum.point, vertex) for vertex in vertices):
        raise ValueError(
            "The function moves in steps, as round and int do, and an interval needs a smooth "
            "one. Find the interval of the smooth quantity, and round its ends."
        )


def _has_jump(function: BatchFunction, point: Array, step: Array) -> bool:
    """Bisect for the first change in a locally constant function. At a kink, it shrinks to zero."""
    initial_value, final_value = function(np.array([point, point + step]))
    total_change = np.nanmax([0, *np.ravel(abs(final_value - initial_value))])
    low, high = 0.0, 1.0
    jump = total_change
    while jump > 0 and high - low > RELATIVE_PERTURBATION:
        middle = (low + high) / 2
        changes = abs(function(point + middle * step[None]) - initial_value)
        if change := np.nanmax([0, *np.ravel(changes)]):
            high, jump = middle, change
        else:
            low = middle
    return bool(jump > math.sqrt(RELATIVE_PERTURBATION) * total_change)


def check_identifiability(optimum: Optimum, endpoints: IntervalEndpoints) -> None:
    """Reject a minimum that is not unique: separation, divergent estimates or a ridge."""
    objective, minimum = optimum.objective, optimum.minimum
    flat_labels, divergent = _find_flat_and_divergent_parameters(optimum, endpoints)
    divergence = join_with_and(
        [f"{label} goes to {limit:g}" for label, limit in divergent.items()] or [""]
    )
    # A perfect fit in one bounded parameter, such as a lifespan when nothing died, is valid.
    is_divergent = [label in divergent for label in objective.labels]
    has_divergent_coefficient = (is_divergent & ~objective.transform.is_bounded).any()
    is_perfect_fit = abs(minimum.nll) < NLL_EQUALITY_TOL
    if is_perfect_fit and divergent and (flat_labels or has_divergent_coefficient):
        raise FitError(
            "Complete separation: the model can predict every observation perfectly, and keeps "
            f"improving as {divergence}. Collect data where the outcomes overlap, drop the "
            "covariate that separates them, or use a prior (ecolik.sample). With no covariate, fit "
            "the probability or the rate itself, and give its bounds."
        )
    has_infinite_limit = np.isinf([*divergent.values()]).any()
    has_ridge = any(len(_find_flat_sides(pair)) == 2 for pair in endpoints)
    if has_infinite_limit and flat_labels and not has_ridge:
        raise FitError(
            f"No finite best fit: the likelihood keeps improving as {divergence}. In a regression "
            "this is separation: give each group a parameter of its own, or use a prior "
            "(ecolik.sample). Otherwise the data prefer the simpler model at that limit, such as "
            "a line or a step in place of a curve: fit that one."
        )
    if len(flat_labels) == 1:
        (label,) = flat_labels
        raise FitError(
            f"Not identifiable: the NLL stays the same as {label} changes, near "
            f"{objective.format_point(minimum.point)}. Check that the NLL uses {label}. If it "
            "does, try a start nearer the data, or fix that parameter at a known value."
        )
    if flat_labels:
        raise FitError(
            f"Not identifiable: the data cannot tell {join_with_and(flat_labels)} apart, since "
            "many combinations fit equally well. Fit the one combination that matters (such as "
            "their product or sum), fix one at a known value, or add data that separate their "
            f"effects. The search ended at {objective.format_point(minimum.point)}: if that is "
            "absurd, try a start nearer the data."
        )


def _find_flat_and_divergent_parameters(
    optimum: Optimum, endpoints: IntervalEndpoints
) -> tuple[list[str], dict[str, float]]:
    """Return the labels with a flat profile, and the limit of each that is flat on one side."""
    objective, transform = optimum.objective, optimum.objective.transform
    flat_labels = []
    divergent = {}
    for index, label in enumerate(objective.labels):
        flat_sides = _find_flat_sides(endpoints[index])
        is_suspect = flat_sides or index in optimum.weakly_identified
        if is_suspect and _has_flat_profile(optimum, index, endpoints[index]):
            flat_labels.append(label)
        if len(flat_sides) == 1 and (label in flat_labels or optimum.active_bounds[index]):
            divergent[label] = transform.low[index] if flat_sides[0] < 0 else transform.high[index]

    if len(flat_labels) == 1 and flat_labels[0] in divergent:
        index = objective.labels.index(flat_labels[0])
        is_flat = _test_slice_flatness(optimum, index, *_find_flat_sides(endpoints[index]))
        if optimum.active_bounds[index] and is_flat.all():  # a fast asymptote, as of exp(-rate)
            return [], divergent
        if is_flat[0]:  # the minimum is an interval, and not a limit
            return flat_labels, {}
    return flat_labels, divergent


def _find_flat_sides(pair: EndpointPair) -> list[int]:
    """Return the sides on which the profile stays at its minimum out to the bound."""
    return [
        side
        for side, endpoint in pair.items()
        if np.isinf(endpoint.value) and endpoint.delta_nll < NLL_EQUALITY_TOL
    ]


def _test_slice_flatness(optimum: Optimum, index: int, side: int) -> Array:
    """Return whether the slice equals the minimum, at increasing distances to one side."""
    objective, minimum = optimum.objective, optimum.minimum
    scale = objective.get_typical_scale(minimum.point)[index]
    offsets = side * scale * np.linspace(0, SEARCH_RADIUS, SLICE_POINT_COUNT)[1:]
    points = make_slice(minimum.point, index, minimum.point[index] + offsets)
    return objective(points) < minimum.nll + NLL_EQUALITY_TOL


def _has_flat_profile(optimum: Optimum, index: int, pair: EndpointPair) -> bool:
    """Return True if the profile equals its minimum at a distance, other than towards a bound."""
    minimum = optimum.minimum
    if side := optimum.active_bounds[index]:
        inner = pair[-side].iterate
        profile = ParameterProfile(optimum, index, inner)
        scale = optimum.objective.get_typical_scale(inner.point)[index]
        values = [inner.point[index] + side * scale]
    else:
        profile = ParameterProfile(optimum, index, minimum)
        width = pair[1].value - pair[-1].value
        distance = min(profile.initial_increment, width * FLATNESS_TEST_FRACTION)
        values = [minimum.point[index] - distance, minimum.point[index] + distance]
    return any(profile.evaluate_at(value).delta_nll < minimum.ftol for value in values)
