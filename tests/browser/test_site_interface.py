"""The site's navigation menus, download links, print styles and colour themes."""

import io
import re
import statistics

import pytest
from playwright.sync_api import expect
from pypdf import PdfReader

from support.browsing import chromium_only, follow_link

POLL_INTERVAL_MS = 100
MAX_DOWNLOAD_POLLS = 150


@pytest.mark.parametrize(("width", "from_disk"), [(360, True), (1280, False)])
def test_sidebar_link_opens_chapter(visit, width, from_disk):
    page = visit("index", width, from_disk)
    if width == 360:
        page.locator(".primary-toggle:visible").click()
    follow_link(page.locator(".bd-docs-nav a:visible", has_text="Slices and profiles"))
    expect(page.locator("article h1")).to_contain_text("Slices and profiles")


def test_contents_drawer_closes_after_link_click(visit):
    page = visit("curvature", 360)
    page.locator(".secondary-toggle:visible").click()
    page.locator("dialog[open] a", has_text="What to remember").click()
    expect(page.locator("dialog[open]")).to_have_count(0)
    expect(page.locator("#what-to-remember h2")).to_be_in_viewport()


@pytest.mark.parametrize("from_disk", [False, True])
@pytest.mark.parametrize(
    "link_selector", [".downloads a:first-child", ".btn-download-notebook-button"]
)
def test_download_link_saves_notebook(visit, site, download_directory, link_selector, from_disk):
    page = visit("score", from_disk=from_disk)
    existing_files = set(download_directory.iterdir())
    suggested_names = []
    page.on("download", lambda download: suggested_names.append(download.suggested_filename))
    page.locator(".dropdown-download-buttons > button").click()
    page.locator(link_selector).click()

    # Firefox does not emit an event for every download, so poll the directory.
    expected_content = (site / "_sources/book/score.ipynb").read_bytes()
    for _ in range(MAX_DOWNLOAD_POLLS):
        page.wait_for_timeout(POLL_INTERVAL_MS)
        new_files = [
            path
            for path in set(download_directory.iterdir()) - existing_files
            if path.suffix in ("", ".ipynb")
        ]
        if saved_names := [
            path.name for path in new_files if path.read_bytes() == expected_content
        ]:
            break
    assert saved_names and re.fullmatch(
        r"score(\(\d\))?\.ipynb", (suggested_names or saved_names)[0]
    )


@chromium_only
def test_printing_expands_answers_and_uses_dark_text(visit):
    page = visit("curvature", theme="dark")
    fill_lightness = [0]  # the smallest RGB component of each fill colour, in drawing order
    text_lightness = []

    def record_fill_color(operator, operands, *_):
        if operator == b"rg":  # set the fill colour
            fill_lightness.append(min(operands))
        elif operator in (b"Tj", b"TJ"):  # draw text
            text_lightness.append(fill_lightness[-1])

    pdf_pages = PdfReader(io.BytesIO(page.pdf())).pages
    text = " ".join(
        pdf_page.extract_text(visitor_operand_before=record_fill_color) for pdf_page in pdf_pages
    )
    assert "The parabola knows only" in " ".join(text.split())  # inside a collapsed answer
    assert statistics.median(text_lightness) < 0.25
    expect(page.locator("html")).to_have_attribute("data-theme", "dark")
    expect(page.locator("details[open].sd-dropdown")).to_have_count(0)


@chromium_only
def test_selected_theme_overrides_system_color_scheme_for_figures(visit):
    page = visit("uncertainty", color_scheme="dark")
    expect(page.locator(".drawing-dark img").first).to_be_visible()
    page = visit("uncertainty", color_scheme="light")
    page.evaluate("document.documentElement.dataset.theme = 'dark'")
    expect(page.locator(".drawing-dark img").first).to_be_visible()
    expect(page.locator(".drawing-light img").first).to_be_hidden()
