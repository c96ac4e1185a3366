"""Configure Sphinx's parallel build, so that page execution is balanced across workers."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sphinx import builders
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util.parallel import make_chunks

MAX_WORKERS = 4
# A build allocates millions of objects and keeps most of them, so frequent collection frees little.
GC_THRESHOLD = 100_000


def setup(app: Sphinx) -> None:
    gc.set_threshold(GC_THRESHOLD)
    atexit.register(gc.freeze)  # exempts those objects from the collection at interpreter exit
    # This extension numbers the chapters only after all are read, so it is safe for parallel
    # reading, but it does not declare that.
    app.setup_extension("sphinx_multitoc_numbering")
    app.extensions["sphinx_multitoc_numbering"].parallel_read_safe = True
    if sys.platform == "linux":  # Sphinx forks its workers, which is safe only on Linux
        # One more worker than CPUs, because each spends some time blocked on its kernel.
        app.parallel = min(len(os.sched_getaffinity(0)) + 1, MAX_WORKERS)
        app.connect("env-before-read-docs", _use_single_page_chunks)
        app.connect("env-updated", _restore_default_chunks)


def _use_single_page_chunks(app: Sphinx, env: BuildEnvironment, docnames: list[str]) -> None:
    """Schedule one page per read task, largest source file first.

    Sphinx's default chunks of about ten pages could assign all the slow pages to one worker.
    """
    docnames.sort(key=lambda docname: -Path(env.doc2path(docname)).stat().st_size)
    _patch_make_chunks(lambda names, worker_count: [[name] for name in names])


def _restore_default_chunks(app: Sphinx, env: BuildEnvironment) -> None:
    _patch_make_chunks(make_chunks)


def _patch_make_chunks(implementation: Callable[..., Any]) -> None:
    builders.make_chunks = implementation
