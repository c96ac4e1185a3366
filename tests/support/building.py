"""Run jupyter-book on the book or on a minimal copy, and parse the build's log and HTML."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

from support import ROOT

PAGES = sorted(path.stem for path in (ROOT / "book").glob("*.md"))
SOURCES = {name: (ROOT / "book" / f"{name}.md").read_text() for name in PAGES}
PAGES_WITH_CODE = [name for name in PAGES if "{code-cell}" in SOURCES[name]]
LESSONS = [name for name in PAGES if "{exercise}" in SOURCES[name]]
NOTEBOOK_FRONT_MATTER = (
    "---\nfile_format: mystnb\nkernelspec: {name: python3, display_name: Python 3}\n---\n\n"
)


def run_build(book_directory, **environment):
    """Run `jupyter-book build`. Return the CompletedProcess, with stderr merged into stdout."""
    return subprocess.run(
        [Path(sys.executable).with_name("jupyter-book"), "build", "."],
        cwd=book_directory,
        env=os.environ | {"BOOK_HOME": ""} | environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def parse_executed_pages(build_result):
    """Return the sorted names of the pages that the build executed."""
    return sorted(re.findall(r"([\w-]+)\.md: Executed notebook", build_result.stdout))


def parse_build_errors(build_result):
    """Return (page name, line number or 0, message) for each error in a failed build's summary."""
    assert build_result.returncode != 0
    _, summary = build_result.stdout.split("The book was not built.")
    _, *fields = re.split(r"(?m)^book/([\w-]+)\.md:(\d*):? ", summary)
    page_names = fields[::3]
    line_numbers = [int(line or 0) for line in fields[1::3]]
    messages = fields[2::3]
    return list(zip(page_names, line_numbers, messages, strict=True))


def copy_sources(target_directory, *relative_paths):
    """Copy files and directories from the repository's root to `target_directory`."""
    for path in relative_paths:
        if (ROOT / path).is_dir():
            ignore = shutil.ignore_patterns("__pycache__", "*.egg-info")
            shutil.copytree(ROOT / path, target_directory / path, ignore=ignore)
        else:
            shutil.copy(ROOT / path, target_directory / path)


def create_minimal_book(book_directory, **pages):
    """Write a book with the real configuration, extension and package. Return its directory.

    `pages` maps each page's name to its Markdown source. An index page is added.
    """
    book_directory.mkdir(exist_ok=True)
    copy_sources(book_directory, "_config.yml", "src", "book")
    for path in (book_directory / "book").glob("*.md"):
        path.unlink()
    for name, source in {"index": "# Home\n", **pages}.items():
        write_page(book_directory, name, source)
    chapters = "".join(f"  - file: book/{name}\n" for name in pages)
    toc = f"format: jb-book\nroot: book/index\nchapters:\n{chapters}"
    (book_directory / "_toc.yml").write_text(toc)
    return book_directory


def write_page(book_directory, name, source):
    """Write book/`name`.md, with notebook front matter if `source` has a code cell."""
    front_matter = NOTEBOOK_FRONT_MATTER if "{code-cell}" in source else ""
    (book_directory / "book" / f"{name}.md").write_text(front_matter + source)


def extract_guide_page():
    """Concatenate the Markdown examples in docs/authoring.md into the source of one page."""
    guide = (ROOT / "docs" / "authoring.md").read_text()
    examples = re.findall(r"````markdown\n(.*?)````", guide, re.S)
    return "\n".join(examples).removeprefix(NOTEBOOK_FRONT_MATTER)


def create_sample_book(book_directory):
    """Write a minimal book with the authoring guide's page and the pages in support/sample."""
    sample_directory = Path(__file__).with_name("sample")
    pages = {path.stem: path.read_text() for path in sorted(sample_directory.glob("*.md"))}
    create_minimal_book(book_directory, owls=extract_guide_page(), **pages)
    shutil.copy(sample_directory / "quadrat.svg", book_directory / "book")
    return book_directory


def format_code_cell(code):
    return f"\n```{{code-cell}}\n{code}\n```\n\n"


def load_article(site, name):
    """Parse the built page `name`, and return its <article> element."""
    from bs4 import BeautifulSoup  # not installed when only the package is tested

    return BeautifulSoup((site / "book" / f"{name}.html").read_text(), "html.parser").article


def find_missing_phrases(site, name, phrases):
    """Return the `phrases` that the page lacks, after asserting that every number was formatted."""
    text = load_published_text(site, name)
    assert "np.float64" not in text and "{num}" not in text
    return [phrase for phrase in phrases if phrase not in text]


def load_published_text(site, name):
    """Return a page's text without code inputs or explorers.

    Whitespace is collapsed, and Unicode minus signs become hyphens.
    """
    article = load_article(site, name)
    for element in article.select(".cell_input, .explorer"):
        element.decompose()
    for element in article.select("td"):
        element.append(" ")
    return " ".join(article.get_text().replace("−", "-").split())
