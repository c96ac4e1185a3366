"""Print each page of the built site with headless Chromium, and merge the PDFs (`make pdf`)."""

import io
import os
import shutil
import sys
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from playwright.sync_api import Page, sync_playwright
from pypdf import PdfReader, PdfWriter

PDF_OPTIONS: dict[str, Any] = {"format": "A4", "print_background": True}
PAGE_MARGINS: Any = {"top": "18mm", "bottom": "20mm", "left": "18mm", "right": "18mm"}
CHAPTER_SCALE = 0.85

CHROMIUM_COMMANDS = ["chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"]
MAC_APPLICATIONS = Path("/Applications")
MAC_BROWSER_NAMES = ["Google Chrome", "Chromium"]
WINDOWS_INSTALL_ENV_VARS = ["PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA"]

# Returns [url, title, part title] for each link in the navigation sidebar.
CHAPTERS_SCRIPT = """() => [...document.querySelectorAll(".bd-docs-nav li > a")].map((link) => {
    const list = link.closest("ul");
    const caption = list.previousElementSibling;
    const isFirstInPart = caption?.matches(".caption") && list.querySelector("a") === link;
    return [link.href, link.textContent.trim(), isFirstInPart ? caption.textContent.trim() : ""];
})"""

# Opens the dropdowns, so that their fonts load before printing starts. Removes the links to other
# pages, which are file: URLs and so are valid only on this machine.
PREPARE_PAGE_SCRIPT = """() => {
    for (const dropdown of document.querySelectorAll("details.sd-dropdown")) dropdown.open = true;
    for (const link of document.querySelectorAll("a[href]:not([href^='#'])")) {
        if (link.protocol === "file:") link.removeAttribute("href");
    }
    return document.fonts.ready.then(() => {});
}"""


class Chapter(NamedTuple):
    title: str
    part_title: str  # empty unless this is the first chapter of a part
    pdf: PdfReader


def find_chromium() -> str | None:
    """Return the path of a Chromium or Chrome executable, or None if there is none.

    If the environment variable CHROMIUM is set, it is the only candidate. Otherwise search PATH,
    then the default install directories of macOS and Windows.
    """
    if configured_path := os.environ.get("CHROMIUM"):
        return shutil.which(configured_path)
    candidates = list(CHROMIUM_COMMANDS)
    for directory in (MAC_APPLICATIONS, Path.home() / "Applications"):
        for name in MAC_BROWSER_NAMES:
            candidates.append(f"{directory}/{name}.app/Contents/MacOS/{name}")
    for variable in WINDOWS_INSTALL_ENV_VARS:
        if install_root := os.environ.get(variable):
            executable = Path(install_root, "Google", "Chrome", "Application", "chrome.exe")
            candidates.append(str(executable))
    for candidate in candidates:
        if path := shutil.which(candidate):
            return path
    return None


def print_book(site_directory: Path) -> Path:
    """Write book.pdf in `site_directory`, with contents and page numbers, and return its path."""
    chromium_path = find_chromium()
    if not chromium_path:
        sys.exit(
            f"No browser executable was found (CHROMIUM={os.environ.get('CHROMIUM', '')!r}). "
            "Install Chrome or Chromium, or set CHROMIUM to the path of one."
        )
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path)
        page = browser.new_page(color_scheme="light")
        page.goto((site_directory / "book" / "index.html").resolve().as_uri())
        chapters = [_print_chapter(page, *entry) for entry in page.evaluate(CHAPTERS_SCRIPT)]
        page_counts = [len(chapter.pdf.pages) for chapter in chapters]

        # The page numbers depend on the length of the contents, so first print the contents with
        # placeholder numbers to measure that length.
        draft_contents_pdf = _print_html(page, _render_contents(chapters, page_counts))
        contents_page_count = len(draft_contents_pdf.pages)
        start_pages = [
            contents_page_count + 1 + sum(page_counts[:index]) for index in range(len(chapters))
        ]
        contents_pdf = _print_html(page, _render_contents(chapters, start_pages))
        total_page_count = contents_page_count + sum(page_counts)
        overlay_pdf = _print_html(page, _render_page_numbers(total_page_count), margins=None)

    writer = PdfWriter()
    writer.append(contents_pdf, outline_item="Contents")
    for chapter in chapters:
        writer.append(chapter.pdf, outline_item=chapter.title)
    for pdf_page, overlay_page in zip(writer.pages, overlay_pdf.pages, strict=True):
        pdf_page.merge_page(overlay_page)
        pdf_page.compress_content_streams()
    writer.add_metadata({"/Title": chapters[0].title})
    writer.compress_identical_objects()
    output_path = site_directory / "book.pdf"
    writer.write(output_path)
    return output_path


def _print_chapter(page: Page, url: str, title: str, part_title: str) -> Chapter:
    page.goto(url)
    page.evaluate(PREPARE_PAGE_SCRIPT)
    pdf_bytes = page.pdf(**PDF_OPTIONS, margin=PAGE_MARGINS, scale=CHAPTER_SCALE)
    return Chapter(title, part_title, PdfReader(io.BytesIO(pdf_bytes)))


def _print_html(page: Page, html: str, margins: Any = PAGE_MARGINS) -> PdfReader:
    page.goto("about:blank")
    page.set_content(f'<body style="margin: 0; font: 10pt/1.4 sans-serif">{html}')
    return PdfReader(io.BytesIO(page.pdf(**PDF_OPTIONS, margin=margins)))


def _render_contents(chapters: list[Chapter], start_pages: list[int]) -> str:
    """Return the HTML of the book's title and its table of contents."""
    html = f'<h1 style="font-size: 28pt">{escape(chapters[0].title)}</h1><h2>Contents</h2>'
    for chapter, start_page in zip(chapters, start_pages, strict=True):
        if part_title := chapter.part_title:
            html += f'<h3 style="margin: 8pt 0 1pt; font-size: 11pt">{escape(part_title)}</h3>'
        html += f'<div style="display: flex">{escape(chapter.title)}'
        html += f'<span style="margin-left: auto">{start_page}</span></div>'
    return html


def _render_page_numbers(page_count: int) -> str:
    """Return the HTML of `page_count` blank pages, each but the first with its number."""
    style = "padding-top: 283mm; break-after: page; font-size: 9pt; text-align: center"
    labels = (str(number) if number > 1 else "" for number in range(1, page_count + 1))
    return "".join(f'<div style="{style}">{label}</div>' for label in labels)


if __name__ == "__main__":
    print(print_book(Path(sys.argv[1])))
