"""Browser launch options and a reusable tab. Opening a tab costs about three page loads."""

TIMEOUT_MS = 90_000  # detects a hang, and is not a performance limit
CHROMIUM_ARGUMENTS = [
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",  # offline
    # Reduce the process count and the inter-process communication.
    "--enable-features=NetworkServiceInProcess2,RenderDocument:level/crashed-frame",
    "--disable-gpu",
    "--in-process-gpu",
]
FIREFOX_PREFERENCES = {
    # Disable the back-forward cache, as Playwright does in Chromium.
    "browser.sessionhistory.max_total_viewers": 0,
    "ui.useOverlayScrollbars": 1,  # as on a phone
    "network.dns.disabled": True,  # offline
    # The download panel would hold the keyboard focus during every later test.
    "browser.download.alwaysOpenPanel": False,
    "browser.download.panel.shown": True,
    # Reduce the frame rate, the disk writes and the process count.
    "layout.frame_rate": 20,
    "places.history.enabled": False,
    "browser.cache.disk.enable": False,
    "dom.ipc.processPrelaunch.enabled": False,
    "fission.autostart": False,
}


class ReusableTab:
    """A Playwright page shared by tests. Records script errors and failed or external requests."""

    def __init__(self, browser):
        self.browser = browser
        self.page = None
        self.options = None
        self.base_url = ""
        self.errors = []

    def prepare_page(self, base_url, width, height, **options):
        """Return the page with a `width` x `height` viewport, recreating it if `options` changed.

        `options` are `media`, `init_script` and the arguments of `Browser.new_page`. A request
        outside `base_url` is recorded as an error.
        """
        if options != self.options:
            self._replace_page(**options)
            self.options = options
        self.base_url = base_url
        self.page.set_viewport_size({"width": width, "height": height})
        return self.page

    def reset_page(self):
        """Clear web storage and unload the page, keeping the HTTP cache. Return the errors."""
        errors = list(self.errors)
        if self.page and self.page.url != "about:blank":
            options = self.options
            self.options = None  # if the reset raises, prepare_page replaces the page
            self.page.evaluate("localStorage.clear(), sessionStorage.clear()")
            self.page.goto("about:blank")
            self.page.mouse.move(0, 0)
            self.options = options
        self.errors.clear()
        return errors

    def _replace_page(self, media=None, init_script=None, **options):
        if self.page:
            self.page.close()
        self.page = self.browser.new_page(**options)
        if media:
            self.page.emulate_media(media=media)
        if init_script:
            self.page.add_init_script(init_script)
        self.page.set_default_timeout(TIMEOUT_MS)
        self.page.on("request", self._record_external_request)
        self.page.on("requestfailed", self._record_failed_request)
        self.page.on("console", self._record_console_error)
        self.page.on("pageerror", lambda error: self.errors.append(error))

    def _record_external_request(self, request):
        if not request.url.startswith((self.base_url, "blob:", "data:")):
            self.errors.append(request.url)

    def _record_failed_request(self, request):
        if "ABORTED" not in request.failure:  # navigation aborts the pending requests
            self.errors.append(request.url)

    def _record_console_error(self, message):
        if message.type == "error":
            self.errors.append(message.text)
