"""Intervals for derived quantities, by an augmented-Lagrangian profile or the delta method.

Each result has shape (2, ...): the lower endpoints, and then the upper.
"""

import functools
import math
import random
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ecolik.core.errors import NAN_FUNCTION_MESSAGE
from ecolik.core.typing import Array, BatchFunction
from ecolik.likelihood.objective import MAX_GLOBAL_SEARCH_EVALUATIONS
from ecolik.likelihood.optimum import Optimum, find_plateau, remove_fixed_directions
from ecolik.likelihood.profile.branches import (
    EndpointSearch,
    collect_warm_starts,
    may_have_branches,
)
from ecolik.likelihood.profile.continuation import (
    BOUNDARY_RTOL,
    IntervalEndpoints,
    Profile,
    ProfilePoint,
    minimize_from_guesses,
    trace_profile,
)
from ecolik.likelihood.profile.endpoints import solve_derived_endpoints
from ecolik.optimize.finite_differences import compute_central_differences
from ecolik.optimize.state import Iterate
from ecolik.optimize.tolerances import BACKTRACK_FACTOR, NLL_EQUALITY_TOL

NEGLIGIBLE_WIDTH_FRACTION = 1e-4  # a smaller change in an endpoint does not show in a result
PENALTY_WEIGHT = 100  # a violation of 0.1 increment costs as much NLL as one standard error
MIN_DIVERGENCE_RATE = 0.1  # of the fastest parameter's: a slower one is converging
LIMIT_DISTANCES = (math.inf, 100, 10, 0)  # typical scales; the first that gives a number is used
SEGMENT_POINT_COUNT = 4  # sampled between the minimum and each warm start


class DerivedProfile(Profile):
    """A profile by the method of multipliers (Nocedal and Wright 2006, section 17.3).

    The constraint ``quantity = value`` is replaced by a quadratic penalty. Any minimiser of the
    penalised NLL is exactly on the profile at the value that it attains, since all points with that
    value have the same penalty. The multiplier is the profile's slope there. Reusing it at the next
    point keeps the violation small under a modest penalty weight.
    """

    def __init__(
        self,
        optimum: Optimum,
        quantity: BatchFunction,
        start: Iterate,
        endpoints: IntervalEndpoints,
    ) -> None:
        super().__init__(optimum, quantity, start)
        self._is_unbounded = {
            side: np.isinf([pair[side].value for pair in endpoints]) for side in (-1, 1)
        }
        self._multiplier = 0.0
        self._max_increment = 0.0

    def evaluate_at_distant(self, value: float) -> ProfilePoint:
        """Return the profile point at `value`, after two augmented-Lagrangian iterations.

        The multiplier starts at 2 * cutoff / (value - estimate), the slope of a quadratic profile
        that reaches the cutoff at `value`.
        """
        iterate = self.path[-1].iterate
        distance = value - self.quantity(self.optimum.minimum.point[None])[0]
        self._multiplier = 2 * self.optimum.default_cutoff / distance
        for _ in range(2):
            guesses = np.array([iterate.point])
            iterate = self._minimize_conditionally(value, distance, guesses, iterate)
        return self._make_profile_point(iterate)

    def is_in_asymptotic_range(self) -> bool:
        return self._is_at_pole() or super().is_in_asymptotic_range()

    def compute_limit(self, side: int) -> float:
        """Evaluate the quantity with the divergent parameters at, or near, their bounds."""
        if self._is_at_pole():
            return side * math.inf
        previous, last = (point.iterate.point for point in self.path[-2:])
        step = last - previous
        can_diverge = np.where(last > previous, self._is_unbounded[1], self._is_unbounded[-1])
        rates = can_diverge * abs(step) / self.problem.get_typical_scale(last)
        is_divergent = rates > MIN_DIVERGENCE_RATE * rates.max()
        offsets = np.outer(LIMIT_DISTANCES, step / rates.max())
        values = self.quantity(last + np.where(is_divergent, offsets, 0))
        limit = values[~np.isnan(values)][0]
        return side * math.inf if math.isinf(limit) else limit

    def _is_at_pole(self) -> bool:
        """Detect a quantity that diverges at finite parameter values, as 1 / x does at zero."""
        distance = abs(self.path[-1].value - self.path[0].value)
        return BOUNDARY_RTOL * distance > self.initial_increment

    def _minimize_conditionally(
        self, value: float, increment: float, guesses: Array, previous: Iterate
    ) -> Iterate:
        self._max_increment = max(self._max_increment, abs(increment))
        weight = PENALTY_WEIGHT / self._max_increment**2
        shifted_target = value + self._multiplier / weight

        def compute_penalty(points: Array) -> Array:
            penalty = weight * (self.quantity(points) - shifted_target) ** 2 / 2
            return np.nan_to_num(penalty, nan=math.inf)

        penalized = self.problem.add_term(compute_penalty)
        result = minimize_from_guesses(self.optimum, penalized, guesses, previous)
        attained = self.quantity(result.point[None])[0]
        # A large violation suggests an infeasible value, such as a negative one for 1 / k.
        if not (abs(attained - value) < abs(increment) / 2 and result.noise < NLL_EQUALITY_TOL):
            self._max_increment /= BACKTRACK_FACTOR
            return result._replace(nll=math.inf)
        self._multiplier = weight * (shifted_target - attained)
        return result._replace(nll=self.problem.evaluate_point(result.point).nll)


