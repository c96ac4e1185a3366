"""Execute each page in a Jupyter kernel, with outputs that do not depend on timing."""

import os
import re
import tempfile
from pathlib import Path
from typing import Any

from docutils import nodes
from jupyter_client.manager import AsyncKernelManager, KernelManager
from myst_nb.core.execute import inline
from myst_nb.core.variables import RetrievalError
from myst_nb.ext.eval import retrieve_eval_data
from nbclient.exceptions import CellExecutionError, CellTimeoutError, DeadKernelError
from nbformat import NotebookNode, v4
from sphinx.application import Sphinx


class CellError(Exception):
    """A cell failed or wrote to stderr. `line_offset` is a 0-based line of `cell_source`."""

    def __init__(
        self, message: str, cell_index: int, cell_source: str, line_offset: int = 0
    ) -> None:
        super().__init__(message)
        self.cell_index = cell_index
        self.cell_source = cell_source
        self.line_offset = line_offset


def setup(app: Sphinx) -> None:
    prepare_environment(Path(app.srcdir))
    inline.ModifiedNotebookClient = PageClient


def prepare_environment(project_root: Path) -> None:
    """Set the environment variables that kernels inherit.

    Kernels import the package from `project_root`/src in preference to any installed copy.
    """
    import_paths = [str(project_root / "src"), os.environ.get("PYTHONPATH")]
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, import_paths))
    os.environ["PYTHONSTARTUP"] = str(Path(__file__).with_name("kernel_startup.py"))
    os.environ["OPENBLAS_NUM_THREADS"] = "1"  # makes rounding independent of the CPU count


class IsolatedKernelManager(AsyncKernelManager):
    """Uses IPC sockets in a temporary directory, so that kernels cannot race for a TCP port."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        if os.name == "nt":  # the IPC transport is unavailable on Windows
            self.transport_encryption = "auto"
        else:
            self.socket_directory = tempfile.TemporaryDirectory()
            self.transport = "ipc"
            self.ip = f"{self.socket_directory.name}/kernel"


class PageClient(inline.ModifiedNotebookClient):
    """An nbclient client that treats output on stderr as an error, and coalesces stdout."""

    # Kernels that build_worker.py has started, keyed by process id so that forked Sphinx workers
    # do not share one.
    prestarted_kernels: dict[int, KernelManager] = {}

    def __init__(self, notebook: NotebookNode, **options: Any) -> None:
        super().__init__(notebook, kernel_manager_class=IsolatedKernelManager, **options)
        self.shutdown_kernel = "immediate"
        self.startup_timeout = options["timeout"]
        # By default, nbclient discards output that arrives more than four seconds late.
        self.iopub_timeout = options["timeout"]
        self.raise_on_iopub_timeout = True
        if kernel_manager := self.prestarted_kernels.pop(os.getpid(), None):
            self.km = kernel_manager
            self.start_new_kernel_client()

    def execute_cell(self, cell: NotebookNode, cell_index: int, **options: Any) -> NotebookNode:
        try:
            super().execute_cell(cell, cell_index, **options)
        except CellExecutionError:
            traceback = _format_traceback(cell.outputs[-1].traceback)
            line_match = re.search(r"Cell In\[\d+\], line (\d+)", traceback)
            line_offset = int(line_match[1]) - 1 if line_match else 0
            message = f"A cell raised an exception.\n{traceback}"
            raise CellError(message, cell_index, cell.source, line_offset) from None
        except (CellTimeoutError, DeadKernelError) as error:
            raise CellError(str(error), cell_index, cell.source) from None
        if cell.cell_type == "code":
            if stderr := _get_stderr(cell.outputs):
                message = f"A cell wrote a warning to stderr.\n{stderr}"
                raise CellError(message, cell_index, cell.source)
            cell.outputs = _coalesce_streams(cell.outputs)
        return cell

    def eval_expression(self, name: str) -> list[NotebookNode]:
        outputs = super().eval_expression(name)
        if stderr := _get_stderr(outputs):
            raise RetrievalError(f"the expression wrote a warning to stderr.\n{stderr}")
        return _coalesce_streams(outputs)


def _format_traceback(lines: list[str]) -> str:
    """Join the lines of an IPython traceback, without its ANSI colour codes or its header."""
    text = re.sub(r"\x1b\[[\d;]*m", "", "\n".join(lines))
    return re.sub(r"^-+\n.*Traceback.*\n", "", text).rstrip()


def _get_stderr(outputs: list[NotebookNode]) -> str:
    return "".join(output.text for output in outputs if output.get("name") == "stderr").strip()


def _coalesce_streams(outputs: list[NotebookNode]) -> list[NotebookNode]:
    """Merge consecutive stdout outputs, which the kernel flushes on a timer, and drop stderr."""
    coalesced: list[NotebookNode] = []
    for output in outputs:
        if output.output_type != "stream":
            coalesced.append(output)
        elif output.name == "stdout":
            follows_stream = coalesced and coalesced[-1].output_type == "stream"
            previous_text = coalesced.pop().text if follows_stream else ""
            # Text after a carriage return replaces the earlier text on its line.
            text = re.sub(r"(?m)^.*\r(?=[^\n])", "", previous_text + output.text)
            coalesced.append(v4.new_output("stream", name="stdout", text=text))
    return coalesced


def evaluate_expression(document: nodes.document, expression: str) -> str:
    """Return the value of a string-valued `expression` in the current state of the page kernel."""
    # Call display explicitly: IPython suppresses the result after a cell that ends in a semicolon.
    code = f"display({{'text/plain': {expression}}}, raw=True)"
    return str(retrieve_eval_data(document, code)[-1].data["text/plain"])
