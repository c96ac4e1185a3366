"""The Sphinx extension that builds the book. It contains no statistical code."""

from typing import Any

from sphinx.application import Sphinx

from bookbuild import (
    directives,
    downloads,
    figures,
    invalidation,
    kernel,
    parallel,
    self_checks,
    theme,
    warning_report,
)


def setup(app: Sphinx) -> dict[str, Any]:
    # Event handlers of equal priority run in the order in which they are registered here.
    modules = (
        parallel,
        warning_report,
        invalidation,
        kernel,
        directives,
        self_checks,
        figures,
        downloads,
        theme,
    )
    for module in modules:
        module.setup(app)
    return {"parallel_read_safe": True, "parallel_write_safe": True}
