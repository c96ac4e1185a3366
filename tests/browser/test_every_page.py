"""Layout, accessibility and explorer checks on every page. They share page loads, for speed."""

import pytest

from support import explorer_checks
from support.audit import find_serious_violations
from support.browsing import (
    EXPAND_ALL_JS,
    EXPLORER_PAGES,
    MAX_ASSETS_KB,
    MAX_PAGE_KB,
    chromium_only,
    measure_page_size,
)
from support.building import PAGES

MOBILE_VIEWPORT = {"width": 360, "height": 640}
DESKTOP_VIEWPORT = {"width": 1366, "height": 650}
MIN_FONT_SIZE_PX = 11
MIN_ASSETS_KB = 100  # a smaller total means that the measurement missed responses

# After the fonts load, book.js observes an element's resize in one frame and refits it in the next.
WAIT_FOR_LAYOUT_JS = """async () => {
    document.body.offsetHeight;
    await document.fonts.ready;
    for (let frame = 0; frame < 3; frame++) await new Promise(requestAnimationFrame);
    document.getAnimations().forEach((animation) => animation.finish());
}"""

# Only code may scroll horizontally. No other element may overflow a container that clips it.
FIND_CLIPPED_ELEMENTS_JS = """() => [...document.querySelectorAll("html, body, main, main *")]
    .filter((e) => e.scrollWidth > e.clientWidth + 1 && e.clientWidth > 1)
    .filter((e) => e.matches("html") || getComputedStyle(e).overflowX !== "visible")
    .filter((e) => !e.matches("pre, .katex *"))
    .map((e) => `${e.className || e.tagName}: ${e.innerText.slice(0, 60)}`)"""
GET_FONT_SIZES_JS = "all => all.map((element) => parseFloat(getComputedStyle(element).fontSize))"


def check_legibility(page, theme):
    page.evaluate(EXPAND_ALL_JS)
    page.evaluate(WAIT_FOR_LAYOUT_JS)
    assert page.evaluate(FIND_CLIPPED_ELEMENTS_JS) == []
    assert (
        min(page.locator("article :is(td, h1)").evaluate_all(GET_FONT_SIZES_JS)) >= MIN_FONT_SIZE_PX
    )
    assert page.locator(".math:not(:has(.katex)), .katex-error").count() == 0

    images = page.locator("article img:visible")
    assert images.count() == page.locator(f".drawing-{theme}").count()
    # Figure text is 14 px at natural size, so a scale above 0.8 keeps it above 11 px.
    assert images.evaluate_all(
        "all => all.every(i => i.naturalWidth && i.width / i.naturalWidth > 0.8)"
    )


@pytest.mark.further
@pytest.mark.parametrize("browser", ["firefox"], indirect=True)
@pytest.mark.parametrize("name", PAGES)
def test_page_is_legible_and_interactive_in_firefox(visit, name):
    page = visit(name, **MOBILE_VIEWPORT, from_disk=True, theme="dark")
    check_legibility(page, "dark")
    if name in EXPLORER_PAGES:
        explorer_checks.check_keyboard_and_touch_input(page)
        explorer_checks.check_layout(page)
        page.set_viewport_size(DESKTOP_VIEWPORT)
        page.evaluate(WAIT_FOR_LAYOUT_JS)
        explorer_checks.check_layout(page)
        explorer_checks.check_readouts_and_data_size(page)
        explorer_checks.check_back_navigation_restores_state(page)


@chromium_only
@pytest.mark.parametrize("name", PAGES)
def test_page_is_legible_on_dark_mobile_from_disk(visit, name):
    page = visit(name, **MOBILE_VIEWPORT, from_disk=True, theme="dark", has_touch=True)
    check_legibility(page, "dark")
    if name in EXPLORER_PAGES:
        explorer_checks.check_keyboard_and_touch_input(page)
        explorer_checks.check_layout(page)


@pytest.mark.further
@chromium_only
@pytest.mark.parametrize("name", PAGES)
def test_page_is_accessible_on_dark_mobile(visit, name):
    page = visit(name, **MOBILE_VIEWPORT, from_disk=True, theme="dark", has_touch=True)
    page.evaluate(EXPAND_ALL_JS)
    page.evaluate(WAIT_FOR_LAYOUT_JS)
    assert find_serious_violations(page) == []


@chromium_only
@pytest.mark.parametrize("name", PAGES)
def test_page_meets_size_budget_and_is_accessible_on_light_desktop(tab, site_url, name):
    page = tab.prepare_page(site_url, **DESKTOP_VIEWPORT)
    assets_kb, page_kb = measure_page_size(page, f"{site_url}book/{name}.html")
    assert MIN_ASSETS_KB < assets_kb <= MAX_ASSETS_KB
    assert page_kb <= MAX_PAGE_KB
    check_legibility(page, "light")
    assert find_serious_violations(page) == []
    if name in EXPLORER_PAGES:
        page.emulate_media(media="print")
        try:
            explorer_checks.check_static_fallback(page)
        finally:
            page.emulate_media(media="null")
        page.evaluate(WAIT_FOR_LAYOUT_JS)
        explorer_checks.check_layout(page)
        explorer_checks.check_readouts_and_data_size(page)
        explorer_checks.check_back_navigation_restores_state(page)


@chromium_only
@pytest.mark.parametrize("name", EXPLORER_PAGES)
def test_explorer_shows_static_fallback_without_javascript(visit, name):
    explorer_checks.check_static_fallback(visit(name, java_script_enabled=False))
