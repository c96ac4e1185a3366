"""Shared accessors for the packages' files and for each page's executed cells."""

from pathlib import Path
from typing import Any, TypeGuard

import nbformat
from docutils import nodes
from sphinx.application import Sphinx

IGNORED_DIRECTORIES = {"__pycache__", ".ipynb_checkpoints"}


def list_files(directory: Path) -> list[Path]:
    """Return the files in `directory`, recursively and sorted, except in IGNORED_DIRECTORIES."""
    return sorted(
        path
        for path in directory.rglob("*")
        if path.is_file() and IGNORED_DIRECTORIES.isdisjoint(path.parts)
    )


def get_package_directories(app: Sphinx, include_labs: bool = True) -> tuple[Path, ...]:
    package_names = ["ecolik", "ecolabs"] if include_labs else ["ecolik"]
    return tuple(Path(app.srcdir, "src", name) for name in package_names)


def is_lab(cells: list[Any]) -> bool:
    return any("from ecolabs import" in cell.source for cell in cells if cell.cell_type == "code")


def has_code(app: Sphinx, docname: str) -> bool:
    return "exec_data" in getattr(app.env, "nb_metadata", {}).get(docname, {})


def load_executed_cells(app: Sphinx, docname: str) -> list[Any]:
    """Return the cells, with outputs, that MyST-NB saved for `docname`, or [] if it has no code."""
    if not has_code(app, docname):
        return []
    output_directory = app.env.mystnb_config.output_folder  # type: ignore[attr-defined]
    notebook_path = Path(output_directory, f"{docname}.ipynb")
    return nbformat.reads(notebook_path.read_text(), as_version=4).cells


def is_code_cell(node: nodes.Node) -> TypeGuard[nodes.container]:
    return isinstance(node, nodes.container) and node.get("nb_element") == "cell_code"


def is_lesson(app: Sphinx, docname: str) -> bool:
    """Return True if the page has code and at least one {exercise}."""
    return has_code(app, docname) and "has_exercises" in app.env.metadata[docname]
