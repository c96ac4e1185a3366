"""Playwright fixtures: one reusable tab per browser, and an HTTP server for the built site."""

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from support.browsing import serve_site
from support.tab import CHROMIUM_ARGUMENTS, FIREFOX_PREFERENCES, TIMEOUT_MS, ReusableTab

expect.set_options(timeout=TIMEOUT_MS)


@pytest.fixture(scope="session")
def download_directory(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def playwright():
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="session")
def chromium_tab(chromium, playwright, download_directory):
    browser = playwright.chromium.launch(
        executable_path=chromium, downloads_path=download_directory, args=CHROMIUM_ARGUMENTS
    )
    return ReusableTab(browser)


@pytest.fixture(scope="session")
def firefox_tab(playwright, download_directory):
    path = shutil.which("firefox-esr") or shutil.which("firefox")
    if not path:
        pytest.skip("No Firefox: apt-get install firefox-esr")
    browser = playwright.firefox.launch(
        channel="moz-firefox",  # an unpatched Firefox, driven by WebDriver BiDi
        executable_path=path,
        downloads_path=download_directory,
        firefox_user_prefs=FIREFOX_PREFERENCES,
    )
    return ReusableTab(browser)


@pytest.fixture(params=["chromium", pytest.param("firefox", marks=pytest.mark.further)])
def browser(request):
    return request.getfixturevalue(f"{request.param}_tab").browser


@pytest.fixture
def tab(request, browser):
    """The browser's ReusableTab. Script errors and failed or external requests fail the test."""
    tab = request.getfixturevalue(f"{browser.browser_type.name}_tab")
    yield tab
    assert tab.reset_page() == []


@pytest.fixture(scope="session")
def site_url(site):
    with serve_site(site) as url:
        yield url


@pytest.fixture
def visit(site, site_url, tab):
    """A function that loads a page by name, over HTTP or from a file: URL, and returns it."""

    def open_page(name, width=1280, from_disk=False, height=850, theme=None, **options):
        base_url = f"{site.as_uri()}/" if from_disk else site_url
        page = tab.prepare_page(base_url, width, height, **options)
        page.goto(f"{base_url}book/{name}.html")
        if theme:  # set it as the theme's button does: Firefox cannot emulate prefers-color-scheme
            page.evaluate("theme => document.documentElement.dataset.theme = theme", theme)
        return page

    return open_page
