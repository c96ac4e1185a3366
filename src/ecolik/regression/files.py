"""Location of the header row in a CSV or Excel file, and the names of output files."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ecolik.core.formatting import join_with_and
from ecolik.data.columns import normalize_name

SEPARATORS = (",", ";", "\t", "|")
ENCODING = "utf-8-sig"
MAX_TITLE_ROWS = 30  # above the header
RESERVED_FILENAME_PATTERN = r'[\x00-\x1f<>:"/\\|?*%]'  # on Windows, and the escape character


class Header(NamedTuple):
    """A row that may be the header, and the options with which pandas would read from it."""

    cells: list[str]
    options: dict[str, Any]

    def find_missing(self, names: Sequence[str]) -> list[str]:
        present = set(map(normalize_name, self.cells))
        return [name for name in names if normalize_name(name) not in present]


def locate_table(
    file: str | Path, columns: Iterable[str | None], sheet: str | None = None
) -> dict[str, Any]:
    """Find the row that names these `columns`, and return pandas' options for reading from it.

    That settles the separator or the sheet, and skips any title. Hidden sheets are never read.
    Entries of `columns` that are None are ignored.
    """
    path = Path(file)
    names = [name for name in columns if name is not None]
    if not path.is_file():
        raise ValueError(
            f"There is no file {str(file)!r} in {Path.cwd()}. Put it beside the notebook (in "
            "Colab, upload it with the Files panel), or give its full path."
        )
    if path.suffix.lower() == ".xlsx":
        return _locate_in_workbook(path, names, sheet)
    try:
        return _locate_in_text(path, names)
    except UnicodeDecodeError:
        raise ValueError(
            f'{path.name} is not UTF-8 text. Save it as "CSV UTF-8", or as .xlsx.'
        ) from None


def _locate_in_text(path: Path, names: Sequence[str]) -> dict[str, Any]:
    candidates = [
        Header(cells, {"sep": separator, "skiprows": index})
        for separator in SEPARATORS
        for index, cells in zip(range(MAX_TITLE_ROWS), _iter_records(path, separator), strict=False)
    ]
    header = _select_header(candidates, names)
    if missing := header.find_missing(names):
        message = _describe_missing(missing, header, path.name)
        if len(header.cells) == 1 and len(header.cells[0].split()) > 1:
            message += " The separator must be a comma, a semicolon, a tab or |: save it as CSV."
        raise ValueError(message)

    width = len(header.cells)
    for index, cells in enumerate(_iter_records(path, header.options["sep"])):
        if index > header.options["skiprows"] and any(cell.strip() for cell in cells[width:]):
            raise ValueError(
                f"Row {index + 1} of {path.name} has more fields ({len(cells)}) than there are "
                f"column names ({width}). Look for a column with no name, or for an unquoted "
                f"{header.options['sep']!r} inside a value, such as a decimal comma."
            )
    columns = {"usecols": range(width), "index_col": False}
    return header.options | columns | {"encoding": ENCODING, "skip_blank_lines": False}


def _iter_records(path: Path, separator: str) -> Iterator[list[str]]:
    with path.open(encoding=ENCODING, newline="") as lines:
        yield from csv.reader(lines, delimiter=separator)


def _locate_in_workbook(path: Path, names: Sequence[str], sheet: str | None) -> dict[str, Any]:
    headers = _find_sheet_headers(path, names)
    if sheet is not None and sheet not in headers:
        raise ValueError(f"{path.name} has no visible sheet {sheet!r}, only {list(headers)}.")
    matches = [title for title, header in headers.items() if not header.find_missing(names)]
    if sheet is None and len(matches) > 1:
        raise ValueError(
            f"The sheets {matches} of {path.name} all have these columns. Choose one in the first "
            f"cell, as in sheet = {matches[0]!r}."
        )
    header = headers[sheet] if sheet else _select_header(list(headers.values()), names)
    if missing := header.find_missing(names):
        location = f"sheet {header.options['sheet_name']!r} of {path.name}"
        advice = (
            f" Sheet {matches[0]!r} has them all." if matches else " Hidden sheets are skipped."
        )
        raise ValueError(_describe_missing(missing, header, location) + advice)
    return header.options


def _find_sheet_headers(path: Path, names: Sequence[str]) -> dict[str, Header]:
    """Return the likeliest header of each visible sheet, by the sheet's title."""
    import openpyxl  # here, so that a reader with a CSV file does not need it

    workbook = openpyxl.load_workbook(path, read_only=True, data_only=True)
    headers = {}
    for worksheet in workbook.worksheets:
        if worksheet.sheet_state == "visible":
            worksheet.reset_dimensions()  # some programs record them wrongly
            rows = worksheet.iter_rows(max_row=MAX_TITLE_ROWS, values_only=True)
            candidates = [
                Header(
                    [str(cell) for cell in row if cell is not None],
                    {"sheet_name": worksheet.title, "skiprows": index},
                )
                for index, row in enumerate([*rows] or [()])
            ]
            headers[worksheet.title] = _select_header(candidates, names)
    workbook.close()
    return headers


def _select_header(candidates: list[Header], names: Sequence[str]) -> Header:
    """Return the row that lacks the fewest names. A tie goes to the wider, then to the earlier."""
    if not candidates:
        raise ValueError("The file is empty.")
    return min(
        candidates,
        key=lambda header: (len(header.find_missing(names)), -sum(map(bool, header.cells))),
    )


def _describe_missing(missing: list[str], header: Header, location: str) -> str:
    return (
        f"There is no column {join_with_and(map(repr, missing))} in {location}. The likeliest "
        f"header, row {header.options['skiprows'] + 1}, has {header.cells}. Check the spelling."
    )


def make_output_path(file: str | Path, response: str, ending: str) -> Path:
    """Name a result after the data file and the response, as in ``trees-cones-estimates.csv``."""
    escaped = re.sub(RESERVED_FILENAME_PATTERN, lambda match: f"%{ord(match[0]):02X}", response)
    return Path(f"{Path(file).stem}-{escaped}-{ending}")
