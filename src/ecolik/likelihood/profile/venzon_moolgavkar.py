"""Profile endpoints by the method of Venzon and Moolgavkar (1988), with BFGS updates.

An endpoint solves two conditions: delta NLL equals the cutoff, and the gradient of the Lagrangian,
``NLL - multiplier * quantity``, is zero. The first iterate is the Wald endpoint. Each later one
solves those conditions for the current quadratic model, and two or three usually converge.

Coordinates are in standard errors, so the Hessian at the estimate is the identity. An endpoint that
fails verification is omitted, and left to `continuation.trace_profile`.
"""

import math
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ecolik.core.typing import Array, BatchFunction
from ecolik.likelihood.optimum import CURVATURE_CHANGE_TOL, Optimum
from ecolik.likelihood.profile.continuation import EndpointPair, ProfilePoint
from ecolik.model.transform import LOG_TYPICAL_SCALE
from ecolik.optimize.finite_differences import compute_forward_differences
from ecolik.optimize.newton import escape_plateau
from ecolik.optimize.quadratic_model import build_quadratic_model
from ecolik.optimize.state import Iterate, UnconstrainedProblem

MAX_ITERATIONS = 20  # a nearly quadratic NLL needs two or three
STEP_TOL = 0.03  # standard errors: the error after so short a step is about its square
MAX_LOG_DISTANCE = 2 * LOG_TYPICAL_SCALE  # for a bounded parameter: further out, digits may be lost


class EndpointIterate(NamedTuple):
    """Values and gradients at one iterate. Each array has one entry for each of the k axes."""

    offset: Array  # from the estimate
    delta_nll: float
    nll_gradient: Array
    z: float  # the quantity's distance from its estimate, in its own standard errors
    z_gradient: Array  # always (1, 0, 0, ...) for a parameter

    def compute_lagrangian_gradient(self, multiplier: float) -> Array:
        return self.nll_gradient - multiplier * self.z_gradient


class EndpointProblem(NamedTuple):
    """The search for one endpoint of one quantity."""

    optimum: Optimum
    axes: Array  # (k, n), each one standard error long; only the first changes the quantity
    quantity: BatchFunction
    estimate: float
    signed_se: float  # the quantity's standard error, negated for a lower endpoint

    def compute_z(self, points: Array) -> Array:
        return (self.quantity(points) - self.estimate) / self.signed_se

    def evaluate_offset(self, offset: Array) -> EndpointIterate:
        """Evaluate the NLL, the quantity and their forward-difference gradients."""
        objective, minimum = self.optimum.objective, self.optimum.minimum
        displacement = offset @ self.axes
        if max(abs(displacement) * objective.transform.is_bounded) > MAX_LOG_DISTANCE:
            return EndpointIterate(offset, math.nan, offset, math.nan, offset)
        point = minimum.point + displacement
        step_size = minimum.step_size
        (nll,) = objective(point[None])
        nll_changes = objective.problem.evaluate_changes(point, nll, step_size * self.axes)
        z, z_changes = compute_forward_differences(self.compute_z, point, step_size * self.axes)
        # With a curvature near 1, a forward difference is gradient * step + step**2 / 2.
        nll_gradient = (nll_changes - step_size**2 / 2) / step_size
        return EndpointIterate(offset, nll - minimum.nll, nll_gradient, z, z_changes / step_size)

    def make_endpoint(
        self, iterate: EndpointIterate, final_step: Array, cutoff: float
    ) -> ProfilePoint | None:
        minimum = self.optimum.minimum
        z = iterate.z + iterate.z_gradient @ final_step
        if not z > 0:  # a pole, as in 1 / x, can put the solution on the wrong side
            return None
        point = minimum.point + (iterate.offset + final_step) @ self.axes
        endpoint = Iterate(point, minimum.nll + cutoff, minimum.difference_basis)
        return ProfilePoint(self.estimate + self.signed_se * z, cutoff, endpoint)

    def is_conditional_minimum(self, iterate: EndpointIterate, multiplier: float) -> bool | None:
        """Verify that the Lagrangian is at a minimum, and not a saddle point, in the other axes.

        Return None on a plateau that has a lower point, which further iterations would not find.
        """
        step_size = self.optimum.minimum.step_size
        lagrangian, state = self._make_lagrangian(iterate, multiplier)
        gradient = iterate.compute_lagrangian_gradient(multiplier)[1:]
        forward_changes = gradient * step_size + step_size**2 / 2
        backward_changes = lagrangian.evaluate_changes(
            state.point, state.nll, -state.difference_basis
        )
        curvatures = (forward_changes + backward_changes) / step_size**2
        gradient = gradient + (1 - curvatures) * step_size / 2  # it had assumed curvatures of 1

        if escape_plateau(lagrangian, state, self.optimum.weakly_identified):
            return None
        if len(curvatures) < 2 or (abs(curvatures - 1) < CURVATURE_CHANGE_TOL).all():
            is_convex = (curvatures > 0).all()
            return bool(is_convex and gradient @ (gradient / curvatures) < STEP_TOL**2)
        # The Hessian has changed, so negative curvature could lie between the axes.
        model = build_quadratic_model(lagrangian, state)
        if not model or model.has_negative_curvature:
            return False
        return math.hypot(*model.gradient) < STEP_TOL

    def _make_lagrangian(
        self, iterate: EndpointIterate, multiplier: float
    ) -> tuple[UnconstrainedProblem, Iterate]:
        """Return the Lagrangian, and the iterate's state in it with the first axis removed."""
        objective, minimum = self.optimum.objective, self.optimum.minimum
        lagrangian = objective.problem.add_term(lambda points: -multiplier * self.compute_z(points))
        state = Iterate(
            point=minimum.point + iterate.offset @ self.axes,
            nll=minimum.nll + iterate.delta_nll - multiplier * iterate.z,
            difference_basis=minimum.step_size * self.axes[1:],
            noise=minimum.noise,
        )
        return lagrangian, state


