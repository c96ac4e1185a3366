"""Render each figure as responsive SVG (wide or narrow, light or dark), and check its alt text."""

import hashlib
import re
from html import escape
from pathlib import Path

from docutils import nodes
from sphinx.application import Sphinx
from sphinx.environment import BuildEnvironment
from sphinx.util import logging
from sphinx.writers.html5 import HTML5Translator

from bookbuild.sources import is_code_cell, load_executed_cells

logger = logging.getLogger(__name__)

MIN_ALT_LENGTH = 25  # characters; shorter text cannot describe a figure


class responsive_figure(nodes.General, nodes.Element):
    """A figure with attributes `wide_svg`, `narrow_svg`, `dark_colors` and `alt`.

    `dark_colors` maps each hex colour in the SVG source to its replacement in the dark theme.
    """


def setup(app: Sphinx) -> None:
    app.add_node(responsive_figure, html=(_visit_responsive_figure, None))
    # Sphinx collects images and assigns figure numbers at the default priority of 500.
    app.connect("doctree-read", _process_figures, priority=400)
    app.connect("env-get-updated", _renumber_figures, priority=900)


def _renumber_figures(app: Sphinx, env: BuildEnvironment) -> list[str]:
    """Restart the figure numbers at 1 on each unnumbered page, where Sphinx shares one counter."""
    for docname in env.toc_fignumbers.keys() - env.toc_secnumbers.keys():
        for numbers_by_id in env.toc_fignumbers[docname].values():
            for number, node_id in enumerate(list(numbers_by_id), start=1):
                numbers_by_id[node_id] = (number,)
    return []


def _process_figures(app: Sphinx, doctree: nodes.document) -> None:
    _select_output_formats(app, doctree)
    _check_alt_text(doctree)


def _select_output_formats(app: Sphinx, doctree: nodes.document) -> None:
    """Reduce each cell output's MIME bundle to its SVG variants, or else its HTML, if present."""
    cells = load_executed_cells(app, app.env.docname)
    for cell_node in filter(is_code_cell, list(doctree.findall(nodes.container))):
        outputs = [output for output in cells[cell_node["cell_index"]].outputs if "data" in output]
        bundles = list(filter(_is_output_bundle, cell_node.findall(nodes.container)))
        for output, bundle in zip(outputs, bundles, strict=False):
            if "svg_variants" in output.metadata:
                alt = next(bundle.findall(nodes.image)).get("alt", "")
                bundle.replace_self(responsive_figure(alt=alt, **output.metadata.svg_variants))
            elif "text/html" in output.data:
                bundle[:] = [child for child in bundle if child["mime_type"] == "text/html"]


def _check_alt_text(doctree: nodes.document) -> None:
    for node in doctree.findall(nodes.Element):
        if isinstance(node, responsive_figure | nodes.image):
            alt = node.get("alt", "").strip()
            if len(alt) < MIN_ALT_LENGTH or "`" in alt:
                message = (
                    "A figure needs alt text of at least %d characters, with no backticks; got %r. "
                    "Write a plain sentence that says what it shows"
                )
                logger.warning(message, MIN_ALT_LENGTH, alt, location=node)


def _is_output_bundle(node: nodes.container) -> bool:
    is_in_caption = isinstance(node.parent, nodes.caption)  # {eval} also creates bundles there
    return node.get("nb_element") == "mime_bundle" and not is_in_caption


def _visit_responsive_figure(translator: HTML5Translator, node: responsive_figure) -> None:
    """Write the four SVG files, and emit one <picture> element for each theme."""
    dark_colors = node["dark_colors"]

    def write_svg(url_attribute: str, svg: str, theme: str) -> str:
        """Save `svg` under its content hash, and return its URL and size as HTML attributes."""
        if theme == "dark":
            svg = re.sub(r"#[0-9a-f]{6}\b", lambda match: dark_colors.get(match[0], match[0]), svg)
        filename = f"{hashlib.sha256(svg.encode()).hexdigest()[:16]}.svg"
        image_directory = Path(translator.builder.outdir, "_images")
        image_directory.mkdir(exist_ok=True)
        (image_directory / filename).write_text(svg)
        size_in_points = re.findall(r'"([\d.]+)pt"', svg)[:2]
        width, height = (round(float(points) * 4 / 3) for points in size_in_points)  # CSS pixels
        url = f"{translator.builder.imgpath}/{filename}"
        return f'{url_attribute}="{url}" width="{width}" height="{height}"'

    for theme in ("light", "dark"):
        narrow_attributes = write_svg("srcset", node["narrow_svg"], theme)
        wide_attributes = write_svg("src", node["wide_svg"], theme)
        translator.body.append(
            f'<picture class="drawing drawing-{theme}">'
            f'<source media="screen and (max-width: 560px)" {narrow_attributes}>'
            f'<img class="dark-light" {wide_attributes} alt="{escape(node["alt"])}"></picture>'
        )
    raise nodes.SkipNode
