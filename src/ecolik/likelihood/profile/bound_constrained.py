"""Profile endpoints by an active-set quasi-Newton method, for a variance near its limit.

A group SD of zero, or a negative binomial's Poisson limit, is at infinity in unconstrained space,
where Newton steps make no progress. In terms of the variance that the parameter adds, that limit is
an ordinary bound with a finite gradient. So the steps of Venzon and Moolgavkar's method are taken
in those terms, and hold any variance that reaches its bound (Nocedal and Wright 2006, chapter 16).
"""

import functools
import math
from typing import NamedTuple

import numpy as np

from ecolik.core.typing import Array, BatchFunction
from ecolik.likelihood.degrees_of_freedom import Stratum
from ecolik.likelihood.optimum import Optimum
from ecolik.likelihood.profile.continuation import ProfilePoint
from ecolik.likelihood.profile.venzon_moolgavkar import (
    MAX_ITERATIONS,
    STEP_TOL,
    EndpointIterate,
    solve_quadratic_endpoint,
    update_inverse_hessian_bfgs,
)
from ecolik.optimize.finite_differences import compute_forward_differences
from ecolik.optimize.state import Iterate, make_slice

SLICE_OFFSETS = np.arange(12, -10, -1)  # log units towards the limit; the first one stands for it
NEAR_LIMIT_FACTOR = 2  # times the cutoff: a limit whose slice is below this can affect an endpoint
UNIT_DELTA_NLL = 0.5  # the increase over one standard error
MIN_RELATIVE_VARIANCE = 1e-5  # stands for zero, to about this accuracy in the NLL
MAX_COORDINATE = 30  # standard errors: beyond this, an interval may be unbounded


class VarianceAxis(NamedTuple):
    """Maps a coordinate u >= 0 to one parameter, through ``u = scale * log(1 + variance)``.

    The variance is ``exp(-rate * (parameter - origin))``, so it vanishes at the parameter's limit.
    """

    parameter_index: int
    origin: float
    rate: float
    scale: float = 1
    limit_delta_nll: float = 0  # of the slice

    def to_parameter(self, u: Array) -> Array:
        variance = np.expm1(u / self.scale) + MIN_RELATIVE_VARIANCE
        return self.origin - np.log(variance) / self.rate

    def to_coordinate(self, parameter: Array) -> Array:
        variance = np.exp(-self.rate * (parameter - self.origin)) - MIN_RELATIVE_VARIANCE
        return self.scale * np.log1p(np.maximum(variance, 0))


def _find_variance_axes(optimum: Optimum) -> list[VarianceAxis]:
    """Return an axis for each of a Model's bounded parameters that is at or near such a limit."""
    objective = optimum.objective
    if not (objective.evaluator.model and optimum.has_valid_covariance):
        return []
    axes = []
    for index in np.flatnonzero(objective.transform.is_bounded).tolist():
        reference = optimum.error_strata.dispersions.get(index)
        side = optimum.active_bounds[index] or (-reference.dispersion_side if reference else 0)
        power = 2 if reference and reference.stratum is Stratum.BETWEEN_GROUPS else 1
        if side and (axis := _fit_variance_axis(optimum, index, int(side), power)):
            axes.append(axis)
    return axes


def _fit_variance_axis(optimum: Optimum, index: int, side: int, power: int) -> VarianceAxis | None:
    """Scale an axis to the parameter's slice. Return None if its limit, on `side`, is remote."""
    objective, minimum = optimum.objective, optimum.minimum
    values = optimum.get_interior_point()[index] + side * SLICE_OFFSETS
    points = make_slice(minimum.point, index, values)
    (limit_delta_nll,) = objective(points[:1]) - minimum.nll
    if not limit_delta_nll < NEAR_LIMIT_FACTOR * optimum.default_cutoff:
        return None
    delta_nlls = objective(points) - minimum.nll
    is_inner = side * values < side * minimum.point[index]
    beyond_one_se = np.flatnonzero(is_inner & (delta_nlls > UNIT_DELTA_NLL))
    if not (len(beyond_one_se) and np.isfinite(delta_nlls[beyond_one_se[0]])):
        return None

    # The axis turns from linear to logarithmic where the variance first affects the NLL.
    origin = values[np.argmax(abs(delta_nlls - limit_delta_nll) > UNIT_DELTA_NLL / 2)]
    axis = VarianceAxis(index, origin, side * power, 1, limit_delta_nll)
    row = beyond_one_se[0]
    distance = axis.to_coordinate(values[row]) - axis.to_coordinate(minimum.point[index])
    return axis._replace(scale=float(np.sqrt(delta_nlls[row] / UNIT_DELTA_NLL) / distance))


