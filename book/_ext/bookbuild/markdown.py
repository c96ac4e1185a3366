"""Render a resolved doctree as portable Markdown for the text cells of a notebook."""

import base64
import mimetypes
import re
import textwrap
from html import escape
from pathlib import Path
from string import ascii_uppercase
from urllib.parse import urljoin

from docutils import nodes
from sphinx import addnodes
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.math import get_node_equation_number
from sphinx_design.dropdown import dropdown_main, dropdown_title
from sphinx_design.tabs import sd_tab_input, sd_tab_label

from bookbuild.sources import is_code_cell

logger = logging.getLogger(__name__)

# Nodes of these types are rendered as their children, with no markup. A type that is neither listed
# here nor matched in MarkdownRenderer logs a warning, which fails the build.
PASSTHROUGH_BLOCK_TYPES = (
    nodes.container,
    nodes.compound,
    nodes.section,
    nodes.figure,
    nodes.legend,
    nodes.list_item,
    nodes.entry,
    nodes.definition_list,
    nodes.definition_list_item,
    nodes.definition,
    nodes.line_block,
    addnodes.glossary,
)
PASSTHROUGH_INLINE_TYPES = (nodes.inline, nodes.abbreviation, nodes.target, addnodes.index)
UNSUPPORTED_HTML_PATTERN = (
    r"""<(script|style|iframe|object)\b|\bsrc\s*=\s*(?!["']?(https?|data):)"""
)


