"""An unconstrained minimisation problem, and the state of a search in it.

A *point* is a vector of n unconstrained parameters. A search for a positive rate that starts at 1
has the point [log(1)] = [0], the typical scale [3] and the difference basis [[0.00012]].
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ecolik.core.numerics import EPSILON
from ecolik.core.typing import Array, BatchFunction
from ecolik.optimize.tolerances import (
    DIFFERENCE_STEP,
    FLAT_STEP_THRESHOLD,
    INITIAL_DIFFERENCE_STEP,
    MAX_SCALED_STEP,
    MIN_SIGNAL_TO_NOISE,
    NLL_CONVERGENCE_TOL,
    SEARCH_RADIUS,
    SLICE_POINT_COUNT,
)

ROUNDOFF_ULPS = 4  # even a well-conditioned sum is uncertain in its last two bits
CURVATURE_PRECISION = 10**4  # a second difference must be this multiple of the roundoff error


class Iterate(NamedTuple):
    """A point, its NLL, a finite-difference basis and an estimate of the noise in the NLL.

    Each row of the (k, n) `difference_basis` is one finite-difference step. The rows follow the
    Hessian's eigenvectors, so differences are well conditioned however the parameters are scaled or
    correlated. A search moves only within their span, so k < n holds some directions fixed.
    """

    point: Array
    nll: float
    difference_basis: Array
    noise: float = 0

    @property
    def roundoff_error(self) -> float:
        """The absolute error of the NLL."""
        return max(self.noise, ROUNDOFF_ULPS * EPSILON * max(abs(self.nll), 1))

    @property
    def ftol(self) -> float:
        """The smallest significant change in the NLL."""
        return max(NLL_CONVERGENCE_TOL, MIN_SIGNAL_TO_NOISE * self.roundoff_error)

    @property
    def step_size(self) -> float:
        """The length of a difference step, in standard errors. It grows with the noise."""
        return max(DIFFERENCE_STEP, math.sqrt(self.roundoff_error * CURVATURE_PRECISION))


class UnconstrainedProblem(NamedTuple):
    """An objective, each parameter's typical scale at a point (SciPy's `x_scale`), and a start."""

    nll: BatchFunction
    get_typical_scale: Callable[[Array], Array]
    start: Array
    # Maps a point and (m, n) short steps to m changes in the NLL, more cheaply than `nll` does.
    nll_changes: Callable[[Array, Array], Array] | None = None

    def evaluate_changes(self, point: Array, nll: float, steps: Array) -> Array:
        """Return the change from `nll` over each finite-difference step from `point`."""
        if self.nll_changes:
            return self.nll_changes(point, steps)
        return self.nll(point + steps) - nll

    def add_term(self, term: BatchFunction) -> "UnconstrainedProblem":
        """Return the problem whose objective is the NLL plus `term`."""
        problem = self._replace(nll=lambda points: self.nll(points) + term(points))
        if not (nll_changes := self.nll_changes):
            return problem

        def evaluate_changes(point: Array, steps: Array) -> Array:
            terms = term(np.vstack([point, point + steps]))
            return nll_changes(point, steps) + (terms[1:] - terms[0])

        return problem._replace(nll_changes=evaluate_changes)

    def evaluate_point(self, point: Array) -> Iterate:
        """Return the iterate at `point`, with the initial difference basis."""
        return Iterate(point, float(self.nll(point[None])[0]), self.make_initial_basis(point))

    def evaluate_step(self, iterate: Iterate, step: Array) -> Iterate:
        """Return the iterate at ``iterate.point + step``, with the same basis and noise."""
        point = iterate.point + step
        nll = float(self.nll(point[None])[0])
        return Iterate(point, nll, iterate.difference_basis, iterate.noise)

    def make_initial_basis(self, point: Array) -> Array:
        """Return coordinate steps, for use before any curvature is known."""
        return np.diag(INITIAL_DIFFERENCE_STEP * self.get_typical_scale(point))

    def scale_basis(self, iterate: Iterate, factor: float) -> Array:
        """Multiply the difference basis by `factor`, with each row capped at MAX_SCALED_STEP."""
        scaled_basis = iterate.difference_basis / self.get_typical_scale(iterate.point)
        lengths = abs(scaled_basis).max(axis=1, keepdims=True, initial=0)
        return iterate.difference_basis * np.minimum(factor, MAX_SCALED_STEP / lengths)

    def orthonormalize_basis(self, iterate: Iterate) -> Array:
        """Return rows with the span of the difference basis, orthonormal in typical scales."""
        scale = self.get_typical_scale(iterate.point)
        return np.linalg.qr((iterate.difference_basis / scale).T)[0].T * scale

    def find_flat_parameters(self, iterate: Iterate) -> Array:
        """Return the indices whose difference steps are long, because curvature is near zero."""
        longest_steps = abs(iterate.difference_basis).max(axis=0, initial=0)
        scaled_steps = longest_steps / self.get_typical_scale(iterate.point)
        return np.flatnonzero(scaled_steps > FLAT_STEP_THRESHOLD)

    def make_slice_to_start(self, point: Array, index: int) -> Array:
        """Return points along one coordinate, from `point` (excluded) to the start's value."""
        distance = abs(point - self.start)[index] / self.get_typical_scale(point)[index]
        point_count = np.clip(
            math.ceil(distance / MAX_SCALED_STEP), SLICE_POINT_COUNT // 4, SLICE_POINT_COUNT
        )
        return make_slice(point, index, np.linspace(point, self.start, point_count + 1)[1:, index])

    def make_wide_slice(self, point: Array, index: int) -> Array:
        """Return points along one coordinate, within SEARCH_RADIUS of the start's value."""
        offsets = np.linspace(-SEARCH_RADIUS, SEARCH_RADIUS, SLICE_POINT_COUNT)
        scale = self.get_typical_scale(self.start)[index]
        return make_slice(point, index, self.start[index] + offsets * scale)


def make_slice(point: Array, index: int, values: Array) -> Array:
    """Return (len(values), n) copies of `point`, with coordinate `index` set to each value."""
    points = np.tile(point, (len(values), 1))
    points[:, index] = values
    return points
