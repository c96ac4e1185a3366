"""Export a built page as a self-contained notebook that embeds the package as a zip archive."""

import base64
import copy
import functools
import io
import itertools
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docutils import nodes
from nbformat import NotebookNode, v4
from sphinx_design.dropdown import dropdown_main

from bookbuild.markdown import MarkdownRenderer
from bookbuild.sources import is_code_cell, is_lab, list_files

NOTEBOOK_INTRODUCTION = """\
*A page of **{title}**. Run all the cells, then change the data and run them again. Figures and
outputs will follow your changes, but the prose and captions describe the original data.
Explorers are still pictures until they are run{solution_note}.*"""

SOLUTION_NOTE = ", and running a solution unfolds its output"

WORKSHEET_INTRODUCTION = """\
*This is a **worksheet** from **{title}**: the lesson without its answers. Run the cells in order.
Answer each check before you read on, in the cell marked **Your answer**: double-click it to write.
A passage that would give an answer away is folded. Your code for an exercise goes in the cell that
names it.*"""

LAB_INTRODUCTION = "*A lab from **{title}**. Run the cells in order, one at a time.*"

SETUP_CELL_NOTE = """\
*The folded cell below unpacks the book's own code into a temporary folder. It needs no network,
installs nothing and touches none of your files.*"""

SETUP_CELL_TEMPLATE = """\
# @title Set-up: unpack ecolik, the book's package, and its data
import base64, io, sys, tempfile, zipfile

if "_package_directory" not in globals():
    _archive = "{archive}"
    _package_directory = tempfile.TemporaryDirectory(prefix="ecolik-")
    zipfile.ZipFile(io.BytesIO(base64.b64decode(_archive))).extractall(_package_directory.name)
    sys.path.insert(0, _package_directory.name)
    for _name in list(sys.modules):  # an earlier import may have found another copy
        if _name.partition(".")[0] in ("ecolik", "ecolabs"):
            del sys.modules[_name]"""

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
VEILED_TEXT_TEMPLATE = "<details>\n<summary>Read after you answer</summary>\n\n{}\n\n</details>"
COLLAPSED_CELL_TAGS = {"solution", "hide-input", "hide-cell", "remove-input", "remove-cell"}


class answer_placeholder(nodes.container):
    """Replaces an answer in a worksheet. Its attributes are `task_name` and `needs_code`."""


def make_zip(files: dict[str, bytes]) -> bytes:
    """Return a zip archive of `files` (name to content), with fixed, reproducible timestamps."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = 0o644 << 16  # the high 16 bits are the Unix file mode
            archive.writestr(entry, content, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@functools.cache
def make_setup_source(package_directories: tuple[Path, ...]) -> str:
    """Return the source of the cell that extracts the packages and adds them to sys.path."""
    files = {
        path.relative_to(directory.parent).as_posix(): path.read_bytes()
        for directory in package_directories
        for path in list_files(directory)
    }
    return SETUP_CELL_TEMPLATE.format(archive=base64.b64encode(make_zip(files)).decode())


def make_notebook(
    doctree: nodes.document,
    executed_cells: list[Any],
    renderer: MarkdownRenderer,
    book_title: str,
    package_directories: tuple[Path, ...],
) -> NotebookNode:
    """Interleave the text of `doctree` with the code in `executed_cells`, after a setup cell."""
    heading, *blocks = _iter_blocks(doctree)
    introduction = _format_introduction(doctree, executed_cells, book_title)
    header_text = f"{renderer.render_block(heading)}\n\n{introduction}\n\n{SETUP_CELL_NOTE}"
    setup_cell = v4.new_code_cell(
        make_setup_source(package_directories),
        metadata=_make_collapsed_metadata(),
        execution_count=1,
    )
    cells = [v4.new_markdown_cell(header_text), setup_cell]
    pending_cells = [
        (index, cell) for index, cell in enumerate(executed_cells) if cell.cell_type == "code"
    ]
    execution_counts = itertools.count(2)

    def append_code_cells(last_index: int) -> None:
        """Append the pending cells up to and including `last_index`, even if the site omits one."""
        while pending_cells and pending_cells[0][0] <= last_index:
            _, cell = pending_cells.pop(0)
            cells.append(_export_code_cell(cell, next(execution_counts)))

    def append_markdown(text: str, is_folded: bool) -> None:
        """Extend the last cell if it is Markdown of the same kind, unless `text` is a heading."""
        metadata = {"tags": ["folded"]} if is_folded else {}
        can_extend = cells[-1].cell_type == "markdown" and cells[-1].metadata == metadata
        if can_extend and not text.startswith("#"):
            cells[-1].source += f"\n\n{text}"
        else:
            cells.append(v4.new_markdown_cell(text, metadata=metadata))

    for block in blocks:
        for cell_node in filter(is_code_cell, block.findall()):
            append_code_cells(cell_node["cell_index"])
        if text := renderer.render_block(block):
            append_markdown(text, is_folded=block.get("folded", False))
        for placeholder in block.findall(answer_placeholder):
            cells += _make_answer_cells(placeholder["task_name"], placeholder["needs_code"])
    append_code_cells(len(executed_cells))

    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"
        if "folded" in cell.metadata.get("tags", []):
            cell.source = VEILED_TEXT_TEMPLATE.format(cell.source)
    metadata = {"kernelspec": KERNELSPEC, "language_info": {"name": "python"}}
    return v4.new_notebook(cells=cells, metadata=metadata)


def remove_answers(
    doctree: nodes.document, executed_cells: list[Any]
) -> tuple[nodes.document, list[Any]]:
    """Return copies of `doctree` and `executed_cells` for a worksheet, without the answers.

    An output may answer a check, so none is stored. Text that the site veils is folded.
    """
    doctree = doctree.deepcopy()
    _fold_veiled_blocks(doctree)
    for dropdown in list(doctree.findall(dropdown_main)):
        if "check" in dropdown.parent["classes"]:
            placeholder = answer_placeholder(task_name="the check", needs_code=False)
            dropdown.parent.replace(dropdown, placeholder)
        elif "answer" in dropdown["classes"]:
            placeholder = answer_placeholder(
                task_name=_find_task_name(dropdown),
                needs_code=bool(dropdown.next_node(is_code_cell)),
            )
            dropdown.parent.replace(dropdown, placeholder)
    # The doctree refers to cells by index, so solution cells are replaced and not deleted.
    cells = [
        v4.new_raw_cell() if _is_solution_cell(cell) else NotebookNode(cell, outputs=[])
        for cell in executed_cells
    ]
    return doctree, cells


def _fold_veiled_blocks(doctree: nodes.document) -> None:
    """Set `folded` on each block between a veil's two tags, unless it is itself a question."""
    is_veiled = False
    for block in _iter_blocks(doctree):
        is_veiled ^= block.get("veil", False)
        block["folded"] = is_veiled and "question" not in block["classes"]


