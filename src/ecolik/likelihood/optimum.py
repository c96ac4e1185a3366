"""A local minimum of the NLL, with its active bounds and its inverse-Hessian covariance."""

import functools
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from ecolik.core.typing import Array
from ecolik.likelihood.degrees_of_freedom import ErrorStrata, MeanJacobian, find_error_strata
from ecolik.likelihood.model_objective import ModelObjective
from ecolik.likelihood.objective import Objective
from ecolik.optimize.finite_differences import (
    compute_hessian,
    compute_second_differences,
    estimate_noise,
    extrapolate_hessian,
    is_nonsmooth,
)
from ecolik.optimize.nelder_mead import run_nelder_mead
from ecolik.optimize.newton import minimize
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import MAX_SCALED_STEP, MIN_SIGNAL_TO_NOISE, NLL_EQUALITY_TOL

MIN_STEP_NEAR_BOUND = 0.01  # standard errors: near a bound the NLL may have too few digits for less
HESSIAN_RTOL = 2e-3  # between two estimates of a curvature, which is 1e-3 in a standard error
CURVATURE_CHANGE_TOL = 0.3  # a curvature within this fraction of its expected value is unchanged
# Multiples of the search's difference basis, for successive estimates of the Hessian. The first
# seven let the minimum converge. Longer steps then overcome noise, and shorter suit a narrow basin.
BASIS_MULTIPLIERS = (2, 1, 2, 1, 2, 1, 2, 4, 8, 16, 32, 64, 1, 1 / 2, 1 / 4, 1 / 8)


@dataclass(frozen=True, eq=False)
class Optimum:
    """A minimum in unconstrained space. An infinite limit counts as a bound."""

    objective: Objective
    minimum: Iterate
    active_bounds: Array  # (n,): -1 at a lower bound, 1 at an upper bound, and otherwise 0
    covariance_root: Array  # (k, n): root.T @ root is the covariance, given the active bounds
    other_minima: tuple[Iterate, ...] = ()  # higher local minima that have been found
    has_singularities: bool = False  # the NLL is unbounded below somewhere, as a mixture's is

    @property
    def has_valid_covariance(self) -> bool:
        return not np.isnan(self.covariance_root).any()

    @functools.cached_property
    def se(self) -> Array:
        """Standard errors in unconstrained space, with NaN at an active bound."""
        return np.where(self.active_bounds, math.nan, np.linalg.norm(self.covariance_root, axis=0))

    @functools.cached_property
    def weakly_identified(self) -> Array:
        """Indices of the parameters whose standard error is NaN or exceeds their typical scale."""
        return np.flatnonzero(~(self.se < self.objective.get_typical_scale(self.minimum.point)))

    @functools.cached_property
    def error_strata(self) -> ErrorStrata:
        if not isinstance(self.objective, ModelObjective):
            return ErrorStrata()
        point = self.get_interior_point()
        scales = np.where(np.isnan(self.se), self.objective.get_typical_scale(point), self.se)
        return find_error_strata(MeanJacobian(self.objective, point, scales))

    @property
    def default_cutoff(self) -> float:
        """The 95% cutoff of the default stratum, at which a fit computes its endpoints."""
        return self.error_strata.default.get_cutoff()

    def compute_conditional_root(self, is_free: Array) -> Array:
        """Return a (free, n) covariance root of the free parameters, with the others held."""
        is_interior = self.active_bounds == 0
        # Scale to unit standard errors, so that the inverse is well conditioned.
        unit_root = self.covariance_root[:, is_interior] / self.se[is_interior]
        precision_root = np.linalg.inv(unit_root).T[:, is_free[is_interior]]
        root = np.zeros((is_free.sum(), len(is_free)))
        root[:, is_free] = (
            np.linalg.inv(np.linalg.qr(precision_root, mode="r")).T * self.se[is_free]
        )
        return root

    def get_interior_point(self) -> Array:
        """Return the minimum, with each parameter at an active bound reset to its start."""
        return np.where(self.active_bounds, self.objective.start, self.minimum.point)


def find_optimum(objective: Objective, start: Iterate) -> Optimum:
    """Minimise by Newton's method, and continue by Nelder-Mead if that stops at a kink."""
    problem = objective.problem
    minimum, has_converged = minimize(problem, start)
    optimum = _build_optimum(objective, minimum)
    if has_converged and (optimum.has_valid_covariance or not is_nonsmooth(problem, minimum)):
        return optimum
    if objective.is_singularity(minimum):
        return optimum
    return _build_optimum(objective, run_nelder_mead(problem, minimum))