class ConfidenceRegion:
    """The points below `cutoff`. A function's profile interval is its range over this region.

    `endpoints` are the parameters' own, at the same cutoff.
    """

    def __init__(self, optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float) -> None:
        self.optimum = optimum
        self.endpoints = endpoints
        self.cutoff = cutoff
        self._warm_starts = collect_warm_starts(optimum, endpoints, cutoff)
        self._known_iterates = self._sample_region()
        # With an active bound, the first warm start is the interior point, and is always tried.
        self._productive_starts = {0} if optimum.active_bounds.any() else set()
        needs_search = not optimum.has_singularities and may_have_branches(
            optimum, endpoints, cutoff
        )
        self._budgets = dict.fromkeys((-1, 1), MAX_GLOBAL_SEARCH_EVALUATIONS if needs_search else 0)
        self._bound_limits = list(_find_bound_limits(optimum, endpoints, cutoff))

    def compute_range(self, function: BatchFunction, estimate: Array) -> Array:
        """Profile each element of `function`, whose value at the estimate is `estimate`."""
        known_values = function(np.array([iterate.point for iterate in self._known_iterates]))
        if np.isnan(known_values).any():
            raise ValueError(NAN_FUNCTION_MESSAGE)
        estimate = evaluate_at_bounds(self.optimum, function, estimate)
        ranges = np.array([estimate, estimate])
        indices = list(np.ndindex(estimate.shape))
        random.Random(0).shuffle(indices)  # distributes the search budget along a band
        for index in indices:
            self.optimum.objective.reset_evaluation_budget()
            quantity = _select_element(function, index)
            values = [float(estimate[index]), *known_values[:, *index]]
            values += self._find_endpoints(quantity, known_values[:, *index], values[0])
            values += self._find_endpoints_at_bounds(quantity, width=np.ptp(values))
            ranges[:, *index] = min(values), max(values)
        return ranges

    def _find_endpoints(
        self, quantity: BatchFunction, known_values: Array, estimate: float
    ) -> Iterator[float]:
        """Yield each finite endpoint, given the quantity's values at the known iterates."""
        solved = solve_derived_endpoints(self.optimum, quantity, self.cutoff)
        make_profile = functools.partial(self._make_profile, quantity)
        for side in (-1, 1):
            if side * math.inf in (estimate, *known_values):
                continue
            furthest = self._known_iterates[(side * known_values).argmax()]
            endpoint = solved.get(side) or trace_profile(make_profile(furthest), side, self.cutoff)
            half_width = abs(endpoint.value - known_values[0])
            search = EndpointSearch(endpoint, side, half_width, quantity, make_profile, self.cutoff)
            search.extend_to_include(furthest, self.optimum.minimum)
            self._search_branches(search)
            yield search.endpoint.value

    def _search_branches(self, search: EndpointSearch) -> None:
        """Refit from each warm start or, once the budget is spent, from those that have helped."""
        objective = self.optimum.objective
        for index, warm_start in enumerate(self._warm_starts):
            if index in self._productive_starts or self._budgets[search.side] > 0:
                initial_count = objective.evaluation_count
                if search.extend_by_refitting(warm_start):
                    self._productive_starts.add(index)
                self._budgets[search.side] -= objective.evaluation_count - initial_count

    def _find_endpoints_at_bounds(self, quantity: BatchFunction, width: float) -> Iterator[float]:
        for limit in self._bound_limits:
            plateau_value, limit_value = limit.evaluate_quantity(quantity)
            if not math.isnan(limit_value):
                yield limit_value
            change = abs(limit_value - plateau_value)
            has_free_parameters = len(limit.start.difference_basis) > 0
            if has_free_parameters and NEGLIGIBLE_WIDTH_FRACTION * width < change < math.inf:
                restricted = limit.restrict_quantity(quantity)
                for side in (-1, 1):
                    profile = DerivedProfile(self.optimum, restricted, limit.start, self.endpoints)
                    yield trace_profile(profile, side, self.cutoff).value

    def _make_profile(self, quantity: BatchFunction, start: Iterate) -> DerivedProfile:
        start = start._replace(difference_basis=self.optimum.minimum.difference_basis)
        return DerivedProfile(self.optimum, quantity, start, self.endpoints)

    def _sample_region(self) -> list[Iterate]:
        """Return the minimum, and the points below the cutoff on segments to the warm starts."""
        minimum = self.optimum.minimum
        segments = [
            np.linspace(minimum.point, warm_start.point, SEGMENT_POINT_COUNT + 1)[1:]
            for warm_start in self._warm_starts
        ]
        points = np.vstack([minimum.point, *segments])
        iterates = map(self.optimum.objective.problem.evaluate_point, points)
        max_nll = minimum.nll + self.cutoff + NLL_EQUALITY_TOL
        return [iterate for iterate in iterates if iterate.nll < max_nll]


