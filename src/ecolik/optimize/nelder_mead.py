"""Nelder-Mead with random restarts, for kinks and domain boundaries where Newton's method fails."""

import itertools
import math

import numpy as np
from scipy import optimize

from ecolik.core.typing import Array
from ecolik.optimize.newton import has_stagnated
from ecolik.optimize.state import Iterate, UnconstrainedProblem
from ecolik.optimize.tolerances import (
    INITIAL_DIFFERENCE_STEP,
    INNER_TOL_FACTOR,
    MAX_DIFFERENCE_STEP,
    UNBOUNDED_NLL,
)

MAX_FAILED_RESTARTS = 6  # consecutive restarts with no significant reduction
STAGNATION_WINDOW = 12  # restarts over which the NLL must decrease significantly


def run_nelder_mead(problem: UnconstrainedProblem, current: Iterate) -> Iterate:
    """Minimise in the span of the difference basis. Restarts guard against a collapsed simplex."""
    dimension = len(current.difference_basis)
    rng = np.random.default_rng(0)
    # Standard-error axes suit a domain boundary, and typical scales suit a kink.
    simplex_shapes = [
        problem.scale_basis(current, 1 / current.step_size),
        MAX_DIFFERENCE_STEP * problem.orthonormalize_basis(current),
    ]
    # One dimension has no rotations, so each shape is worth one attempt.
    max_failures = MAX_FAILED_RESTARTS if dimension > 1 else len(simplex_shapes)
    unit_simplex = np.vstack([np.zeros(dimension), np.eye(dimension)])

    def evaluate_nll(coordinates: Array, axes: Array) -> float:
        return problem.evaluate_step(current, coordinates @ axes).nll

    failure_count = 0
    nll_history = [current.nll]
    for shape in itertools.cycle(simplex_shapes):
        if failure_count >= max_failures or not UNBOUNDED_NLL < current.nll < math.inf:
            break
        rotation = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
        axes = rotation @ shape
        options = {"initial_simplex": unit_simplex, "fatol": INNER_TOL_FACTOR * current.ftol}
        result = optimize.minimize(
            evaluate_nll, unit_simplex[0], (axes,), method="Nelder-Mead", options=options
        )
        failure_count = failure_count + 1 if current.nll - result.fun < current.ftol else 0
        current = current._replace(point=current.point + result.x @ axes, nll=float(result.fun))
        nll_history.append(current.nll)
        if has_stagnated(nll_history, STAGNATION_WINDOW):
            break

    # A kink or boundary shrinks the difference basis towards zero, so restore its initial length.
    basis = current.difference_basis
    lengths = abs(basis / problem.get_typical_scale(current.point)).max(axis=1, keepdims=True)
    factors = np.maximum(INITIAL_DIFFERENCE_STEP / lengths, 1)
    return current._replace(difference_basis=basis * factors)
