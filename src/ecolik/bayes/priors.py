"""Flat, categorical and SciPy priors, and their probability mass in grid cells."""

import math
from typing import Any

import numpy as np

from ecolik.core.typing import Array
from ecolik.model.distributions import DistributionAdapter

# If density times width misses the prior's mass on a grid by more than this, the density varies too
# much within a cell, and differences of the CDF are used.
MAX_MIDPOINT_RULE_ERROR = 0.01


class Prior:
    """A flat, improper prior, and the base class of the others."""

    low: Any = -math.inf
    high: Any = math.inf
    is_discrete = False

    def log_density(self, values: Array) -> Array:
        """Return the log density or, for a discrete prior, the log probability."""
        return np.zeros(len(values))

    def log_mass(self, values: Array, edges: Array) -> Array:
        """Return the log mass of the cells around n `values`, which have n + 1 `edges`."""
        return self.log_density(values) + np.log(np.diff(edges))


FLAT_PRIOR = Prior()


class CategoricalPrior(Prior):
    """A discrete prior, from one unnormalised weight for each grid value of parameter `name`."""

    is_discrete = True

    def __init__(self, weights: Any, values: Array, name: str) -> None:
        weights = np.array(weights, dtype=float)
        if weights.shape != values.shape:
            raise ValueError(
                f"The prior for {name} needs {len(values)} weights, one for each grid value; "
                f"got shape {weights.shape}."
            )
        if not (weights.min() >= 0 and 0 < weights.sum() < math.inf):
            raise ValueError(
                f"The prior weights for {name} must be finite, none negative and not all zero; "
                f"got a minimum of {weights.min():g} and a sum of {weights.sum():g}."
            )
        self._values = values
        self._probabilities = weights / weights.sum()

    def log_density(self, values: Array) -> Array:
        return np.log(np.interp(values, self._values, self._probabilities))


class ProperPrior(DistributionAdapter, Prior):  # type: ignore[override]
    """A SciPy distribution as the prior of parameter `name`."""

    def __init__(self, distribution: Any, name: str) -> None:
        super().__init__(distribution, f"The prior for {name}")
        if np.isnan(distribution.support()).any():
            raise ValueError(
                f"The prior for {name} has invalid parameters: SciPy gives its support as nan. "
                "Look for a scale or shape that is not positive."
            )
        self.low, self.high = distribution.support()

    def log_mass(self, values: Array, edges: Array) -> Array:
        midpoint_log_mass = super().log_mass(values, edges)
        if self.is_discrete or not self._is_midpoint_rule_inaccurate(midpoint_log_mass, edges):
            return midpoint_log_mass
        # In the upper tail, differences of the CDF lose precision by cancellation.
        cdf_differences = np.diff(self.cdf(edges))
        sf_differences = -np.diff(self.sf(edges))
        return np.log(np.where(self.cdf(values) < 0.5, cdf_differences, sf_differences))

    def _is_midpoint_rule_inaccurate(self, midpoint_log_mass: Array, edges: Array) -> bool:
        """Detect a density that is infinite at a bound, or concentrated within part of a cell."""
        log_density_at_bounds = self.log_density(np.array([self.low, self.high], dtype=float))
        exact_mass = self.cdf(edges[-1]) - self.cdf(edges[0])
        mass_error = abs(np.exp(midpoint_log_mass).sum() - exact_mass)
        return any(np.isposinf(log_density_at_bounds)) or mass_error > MAX_MIDPOINT_RULE_ERROR


def parse_continuous_prior(distribution: Any, name: str) -> ProperPrior:
    """Wrap the prior of parameter `name`, and reject a discrete one."""
    prior = ProperPrior(distribution, name)
    if prior.is_discrete:
        raise ValueError(
            f"The prior for {name} is discrete, and this method needs a continuous one. "
            "Use ecolik.grid_posterior, or sum over its values inside the NLL."
        )
    return prior
