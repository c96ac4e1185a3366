"""The result of grid approximation: a probability for each cell, and summaries of them."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.bayes.grid.axes import Axis
from ecolik.bayes.grid.diagnostics import marginalize_to_axis
from ecolik.bayes.marginal import compute_hpd_threshold
from ecolik.bayes.posterior import REPRESENTATIVE_DRAW_COUNT, Posterior
from ecolik.core.formatting import format_with_interval
from ecolik.core.tables import FormattedTable
from ecolik.core.typing import Array
from ecolik.core.validation import check_level
from ecolik.model.parameters import NamedValues, ParameterBatch


class GridPosterior(Posterior):
    """The result of `grid_posterior`: a `Posterior`, with these as well.

    Attributes
    ----------
    grid
        The values of each parameter, by name.
    probability
        The posterior probability of each cell, with an axis for each parameter.
    density
        Probability divided by the size of the cell.
    mode
        The grid point with the highest joint density, by name.
    cautions
        Sentences that say where the grid cuts off a little of the posterior.
    """

    def __init__(
        self, axes: Mapping[str, Axis], probability: Array, cautions: tuple[str, ...]
    ) -> None:
        self._axes = axes
        self.probability = probability
        self.cautions = cautions
        self.grid = {name: axis.values for name, axis in axes.items()}
        widths = [np.diff(axis.edges) for axis in axes.values()]
        self.density = probability / functools.reduce(np.multiply.outer, widths)

        mode_index = np.unravel_index(self.density.argmax(), probability.shape)
        self.mode = {}
        self.mean = NamedValues({})
        for dimension, (name, values) in enumerate(self.grid.items()):
            self.mode[name] = float(values[mode_index[dimension]])
            self.mean[name] = float(marginalize_to_axis(dimension, probability) @ values)

    def contour_height(self, level: float = 0.95) -> float:
        """The joint density whose contour encloses `level` of the probability."""
        check_level(level)
        return compute_hpd_threshold(level, self.density, self.probability)

    def draw(self, size: int, seed: int | np.random.Generator) -> dict[str, Array]:
        weights = self.probability.ravel()
        flat_indices = np.random.default_rng(seed).choice(weights.size, size, p=weights)
        indices = self._unravel_indices(flat_indices)
        return {name: values[indices[name]] for name, values in self.grid.items()}

    def _get_representative_draws(self) -> ParameterBatch:
        """Select cells by systematic sampling, which has less error than independent draws."""
        probabilities = (np.arange(REPRESENTATIVE_DRAW_COUNT) + 0.5) / REPRESENTATIVE_DRAW_COUNT
        indices = self._unravel_indices(np.searchsorted(self.probability.cumsum(), probabilities))
        rng = np.random.default_rng(0)
        return {name: axis.draw_values(indices[name], rng) for name, axis in self._axes.items()}

    def _unravel_indices(self, flat_indices: Array) -> dict[str, Array]:
        """Convert flat cell indices to indices along each parameter's axis."""
        indices = np.unravel_index(flat_indices, self.probability.shape)
        return dict(zip(self.grid, indices, strict=True))

    def _compute_parameter_marginals(self, name: str) -> Any:
        probability = marginalize_to_axis(list(self.grid).index(name), self.probability)
        return np.array(self._axes[name].make_marginal(probability))

    def table(self) -> dict[str, list[Any]]:
        intervals = [self.interval(name) for name in self.grid]
        return {
            "parameter": list(self.grid),
            "mean": list(self.mean.values()),
            "mode": list(self.mode.values()),
            "low": [interval.low for interval in intervals],
            "high": [interval.high for interval in intervals],
        }

    def _format_table(self) -> FormattedTable:
        rows = [[name, *format_with_interval(*summaries)] for name, *summaries in self._get_rows()]
        header = ["parameter", "mean", "mode", "95% credible interval"]
        return FormattedTable(header, rows, list(self.cautions))