def _format_introduction(
    doctree: nodes.document, executed_cells: list[Any], book_title: str
) -> str:
    if is_lab(executed_cells):
        return LAB_INTRODUCTION.format(title=book_title)
    if doctree.next_node(answer_placeholder):
        return WORKSHEET_INTRODUCTION.format(title=book_title)
    solution_note = SOLUTION_NOTE if any(map(_is_solution_cell, executed_cells)) else ""
    return NOTEBOOK_INTRODUCTION.format(title=book_title, solution_note=solution_note)


def _find_task_name(dropdown: nodes.Element) -> str:
    """Return "Exercise N" if `dropdown` answers an exercise, and otherwise "the question"."""
    parent = dropdown.parent
    preceding_siblings = parent[: parent.index(dropdown)]
    for node in reversed([parent, *preceding_siblings]):
        if isinstance(node, nodes.admonition) and {"exercise", "question"} & set(node["classes"]):
            name = node[0].astext().partition(":")[0]
            return name if "exercise" in node["classes"] else "the question"
    return "the question"


def _make_answer_cells(task_name: str, needs_code: bool) -> list[NotebookNode]:
    """Return a Markdown cell for the reader's answer, after a code cell if `needs_code`."""
    metadata = {"tags": ["yours"]}
    code_cell = v4.new_code_cell(f"# Your code for {task_name}\n", metadata=metadata)
    markdown_cell = v4.new_markdown_cell(f"**Your answer** to {task_name}: …", metadata=metadata)
    return [code_cell, markdown_cell] if needs_code else [markdown_cell]


def _is_solution_cell(cell: Any) -> bool:
    return "solution" in cell.metadata.get("tags", [])


def _iter_blocks(parent: nodes.Element) -> Iterator[nodes.Element]:
    """Yield the visible child elements of `parent`, with sections flattened recursively."""
    for child in parent.children:
        if isinstance(child, nodes.section):
            yield from _iter_blocks(child)
        elif isinstance(child, nodes.Element) and not isinstance(child, nodes.Invisible):
            yield child


def _make_collapsed_metadata(hide_outputs: bool = False) -> dict[str, Any]:
    return {
        "jupyter": {"source_hidden": True, "outputs_hidden": hide_outputs},
        "collapsed": hide_outputs,
        "cellView": "form",  # collapses the source in Colab
    }


def _export_code_cell(cell: Any, execution_count: int) -> NotebookNode:
    """Return a copy of `cell` without the site-only outputs, collapsed if its tags hide it."""
    outputs = copy.deepcopy(cell.outputs)
    for output in outputs:
        if "data" not in output:
            continue
        output.metadata.pop("svg_variants", None)
        if "execution_count" in output:
            output.execution_count = execution_count
        if "image/png" in output.data:
            # Viewers do not run stored scripts, so an explorer shows its PNG until it is executed.
            output.data.pop("text/html", None)
            alt = cell.metadata.get("mystnb", {}).get("image", {}).get("alt")
            output.data["text/plain"] = alt or output.data["text/plain"]

    source = cell.source
    metadata = {}
    if COLLAPSED_CELL_TAGS.intersection(cell.metadata.get("tags", [])):
        is_solution = _is_solution_cell(cell)
        label = "Solution: code and output" if is_solution else "Code: click to open"
        source = f"# @title {label}\n{source}"
        metadata = _make_collapsed_metadata(hide_outputs=is_solution)
    return v4.new_code_cell(
        source, metadata=metadata, outputs=outputs, execution_count=execution_count
    )
