"""Defer Sphinx's warnings, then fail the build with the page, the line and the cause of each.

Sphinx's own warnings-as-errors mode raises an exception, which discards the cached environment,
so the next build would execute every page again.
"""

import logging
import os
import sys

from docutils import nodes
from myst_nb.sphinx_ import Parser
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.logging import NAMESPACE, WarningStreamHandler, getLogger

from bookbuild.kernel import CellError
from bookbuild.sources import is_code_cell

logger = getLogger(__name__)


def setup(app: Sphinx) -> None:
    collector = WarningCollector()
    for handler in logging.getLogger(NAMESPACE).handlers:
        if isinstance(handler, WarningStreamHandler):
            handler.addFilter(collector)
    app.add_source_parser(CellErrorParser, override=True)
    app.connect("env-before-read-docs", collector.record_docnames)
    app.connect("env-get-updated", collector.invalidate_failed_pages)
    # env-check-consistency fires after Sphinx pickles the environment and before it writes any
    # page, so a warning from the read phase leaves the existing output intact.
    app.connect("env-check-consistency", collector.exit_on_warnings)
    app.connect("build-finished", collector.exit_on_warnings, priority=999)


class WarningCollector(logging.Filter):
    """A logging filter that stores each warning and suppresses its immediate output."""

    def __init__(self) -> None:
        self.messages: list[str] = []
        self.read_docnames: list[str] = []

    def filter(self, record: logging.LogRecord) -> bool:
        self.messages.append(record.getMessage())
        return False

    def record_docnames(self, app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
        self.read_docnames = docnames

    def invalidate_failed_pages(self, app: Sphinx, env: BuildEnvironment) -> list[str]:
        """Make the next build reread each page with a warning.

        A warning that names none of the pages read in this build invalidates all of them.
        """
        for message in self.messages:
            failed_docnames = [
                docname
                for docname in self.read_docnames
                if message.startswith(f"{env.doc2path(docname)}:")
            ]
            env.reread_always.update(failed_docnames or self.read_docnames)
        return []

    def exit_on_warnings(self, app: Sphinx, env_or_error: object) -> None:
        """Exit with the deduplicated warnings, if any, unless the build raised an exception."""
        if self.messages and not isinstance(env_or_error, Exception):
            unique_messages = dict.fromkeys(self.messages)
            report = "\n\n".join(unique_messages).replace(f"{app.srcdir}{os.sep}", "")
            print(flush=True)
            sys.exit(f"\nThe book was not built.\n\n{report}")


class CellErrorParser(Parser):
    """Logs a page's first CellError as a warning and empties the page, so the build continues."""

    def parse(self, inputstring: str, document: nodes.document) -> None:
        env = document.settings.env
        try:
            super().parse(inputstring, document)
        except CellError as error:
            fence_line = env.metadata[env.docname]["source_map"][error.cell_index]
            first_line = _find_first_code_line(error.cell_source, inputstring, fence_line)
            logger.warning("%s", error, location=(env.docname, first_line + error.line_offset))
            del document["nb_renderer"]
            document.clear()
        # MyST-NB's line numbers for the nodes of a cell are too high by two.
        for cell in filter(is_code_cell, document.findall()):
            for node in cell.findall(nodes.Element):
                node.line = env.metadata[env.docname]["source_map"][cell["cell_index"]]


def _find_first_code_line(cell_source: str, page_source: str, fence_line: int) -> int:
    """Return the 1-based line of `page_source` at which `cell_source` starts.

    Any number of option lines may follow the opening fence, so search down from `fence_line`.
    """
    lines = page_source.split("\n")
    for index in range(fence_line, len(lines)):
        if "\n".join(lines[index:]).startswith(cell_source):
            return index + 1
    return fence_line + 1
