"""Remove the theme's unused assets, subset its icon font, and support file: URLs."""

import json
import re
from pathlib import Path
from typing import Any

import pydata_sphinx_theme
from docutils import nodes
from fontTools import subset
from sphinx.application import Sphinx

from bookbuild import search

THEME_STATIC_DIRECTORY = (
    Path(pydata_sphinx_theme.__file__).parent / "theme/pydata_sphinx_theme/static"
)
ICON_FONT_DIRECTORY = Path("vendor", "fontawesome", "webfonts")  # relative to a static directory


def setup(app: Sphinx) -> None:
    app.connect("html-page-context", _remove_unused_assets, priority=900)
    app.connect("html-page-context", _remove_toggle_aria_labels)
    app.connect("build-finished", _subset_icon_font)
    app.connect("build-finished", _write_notebook_scripts)
    search.setup(app)


def _remove_unused_assets(
    app: Sphinx,
    docname: str,
    template: str,
    context: dict[str, Any],
    doctree: nodes.document | None,
) -> None:
    """Remove the scripts and stylesheets that no page uses, and KaTeX if this page has no maths."""
    unused_pattern = "design-tabs|sphinx_highlight"
    if not (doctree and doctree.next_node(_is_math)):
        unused_pattern += "|katex|auto-render"
    for key in ("script_files", "css_files"):
        context[key] = [
            asset for asset in context[key] if not re.search(unused_pattern, str(asset.filename))
        ]


def _is_math(node: nodes.Node) -> bool:
    return isinstance(node, nodes.math | nodes.math_block)


def _remove_toggle_aria_labels(
    app: Sphinx, docname: str, template: str, context: dict[str, Any], doctree: object
) -> None:
    """Make each code toggle's accessible name match its visible text, as voice control requires."""
    if "body" in context:
        context["body"] = context["body"].replace(' aria-label="Toggle hidden content"', "")


def _write_notebook_scripts(app: Sphinx, error: Exception | None) -> None:
    """Wrap each notebook in a JSONP script, which book.js loads to download it from a file: URL."""
    for path in Path(app.outdir, "_sources").rglob("*.ipynb"):
        arguments = f"{json.dumps(path.name)}, {json.dumps(path.read_text('utf-8'))}"
        path.with_suffix(".ipynb.js").write_text(f"saveNotebook({arguments});")


def _subset_icon_font(app: Sphinx, error: Exception | None) -> None:
    """Reduce the icon font, of about 1,400 glyphs, to the 20 or so that the site uses."""
    if error is not None:
        return
    static_directory = Path(app.outdir, "_static")
    (static_directory / "scripts" / "fontawesome.js").unlink(missing_ok=True)
    site_html = "".join(path.read_text() for path in Path(app.outdir).rglob("*.html"))
    used_classes = set(re.findall(r"\bfa-[\w-]+", site_html))
    stylesheet = (static_directory / "styles" / "pydata-sphinx-theme.css").read_text()
    # Keep the icons in the theme's CSS variables, and those of the fa-* classes in the HTML.
    code_points = set(re.findall(r'--pst-[\w-]+: ?"\\(\w+)"', stylesheet))
    for selectors, code_point in re.findall(r'(?<=[{}])([^{}]*)\{content:"\\(\w+)"', stylesheet):
        if used_classes & set(re.findall(r"fa-[\w-]+", selectors)):
            code_points.add(code_point)

    options = subset.Options(flavor="woff2")
    source_path = THEME_STATIC_DIRECTORY / ICON_FONT_DIRECTORY / "fa-solid-900.ttf"
    font = subset.load_font(source_path, options)
    subsetter = subset.Subsetter(options)
    subsetter.populate(unicodes=[int(code_point, 16) for code_point in code_points])
    subsetter.subset(font)
    subset.save_font(font, static_directory / ICON_FONT_DIRECTORY / "fa-solid-900.woff2", options)
