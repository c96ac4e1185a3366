"""The interval type, and the chi-squared cutoff of a likelihood ratio interval."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ecolik.core.validation import check_level


class Interval(NamedTuple):
    """The two ends of an interval. An open end is ``-inf`` or ``inf``.

    For a vector parameter or a band, each end is an array.

    Examples
    --------
    >>> f"{Interval(1.8188, 4.6070):.2f}"
    '1.82 to 4.61'
    """

    low: Any
    high: Any

    def __format__(self, spec: str) -> str:
        pairs = zip(np.ravel(self.low).tolist(), np.ravel(self.high).tolist(), strict=True)
        return ", ".join(f"{low:{spec}} to {high:{spec}}" for low, high in pairs)


def cutoff(level: float = 0.95, df: int = 1) -> float:
    """How far the NLL may rise above its minimum: half a chi-squared quantile.

    Parameters
    ----------
    level
        The confidence level, as a proportion.
    df
        How many parameters are judged at once.

    Examples
    --------
    >>> print(f"{cutoff():.2f} {cutoff(df=2):.2f}")
    1.92 3.00
    """
    check_level(level)
    return float(special.chdtri(df, 1 - level)) / 2
