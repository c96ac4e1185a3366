"""The book's real data sets. README.md, in this directory, gives their sources and licence."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ecolik.core.validation import check_names
from ecolik.data.columns import groups, numbers

__all__ = ["groups", "load", "numbers", "path"]


def path(name: str) -> Path:
    """Where a data set's CSV file is.

    Examples
    --------
    >>> data.path("fir").name
    'fir.csv'
    """
    files = {file.stem: file for file in sorted(Path(__file__).parent.glob("*.csv"))}
    check_names([name], files, "the data sets")
    return files[name]


def load(name: str) -> dict[str, NDArray[Any]]:
    """A data set, as an array for each column.

    Examples
    --------
    >>> data.load("tadpoles")["killed"][:4]
    array([1, 2, 5, 6])
    """
    table = np.genfromtxt(path(name), delimiter=",", names=True, dtype=None, encoding="utf-8")
    return {column: table[column].copy() for column in table.dtype.names or ()}
