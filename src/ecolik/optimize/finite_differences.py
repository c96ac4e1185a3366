"""Gradients, Hessians and noise estimates by finite differences.

A `basis` is a (k, n) array of steps. Derivatives are with respect to its rows: they are not divided
by the step lengths.
"""

import functools
from typing import Any

import numpy as np

from ecolik.core.typing import Array, BatchFunction
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import MAX_DIFFERENCE_STEP, MIN_SIGNAL_TO_NOISE

MIN_RELATIVE_CURVATURE = 0.01  # of the expected curvature: below this the NLL is locally linear
# Doubling a step multiplies a second difference by 4 where the NLL is smooth, and by 2 at a kink.
MIN_SMOOTH_RATIO = 3
NOISE_STEP = 1e-3  # of a difference step: over this distance any smooth NLL is quadratic
NOISE_OFFSETS = (-2, -1, 0, 1, 2)  # enough for two third differences
NOISE_AMPLIFICATION = 4  # a third difference has about this multiple of the noise


def compute_forward_differences(
    function: BatchFunction, point: Array, basis: Array
) -> tuple[float, Array]:
    """Return the function's value at `point`, and its k forward differences."""
    values = function(np.vstack([point, point + basis]))
    return values[0], values[1:] - values[0]


def compute_central_differences(
    function: BatchFunction, point: Array, value: Any, basis: Array
) -> tuple[Array, Array]:
    """Return the k first and k second central differences, given the `value` at `point`."""
    return _split_central_differences(function(point + np.concatenate([basis, -basis])) - value)


def _split_central_differences(changes: Array) -> tuple[Array, Array]:
    """Return first and second differences, from k forward changes followed by k backward."""
    forward, backward = changes[: len(changes) // 2], changes[len(changes) // 2 :]
    return (forward - backward) / 2, forward + backward


def compute_second_differences(
    problem: UnconstrainedProblem, iterate: Iterate, basis: Array
) -> Array:
    """Return the NLL's k second central differences at an iterate."""
    changes = problem.evaluate_changes(iterate.point, iterate.nll, np.concatenate([basis, -basis]))
    return _split_central_differences(changes)[1]


def compute_hessian(
    problem: UnconstrainedProblem, iterate: Iterate, basis: Array, one_sided: bool = False
) -> tuple[Array, Array]:
    """Return the (k,) gradient and (k, k) Hessian of the NLL at an iterate."""
    compute_changes = functools.partial(problem.evaluate_changes, iterate.point, iterate.nll)
    return assemble_hessian(compute_changes, basis, one_sided)


def assemble_hessian(
    compute_changes: BatchFunction, basis: Array, one_sided: bool = False
) -> tuple[Array, Array]:
    """Return a (k, ...) gradient and (k, k, ...) Hessian, from a function's changes over steps.

    The second difference along ``basis[i] + basis[j]`` is H[i, i] + H[j, j] + 2 H[i, j]. With
    `one_sided` it comes from a forward difference, which nearly halves the cost.
    """
    size = len(basis)
    rows, columns = _get_lower_triangle(size)
    pair_steps = basis[rows] + basis[columns]
    steps = [basis, -basis, pair_steps] if one_sided else [basis, -basis, pair_steps, -pair_steps]
    changes = compute_changes(np.concatenate(steps))
    gradient, diagonal = _split_central_differences(changes[: 2 * size])
    if one_sided:
        pair_curvatures = 2 * (changes[2 * size :] - gradient[rows] - gradient[columns])
    else:
        _, pair_curvatures = _split_central_differences(changes[2 * size :])

    hessian = np.empty((size, *diagonal.shape))
    hessian[range(size), range(size)] = diagonal
    off_diagonal = (pair_curvatures - diagonal[rows] - diagonal[columns]) / 2
    hessian[rows, columns] = hessian[columns, rows] = off_diagonal
    return gradient, hessian


@functools.cache
def _get_lower_triangle(size: int) -> tuple[Array, ...]:
    return np.tril_indices(size, k=-1)


def extrapolate_hessian(
    problem: UnconstrainedProblem, iterate: Iterate, basis: Array
) -> tuple[Array, Array]:
    """Return the gradient and Hessian by Richardson extrapolation from `basis` and twice it."""
    gradient, hessian = compute_hessian(problem, iterate, basis)
    coarse_gradient, coarse_hessian = compute_hessian(problem, iterate, 2 * basis)
    return (4 * gradient - coarse_gradient / 2) / 3, (4 * hessian - coarse_hessian / 4) / 3


def is_nonsmooth(problem: UnconstrainedProblem, iterate: Iterate) -> bool:
    """Detect a kink or a domain boundary, by comparing second differences at two step lengths.

    Beside a kink both are zero, and at a domain boundary they are not finite.
    """
    basis = iterate.difference_basis
    fine = compute_second_differences(problem, iterate, basis) / iterate.step_size**2
    coarse = compute_second_differences(problem, iterate, 2 * basis) / iterate.step_size**2
    step_lengths = np.linalg.norm(basis / problem.get_typical_scale(iterate.point), axis=1)
    is_flat = step_lengths > MAX_DIFFERENCE_STEP / 2
    is_quadratic = coarse > np.maximum(MIN_SMOOTH_RATIO * fine, MIN_RELATIVE_CURVATURE)
    return not (np.isfinite(coarse) & (is_flat | is_quadratic)).all()


def estimate_noise(problem: UnconstrainedProblem, iterate: Iterate) -> Iterate:
    """Return the iterate with its `noise` estimated from third differences (Moré and Wild 2011)."""
    step = NOISE_STEP * iterate.difference_basis.sum(axis=0)
    changes = problem.evaluate_changes(iterate.point, iterate.nll, np.outer(NOISE_OFFSETS, step))
    third_differences = abs(np.diff(changes, n=3)) / NOISE_AMPLIFICATION
    second_difference = abs(np.diff(changes, n=2))[1] / NOISE_AMPLIFICATION
    # In a very narrow basin even this step is long. Each order of difference is then far smaller
    # than the last, which noise would not be.
    is_noise = np.isfinite(third_differences) & (
        MIN_SIGNAL_TO_NOISE * third_differences > second_difference
    )
    return iterate._replace(noise=float(third_differences[is_noise].max(initial=0)))
