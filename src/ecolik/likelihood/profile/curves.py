"""Profiles and slices evaluated on a grid of values, for plotting."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ecolik.core.numerics import ROUNDOFF_RTOL
from ecolik.core.typing import Array
from ecolik.likelihood.objective import Objective
from ecolik.likelihood.optimum import Optimum, remove_fixed_directions
from ecolik.likelihood.profile.continuation import (
    ParameterProfile,
    compute_delta_nll,
    minimize_with_fixed,
)
from ecolik.model.parameters import NamedValues

MAX_SUBSTEPS = 10  # continuation steps between two requested values, which bounds the cost
PLOT_MARGIN = 0.3  # beyond an endpoint, as a fraction of its distance from the estimate
UNBOUNDED_PLOT_FACTOR = 10  # an unbounded side is plotted this many times as far as the other


@dataclass(frozen=True)
class Curve:
    """A slice or a profile. ``plt.plot(*curve)`` draws `rise` against `values`.

    Attributes
    ----------
    values
        The values of the parameter.
    rise
        The NLL above its minimum, at each value.
    path
        The value of every parameter, at each value.
    """

    values: Array
    rise: Array
    path: Mapping[str, Array]

    def __iter__(self) -> Iterator[Array]:
        return iter((self.values, self.rise))


def build_curve(optimum: Optimum, values: ArrayLike, points: Array) -> Curve:
    """Evaluate the NLL at (m, n) unconstrained `points`, which correspond to the m `values`."""
    objective = optimum.objective
    delta_nlls = [
        compute_delta_nll(optimum, optimum.minimum._replace(point=point, nll=nll))
        for point, nll in zip(points, objective(points), strict=True)
    ]
    value_rows = objective.transform.constrain(points)
    arguments = [objective.unpack(row) for row in value_rows]
    path = NamedValues(
        {name: np.array([row[name] for row in arguments]) for name in objective.names},
        dict(zip(objective.labels, value_rows.T, strict=True)),
    )
    return Curve(np.array(values, dtype=float, ndmin=1), np.array(delta_nlls), path)


def compute_profile_path(optimum: Optimum, index: int, values: Array) -> Array:
    """Return the (m, n) conditional minima at m values, by continuation from the estimate."""
    offsets = values - optimum.minimum.point[index]
    profiles = {
        is_above: ParameterProfile(optimum, index, optimum.minimum) for is_above in (False, True)
    }
    points = np.empty((len(values), len(optimum.minimum.point)))
    for row in abs(offsets).argsort():
        optimum.objective.reset_evaluation_budget()
        profile = profiles[offsets[row] > 0]
        current = profile.path[-1]
        distance = abs(values[row] - current.value)
        substep_count = min(math.ceil(distance / profile.initial_increment), MAX_SUBSTEPS)
        for value in np.linspace(current.value, values[row], substep_count + 1)[1:]:
            current = profile.evaluate_at(value)
            if current.delta_nll < math.inf:
                profile.append_point(current)
        points[row] = current.iterate.point
    return points


def compute_joint_profile(optimum: Optimum, axes: dict[int, Array]) -> Array:
    """Return delta NLL on the grid of two parameters, warm-starting from neighbouring cells."""
    (row_index, row_values), (column_index, column_values) = axes.items()
    free_basis = remove_fixed_directions(optimum.minimum.difference_basis, axes)
    minimum = optimum.minimum._replace(difference_basis=free_basis)
    solved: dict[tuple[int, int], Array] = {}
    delta_nlls = np.empty((len(row_values), len(column_values)))
    for i in abs(row_values - minimum.point[row_index]).argsort():
        for j in abs(column_values - minimum.point[column_index]).argsort():
            optimum.objective.reset_evaluation_budget()
            neighbors = [(i - 1, j), (i + 1, j), (i, j - 1), (i, j + 1)] if len(free_basis) else []
            warm_starts = [solved[cell] for cell in neighbors if cell in solved]
            guesses = np.array([minimum.point, *warm_starts])
            fixed = {row_index: row_values[i], column_index: column_values[j]}
            result = minimize_with_fixed(optimum, fixed, guesses, minimum)
            solved[i, j] = result.point
            delta_nlls[i, j] = compute_delta_nll(optimum, result)
    return delta_nlls


def unconstrain_values(objective: Objective, index: int, requested: ArrayLike) -> Array:
    """Validate values of one parameter, and transform them to unconstrained space."""
    values = np.array(requested, dtype=float, ndmin=1)
    transform = objective.transform
    low, high = transform.low[index], transform.high[index]
    is_valid = (values >= low) & (values <= high) & np.isfinite(values)
    if not is_valid.all():
        raise ValueError(
            f"Values of {objective.labels[index]} must be within its bounds, {low} to {high}; "
            f"got {values[~is_valid][0]:g}."
        )
    # A bound is at infinity in unconstrained space, so move just inside it.
    margin = ROUNDOFF_RTOL * np.maximum(abs(values), abs(values - objective.start_values[index]))
    interior = values + margin * (values == low) - margin * (values == high)
    return transform.unconstrain(interior[:, None])[:, index]


def choose_plot_range(estimate: float, endpoints: Array) -> Array:
    """Return limits that extend a little beyond an interval, and are finite even if it is not."""
    if math.isinf(estimate):
        finite_end = endpoints[int(estimate < 0)] if np.isfinite(endpoints).any() else 0
        factors = np.sign(estimate) * np.array([-PLOT_MARGIN, UNBOUNDED_PLOT_FACTOR])
        return np.sort(finite_end + factors * (abs(finite_end) or 1))
    half_widths = abs(endpoints - estimate)
    max_finite = half_widths[np.isfinite(half_widths)].max(initial=0) or abs(estimate) or 1
    half_widths = np.minimum(half_widths, UNBOUNDED_PLOT_FACTOR * max_finite)
    return estimate + np.array([-1 - PLOT_MARGIN, 1 + PLOT_MARGIN]) * half_widths