@functools.lru_cache(maxsize=1)  # a fit asks once for each endpoint
def get_bounded_solver(optimum: Optimum) -> "BoundedEndpointSolver | None":
    """Return a solver if a variance is at or near its limit, and otherwise None."""
    variance_axes = _find_variance_axes(optimum)
    return BoundedEndpointSolver(optimum, variance_axes) if variance_axes else None


class BoundedEndpointSolver:
    """Its coordinates are standard errors of the regular parameters, then the variance axes."""

    def __init__(self, optimum: Optimum, variance_axes: list[VarianceAxis]) -> None:
        self._optimum = optimum
        self._variance_axes = variance_axes
        self._indices = [axis.parameter_index for axis in variance_axes]
        is_regular = optimum.active_bounds == 0
        is_regular[self._indices] = False
        self._root = optimum.compute_conditional_root(is_regular)
        point = optimum.minimum.point
        variances = [axis.to_coordinate(point[axis.parameter_index]) for axis in variance_axes]
        self._estimate = np.concatenate([np.zeros(len(self._root)), variances])
        # Every search begins at the estimate.
        self._differentiate_nll = functools.lru_cache(4 * MAX_ITERATIONS)(
            self._differentiate_nll_uncached
        )
        self._is_variance = np.arange(len(self._estimate)) >= len(self._root)

    def solve_parameter(self, index: int, side: int, cutoff: float) -> ProfilePoint | None:
        if index not in self._indices:
            return self.solve_quantity(lambda points: points[:, index], side, cutoff)
        position = self._indices.index(index)
        axis = self._variance_axes[position]
        is_towards_limit = side * axis.rate > 0
        if side == self._optimum.active_bounds[index]:
            return ProfilePoint(side * math.inf, 0, self._optimum.minimum)
        column = len(self._root) + position
        if is_towards_limit and axis.limit_delta_nll < cutoff:
            at_limit = np.where(np.arange(len(self._estimate)) == column, 0, self._estimate)
            return self._make_endpoint(at_limit, side * math.inf, axis.limit_delta_nll)
        sign = -1 if is_towards_limit else 1
        solution = self._maximize(lambda rows: sign * rows[:, column], cutoff)
        if solution is None:
            return None
        (point,) = self._to_points(solution[None])
        if solution[column] > 0:
            return self._make_endpoint(solution, point[index], cutoff)
        (delta_nll,) = self._optimum.objective(point[None]) - self._optimum.minimum.nll
        return self._make_endpoint(solution, side * math.inf, delta_nll)

    def solve_quantity(
        self, quantity: BatchFunction, side: int, cutoff: float
    ) -> ProfilePoint | None:
        """Return None if the search fails, or if the quantity depends on a variance axis."""
        points = self._to_points(self._estimate + np.outer([0, 1], self._is_variance))
        estimate, shifted = quantity(points)
        if estimate != shifted:
            return None
        solution = self._maximize(lambda rows: side * quantity(self._to_points(rows)), cutoff)
        if solution is None:
            return None
        return self._make_endpoint(solution, quantity(self._to_points(solution[None]))[0], cutoff)

    def _to_points(self, rows: Array) -> Array:
        points = self._optimum.minimum.point + rows[:, : len(self._root)] @ self._root
        for axis, u in zip(self._variance_axes, rows[:, len(self._root) :].T, strict=True):
            points[:, axis.parameter_index] = axis.to_parameter(u)
        return points

    def _make_endpoint(self, solution: Array, value: float, delta_nll: float) -> ProfilePoint:
        minimum = self._optimum.minimum
        (point,) = self._to_points(solution[None])
        iterate = Iterate(point, minimum.nll + delta_nll, minimum.difference_basis)
        return ProfilePoint(float(value), delta_nll, iterate)

    def _maximize(self, target: BatchFunction, cutoff: float) -> Array | None:
        """Return the coordinates that maximise `target` below the cutoff, or None on failure."""
        wald_multiplier = math.sqrt(2 * cutoff)
        iterate = self._evaluate(self._estimate, target)
        if not 0 < (se := math.hypot(*iterate.z_gradient)) < math.inf:
            return None
        iterate = iterate._replace(z_gradient=iterate.z_gradient / se)
        inverse_hessian = np.eye(len(self._estimate))
        for _ in range(MAX_ITERATIONS):
            step, multiplier = self._solve_bounded_step(iterate, inverse_hessian, cutoff)
            offset = np.where(
                self._is_variance, (iterate.offset + step).clip(0), iterate.offset + step
            )
            if multiplier:
                residual = cutoff - iterate.delta_nll - iterate.nll_gradient @ step
                tolerance = STEP_TOL * min(multiplier / wald_multiplier, 1)
                if max(step @ step, abs(residual)) < tolerance**2:
                    return offset if target(offset[None]) > target(self._estimate[None]) else None
            elif iterate.delta_nll < cutoff and not iterate.z_gradient @ step > 0:
                return iterate.offset  # the target is a variance, and has reached its bound
            if not abs(offset).max() < MAX_COORDINATE:
                return None

            previous = iterate
            iterate = self._evaluate(offset, lambda rows: target(rows) / se)
            if not math.isfinite(iterate.nll_gradient @ iterate.z_gradient):
                return None
            gradient = iterate.compute_lagrangian_gradient(multiplier)
            gradient_change = gradient - previous.compute_lagrangian_gradient(multiplier)
            inverse_hessian = update_inverse_hessian_bfgs(inverse_hessian, step, gradient_change)
        return None

    def _evaluate(self, offset: Array, target: BatchFunction) -> EndpointIterate:
        step_size = self._optimum.minimum.step_size
        z, z_changes = compute_forward_differences(target, offset, step_size * np.eye(len(offset)))
        delta_nll, gradient = self._differentiate_nll(*offset)
        return EndpointIterate(offset, delta_nll, gradient, z, z_changes / step_size)

    def _differentiate_nll_uncached(self, *offset: float) -> tuple[float, Array]:
        objective, minimum = self._optimum.objective, self._optimum.minimum
        step_size = minimum.step_size
        points = self._to_points(offset + step_size * np.eye(len(offset) + 1, len(offset), k=-1))
        (nll,) = objective(points[:1])
        changes = objective.problem.evaluate_changes(points[0], nll, points[1:] - points[0])
        # With a curvature near 1, a forward difference is gradient * step + step**2 / 2.
        return nll - minimum.nll, (changes - step_size**2 / 2) / step_size

    def _solve_bounded_step(
        self, iterate: EndpointIterate, inverse_hessian: Array, cutoff: float
    ) -> tuple[Array, float]:
        """Step to the quadratic model's endpoint, holding at zero each variance that would pass it.

        The multiplier is zero if that leaves the target no freedom to change.
        """
        held_step = np.zeros(len(iterate.offset))
        is_free = self._is_variance.copy()
        while True:
            step, multiplier = solve_quadratic_endpoint(iterate, inverse_hessian, cutoff)
            if not math.isfinite(multiplier):
                step, multiplier = inverse_hessian @ -iterate.nll_gradient, 0
            offset = iterate.offset + held_step + step
            if not (is_free & (offset < 0)).any():
                return held_step + step, multiplier

            # Move to the bound along the model's conditional minimum, and condition on staying.
            index = np.where(is_free, offset, 0).argmin()
            distance = -(iterate.offset + held_step)[index]
            variance = inverse_hessian[index, index]
            direction = inverse_hessian[index] / variance
            change = distance * iterate.nll_gradient @ direction + distance**2 / variance / 2
            iterate = iterate._replace(delta_nll=iterate.delta_nll + change)
            held_step += distance * direction
            inverse_hessian = inverse_hessian - variance * np.outer(direction, direction)
            inverse_hessian[index] = inverse_hessian[:, index] = 0
            is_free[index] = False
