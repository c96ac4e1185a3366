"""One interface to SciPy's two distribution APIs."""

import functools
from typing import Any

import numpy as np

from ecolik.core.typing import Array
from ecolik.model.log_densities import try_log_density


class DistributionAdapter:
    """Wraps a frozen distribution, ``stats.norm(0, 1)``, or a random variable, ``stats.Normal()``.

    `description` says where `wrapped` came from, for error messages.
    """

    def __init__(self, wrapped: Any, description: str) -> None:
        self.wrapped = wrapped
        self._is_random_variable = hasattr(wrapped, "icdf")
        is_frozen = any(hasattr(wrapped, name) for name in ("dist", "xk", "parameters"))
        if not (self._is_random_variable or is_frozen):
            raise ValueError(
                f"{description} must be a SciPy distribution of one variable, with its parameters "
                f"filled in, such as stats.beta(2, 2) or stats.poisson(3); got a "
                f"{type(wrapped).__name__}."
            )
        self.cdf = wrapped.cdf
        self.sf = wrapped.ccdf if self._is_random_variable else wrapped.sf
        self.ppf = wrapped.icdf if self._is_random_variable else wrapped.ppf

    @functools.cached_property
    def is_discrete(self) -> bool:
        if self._is_random_variable:  # each has a pmf, but only a discrete one has infinite density
            return bool(np.isposinf(self.wrapped.logpdf(self.ppf(0.5))).any())
        return hasattr(self.wrapped, "pmf")

    @property
    def parameters(self) -> list[Any]:
        """The arguments that the distribution was given. A random variable does not expose them."""
        if hasattr(self.wrapped, "args"):
            return [*self.wrapped.args, *self.wrapped.kwds.values()]
        return getattr(self.wrapped, "parameters", [])

    def get_shape(self) -> tuple[int, ...]:
        """Return the broadcast shape of the distribution's parameters."""
        if not self.parameters:
            return np.shape(self.wrapped.support()[0])
        return np.broadcast(0, *self.parameters).shape

    def get_location(self) -> Array:
        """Return the mean or, if that is not finite, the median."""
        mean = self.wrapped.mean()
        return mean if np.isfinite(mean).all() else self.wrapped.median()

    def get_scale(self) -> Array:
        """Return the SD or, if that is not finite, the interquartile range."""
        sd = self.wrapped.standard_deviation() if self._is_random_variable else self.wrapped.std()
        return sd if np.isfinite(sd).all() else self.ppf(0.75) - self.ppf(0.25)

    def draw_samples(self, shape: tuple[int, ...], rng: np.random.Generator) -> Array:
        if self._is_random_variable:
            return self.ppf(rng.random(shape))
        return self.wrapped.rvs(size=shape, random_state=rng)

    def log_density(self, values: Array) -> Array:
        """Return the log density or, for a discrete distribution, the log probability."""
        if (result := try_log_density(self.wrapped, values)) is not None:
            return result
        return self.wrapped.logpmf(values) if self.is_discrete else self.wrapped.logpdf(values)
