"""Write each page's search index as a script for search.js, since fetch fails on file: URLs."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from docutils import nodes
from docutils.utils.math.tex2unichar import mathalpha
from myst_nb.sphinx_ import HideCodeCellNode
from sphinx import addnodes
from sphinx.application import Sphinx

INDEX_DIRECTORY = "_search"
HEADING_TYPES = (nodes.title, nodes.term, addnodes.desc_signature)
# A passage is the unit of retrieval: each search result links to one.
PASSAGE_TYPES = (*HEADING_TYPES, nodes.paragraph, nodes.caption, nodes.literal_block, nodes.row)


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", _disable_sphinx_index)
    app.connect("doctree-resolved", _write_page_index)
    app.connect("html-page-context", _add_index_scripts)


def _disable_sphinx_index(app: Sphinx) -> None:
    """Stub out the builder's indexing methods, whose output is unused.

    Disabling Sphinx's search entirely would also remove the search page and the stemmer.
    """
    for method_name in ("load_indexer", "index_page", "dump_search_index"):
        setattr(app.builder, method_name, lambda *_: None)


def _write_page_index(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Write the page's URL and sections, and assign an id to each passage that has none.

    A section is a list of [id, text] passages, of which the first is its heading.
    """
    sections: list[list[tuple[str, str]]] = []
    for index, passage in enumerate(_iter_passages(doctree)):
        is_title = isinstance(passage, nodes.title)
        if is_title and passage.parent.tagname != "section":  # such as an admonition's title
            continue
        text = " ".join(_extract_text(passage).split())
        if not text:
            continue
        if isinstance(passage, HEADING_TYPES) or not sections:
            sections.append([])
        link_target = passage.parent if is_title else passage
        if not link_target["ids"]:
            link_target["ids"].append(f"passage-{index}")
        sections[-1].append((link_target["ids"][0], text))
    page_index = {"url": app.builder.get_target_uri(docname), "sections": sections}
    path = Path(app.outdir, INDEX_DIRECTORY, f"{docname}.js")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"searchPages.push({json.dumps(page_index)});")


def _iter_passages(parent: nodes.Element) -> Iterator[nodes.Element]:
    for child in parent.children:
        if isinstance(child, PASSAGE_TYPES):
            yield child
        elif isinstance(child, nodes.Element) and not _is_excluded(child):
            yield from _iter_passages(child)


def _is_excluded(node: nodes.Element) -> bool:
    """Return True for a toctree or a collapsed code cell, which are not indexed."""
    return "toctree-wrapper" in node["classes"] or isinstance(node, HideCodeCellNode)


def _extract_text(node: nodes.Node) -> str:
    if isinstance(node, nodes.raw):
        return ""
    if isinstance(node, addnodes.desc_signature):
        return node.get("fullname", node.astext())
    if isinstance(node, nodes.math):
        # Convert the TeX commands for letters to Unicode, and drop other commands and braces.
        text = re.sub(r"\\([a-zA-Z]+|.)", lambda match: mathalpha.get(match[1], ""), node.astext())
        return re.sub(r"[{}]", "", text)
    if isinstance(node, nodes.Element):
        separator = " | " if isinstance(node, nodes.row) else ""
        return separator.join(map(_extract_text, node.children))
    return node.astext()


def _add_index_scripts(
    app: Sphinx, docname: str, template: str, context: dict[str, Any], doctree: nodes.document
) -> None:
    """Pass the paths of the index scripts to the search.html template."""
    docnames = sorted(app.env.found_docs)
    context["passage_scripts"] = [f"{INDEX_DIRECTORY}/{name}.js" for name in docnames]
