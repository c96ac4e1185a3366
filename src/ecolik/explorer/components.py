"""Declarative components of an explorer: its controls, and the view of each state."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ecolik.core.typing import Array

# `Axis.around` rounds its limits to a step of at least the values' range divided by this.
MAX_STEPS_IN_RANGE = 4
MAX_SEPARATE_BARS = 30  # more bars than this are drawn as one outline, with no gaps
BAR_HALF_WIDTH = 0.44  # as a fraction of the spacing


class Control(NamedTuple):
    """A slider if its stops are numbers, and a menu if they are strings.

    Any field may be a function of earlier controls, by name, as in
    ``stops=lambda trials: range(trials + 1)``. That rules out impossible combinations.
    A slider also stops at every preset's value, so a preset can bring in the page's own data.
    It shows its value in `format`, unless it has a `text`: a function that may also name the
    control itself, as in ``text=lambda share, trials: f"{share * trials:.0f} of {trials}"``.
    """

    label: str | Callable[..., str]
    stops: Iterable[Any] | Callable[..., Iterable[Any]]
    format: str | Callable[..., str] = "g"
    text: Callable[..., str] | None = None


class Axis(NamedTuple):
    """A label and limits. An axis that changes with the state lights up when it does."""

    label: str
    low: float
    high: float

    @classmethod
    def around(cls, label: str, *values: ArrayLike) -> "Axis":
        """An axis that holds every finite value. Its limits are round, so they seldom change."""
        all_values = np.concatenate([np.ravel(value) for value in values])
        finite_values = all_values[np.isfinite(all_values)]
        if not len(finite_values) or finite_values.min() == finite_values.max():
            raise ValueError(
                f"The axis {label!r} needs two different finite values; "
                f"got {np.unique(all_values).tolist()}."
            )
        low, high = finite_values.min(), finite_values.max()
        step = _round_up_step((high - low) / MAX_STEPS_IN_RANGE)
        return cls(label, math.floor(low / step) * step, math.ceil(high / step) * step)


class Mark(NamedTuple):
    """Points joined by lines, with a gap at any nan. With no points, nothing is drawn.

    `color` is one of those in `ecolik.draw`. `style` is "line", "dashed", "dotted", "thin",
    "thick", "dots" or "fill". A mark with a label is in the legend.
    """

    x: ArrayLike
    y: ArrayLike
    color: str
    label: str = ""
    style: str = "line"


class Panel(NamedTuple):
    """One chart."""

    x: Axis
    y: Axis
    marks: Sequence[Mark]


class View(NamedTuple):
    """What to show in one state. All states need the same marks and readouts, in one order."""

    panels: Sequence[Panel]
    readouts: Mapping[str, str]
    note: str = ""


def _round_up_step(step: float) -> float:
    """Round `step` up to 1, 2 or 5 times a power of ten."""
    power = 10.0 ** math.floor(math.log10(step))
    return next(mantissa * power for mantissa in (1, 2, 5, 10) if mantissa * power >= step)


def segments(x0: ArrayLike, y0: ArrayLike, x1: ArrayLike, y1: ArrayLike) -> tuple[Array, Array]:
    """The x and y of separate straight lines, each from (x0, y0) to (x1, y1)."""
    x0, y0, x1, y1, separator = np.broadcast_arrays(x0, y0, x1, y1, [np.nan])
    return np.ravel([x0, x1, separator], order="F"), np.ravel([y0, y1, separator], order="F")


def bars(centres: Array, heights: Array, spacing: float) -> tuple[Array, Array]:
    """The x and y of a bar chart's outline. With more than 30 bars, there are no gaps."""
    if len(centres) > MAX_SEPARATE_BARS:
        x = np.append(centres - spacing / 2, centres[-1] + spacing / 2).repeat(2)
        return x, np.pad(heights.repeat(2), 1)
    x = np.add.outer(centres, BAR_HALF_WIDTH * spacing * np.array([-1, -1, 1, 1]))
    return x.ravel(), np.outer(heights, [0, 1, 1, 0]).ravel()
