"""Marginal posteriors: CDFs, quantiles and highest posterior density (HPD) regions."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize

from ecolik.core.intervals import Interval
from ecolik.core.typing import Array
from ecolik.core.validation import check_level

# The relative reduction in density per grid range from the median. It is too small to move an HPD
# interval, but it selects the central one where the density is constant.
TIE_BREAK_SLOPE = 1e-7
HPD_THRESHOLD_TOL = TIE_BREAK_SLOPE**2  # resolves densities that differ only by the tie-break

HISTOGRAM_BIN_COUNT = 60
HISTOGRAM_TRIM_DIVISOR = 1000  # 1/1000 of the draws in each tail is omitted, to keep bins narrow

# The shortest interval of draws is split into this many blocks of equal count. A block that is
# wider than both end blocks by this ratio spans a region of low density between two modes.
GAP_TEST_BLOCK_COUNT = 100
MAX_BLOCK_WIDTH_RATIO = 4


@dataclass(frozen=True)
class Marginal:
    """One parameter's posterior, with any others summed out.

    Attributes
    ----------
    values
        The parameter's grid or, for draws, the centres of a histogram's bins.
    edges
        Where the cell around each value begins and ends.
    probability
        The posterior probability of each cell. These add up to 1.
    """

    values: Array
    edges: Array
    probability: Array

    @property
    def density(self) -> Array:
        """Probability per unit of the parameter."""
        return self.probability / np.diff(self.edges)

    def cdf(self, value: float) -> float:
        """The probability that the parameter is at most `value`."""
        return float(np.interp(value, self.edges, self._cdf_at_edges))

    def quantile(self, probability: float) -> float:
        """The value with this much probability below it."""
        if not 0 <= probability <= 1:
            raise ValueError(f"probability must be between 0 and 1, not {probability}.")
        return float(self._compute_quantile(probability))

    def highest_density(self, level: float = 0.95) -> list[Interval]:
        """The intervals that make up the shortest region with `level` of the probability."""
        check_level(level)
        return self._compute_hpd_region(level)

    @property
    def _cdf_at_edges(self) -> Array:
        return np.concatenate([[0], self.probability.cumsum()])

    def _compute_quantile(self, probability: float) -> float:
        return np.interp(probability, self._cdf_at_edges, self.edges)

    def _compute_hpd_region(self, level: float) -> list[Interval]:
        """Solve for the density threshold whose superlevel set has probability `level`."""
        values = np.concatenate([self.edges[:1], self.values, self.edges[-1:]])
        density = np.pad(self.density / self.density.max(), 1, mode="edge")
        density *= 1 - TIE_BREAK_SLOPE * np.abs(values - self.quantile(0.5)) / np.ptp(values)

        def compute_excess_probability(threshold: float) -> float:
            intervals = _find_superlevel_set(values, density, threshold)
            return sum(self.cdf(high) - self.cdf(low) for low, high in intervals) - level

        threshold = optimize.brentq(
            compute_excess_probability, 0, 1 + TIE_BREAK_SLOPE, xtol=HPD_THRESHOLD_TOL
        )
        return _find_superlevel_set(values, density, threshold)


class DiscreteMarginal(Marginal):
    """A discrete marginal. Intervals end on its values, and have at least the requested level."""

    def cdf(self, value: float) -> float:
        return float(self.probability[self.values <= value].sum())

    def _compute_quantile(self, probability: float) -> float:
        return self.values[np.searchsorted(self.probability.cumsum()[:-1], probability)]

    def _compute_hpd_region(self, level: float) -> list[Interval]:
        is_above = self.density >= compute_hpd_threshold(level, self.density, self.probability)
        index_ranges = np.flatnonzero(np.diff(np.pad(is_above, 1))).reshape(-1, 2)
        return [Interval(*self.values[[start, stop - 1]].tolist()) for start, stop in index_ranges]


@dataclass(frozen=True)
class EmpiricalMarginal(Marginal):
    """A marginal from draws. Its histogram serves only for plots and multimodal HPD regions."""

    sorted_draws: Array

    @classmethod
    def from_draws(cls, draws: Array) -> Self:
        sorted_draws = np.sort(draws)
        trim_count = len(draws) // HISTOGRAM_TRIM_DIVISOR
        trimmed = sorted_draws[trim_count : len(draws) - trim_count]
        counts, edges = np.histogram(trimmed[np.isfinite(trimmed)], bins=HISTOGRAM_BIN_COUNT)
        centers = (edges[1:] + edges[:-1]) / 2
        return cls(centers, edges, counts / counts.sum(), sorted_draws)

    def cdf(self, value: float) -> float:
        return float(np.mean(self.sorted_draws <= value))

    def _compute_quantile(self, probability: float) -> float:
        return self.sorted_draws[round(probability * (len(self.sorted_draws) - 1))]

    def _compute_hpd_region(self, level: float) -> list[Interval]:
        """Return the shortest interval of draws or, if it spans a gap, the histogram's region."""
        draw_count = int(level * len(self.sorted_draws))
        start = (self.sorted_draws[draw_count:] - self.sorted_draws[:-draw_count]).argmin()
        included_draws = self.sorted_draws[start : start + draw_count + 1]
        block_size = draw_count // GAP_TEST_BLOCK_COUNT + 1
        block_widths = np.diff(included_draws[::block_size])
        if block_widths.max() > MAX_BLOCK_WIDTH_RATIO * max(block_widths[0], block_widths[-1]):
            return Marginal(self.values, self.edges, self.probability).highest_density(level)
        return [Interval(*included_draws[[0, -1]].tolist())]


def compute_hpd_threshold(level: float, density: Array, probability: Array) -> float:
    """Return the highest threshold such that cells at or above it have probability >= `level`.

    `density` and `probability` have the same shape, with one element for each cell.
    """
    descending_order = np.argsort(-density, axis=None)
    cumulative_probability = probability.flat[descending_order].cumsum()
    last_index = descending_order[np.searchsorted(cumulative_probability[:-1], level)]
    return float(density.flat[last_index])


def _find_superlevel_set(values: Array, density: Array, threshold: float) -> list[Interval]:
    """Return the intervals in which the linearly interpolated `density` is at least `threshold`."""
    is_above = density >= threshold
    left = np.flatnonzero(np.diff(is_above))
    right = left + 1
    fractions = (threshold - density[left]) / (density[right] - density[left])
    crossings = values[left] + fractions * (values[right] - values[left])
    endpoints = crossings.tolist()
    if is_above[0]:
        endpoints.insert(0, float(values[0]))
    if is_above[-1]:
        endpoints.append(float(values[-1]))
    return [Interval(*pair) for pair in zip(endpoints[::2], endpoints[1::2], strict=True)]
