"""A pre-warmed subprocess that runs one build for preview.py."""

import contextlib
import importlib
import os
import sys
import tempfile
from pathlib import Path

# Lazy imports resolve inside the block that suppresses KeyboardInterrupt, so Ctrl-C during an
# import prints no traceback.
lazy from jupyter_book.cli.main import main
lazy from jupyter_core.utils import run_sync

lazy from bookbuild import invalidation, kernel

PRELOADED_MODULES = [
    "jupyter_book.cli.main",
    "jupyter_book.sphinx",
    "myst_nb.sphinx_ext",
    "sphinx.builders.html",
]
# The kernel does not preload ecolik, which the author may be editing. The imports run with empty
# globals, so they bind no name in the page's namespace.
KERNEL_ARGUMENTS = [
    "--IPKernelApp.exec_lines=exec('import matplotlib.pyplot, pandas, scipy.stats', {})",
    "--HistoryManager.enabled=False",
]


def run_worker(working_directory: str) -> None:
    """Start a kernel in `working_directory`, preload modules, and build when stdin gives a mode.

    The mode is one line, "incremental" or "full". At end of file, return without building.
    """
    kernel.prepare_environment(Path.cwd())
    kernel_manager = kernel.IsolatedKernelManager()
    kernel.PageClient.prestarted_kernels[os.getpid()] = kernel_manager
    run_sync(kernel_manager.start_kernel)(cwd=working_directory, extra_arguments=KERNEL_ARGUMENTS)
    try:
        for module_name in PRELOADED_MODULES:
            importlib.import_module(module_name)
        if build_mode := sys.stdin.readline().strip():
            is_incremental = build_mode == "incremental"
            os.environ[invalidation.INCREMENTAL_ENV_VAR] = "1" if is_incremental else ""
            main(["build", "."])
    finally:
        if kernel_manager.has_kernel:
            run_sync(kernel_manager.shutdown_kernel)(now=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temp_directory, contextlib.suppress(KeyboardInterrupt):
        run_worker(temp_directory)
