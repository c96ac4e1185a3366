"""Detection of, and search among, several branches of conditional minima below the cutoff.

Continuation follows one branch. To find others, the profile is restarted from *warm starts*: the
points that other searches have reached.
"""

import contextlib
import functools
import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ecolik.core.errors import DOMAIN_ERRORS
from ecolik.core.typing import BatchFunction
from ecolik.likelihood.degrees_of_freedom import Stratum
from ecolik.likelihood.objective import MAX_GLOBAL_SEARCH_EVALUATIONS
from ecolik.likelihood.optimum import CURVATURE_CHANGE_TOL, Optimum, step_towards_bounds
from ecolik.likelihood.profile.continuation import (
    EndpointPair,
    IntervalEndpoints,
    ParameterProfile,
    Profile,
    ProfilePoint,
    make_coordinate_function,
    trace_profile,
)
from ecolik.optimize.state import Iterate
from ecolik.optimize.tolerances import MIN_SIGNAL_TO_NOISE, NLL_EQUALITY_TOL

WALD_RTOL = 0.05  # of the Wald half-width: a larger discrepancy suggests noise or irregular shape
ENDPOINT_RTOL = 1e-3  # of the half-width: about twice the error of Venzon and Moolgavkar's method
WARM_START_DISTANCE = 2  # typical scales beyond the last traced point of an unbounded interval


def may_have_branches(optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float) -> bool:
    """Return True if there is evidence that the confidence region is not one regular basin."""
    if optimum.other_minima or not optimum.has_valid_covariance:
        return True
    for index, pair in enumerate(endpoints):
        if index in optimum.error_strata.dispersions:
            continue  # its profile is skewed or unbounded even in a regular model
        if not _has_regular_shape(optimum, index, endpoints, cutoff):
            return True
        if not _contains_other_endpoints(optimum, index, endpoints):
            return True
        unbounded = [endpoint for endpoint in pair.values() if math.isinf(endpoint.value)]
        if not all(_diverges_independently(optimum, index, endpoint) for endpoint in unbounded):
            return True
    return False


def has_heavy_tails(optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float) -> bool:
    """Return True if some effect's profile interval is wider than Wald's on both sides."""
    return any(
        _compute_relative_half_widths(optimum, index, pair, cutoff)[0] > 1 + WALD_RTOL
        for index, pair in enumerate(endpoints)
        if index not in optimum.error_strata.dispersions
    )


def _compute_relative_half_widths(
    optimum: Optimum, index: int, pair: EndpointPair, cutoff: float
) -> list[float]:
    """Return both half-widths of a profile interval over the Wald half-width, smaller first."""
    estimate = optimum.minimum.point[index]
    wald_half_width = math.sqrt(2 * cutoff) * optimum.se[index]
    return sorted(abs(endpoint.value - estimate) / wald_half_width for endpoint in pair.values())


def _has_regular_shape(
    optimum: Optimum, index: int, endpoints: IntervalEndpoints, cutoff: float
) -> bool:
    """Compare a profile interval with Wald's. Skew shortens one side and lengthens the other."""
    pair = endpoints[index]
    if side := optimum.active_bounds[index]:
        return math.isfinite(pair[-side].value)
    shorter, longer = _compute_relative_half_widths(optimum, index, pair, cutoff)
    if shorter < 1 + WALD_RTOL:
        # Another parameter's bound can shorten both sides.
        is_truncated = len(optimum.weakly_identified) > 0 or _reaches_bound(optimum, endpoints)
        return longer > 1 - WALD_RTOL or is_truncated
    if optimum.error_strata.default.stratum is Stratum.BETWEEN_GROUPS:
        return longer < math.inf  # an SD among few groups always gives heavy tails

    # Both sides are longer. If the NLL is quadratic out to the Wald endpoints, the cause is only
    # that nuisance parameters adjust, as a dispersion does in a small sample.
    root = optimum.covariance_root
    z = math.sqrt(2 * cutoff)
    wald_step = z * root[:, index] @ root / optimum.se[index]
    wald_nlls = optimum.objective(optimum.minimum.point + np.array([wald_step, -wald_step]))
    curvature = np.sum(wald_nlls - optimum.minimum.nll)
    is_quadratic = (1 - WALD_RTOL) ** 2 < curvature / z**2 < 1 + CURVATURE_CHANGE_TOL
    return longer < math.inf and is_quadratic


def _reaches_bound(optimum: Optimum, endpoints: IntervalEndpoints) -> bool:
    """Return True if some interval ends at a finite bound."""
    points = np.array([[pair[side].value for pair in endpoints] for side in (-1, 1)])
    values = optimum.objective.transform.constrain(points)
    return bool((np.isinf(points) & np.isfinite(values)).any())


def _contains_other_endpoints(optimum: Optimum, index: int, endpoints: IntervalEndpoints) -> bool:
    """Return True if a parameter is within its own interval at every parameter's endpoints."""
    estimate = optimum.minimum.point[index]
    low, high = endpoints[index][-1].value, endpoints[index][1].value
    low -= ENDPOINT_RTOL * (estimate - low)
    high += ENDPOINT_RTOL * (high - estimate)
    values = [endpoint.iterate.point[index] for pair in endpoints for endpoint in pair.values()]
    return low <= min(values) and max(values) <= high


