"""Measure build time against a stock Jupyter Book, page size, and explorer redraw time."""

import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks import print_header, print_row
from print_pdf import find_chromium
from support.browsing import (
    MAX_ASSETS_KB,
    MAX_EXPLORER_DATA_KB,
    MAX_PAGE_KB,
    measure_gzipped_kb,
    measure_page_size,
    serve_site,
)
from support.building import (
    NOTEBOOK_FRONT_MATTER,
    PAGES,
    SOURCES,
    copy_sources,
    format_code_cell,
    run_build,
)

STOCK_THEME_KB = 1237  # the stock theme with MathJax, which it loads from a CDN
MAX_REDRAW_MS = 16  # one frame at 60 Hz
MEASURE_SLOWEST_REDRAW_JS = """(root) => Math.max(
    ...[...root.querySelectorAll("input")].flatMap((slider) =>
        [...Array(Number(slider.max) + 1).keys()].map((position) => {
            const startTime = performance.now();
            slider.value = position;
            slider.dispatchEvent(new Event("input", { bubbles: true }));
            root.getBoundingClientRect(); // forces a synchronous layout
            return performance.now() - startTime;
        })))"""


def create_stock_book(directory):
    """Write a default Jupyter Book with the same pages, whose cells only import the libraries."""
    for name in PAGES:
        source = f"# {name}\n"
        if "{code-cell}" in SOURCES[name]:
            import_cell = format_code_cell("import scipy.stats, matplotlib.pyplot")
            source = NOTEBOOK_FRONT_MATTER + source + import_cell
        (directory / f"{name}.md").write_text(source)
    chapters = "".join(f"- file: {name}\n" for name in PAGES if name != "index")
    (directory / "_toc.yml").write_text(f"format: jb-book\nroot: index\nchapters:\n{chapters}")
    (directory / "_config.yml").write_text("execute:\n  execute_notebooks: force\n")


def measure_build_seconds(book_directory):
    start_time = time.perf_counter()
    result = run_build(book_directory)
    if result.returncode:
        raise RuntimeError(result.stdout)
    return time.perf_counter() - start_time


def run_benchmark():
    with tempfile.TemporaryDirectory() as stock_path, tempfile.TemporaryDirectory() as book_path:
        stock_directory = Path(stock_path)
        book_directory = Path(book_path)
        create_stock_book(stock_directory)
        copy_sources(book_directory, "_config.yml", "_toc.yml", "book", "src")
        baseline_seconds = measure_build_seconds(stock_directory)
        print_header("Build", "Seconds", f"Of a stock book's {baseline_seconds:.1f} s")
        for label in ("Cold", "After an edit to one lesson"):
            seconds = measure_build_seconds(book_directory)
            print_row(label, f"{seconds:.1f}", f"{seconds / baseline_seconds:.2f}")
            (book_directory / "book" / "profiles.md").write_text(SOURCES["profiles"] + "\nMore.\n")
        report_page_metrics(book_directory / "_build" / "html")


def report_page_metrics(site):
    """Print the maximum over all pages of each size, and of the explorers' redraw time."""
    page_sizes = []
    explorer_metrics = []
    with serve_site(site) as site_url, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_chromium())
        for name in PAGES:
            page = browser.new_page()
            page_sizes.append(measure_page_size(page, f"{site_url}book/{name}.html"))
            for explorer in page.locator("[data-explorer]").all():
                data = explorer.locator("script").first.text_content().encode()
                explorer_metrics.append(
                    (measure_gzipped_kb(data), explorer.evaluate(MEASURE_SLOWEST_REDRAW_JS))
                )
            page.close()
    assets_kb, page_kb = map(max, zip(*page_sizes, strict=True))
    data_kb, redraw_ms = map(max, zip(*explorer_metrics, strict=True))
    print_header("The worst case of", "Measured", "Limit")
    print_row(
        "Scripts, styles and fonts",
        f"{assets_kb:.0f} KB ({assets_kb / STOCK_THEME_KB:.2f} of stock)",
        f"{MAX_ASSETS_KB} KB",
    )
    print_row("A whole page", f"{page_kb:.0f} KB", f"{MAX_PAGE_KB} KB")
    print_row("An explorer's data", f"{data_kb:.0f} KB", f"{MAX_EXPLORER_DATA_KB} KB")
    print_row("An explorer's move", f"{redraw_ms:.1f} ms", f"{MAX_REDRAW_MS} ms")
