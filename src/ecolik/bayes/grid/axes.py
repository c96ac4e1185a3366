"""Grid axes: the values of one parameter, and the cell around each value."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ecolik.bayes.marginal import DiscreteMarginal, Marginal
from ecolik.bayes.priors import Prior
from ecolik.core.typing import Array

Bounds = tuple[float, float]
SliceNLL = Callable[[Any], float]  # the NLL as a function of one parameter, with the others fixed

REAL_LINE = (-math.inf, math.inf)
LOWER_END, UPPER_END = 0, -1  # an `end` argument is the index of the first or last value

FIRST_EXTERIOR_CELL_WIDTH = 1 / 2  # in grid steps
EXTERIOR_CELL_GROWTH = 1.6  # the ratio of successive widths; gives a tail's mass to a few percent
SUPPORT_SEARCH_POINT_COUNT = 11  # locates an edge of the support to a tenth of the searched range
MAX_INTEGER_TEST_VALUES = 8  # each costs three NLL evaluations


@dataclass(frozen=True)
class Axis:
    """The axis of a continuous parameter, with n `values` and the n + 1 `edges` of their cells."""

    values: Array
    edges: Array
    prior: Prior
    exterior_bounds: Bounds  # cells outside the grid are clipped to these
    support: Bounds = REAL_LINE  # outside it, the prior or the likelihood is known to be zero

    def log_prior(self) -> Array:
        """Return the log prior mass of each cell."""
        return self.prior.log_mass(self.values, self.edges)

    def make_marginal(self, probability: Array) -> Marginal:
        return Marginal(self.values, self.edges, probability)

    def iter_coarsened_axes(self) -> Iterator[tuple[slice, Self]]:
        """Yield the slice and the axis of the even-indexed values, and then of the odd-indexed."""
        for indices in (np.s_[::2], np.s_[1::2]):
            values = self.values[indices]
            edges = _compute_edges(values, self.edges[0], self.edges[-1], self.support)
            yield indices, replace(self, values=values, edges=edges)

    def iter_exterior_cells(self, end: int) -> Iterator[Self]:
        """Yield one-cell axes of geometrically increasing width, outwards from `end`."""
        step = _get_outward_step(self.values, end)
        inner_edge = self.edges[end]
        width = FIRST_EXTERIOR_CELL_WIDTH
        while True:
            outer_edge = np.clip(inner_edge + step * self.quantize(width), *self.exterior_bounds)
            if not (outer_edge - inner_edge) * step > 0:
                return
            center = self.quantize(np.array([inner_edge + outer_edge]) / 2)
            yield replace(self, values=center, edges=np.sort([inner_edge, outer_edge]))
            inner_edge = outer_edge
            width *= EXTERIOR_CELL_GROWTH

    def quantize(self, values: Any) -> Any:
        """Round up to integers on a discrete axis. On a continuous axis, return `values`."""
        return values

    def draw_values(self, cell_indices: Any, rng: np.random.Generator) -> Array:
        """Return one value from each indexed cell, uniformly distributed if continuous."""
        return rng.uniform(self.edges[cell_indices], self.edges[cell_indices + 1])


class DiscreteAxis(Axis):
    """The axis of a set of hypotheses or an integer parameter. A cell may span several integers."""

    def make_marginal(self, probability: Array) -> Marginal:
        return DiscreteMarginal(self.values, self.edges, probability)

    def iter_coarsened_axes(self) -> Iterator[tuple[slice, Self]]:
        if np.diff(self.edges).max() > 1:  # an axis that skips no value has no discretisation error
            yield from super().iter_coarsened_axes()

    def quantize(self, values: Any) -> Any:
        return np.ceil(values).astype(self.values.dtype)

    def draw_values(self, cell_indices: Any, rng: np.random.Generator) -> Array:
        return self.values[cell_indices]


def make_axis(name: str, values: Array, prior: Prior, slice_nlls: Array, nll: SliceNLL) -> Axis:
    """Return a discrete or continuous axis. `slice_nlls` holds `nll` at each of `values`."""
    if prior.is_discrete and np.isclose(np.exp(prior.log_density(values)).sum(), 1):
        # The values are the prior's whole support: use unit cells, and allow no exterior ones.
        return DiscreteAxis(values, np.arange(len(values) + 1.0), prior, (0, len(values)))

    low = values[0] + _get_outward_step(values, LOWER_END) / 2
    high = values[-1] + _get_outward_step(values, UPPER_END) / 2
    if (values % 1 == 0).all() and (prior.is_discrete or _is_integer_parameter(values, nll)):
        return DiscreteAxis(values, _compute_edges(values, low, high, REAL_LINE), prior, REAL_LINE)
    if prior.is_discrete:
        raise ValueError(
            f"The prior for {name} is discrete, so its grid must list its values; got non-integer "
            f"values such as {values[values % 1 != 0][0]}."
        )

    support = _find_support(values, prior, slice_nlls, nll)
    # An end cell extends half a step outwards, unless the support ends sooner.
    low = _find_support_edge(values[0], low, prior, nll)
    high = _find_support_edge(values[-1], high, prior, nll)
    edges = _compute_edges(values, low, high, support)
    return Axis(values, edges, prior, (prior.low, prior.high), support)


def _find_support(values: Array, prior: Prior, slice_nlls: Array, nll: SliceNLL) -> Bounds:
    """Return the prior's support, narrowed where the NLL is infinite at an end of the grid."""
    low, high = prior.low, prior.high
    finite_indices = np.flatnonzero(slice_nlls < math.inf)
    if len(finite_indices):
        first, last = finite_indices[[0, -1]]
        if first > 0 and values[first - 1] > low:
            low = _find_support_edge(values[first], values[first - 1], prior, nll)
        if last < len(values) - 1 and values[last + 1] < high:
            high = _find_support_edge(values[last], values[last + 1], prior, nll)
    return low, high


def _find_support_edge(inner: float, outer: float, prior: Prior, nll: SliceNLL) -> float:
    """Step from `outer` to `inner`, and return the first value that the prior and `nll` allow."""
    for edge in np.linspace(outer, inner, SUPPORT_SEARCH_POINT_COUNT):
        if prior.low <= edge <= prior.high and nll(edge) < math.inf:
            break
    return edge


def _is_integer_parameter(values: Array, nll: SliceNLL) -> bool:
    """Detect a non-constant NLL that, at half-integers, is inf or equal to a neighbouring NLL."""
    stride = len(values) // MAX_INTEGER_TEST_VALUES + 1
    test_values = values[:-1][::stride].tolist()
    nll_triples = [(nll(value), nll(value + 0.5), nll(value + 1)) for value in test_values]
    is_stepwise = all(middle in (math.inf, left, right) for left, middle, right in nll_triples)
    distinct_nlls = {value for triple in nll_triples for value in triple}
    return is_stepwise and len(distinct_nlls) > 1


def _get_outward_step(values: Array, end: int) -> Any:
    """Return the grid spacing at `end`: negative at the lower end and positive at the upper."""
    return values[0] - values[1] if end == LOWER_END else values[-1] - values[-2]


def _compute_edges(values: Array, low: float, high: float, support: Bounds) -> Array:
    """Return `low`, the midpoints and `high`. An edge of `support` replaces its gap's midpoint."""
    support_low, support_high = support
    edges = (values[1:] + values[:-1]) / 2
    edges[(values[:-1] < support_low) & (support_low <= values[1:])] = support_low
    edges[(values[:-1] <= support_high) & (support_high < values[1:])] = support_high
    return np.concatenate([[low], edges, [high]])
