"""Extraction and validation of numeric and categorical columns from a pandas table."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from ecolik.core.typing import Array

NUMBER_PATTERN = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
SUMMARY_PATTERN = r"(?:grand |sub)?(?:totals?|sum|mean|average)(?::| \(.*\))?"


def numbers(table: Any, *names: str) -> tuple[Array, ...]:
    """The named columns of a pandas table, as numbers with nothing missing.

    Capitals and spaces around a name do not matter. Rows that are empty all the way across are
    skipped. Any other gap, any text and a row of totals each raise a ValueError that names
    the row and the likely cause.

    Examples
    --------
    >>> import pandas as pd
    >>> firs = pd.DataFrame({"dbh": [9.4, None, 7.7], "Cones": [19, None, 40]})
    >>> data.numbers(firs, "cones")
    (array([19., 40.]),)
    """
    return tuple(_parse_numbers(_get_column(table, name)) for name in names)


def groups(table: Any, name: str) -> tuple[list[str], Array]:
    """The distinct labels in a column, and each row's position among them. Rows match `numbers`.

    Examples
    --------
    >>> import pandas as pd
    >>> data.groups(pd.DataFrame({"site": ["wet", "dry", "wet "]}), "site")
    (['dry', 'wet'], array([1, 0, 1]))
    """
    column = _get_column(table, name)
    if column.dtype.name == "category":  # which has an order of its own
        used = column.cat.remove_unused_categories().cat
        return list(map(str, used.categories)), used.codes.to_numpy(dtype=int)
    if column.dtype.kind in "iuf":
        values, codes = np.unique(column.to_numpy(), return_inverse=True)
        return [f"{value:.15g}" for value in values], codes
    texts = column.astype(str).str.normalize("NFKC").str.strip()
    labels, codes = np.unique(texts.tolist(), return_inverse=True)
    check_label_spelling(labels.tolist(), name)
    return labels.tolist(), codes


def check_label_spelling(labels: Sequence[str], name: str) -> None:
    """Reject distinct labels that are probably one group, typed in two ways."""
    keys = [label.lower().rstrip(".") for label in labels]
    counts = Counter(keys)
    if similar := [label for label, key in zip(labels, keys, strict=True) if counts[key] > 1]:
        raise ValueError(
            f"Column {name!r} has labels that differ only in capitals or a full stop: {similar}. "
            "Spell them alike if they are one group, or rename them if they are not."
        )


def normalize_name(name: str) -> str:
    """Return the form in which column names match: without case or surrounding spaces."""
    return name.strip().lower()


def find_column_index(table: Any, name: str) -> int:
    """Return the position of the one column with this name. An exact match takes precedence."""
    if not hasattr(table, "columns"):
        raise ValueError(
            "The table must be a pandas DataFrame, as from pd.read_csv; "
            f"got a {type(table).__name__}."
        )
    headings = [str(heading) for heading in table.columns]
    matches = [index for index, heading in enumerate(headings) if heading == name]
    if not matches:
        keys = map(normalize_name, headings)
        matches = [index for index, key in enumerate(keys) if key == normalize_name(name)]
    if not matches:
        raise ValueError(
            f"There is no column {name!r}, only {headings}. {_suggest_cause(table, name)}"
        )
    if len(matches) > 1 or f"{headings[matches[0]]}.1" in headings:  # pandas' name for a duplicate
        raise ValueError(f"Two columns are called {name!r}. Rename one of them.")
    return matches[0]


def _get_column(table: Any, name: str) -> Any:
    """Return a column with no missing values, without the rows that are empty in every column."""
    index = find_column_index(table, name)
    _check_surplus_fields(table)

    table = table.replace(r"^\s*$", np.nan, regex=True).dropna(how="all")
    if table.empty:
        raise ValueError("The table has column names but no rows of data.")
    check_no_totals(table)
    column = table.iloc[:, index]
    if len(missing_rows := column.index[column.isna()]):
        raise ValueError(
            f"Column {name!r} has {len(missing_rows)} missing value(s), the first in "
            f"{format_row(missing_rows[0])}. "
            "If a label such as None or NA is real, read the file with keep_default_na=False. "
            "Otherwise fill them in, or leave those rows out on purpose with "
            f"table = table.dropna(subset=[{column.name!r}], ignore_index=True)."
        )
    return column


def _suggest_cause(table: Any, name: str) -> str:
    for separator in (";", "\t", "|", ","):
        if len(table.columns) == 1 and name in str(table.columns[0]).split(separator):
            return f"If those are your column names, read the file with sep={separator!r}."
    for skipped_count, row in enumerate(table.head(20).itertuples(), start=1):
        if re.search(rf"(?i)\b{re.escape(name)}\b", " ".join(map(str, row))):
            return (
                f"A title seems to stand above the column names: add {skipped_count} to skiprows."
            )
    return (
        "Check the spelling. If a title stands above the column names, set skiprows to the number "
        "of rows before them."
    )


def _check_surplus_fields(table: Any) -> None:
    """Detect surplus fields, which pandas turns into an index unlike that of a filter or a join."""
    labels = table.index.get_level_values(0)
    if any(table.index.names) or table.empty:
        return
    last_is_empty = table.iloc[:, -1].isna().all() and "Unnamed" not in str(table.columns[-1])
    if labels.dtype.kind != "i":
        has_surplus = labels.dtype.kind == "f" or (last_is_empty and table.index.nlevels == 1)
    elif labels.min() > 0:  # row numbers start at 0, and stand for one row however often it recurs
        are_ids = last_is_empty and table.dtypes.iloc[-1].kind == "f" and labels.max() == len(table)
        is_all_split = all(dtype.kind != "f" for dtype in table.dtypes)
        has_surplus = are_ids or (is_all_split and len(table.drop_duplicates()) > labels.nunique())
    else:
        has_surplus = False
    if has_surplus:
        raise ValueError(
            "The rows seem to have more fields than there are column names. Look for a separator "
            "at the end of each row, or for decimal commas between commas. If the table is as you "
            "want it, call .reset_index(drop=True)."
        )


def check_no_totals(table: Any) -> None:
    """Reject a label such as "Total" that occurs once. If it recurs, it is a group's label."""
    for _, column in table.select_dtypes(exclude="number").items():
        cells = column.dropna().astype(str).str.strip().drop_duplicates(keep=False)
        for label, text in cells[cells.str.fullmatch(SUMMARY_PATTERN, case=False)].items():
            raise ValueError(
                f"The cell {text!r} in {format_row(label)} marks a summary, not an observation. "
                "Delete that row or, if it is the last, read the file with skipfooter=1."
            )


def _parse_numbers(column: Any) -> Array:
    if column.dtype.kind in "iufb":
        invalid, advice = column[~np.isfinite(column.to_numpy(dtype=float))], ""
    else:
        column = column.astype(str).str.strip()
        invalid = column[~column.str.replace(",", "").str.fullmatch(NUMBER_PATTERN)]
        advice = "Leave only a number in each cell, and remove rows of notes or units."
        if invalid.empty:
            invalid = column[column.str.contains(",")]
            advice = "Read the file with decimal=',' or thousands=',', whichever the comma means."
    for label, cell in invalid.items():
        raise ValueError(f"Column {column.name!r} has {cell!r} in {format_row(label)}. {advice}")
    return column.to_numpy(dtype=float)


def format_row(label: Any) -> str:
    return f"data row {label + 1}" if isinstance(label, int | np.integer) else f"row {label!r}"