class MarkdownRenderer:
    """Renders the nodes of page `docname`, which must be the page that Sphinx last translated.

    `page_url` is the base for internal links. If it is None, they are rendered as plain text.
    """

    def __init__(self, app: Sphinx, docname: str, page_url: str | None) -> None:
        self.app = app
        self.docname = docname
        self.page_url = page_url

    def render_block(self, node: nodes.Node) -> str:
        """Return the Markdown of a block-level node. For a code cell, return only its captions."""
        if not isinstance(node, nodes.Element) or node.get("site_only"):
            return ""
        if is_code_cell(node):
            return "\n\n".join(map(self.render_block, node.findall(nodes.caption)))
        match node:
            case nodes.title() if isinstance(node.parent, nodes.section):
                return f"{'#' * _get_section_depth(node)} {self._render_inline_children(node)}"
            case dropdown_title() | sd_tab_input() | nodes.Invisible() | nodes.label():
                return ""
            case nodes.title() | nodes.rubric() | nodes.term() | sd_tab_label():
                return f"**{self._render_inline_children(node).strip()}**"
            case nodes.caption():
                return self._render_caption(node)
            case nodes.paragraph() | nodes.line() | nodes.attribution():
                return self._render_inline_children(node).strip()
            case nodes.math_block():
                return self._render_equation(node)
            case nodes.literal_block():
                return f"```{node.get('language', '')}\n{node.astext().rstrip()}\n```"
            case nodes.enumerated_list() if node.get("enumtype") == "upperalpha":
                return "\n\n".join(
                    f"**{letter}.** {self.render_block(item)}"
                    for letter, item in zip(ascii_uppercase, node.children, strict=False)
                )
            case nodes.bullet_list() | nodes.enumerated_list():
                return self._render_list(node)
            case nodes.table():
                return self._render_table(node)
            case nodes.Admonition() | nodes.block_quote() | nodes.sidebar() | nodes.topic():
                return textwrap.indent(self._render_block_children(node), "> ", lambda line: True)
            case dropdown_main():
                summary = f"<summary>{_render_dropdown_title(node)}</summary>"
                return f"<details>\n{summary}\n\n{self._render_block_children(node)}\n\n</details>"
            case nodes.footnote():
                return f"<sup>{node[0].astext()}</sup> {self._render_block_children(node)}"
            case nodes.transition():
                return "---"
            case nodes.Inline():  # includes images and raw HTML
                return self.render_inline(node)
        if isinstance(node, PASSTHROUGH_BLOCK_TYPES):
            return self._render_block_children(node)
        self._warn_unsupported(node)
        return ""

    def render_inline(self, node: nodes.Node) -> str:
        """Return the Markdown of an inline node, with metacharacters in its text escaped."""
        if not isinstance(node, nodes.Element):
            return re.sub(r"([\\`*_$<\[\]|])", r"\\\1", node.astext()).replace("\n", " ")
        match node:
            case nodes.math():
                return f"${' '.join(node.astext().split())}$"
            case nodes.literal():
                return f"`{node.astext()}`"
            case nodes.emphasis():
                return f"*{self._render_inline_children(node)}*"
            case nodes.strong():
                return f"**{self._render_inline_children(node)}**"
            case nodes.superscript() | nodes.footnote_reference():
                return f"<sup>{self._render_inline_children(node)}</sup>"
            case nodes.subscript():
                return f"<sub>{self._render_inline_children(node)}</sub>"
            case nodes.image():
                return self._render_image(node)
            case nodes.raw():
                return self._render_raw_html(node)
            case nodes.reference() if not isinstance(node, addnodes.download_reference):
                return self._render_link(node)
        if isinstance(node, PASSTHROUGH_INLINE_TYPES):
            return self._render_inline_children(node)
        self._warn_unsupported(node)
        return ""

    def _render_block_children(self, parent: nodes.Element) -> str:
        return "\n\n".join(filter(None, map(self.render_block, parent.children)))

    def _render_inline_children(self, parent: nodes.Element) -> str:
        return "".join(map(self.render_inline, parent.children))

    def _warn_unsupported(self, node: nodes.Element, description: str = "") -> None:
        description = description or f"a {node.tagname.replace('_', ' ')} node"
        logger.warning("This page's notebook cannot hold %s", description, location=node)

    def _render_link(self, node: nodes.reference) -> str:
        url = node.get("refuri", "")
        if url and node.get("internal"):
            url = urljoin(self.page_url, url) if self.page_url else ""
        text = self._render_inline_children(node)
        return f"[{text}]({url})" if url else text

    def _render_image(self, node: nodes.image) -> str:
        """Return an <img> tag. A local file becomes a data URL, as Colab shows no attachments."""
        source = next(iter(node["candidates"].values()))
        if "?" not in node["candidates"]:  # Sphinx uses the key "?" for a remote image
            encoded = base64.b64encode(Path(self.app.srcdir, source).read_bytes()).decode()
            source = f"data:{mimetypes.guess_type(source)[0]};base64,{encoded}"
        alt = " ".join(node["alt"].split())
        width_attribute = f' width="{node["width"].removesuffix("px")}"' if "width" in node else ""
        return f'<img alt="{escape(alt)}"{width_attribute} src="{escape(source)}">'

    def _render_raw_html(self, node: nodes.raw) -> str:
        if "html" not in node["format"].split():
            return ""
        if re.search(UNSUPPORTED_HTML_PATTERN, node.astext(), re.IGNORECASE):
            description = "HTML with <script>, <style>, <iframe>, <object> or a local src attribute"
            self._warn_unsupported(node, description)
            return ""
        return node.astext().strip()

    def _render_caption(self, node: nodes.Element) -> str:
        """Return the caption, after a label such as "Figure 2" if its parent is numbered."""
        figure_type = self.app.env.domains["std"].get_enumerable_node_type(node.parent) or ""
        numbers_by_id = self.app.env.toc_fignumbers.get(self.docname, {}).get(figure_type, {})
        text = self._render_inline_children(node)
        for node_id in set(node.parent["ids"]) & set(numbers_by_id):
            number = ".".join(map(str, numbers_by_id[node_id]))
            label = self.app.config.numfig_format[figure_type] % number
            return f"**{label}.** {text}"
        return text

    def _render_equation(self, node: nodes.math_block) -> str:
        tag = ""
        if node.get("number"):
            translator = self.app.builder.docwriter.visitor  # type: ignore[attr-defined]
            tag = f" \\tag{{{get_node_equation_number(translator, node)}}}"
        return f"$$\n{node.astext().strip()}{tag}\n$$"

    def _render_list(self, node: nodes.Element) -> str:
        items = []
        for number, item in enumerate(node.children, start=int(node.get("start", 1))):
            marker = "- " if isinstance(node, nodes.bullet_list) else f"{number}. "
            indented = textwrap.indent(self.render_block(item), " " * len(marker))
            items.append(marker + indented.lstrip())
        return "\n".join(items)

    def _render_table(self, node: nodes.table) -> str:
        header, *body = (
            [self._render_table_cell(entry) for entry in row] for row in node.findall(nodes.row)
        )
        separator = ["---"] * len(header)
        lines = (f"| {' | '.join(row)} |" for row in [header, separator, *body])
        caption = f"{self._render_caption(node[0])}\n\n" if isinstance(node[0], nodes.title) else ""
        return caption + "\n".join(lines)

    def _render_table_cell(self, entry: nodes.entry) -> str:
        return self.render_block(entry).replace("\n\n", "<br>").replace("\n", " ")


def _render_dropdown_title(dropdown: dropdown_main) -> str:
    """Return the HTML-escaped text of the title, without its raw HTML icons."""
    text_nodes = dropdown[0].findall(nodes.Text)
    title = "".join(text for text in text_nodes if not isinstance(text.parent, nodes.raw))
    return escape(title, quote=False)


def _get_section_depth(node: nodes.Node) -> int:
    """Return the number of sections among `node` and its ancestors."""
    parent_depth = _get_section_depth(node.parent) if node.parent else 0
    return parent_depth + isinstance(node, nodes.section)