def _select_element(function: BatchFunction, index: Any) -> BatchFunction:
    return lambda points: function(points)[:, *index] if len(points) else np.empty(0)


def compute_delta_method_interval(
    optimum: Optimum, function: BatchFunction, estimate: Array, multiplier: float
) -> Array:
    """Return `estimate` ± `multiplier` standard errors, by linearising the function."""
    point, step_size = optimum.minimum.point, optimum.minimum.step_size
    changes, _ = compute_central_differences(
        function, point, 0, step_size * optimum.covariance_root
    )
    se = np.sqrt(((changes / step_size) ** 2).sum(axis=0))
    # An element that depends on a parameter at an active bound has no standard error.
    at_minimum, in_interior = function(np.array([point, optimum.get_interior_point()]))
    half_width = np.where(at_minimum == in_interior, multiplier * se, math.nan)
    return estimate + np.array([-half_width, half_width])


class BoundLimit(NamedTuple):
    """A point from which one parameter can go to its bound with no change in the NLL."""

    start: Iterate  # its difference basis excludes that parameter
    offset: Array  # (n,): -inf or inf for that parameter, and 0 for the others

    def restrict_quantity(self, quantity: BatchFunction) -> BatchFunction:
        """Return the quantity with that parameter at its bound."""
        return lambda points: quantity(points + self.offset)

    def evaluate_quantity(self, quantity: BatchFunction) -> tuple[float, float]:
        """Return the quantity at `start` and at the bound.

        An infinite limit takes its sign from the trend, since -1 / log(1) has the wrong one.
        """
        direction = np.sign(self.offset)
        value, next_value, limit = quantity(
            self.start.point + [0 * direction, direction, self.offset]
        )
        return value, math.copysign(math.inf, next_value - value) if math.isinf(limit) else limit


def _find_bound_limits(
    optimum: Optimum, endpoints: IntervalEndpoints, cutoff: float
) -> Iterator[BoundLimit]:
    """Yield a limit for each unbounded endpoint whose slice reaches a plateau below the cutoff.

    A quantity such as p ** (1 / 30) keeps changing on that plateau, where no search can follow it.
    """
    for index, pair in enumerate(endpoints):
        for endpoint in pair.values():
            if not math.isinf(endpoint.value):
                continue
            offset = np.where(np.arange(len(endpoints)) == index, endpoint.value, 0)
            if plateau := find_plateau(optimum, endpoint.iterate, np.sign(offset), cutoff):
                basis = remove_fixed_directions(plateau.difference_basis, [index])
                yield BoundLimit(plateau._replace(difference_basis=basis), offset)


def evaluate_at_bounds(optimum: Optimum, function: BatchFunction, estimate: Array) -> Array:
    """Repair an `estimate` computed exactly at active bounds, where it may be NaN or mis-signed."""
    if not optimum.active_bounds.any():
        return estimate
    value, next_value = function(optimum.minimum.point + np.outer([0, 1], optimum.active_bounds))
    trend = np.where(abs(next_value - value) > 0, next_value - value, estimate)
    estimate = np.where(np.isinf(estimate), np.copysign(estimate, trend), estimate)
    return np.where(np.isnan(estimate), value, estimate)