def _diverges_independently(optimum: Optimum, index: int, endpoint: ProfilePoint) -> bool:
    """Return True if no other parameter moves far, or becomes flat, as this one nears its bound."""
    problem, minimum = optimum.objective.problem, optimum.minimum
    iterate = endpoint.iterate
    is_affected = abs(iterate.point - minimum.point) > problem.get_typical_scale(minimum.point)
    is_affected[problem.find_flat_parameters(iterate)] = True
    is_affected[index] = False
    return iterate is minimum or not (is_affected & (optimum.active_bounds == 0)).any()


@dataclass
class EndpointSearch:
    """The best known endpoint of a quantity on one side. Each `extend_*` method may move it."""

    endpoint: ProfilePoint
    side: int
    half_width: float
    quantity: BatchFunction
    make_profile: Callable[[Iterate], Profile]
    cutoff: float

    def extend_to_include(self, warm_start: Iterate, minimum: Iterate) -> bool:
        """Trace from a warm start that is below the cutoff but beyond the endpoint."""
        is_beyond = self._is_beyond_endpoint(self.quantity(warm_start.point[None])[0])
        is_below_cutoff = warm_start.nll < minimum.nll + self.cutoff + NLL_EQUALITY_TOL
        return is_beyond and is_below_cutoff and self._trace_from(warm_start)

    def extend_by_refitting(self, warm_start: Iterate) -> bool:
        """Refit just beyond the endpoint from a warm start, and trace on if below the cutoff."""
        if not (math.isfinite(self.endpoint.value) and self.half_width > 0):
            return False
        target = self.endpoint.value + self.side * 2 * ENDPOINT_RTOL * self.half_width
        try:
            trial = self.make_profile(warm_start).evaluate_at_distant(target)
        except DOMAIN_ERRORS:
            return False
        # A derived quantity can fall short of its target, so extrapolate to the cutoff.
        nll_margin = self.cutoff - trial.delta_nll - MIN_SIGNAL_TO_NOISE * trial.iterate.noise
        distance = self.half_width * nll_margin / (2 * self.cutoff)
        may_extend = distance > 0 and self._is_beyond_endpoint(trial.value + self.side * distance)
        return may_extend and self._trace_from(trial.iterate)

    def _is_beyond_endpoint(self, value: float) -> bool:
        return self.side * (value - self.endpoint.value) > ENDPOINT_RTOL * self.half_width

    def _trace_from(self, start: Iterate) -> bool:
        candidate = trace_profile(self.make_profile(start), self.side, self.cutoff)
        is_extended = self._is_beyond_endpoint(candidate.value)
        if is_extended:
            self.endpoint = candidate
        return is_extended


def search_branches(optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float) -> None:
    """Extend `endpoints` in place from every warm start. Each new endpoint is a new warm start."""
    objective = optimum.objective
    budget = objective.evaluation_count + MAX_GLOBAL_SEARCH_EVALUATIONS
    queue = collect_warm_starts(optimum, endpoints, cutoff)
    while queue:
        warm_start = queue.pop(0)
        for index, side in itertools.product(range(len(endpoints)), (-1, 1)):
            search = _make_endpoint_search(optimum, index, side, endpoints[index][side], cutoff)
            may_refit = (
                not optimum.has_singularities  # a refit could converge to one
                and objective.evaluation_count < budget
                and warm_start is not search.endpoint.iterate
            )
            is_extended = search.extend_to_include(warm_start, optimum.minimum)
            if is_extended or (may_refit and search.extend_by_refitting(warm_start)):
                endpoints[index][side] = search.endpoint
                queue.append(search.endpoint.iterate)


def _make_endpoint_search(
    optimum: Optimum, index: int, side: int, endpoint: ProfilePoint, cutoff: float
) -> EndpointSearch:
    # An estimate at a bound is infinitely far from any endpoint, so cap the half-width.
    scale = optimum.objective.get_typical_scale(endpoint.iterate.point)[index]
    half_width = min(abs(endpoint.value - optimum.minimum.point[index]), scale)
    make_profile = functools.partial(ParameterProfile, optimum, index)
    quantity = make_coordinate_function(index)
    return EndpointSearch(endpoint, side, half_width, quantity, make_profile, cutoff)


def collect_warm_starts(
    optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float
) -> list[Iterate]:
    """Return points near bounds, then other minima below the cutoff, then the finite endpoints."""
    minimum = optimum.minimum
    near_bounds = []
    finite_endpoints = []
    if optimum.active_bounds.any():  # a refit from the minimum tends to stay at the active bound
        near_bounds.append(optimum.objective.problem.evaluate_point(optimum.get_interior_point()))
    for index, pair in enumerate(endpoints):
        for endpoint in pair.values():
            if math.isfinite(endpoint.value):
                finite_endpoints.append(endpoint.iterate)
            elif endpoint.iterate is not minimum:
                near_bounds.append(_approach_bound(optimum, index, endpoint, cutoff))
    other_minima = [other for other in optimum.other_minima if other.nll < minimum.nll + cutoff]
    return near_bounds + other_minima + finite_endpoints


def _approach_bound(optimum: Optimum, index: int, endpoint: ProfilePoint, cutoff: float) -> Iterate:
    """Step nearer the bound, where others may become unidentified, as at a mixture weight of 0."""
    sides = np.sign(endpoint.value) * np.eye(len(optimum.active_bounds))[index]
    problem = optimum.objective.problem
    with contextlib.suppress(*DOMAIN_ERRORS):
        nearer = step_towards_bounds(problem, endpoint.iterate, sides, WARM_START_DISTANCE)
        if nearer.nll < optimum.minimum.nll + cutoff:
            return nearer
    return endpoint.iterate
