"""Rendering of a result as a plain-text or HTML table."""

from html import escape
from typing import Any, NamedTuple


class FormattedTable(NamedTuple):
    header: list[str]
    rows: list[list[str]]
    notes: list[str]


class TabularResult:
    """A result that displays as a table. Subclasses define `table` and `_format_table`."""

    def table(self) -> dict[str, list[Any]]:
        """The table's columns, unrounded. ``pd.DataFrame(result.table())`` takes it to pandas."""
        raise NotImplementedError

    def _format_table(self) -> FormattedTable:
        raise NotImplementedError

    def _get_rows(self) -> list[tuple[Any, ...]]:
        return list(zip(*self.table().values(), strict=True))

    def __repr__(self) -> str:
        header, rows, notes = self._format_table()
        widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows]]
        return "\n".join(lines + notes)

    def _repr_html_(self) -> str:
        header, rows, notes = self._format_table()
        head = _render_html_row("th", header)
        body = "".join(_render_html_row("td", row) for row in rows)
        footer = "".join(f'<p class="result-note">{escape(note)}</p>' for note in notes)
        return f"<table><thead>{head}</thead><tbody>{body}</tbody></table>{footer}"


def _render_html_row(tag: str, cells: list[str]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"
