"""Log and logit transforms between bounded parameters and unconstrained space."""

import numpy as np
from scipy import special

from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.typing import Array

LOG_TYPICAL_SCALE = 3.0  # the typical scale of a transformed parameter: a twentyfold change


class BoundsTransform:
    """The log of the distance from one bound, the logit between two, or the identity for none.

    *Values* are parameters as the user wrote them, and a *point* is their unconstrained image.
    Every method acts elementwise on arrays of shape (..., n).
    """

    def __init__(self, low: Array, high: Array) -> None:
        self.low, self.high = low, high
        has_low, has_high = np.isfinite(low), np.isfinite(high)
        self.is_bounded = has_low | has_high
        self.has_two_bounds = has_low & has_high
        self._bound = np.where(has_low, low, high)
        self._sign = np.where(has_low, 1.0, -1.0)
        self._uses_logit = self.has_two_bounds.any()

    def constrain(self, point: Array) -> Array:
        """Return the values at a point. An infinite coordinate gives the bound."""
        values = self._bound + self._sign * np.exp(self._sign * point)
        if self._uses_logit:
            interpolated = self.low * special.expit(-point) + self.high * special.expit(point)
            values = np.where(self.has_two_bounds, interpolated, values)
        return np.where(self.is_bounded, values, point)

    def unconstrain(self, values: Array) -> Array:
        """Invert `constrain`."""
        above_low = np.where(np.isfinite(self.low), values - self.low, 1)
        below_high = np.where(np.isfinite(self.high), self.high - values, 1)
        return np.where(self.is_bounded, np.log(above_low) - np.log(below_high), values)

    def compute_log_jacobian(self, point: Array) -> Array:
        """Return the log of the derivative of `constrain`."""
        logit_term = special.log_expit(point) + special.log_expit(-point)
        log_term = self.is_bounded * self._sign * point
        return np.where(self.has_two_bounds, np.log(self.high - self.low) + logit_term, log_term)

    def is_interior(self, values: Array) -> Array:
        """Return False where a value is on or outside its bounds, as after rounding."""
        return (self.low < values) & (values < self.high)

    def is_resolvable(self, values: Array) -> Array:
        """Return False where a value is so near a bound, or overflow, that few digits remain."""
        smallest_margin = np.finfo(float).tiny / RELATIVE_PERTURBATION
        margin = np.maximum(RELATIVE_PERTURBATION * abs(values), smallest_margin)
        return (
            self.is_interior(values - margin)
            & self.is_interior(values + margin)
            & np.isfinite(values / RELATIVE_PERTURBATION)
        )
