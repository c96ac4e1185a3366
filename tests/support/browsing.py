"""Playwright helpers: serve the site under a sub-path, set explorer controls, measure page size."""

import contextlib
import functools
import gzip
import json
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.building import PAGES, SOURCES

# Size budgets, after gzip.
MAX_ASSETS_KB = 410  # the scripts, stylesheets and fonts of one page
MAX_PAGE_KB = 750
MAX_EXPLORER_DATA_KB = 250

EXPLORER_PAGES = [name for name in PAGES if "\nExplorer(" in SOURCES[name]]
REVEAL_VEILS_JS = (
    "document.querySelectorAll('.veil').forEach(v => v.dispatchEvent(new Event('scroll')))"
)
EXPAND_ALL_JS = (
    f"{REVEAL_VEILS_JS}, document.querySelectorAll('details').forEach(d => d.open = true)"
)
WAIT_FOR_FONTS_AND_IMAGES_JS = """async () => {
    const images = [...document.images].filter((image) => image.offsetWidth);
    await Promise.all([document.fonts.ready, ...images.map((image) => image.decode())]);
}"""

# For tests that Playwright cannot run in Firefox, or that do not depend on the browser.
chromium_only = pytest.mark.parametrize("browser", ["chromium"], indirect=True)
# Page options under which the site shows no interactive controls.
STATIC_PAGE_OPTIONS = {"print": {"media": "print"}, "no scripts": {"java_script_enabled": False}}

SET_POSITION_JS = """(field, position) => {
    field.value = position;
    field.dispatchEvent(new Event("input", { bubbles: true }));
}"""
COUNT_STOPS_JS = "(field) => field.length ?? Number(field.max) + 1"
GET_VALUE_TEXT_JS = (
    "(field) => field.selectedOptions?.[0].text ?? field.getAttribute('aria-valuetext')"
)


def sweep_controls(explorer, read_script, max_stops=1000):
    """Set each control to each of its stops, and then restore it.

    Returns the result of the JavaScript function `read_script(root)` after every change. A control
    with more than `max_stops` stops is subsampled, and its last stop is always included.
    """
    sweep_script = f"""(root) => [...root.querySelectorAll("input, select")].flatMap((field) => {{
        const start = field.value, count = ({COUNT_STOPS_JS})(field);
        const stride = Math.ceil(count / {max_stops});
        const positions = [...Array(count).keys()].filter((i) => !(i % stride) || i == count - 1);
        return [...positions, start].map((position) => {{
            ({SET_POSITION_JS})(field, position);
            return ({read_script})(root);
        }});
    }})"""
    # Playwright serialises a large object much more slowly than a string.
    return json.loads(explorer.evaluate(f"(root) => JSON.stringify(({sweep_script})(root))"))


def set_controls(explorer, settings):
    """Set control i to the stop whose text is `settings[i]`. Return the running animation names."""
    script = f"""(root, settings) => {{
        settings.forEach((requested, i) => {{
            const field = root.querySelectorAll("input, select")[i];
            for (let position = 0; position < ({COUNT_STOPS_JS})(field); position++) {{
                ({SET_POSITION_JS})(field, position);
                if (({GET_VALUE_TEXT_JS})(field) === requested) return;
            }}
            throw new Error(`Control ${{i}} has no stop with the text ${{requested}}`);
        }});
        return root.getAnimations({{ subtree: true }}).map((animation) => animation.animationName);
    }}"""
    return explorer.evaluate(script, settings)


def follow_link(link):
    """Click `link`, wait for its target URL to load, and return the page."""
    target_url = link.evaluate("link => link.href")
    link.click()
    link.page.wait_for_url(lambda url: url == target_url)
    return link.page


class SiteRequestHandler(SimpleHTTPRequestHandler):
    """Serves static files with the Cache-Control header of GitHub Pages, and without logging."""

    def end_headers(self):
        self.send_header("Cache-Control", "max-age=600")
        super().end_headers()

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def serve_site(site):
    """Serve the directory `site` on a loopback port, under a sub-path. Yield its base URL."""
    handler = functools.partial(SiteRequestHandler, directory=site.parent)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/{site.name}/"
        server.shutdown()


@functools.cache
def measure_gzipped_kb(content):
    return len(gzip.compress(content)) / 1000


def measure_page_size(page, url):
    """Load `url` with the cache disabled and every answer expanded.

    Returns two gzipped sizes in KB: of the scripts, stylesheets and fonts, and of all responses.
    """
    responses = []

    def record_response(response):
        responses.append(response)

    devtools = page.context.new_cdp_session(page)
    devtools.send("Network.enable")
    devtools.send("Network.setCacheDisabled", {"cacheDisabled": True})
    page.on("response", record_response)
    page.goto(url)
    page.evaluate(EXPAND_ALL_JS)
    page.evaluate(WAIT_FOR_FONTS_AND_IMAGES_JS)
    page.remove_listener("response", record_response)
    resources_by_url = {
        response.url: (response.request.resource_type, measure_gzipped_kb(response.body()))
        for response in responses
    }
    devtools.detach()
    assets_kb = sum(
        size_kb
        for resource_type, size_kb in resources_by_url.values()
        if resource_type in ("script", "stylesheet", "font")
    )
    total_kb = sum(size_kb for _, size_kb in resources_by_url.values())
    return assets_kb, total_kb