def _build_optimum(objective: Objective, minimum: Iterate) -> Optimum:
    """Find the active bounds, and estimate the covariance of the remaining parameters."""
    problem = objective.problem
    active_bounds = np.zeros(len(minimum.point))
    for index in problem.find_flat_parameters(minimum):
        active_bounds[index] = _find_active_bound(objective, minimum, index)
    free_basis = remove_fixed_directions(minimum.difference_basis, np.flatnonzero(active_bounds))
    refined, root = estimate_covariance(problem, minimum._replace(difference_basis=free_basis))

    if active_bounds.any():  # the covariance is valid only if it stays constant towards the bounds
        outer = step_towards_bounds(problem, refined, active_bounds)
        step_size = max(outer.step_size, MIN_STEP_NEAR_BOUND)
        curvatures = compute_second_differences(problem, outer, step_size * root) / step_size**2
        if not (abs(curvatures - 1) < CURVATURE_CHANGE_TOL).all():
            root = root * math.nan
    refined = refined._replace(difference_basis=minimum.difference_basis)
    return Optimum(objective, refined, active_bounds, root)


def _find_active_bound(objective: Objective, iterate: Iterate, index: int) -> int:
    """Return the side (-1 or 1) towards which the NLL is constant in one parameter, or else 0."""
    side = 1 if iterate.point[index] > objective.start[index] else -1
    sides = side * np.eye(len(iterate.point))[index]
    outer = step_towards_bounds(objective.problem, iterate, sides)
    return side if _is_plateau(iterate, outer) else 0


def step_towards_bounds(
    problem: UnconstrainedProblem,
    iterate: Iterate,
    sides: Array,
    distance: float = MAX_SCALED_STEP / 2,
) -> Iterate:
    """Move each parameter `distance` typical scales towards its entry in `sides` (-1, 0 or 1)."""
    step = distance * sides * problem.get_typical_scale(iterate.point)
    return estimate_noise(problem, problem.evaluate_step(iterate, step))


def _is_plateau(inner: Iterate, outer: Iterate) -> bool:
    """Return True if the NLL neither increases significantly nor improves on the fit."""
    return -NLL_EQUALITY_TOL < outer.nll - inner.nll < max(inner.ftol, outer.ftol)


def find_plateau(optimum: Optimum, iterate: Iterate, sides: Array, cutoff: float) -> Iterate | None:
    """Step towards the bounds until the NLL is constant. Return None if it reaches `cutoff`."""
    iterate = iterate._replace(difference_basis=optimum.minimum.difference_basis)
    while iterate.nll < optimum.minimum.nll + cutoff:
        outer = step_towards_bounds(optimum.objective.problem, iterate, sides, MAX_SCALED_STEP)
        if _is_plateau(iterate, outer):
            return iterate
        iterate = outer
    return None


def remove_fixed_directions(basis: Array, fixed_indices: Iterable[int]) -> Array:
    """Restrict a (k, n) basis to the null space of some coordinates. Each removes one row."""
    for index in fixed_indices:
        basis = linalg.null_space([basis[:, index]]).T @ basis
        basis[:, index] = 0
    return basis


def estimate_covariance(problem: UnconstrainedProblem, initial: Iterate) -> tuple[Iterate, Array]:
    """Return the refined minimum, and a (k, n) square root of the inverse Hessian there.

    Each row of the root is one principal axis, one standard error long. The search scaled its
    difference basis to a Hessian that it had measured. That Hessian is accepted once steps of a
    different length reproduce it. If none do, the root is NaN.
    """
    iterate = initial
    for attempt, multiplier in enumerate(BASIS_MULTIPLIERS):
        estimate_hessian = compute_hessian if attempt == 0 else extrapolate_hessian
        basis = problem.scale_basis(iterate, multiplier)
        gradient, hessian = estimate_hessian(problem, iterate, basis)
        if not np.isfinite(hessian).all():
            continue

        eigenvalues, eigenvectors = np.linalg.eigh(hessian)
        curvatures = np.maximum(abs(eigenvalues), iterate.roundoff_error)
        root_in_basis = (eigenvectors / np.sqrt(curvatures)).T
        root = root_in_basis @ basis
        newton_step = -root_in_basis @ gradient  # in standard errors
        step_tolerance = min(MIN_SIGNAL_TO_NOISE * initial.ftol, NLL_EQUALITY_TOL)
        # Each step should be this many standard errors long, so each eigenvalue is its square.
        expected_eigenvalue = (multiplier * initial.step_size) ** 2
        is_reproduced = (abs(eigenvalues / expected_eigenvalue - 1) < HESSIAN_RTOL).all()
        if is_reproduced and newton_step @ newton_step < step_tolerance:
            if iterate.noise:  # the gradient locates a noisy minimum better than comparing NLLs
                return problem.evaluate_step(iterate, newton_step @ root), root
            return iterate, root

        trial = problem.evaluate_step(iterate, newton_step @ root)
        if trial.nll < initial.nll + NLL_EQUALITY_TOL:
            iterate = trial
        iterate = iterate._replace(difference_basis=initial.step_size * root)
    return initial, initial.difference_basis * math.nan
