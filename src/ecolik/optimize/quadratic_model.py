"""A local quadratic model of the NLL, made convex by eigenvalue modification."""

import math
from typing import NamedTuple

import numpy as np

from ecolik.core.numerics import EPSILON
from ecolik.core.typing import Array
from ecolik.optimize.finite_differences import compute_hessian
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import MAX_DIFFERENCE_STEP, MIN_SIGNAL_TO_NOISE

BASIS_SHRINK_FACTOR = 10  # a difference step that is not local is divided by this
MAX_BASIS_VOLUME_RATIO = 2  # between the steps that were used and those that suit the result


class QuadraticModel(NamedTuple):
    """A quadratic whose Hessian is the identity in the coordinates given by `axes`."""

    axes: Array  # (k, n): the principal axes, each one standard error long
    axis_lengths: Array  # (k,), in typical scales
    gradient: Array  # (k,), along the axes
    difference_basis: Array  # (k, n), to use for the next model
    is_accurate: bool  # it was measured with a basis close to `difference_basis`
    has_negative_curvature: bool  # before the eigenvalues were modified

    def compute_step(self, trust_radius: float) -> tuple[Array, float]:
        """Return the Newton step and its predicted reduction in the NLL.

        The step is clipped to `trust_radius` typical scales along each axis.
        """
        limits = trust_radius / self.axis_lengths
        step = np.minimum(np.maximum(-self.gradient, -limits), limits)
        return step @ self.axes, float(-step @ (self.gradient + step / 2))


def build_quadratic_model(problem: UnconstrainedProblem, iterate: Iterate) -> QuadraticModel | None:
    """Measure the model at an iterate. Return None on a domain boundary, where no step is local."""
    basis = iterate.difference_basis
    while True:
        gradient, hessian = compute_hessian(problem, iterate, basis, one_sided=True)
        # A step of s standard errors has a second difference of s**2, and is local if s < 1.
        is_local = abs(hessian) < max(1, MIN_SIGNAL_TO_NOISE * iterate.step_size) ** 2
        if is_local.all():
            typical_scale = problem.get_typical_scale(iterate.point)
            measured = iterate._replace(difference_basis=basis)
            return _diagonalize(gradient, hessian, measured, typical_scale)

        # Shrink each step that is not local, or every step if only a sum of two is not.
        is_too_long = ~is_local.diagonal() | is_local.diagonal().all()
        basis = np.where(is_too_long[:, None], basis / BASIS_SHRINK_FACTOR, basis)
        magnitudes = abs(iterate.point) + abs(iterate.difference_basis)
        if (abs(basis) <= MIN_SIGNAL_TO_NOISE * EPSILON * magnitudes).all(axis=1).any():
            return None


def _diagonalize(
    gradient: Array, hessian: Array, iterate: Iterate, typical_scale: Array
) -> QuadraticModel:
    """Convert derivatives along the iterate's difference basis to a `QuadraticModel`."""
    # Replace each eigenvalue by its absolute value (Nocedal and Wright 2006, section 3.4).
    eigenvalues, eigenvectors = np.linalg.eigh(hessian)
    gradient = gradient @ eigenvectors
    standard_errors = np.maximum(abs(eigenvalues), iterate.roundoff_error) ** -0.5
    has_negative_curvature = eigenvalues[0] < -MIN_SIGNAL_TO_NOISE * iterate.roundoff_error
    if has_negative_curvature:  # the gradient vanishes at a saddle point, so enforce a minimum
        magnitude = max(abs(gradient[0]), -MIN_SIGNAL_TO_NOISE * eigenvalues[0])
        gradient[0] = math.copysign(magnitude, gradient[0])
    axes = (eigenvectors * standard_errors).T @ iterate.difference_basis
    gradient = gradient * standard_errors

    # Rotate to the principal axes in typical scales. A flat direction then has its own axis, and
    # the trust radius can limit it without shortening the step along the others.
    rotation, axis_lengths, _ = np.linalg.svd(axes / typical_scale, full_matrices=False)
    axes = rotation.T @ axes
    gradient = gradient @ rotation

    step_sizes = np.minimum(iterate.step_size, MAX_DIFFERENCE_STEP / axis_lengths)
    volume_ratio = (step_sizes * standard_errors).prod()
    return QuadraticModel(
        axes,
        axis_lengths,
        gradient,
        difference_basis=axes * step_sizes[:, None],
        is_accurate=1 / MAX_BASIS_VOLUME_RATIO < volume_ratio < MAX_BASIS_VOLUME_RATIO,
        has_negative_curvature=has_negative_curvature,
    )
