"""Write the notebooks, the worksheets and their zip archives, and add download links to pages."""

import os
import re
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import nbformat
from docutils import nodes
from sphinx.application import Sphinx
from sphinx.errors import ConfigError

from bookbuild.markdown import MarkdownRenderer
from bookbuild.notebook import make_notebook, make_zip, remove_answers
from bookbuild.sources import (
    get_package_directories,
    has_code,
    is_lab,
    is_lesson,
    load_executed_cells,
)

# Paths relative to the output directory. The templates take a docname.
NOTEBOOK_PATH_TEMPLATE = "_sources/{}.ipynb"
WORKSHEET_PATH_TEMPLATE = "_sources/{}-worksheet.ipynb"
NOTEBOOKS_ZIP_PATH = "notebooks.zip"
WORKSHEETS_ZIP_PATH = "worksheets.zip"
PDF_PATH = "book.pdf"


class PublishTarget(NamedTuple):
    repository: str  # OWNER/REPOSITORY on GitHub
    base_url: str  # ends with a slash


class Link(NamedTuple):
    url: str
    text: str
    is_download: bool = False


def setup(app: Sphinx) -> None:
    if target := get_publish_target():
        app.config.html_baseurl = target.base_url
    app.connect("doctree-resolved", _add_links)
    # Runs before the theme builds its download menu, at the default priority of 500.
    app.connect("html-page-context", _write_notebooks, priority=499)
    app.connect("build-finished", _write_zips)


def get_publish_target() -> PublishTarget | None:
    """Parse the environment variable BOOK_HOME. Return None if it is unset or blank."""
    value = os.environ.get("BOOK_HOME", "").strip()
    if not value:
        return None
    match = re.fullmatch(r"([\w.-]+/[\w.-]+)\s+(https?://\S+?)/?", value)
    if not match:
        raise ConfigError(f"BOOK_HOME must be 'OWNER/REPOSITORY SITE-URL'; got {value!r}")
    return PublishTarget(repository=match[1], base_url=match[2] + "/")


def _add_links(app: Sphinx, doctree: nodes.document, docname: str) -> None:
    """Insert the links below the page title, and point any install command at the repository."""
    root_url = "../" * docname.count("/")
    target = get_publish_target()
    repository_url = f"https://github.com/{target.repository}" if target else ""
    links = []

    def add_download(path: str, text: str) -> None:
        links.append(Link(root_url + path, text, is_download=True))

    if has_code(app, docname):
        add_download(NOTEBOOK_PATH_TEMPLATE.format(docname), "Download notebook")
        if target:
            # Colab opens notebooks only from GitHub, so the workflow pushes them to a branch.
            colab_url = f"https://colab.research.google.com/github/{target.repository}"
            filename = f"{Path(docname).name}.ipynb"
            links.append(Link(f"{colab_url}/blob/notebooks/{filename}", "Open in Colab"))
    if is_lesson(app, docname):
        add_download(WORKSHEET_PATH_TEMPLATE.format(docname), "Download worksheet")
    if docname == app.config.root_doc:
        add_download(NOTEBOOKS_ZIP_PATH, "All notebooks (zip)")
        add_download(WORKSHEETS_ZIP_PATH, "All worksheets (zip)")
        if target:
            links.append(Link(root_url + PDF_PATH, "The book as a PDF"))
            links.append(Link(repository_url, "Source"))
    for block in doctree.findall(nodes.literal_block):
        if target and "install" in block["classes"]:
            block.rawsource = f"pip install git+{repository_url}"
            block[:] = [nodes.Text(block.rawsource)]
            links.append(Link(repository_url, "Source"))
    if links and (title := doctree.next_node(nodes.title)):
        anchors = "".join(map(_render_link, links))
        html = f'<p class="downloads">{anchors}</p>'
        title.parent.insert(1, nodes.raw("", html, format="html", site_only=True))


def _render_link(link: Link) -> str:
    download_attribute = " download" if link.is_download else ""
    return f'<a href="{escape(link.url)}"{download_attribute}>{link.text}</a>'


def _write_notebooks(
    app: Sphinx, docname: str, template: str, context: dict[str, Any], doctree: nodes.document
) -> None:
    """Write the notebook of a page with code, and also its worksheet if it is a lesson."""
    if not has_code(app, docname):
        return
    target = get_publish_target()
    page_url = f"{target.base_url}{docname}.html" if target else None
    renderer = MarkdownRenderer(app, docname, page_url)
    executed_cells = load_executed_cells(app, docname)
    variants = {NOTEBOOK_PATH_TEMPLATE: (doctree, executed_cells)}
    if is_lesson(app, docname):
        variants[WORKSHEET_PATH_TEMPLATE] = remove_answers(doctree, executed_cells)
    for path_template, (variant_doctree, cells) in variants.items():
        package_directories = get_package_directories(app, include_labs=is_lab(cells))
        notebook = make_notebook(
            variant_doctree, cells, renderer, app.config.html_title, package_directories
        )
        nbformat.validate(notebook)
        path = Path(app.outdir, path_template.format(docname))
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(nbformat.writes(notebook))
    context["ipynb_source"] = f"{docname}.ipynb"


def _write_zips(app: Sphinx, error: Exception | None) -> None:
    """Archive the notebooks and the worksheets, and delete the PDF, which is now stale."""
    if error is not None:
        return
    for zip_path, path_template, is_included in [
        (NOTEBOOKS_ZIP_PATH, NOTEBOOK_PATH_TEMPLATE, has_code),
        (WORKSHEETS_ZIP_PATH, WORKSHEET_PATH_TEMPLATE, is_lesson),
    ]:
        docnames = sorted(docname for docname in app.env.found_docs if is_included(app, docname))
        paths = [Path(app.outdir, path_template.format(docname)) for docname in docnames]
        files = {path.name: path.read_bytes() for path in paths}
        Path(app.outdir, zip_path).write_bytes(make_zip(files))
    Path(app.outdir, PDF_PATH).unlink(missing_ok=True)
