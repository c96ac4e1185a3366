"""The zero-inflated mixture of a count distribution (Lambert 1992)."""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ecolik.core.typing import Array
from ecolik.model.distributions import DistributionAdapter


class ZeroInflated:
    """A count distribution with extra zeros. Return it from a `Model`, as you would SciPy's own.

    Each row is zero with probability `zero_probability`, and otherwise comes from `distribution`,
    which can give zeros too. It has the usual methods: `logpmf`, `pmf`, `cdf`, `sf`, `ppf`, `rvs`,
    `mean`, `median`, `var`, `std` and `support`.

    Examples
    --------
    >>> counts = ZeroInflated(stats.poisson(4), zero_probability=0.25)
    >>> print(f"{counts.pmf(0):.3f} {counts.mean():.1f}")
    0.264 3.0
    """

    def __init__(self, distribution: Any, zero_probability: ArrayLike) -> None:
        self._base = DistributionAdapter(distribution, "The first argument of ZeroInflated")
        if not self._base.is_discrete:
            raise ValueError(
                "ZeroInflated needs a distribution of counts, such as stats.poisson(3), and got a "
                "continuous one. For measurements with zeros, fit two models: a binomial for "
                "whether each is zero, and a gamma or lognormal for the rest."
            )
        self.parameters = [*(self._base.parameters or distribution.support()), zero_probability]
        probability = np.asarray(zero_probability, dtype=float)
        # As in SciPy, an invalid parameter gives NaN results and no error.
        self._probability = np.where((probability >= 0) & (probability <= 1), probability, math.nan)

    @np.errstate(divide="ignore", invalid="ignore")
    def logpmf(self, k: ArrayLike) -> Array:
        k = np.asarray(k)
        result = np.array(np.log1p(-self._probability) + self._base.log_density(k))
        return np.logaddexp(result, np.log(self._probability), out=result, where=k == 0)[()]

    def pmf(self, k: ArrayLike) -> Array:
        return np.exp(self.logpmf(k))

    def cdf(self, k: ArrayLike) -> Array:
        includes_zero = np.asarray(k) >= 0
        return self._probability * includes_zero + (1 - self._probability) * self._base.cdf(k)

    def sf(self, k: ArrayLike) -> Array:
        includes_zero = np.asarray(k) < 0
        return self._probability * includes_zero + (1 - self._probability) * self._base.sf(k)

    @np.errstate(divide="ignore", invalid="ignore")
    def ppf(self, q: ArrayLike) -> Array:
        base_quantiles = self._base.ppf((q - self._probability) / (1 - self._probability))
        return np.where(q <= self._probability, 0, base_quantiles)[()]

    def rvs(self, size: Any = None, random_state: Any = None) -> Array:
        rng = np.random.default_rng(random_state)
        shape = self._get_shape() if size is None else size
        return self._base.draw_samples(shape, rng) * (rng.random(shape) >= self._probability)

    def mean(self) -> Array:
        return (1 - self._probability) * self._base.get_location()

    def median(self) -> Array:
        return self.ppf(0.5)

    def var(self) -> Array:
        mean, variance = self._base.get_location(), self._base.get_scale() ** 2
        return (1 - self._probability) * (variance + self._probability * mean**2)

    def std(self) -> Array:
        return np.sqrt(self.var())

    def support(self) -> tuple[Array, Array]:
        high = self._base.wrapped.support()[1] + np.zeros(self._get_shape())
        return np.zeros_like(high)[()], high

    def _get_shape(self) -> tuple[int, ...]:
        return np.broadcast(*self.parameters).shape