def solve_endpoint_pair(
    optimum: Optimum, quantity: BatchFunction, cutoff: float, sides: Collection[int] = (-1, 1)
) -> EndpointPair:
    """Return those of a scalar quantity's endpoints that converge and pass verification."""
    pair = {}
    for side, problem in _make_endpoint_problems(optimum, quantity).items():
        if side in sides and (endpoint := _solve_endpoint(problem, cutoff)):
            pair[side] = endpoint
    return pair


def _make_endpoint_problems(
    optimum: Optimum, quantity: BatchFunction
) -> dict[int, EndpointProblem]:
    """Return one problem for each side, or none if the quantity has no standard error."""
    minimum, axes = optimum.minimum, optimum.covariance_root
    estimate, changes = compute_forward_differences(
        quantity, minimum.point, minimum.step_size * axes
    )
    gradient = changes / minimum.step_size
    se = math.hypot(*gradient)
    if not 0 < se < math.inf:
        return {}
    # Rotate `axes` so that axes[0] is parallel to the quantity's gradient and the others span its
    # null space. The right singular vectors of the 1 x k gradient are that rotation.
    rotation = np.linalg.svd(gradient[None])[2]
    axes = rotation @ axes * math.copysign(1, rotation[0] @ gradient)
    return {
        side: EndpointProblem(optimum, side * axes, quantity, estimate, side * se)
        for side in (-1, 1)
    }


def _solve_endpoint(problem: EndpointProblem, cutoff: float) -> ProfilePoint | None:
    """Iterate from the Wald endpoint. The Lagrange multiplier is the profile's slope there."""
    dimension = len(problem.axes)
    inverse_hessian = np.eye(dimension)
    first_axis = np.eye(dimension)[0]
    zeros = np.zeros(dimension)
    iterate = EndpointIterate(zeros, delta_nll=0, nll_gradient=zeros, z=0, z_gradient=first_axis)
    multiplier = wald_multiplier = math.sqrt(2 * cutoff)
    step = wald_multiplier * first_axis
    for _ in range(MAX_ITERATIONS):
        previous = iterate
        iterate = problem.evaluate_offset(previous.offset + step)
        if not (iterate.delta_nll > 0 and math.isfinite(iterate.nll_gradient @ iterate.z_gradient)):
            return None
        gradient = iterate.compute_lagrangian_gradient(multiplier)
        gradient_change = gradient - previous.compute_lagrangian_gradient(multiplier)
        inverse_hessian = update_inverse_hessian_bfgs(inverse_hessian, step, gradient_change)
        step, multiplier = solve_quadratic_endpoint(iterate, inverse_hessian, cutoff)

        residual = cutoff - iterate.delta_nll - iterate.nll_gradient @ step
        tolerance = STEP_TOL * min(multiplier / wald_multiplier, 1)  # tighter on a shallow profile
        if max(step @ step, abs(residual)) < tolerance**2:
            is_minimum = problem.is_conditional_minimum(iterate, multiplier)
            if is_minimum is None:
                return None
            if is_minimum:
                return problem.make_endpoint(iterate, step, cutoff)
    return None


def solve_quadratic_endpoint(
    iterate: EndpointIterate, inverse_hessian: Array, cutoff: float
) -> tuple[Array, float]:
    """Return the step to the quadratic model's endpoint, and the Lagrange multiplier there.

    The step goes to the model's minimum, and then along its profile direction to the cutoff.
    """
    newton_step = inverse_hessian @ -iterate.nll_gradient
    min_delta_nll = iterate.delta_nll + iterate.nll_gradient @ newton_step / 2
    profile_direction = inverse_hessian @ iterate.z_gradient
    z_variance = iterate.z_gradient @ profile_direction
    multiplier = np.sqrt(2 * max(cutoff - min_delta_nll, 0) / z_variance)
    return newton_step + multiplier * profile_direction, multiplier


def update_inverse_hessian_bfgs(
    inverse_hessian: Array, step: Array, gradient_change: Array
) -> Array:
    """Apply Nocedal and Wright (2006), equation 6.17, unless the curvature condition fails."""
    curvature = step @ gradient_change
    if not curvature > 0:
        return inverse_hessian
    projection = np.eye(len(step)) - step[:, None] * gradient_change / curvature
    return projection @ inverse_hessian @ projection.T + step[:, None] * step / curvature
