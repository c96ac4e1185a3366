"""String formatting of parameter values, lists and intervals."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

MIN_SIGNIFICANT_DIGITS = 3
MAX_ARRAY_ELEMENTS = 12  # a longer array is abbreviated in a message


def format_parameters(values: Mapping[str, Any]) -> str:
    """Return text such as ``a = 1, b = [2 3]``."""
    return ", ".join(f"{name} = {_format_value(value)}" for name, value in values.items())


def _format_value(value: Any) -> str:
    if hasattr(value, "columns") or np.asarray(value).dtype.kind == "O":
        return f"a {type(value).__name__}"
    return np.array2string(
        np.squeeze(value), threshold=MAX_ARRAY_ELEMENTS, formatter={"float": "{:g}".format}
    )


def join_with_and(items: Iterable[str]) -> str:
    """Return text such as ``a, b and c``."""
    *leading, last = items
    return f"{', '.join(leading)} and {last}" if leading else last


def format_decimal(value: float, digits: int = 4) -> str:
    """Round to `digits` significant digits, or to a whole number, and never use an exponent."""
    if abs(value) >= 10 ** (digits - 1):
        return f"{value:,.0f}" if abs(value) >= 10**4 else f"{value:.0f}"
    return np.format_float_positional(value, digits, fractional=False, trim="-")


def format_significant(*values: float) -> list[str]:
    """Format to three significant digits, or as many more as distinguish the values."""
    finite_values = [value for value in values if math.isfinite(value)] or [0]
    magnitude = max(map(abs, finite_values))
    value_range = max(finite_values) - min(finite_values)
    digits = MIN_SIGNIFICANT_DIGITS
    if value_range:
        digits = max(digits, 2 + math.ceil(math.log10(magnitude / value_range)))
    return [f"{value:#.{digits}g}".rstrip(".") if value else "0" for value in values]


def format_with_interval(*values: float) -> list[str]:
    """Apply `format_significant`, and join the last two values as ``low to high``."""
    *estimates, low, high = format_significant(*values)
    return [*estimates, f"{low} to {high}"]
