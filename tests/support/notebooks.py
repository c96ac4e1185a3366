"""Load exported notebooks, and extract their cells and outputs."""

import nbformat


def load_notebook(site, name):
    return nbformat.read(site / "_sources" / "book" / f"{name}.ipynb", 4)


def get_markdown_text(notebook):
    return "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "markdown")


def get_code_cells(notebook):
    """Return the code cells after the first, which is the set-up cell."""
    return [cell for cell in notebook.cells if cell.cell_type == "code"][1:]


def get_stream_text(notebook, stream="stdout"):
    """Concatenate the text that all cells wrote to `stream`."""
    outputs = (output for cell in notebook.cells for output in cell.get("outputs", []))
    return "".join(output.text for output in outputs if output.get("name") == stream)
