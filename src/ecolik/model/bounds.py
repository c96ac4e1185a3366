"""Parsing and validation of the `bounds` and `start` arguments."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.core.typing import Array
from ecolik.model.parameters import ParameterLayout
from ecolik.model.transform import BoundsTransform

BoundPair = tuple[Any, Any]

# A bound is at infinity in unconstrained space. A start on it moves inside by its scale over this.
START_OFFSET_DIVISOR = 100


def parse_bounds(bounds: Mapping[str, Any], layout: ParameterLayout) -> BoundsTransform:
    """Return the transform for `bounds`, whose keys are parameter names or element labels."""
    low = dict.fromkeys(layout.indices, -math.inf)
    high = dict.fromkeys(layout.indices, math.inf)
    for name, argument in bounds.items():
        shape = np.shape(layout.indices.get(name, 0))
        low[name], high[name] = _parse_parameter_bounds(name, argument, shape)
    return BoundsTransform(layout.pack(low), layout.pack(high))


def _parse_parameter_bounds(name: str, argument: Any, shape: tuple[int, ...]) -> BoundPair:
    """Accept (low, high) or, for a vector, a pair for each element as in scipy.optimize."""
    single_pair = _parse_pair(argument)
    is_elementwise = isinstance(argument, list | tuple | np.ndarray) and shape == (len(argument),)
    element_pairs = _parse_element_pairs(argument) if is_elementwise else None
    is_explicit_pair = isinstance(argument, tuple) and tuple not in map(type, argument)
    if single_pair and element_pairs and not is_explicit_pair:
        raise ValueError(
            f"The bounds of {name}, {argument!r}, could be (lows, highs), or a pair for each "
            f"element. Give each its own, as in {{'{name}[0]': (0, 1)}}."
        )
    if not (pair := single_pair or element_pairs):
        raise ValueError(
            f"The bounds of {name} must be a pair, (low, high), as in (0, None), not {argument!r}."
        )
    return pair


def _parse_pair(argument: Any) -> BoundPair | None:
    try:
        low, high = argument
        low = -math.inf if low is None else low
        high = math.inf if high is None else high
        return (low, high) if np.less(np.array(low), np.array(high)).all() else None
    except (TypeError, ValueError):
        return None


def _parse_element_pairs(argument: Any) -> BoundPair | None:
    pairs = list(filter(None, map(_parse_pair, argument)))
    if len(pairs) < len(argument):
        return None
    return [low for low, _ in pairs], [high for _, high in pairs]


def parse_start(
    layout: ParameterLayout, start: Mapping[str, Any], transform: BoundsTransform
) -> Array:
    """Return the start as a vector of values that are strictly inside their bounds."""
    values = layout.pack(start)
    low, high = transform.low, transform.high
    for index, (label, value) in enumerate(zip(layout.labels, values, strict=True)):
        if not math.isfinite(value):
            raise ValueError(f"The start for {label} is {value}. Do the data have missing values?")
        if not low[index] <= value <= high[index]:
            raise ValueError(
                f"The start for {label}, {value:g}, is outside its bounds, "
                f"{low[index]:g} to {high[index]:g}."
            )
    offset = np.minimum(high - low, np.maximum(abs(values), 1)) / START_OFFSET_DIVISOR
    return values + offset * (values == low) - offset * (values == high)
