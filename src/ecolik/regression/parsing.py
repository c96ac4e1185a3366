"""Conversion of columns of text to numbers, labels and binary outcomes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ecolik.core.typing import Array
from ecolik.data.columns import NUMBER_PATTERN, check_label_spelling, format_row

# "None" and "-" are absent on purpose: either may be a label, or mean zero.
MISSING_MARKERS = frozenset({"", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "."})
SUCCESS_LABELS = frozenset({"yes", "y", "true", "t", "present", "success", "alive", "survived"})
THOUSANDS_PATTERN = r"[-+]?[1-9]\d{0,2}(?:,\d{3})+"
COMMA_NUMBER_PATTERN = NUMBER_PATTERN.replace(r"\.", ",")


def is_missing(column: pd.Series) -> pd.Series:
    return column.isna() | column.isin(MISSING_MARKERS)


def infer_decimal_mark(columns: Iterable[pd.Series]) -> str:
    """Return "," if some cell can only be a decimal comma, and otherwise ".".

    Raise an error if the only commas are in cells such as 1,250, which can be read either way.
    """
    ambiguous = None
    for column in columns:
        cells = column[column.str.contains(",", regex=False)]
        cells = cells[cells.str.fullmatch(COMMA_NUMBER_PATTERN)]
        if not cells.str.fullmatch(THOUSANDS_PATTERN).all():
            return ","
        if len(cells):
            ambiguous = cells
    if ambiguous is not None:
        raise ValueError(
            f"{_describe_first_cell(ambiguous)}. Its comma could mark decimals or thousands. In "
            'the first cell, set decimal = "," if it marks decimals, or else decimal = ".".'
        )
    return "."


def parse_numbers(column: pd.Series, decimal: str) -> Array:
    """Convert text to floats. With a decimal point, commas may separate thousands."""
    if decimal == ",":
        is_valid = column.str.fullmatch(COMMA_NUMBER_PATTERN)
        comma_replacement = "."
    else:
        is_valid = column.str.fullmatch(rf"{NUMBER_PATTERN}|{THOUSANDS_PATTERN}(?:\.\d*)?")
        comma_replacement = ""
    if not is_valid.all():
        raise ValueError(
            f"{_describe_first_cell(column[~is_valid])}, which is not a number with {decimal!r} as "
            "its decimal mark. Leave only a number in each cell, or leave it empty if the value is "
            'missing. If this predictor holds labels, make it "categorical".'
        )
    return column.str.replace(",", comma_replacement, regex=False).to_numpy(dtype=float)


def parse_labels(column: pd.Series, levels: Sequence[Any] | None = None) -> pd.Categorical:
    """Order the labels as `levels` does or else, by value if all are numbers, or by appearance."""
    observed = column.unique().tolist()
    check_label_spelling(observed, column.name)
    if levels is not None:
        order = [str(level) for level in levels]
        if sorted(order) != sorted(observed):
            raise ValueError(
                f"The labels in {column.name!r} are {observed}, but `predictors` lists {order}. "
                "List each label once."
            )
    elif all(re.fullmatch(NUMBER_PATTERN, label) for label in observed):
        order = sorted(observed, key=float)
    else:
        order = observed
    return pd.Categorical(column, categories=order)


def parse_outcomes(column: pd.Series, success: Any) -> tuple[Array, str]:
    """Convert two labels to 0 and 1, and return the label that is 1.

    By default that is a label such as "yes" or, as in R, the later one in the alphabet.
    """
    labels = sorted(parse_labels(column).categories, key=str.casefold)
    if len(labels) != 2:
        raise ValueError(
            f"A yes/no response needs two labels, and {column.name!r} has {len(labels)}: "
            f"{labels[:8]}."
        )
    if success is None:
        success = max(reversed(labels), key=lambda label: label.casefold() in SUCCESS_LABELS)
    if str(success) not in labels:
        raise ValueError(f"success is {success!r}, but the labels in {column.name!r} are {labels}.")
    return (column == str(success)).to_numpy(dtype=float), str(success)


def check_values(column: pd.Series, is_valid: Array, requirement: str) -> None:
    if not np.all(is_valid):
        raise ValueError(f"{_describe_first_cell(column[~is_valid])}, but {requirement}.")


def _describe_first_cell(cells: pd.Series) -> str:
    return f"Column {cells.name!r} has {cells.iloc[0]!r} in {format_row(cells.index[0])}"
