"""The preview server of `make live`, run on a minimal book."""

import os
import signal
import socket
import subprocess
import sys
import time
from urllib.request import ProxyHandler, build_opener

import pytest

from support.building import create_minimal_book, format_code_cell, write_page

TIMEOUT_SECONDS = 240  # detects a hang, and is not a performance limit
POLL_INTERVAL_SECONDS = 0.2


@pytest.fixture
def preview(tmp_path):
    """A running server's book directory, and functions that return its page's HTML and its log."""
    book_directory = create_minimal_book(
        tmp_path / "book", page="# Page\n\nFirst.", other="# Other\n" + format_code_cell("1")
    )
    with socket.create_server(("127.0.0.1", 0)) as probe_socket:
        port = probe_socket.getsockname()[1]

    def fetch_page():
        try:
            url = f"http://127.0.0.1:{port}/book/page.html"
            return build_opener(ProxyHandler({})).open(url).read().decode()
        except OSError:
            return ""

    log_path = tmp_path / "log"
    with log_path.open("w") as log_file:
        command = [sys.executable, "book/_ext/preview.py", str(port)]
        server = subprocess.Popen(
            command, cwd=book_directory, stdout=log_file, stderr=log_file, process_group=0
        )
        yield book_directory, fetch_page, log_path.read_text
        os.killpg(server.pid, signal.SIGTERM)  # a background job ignores SIGINT
        server.wait()


def wait_until(condition):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"condition was false for {TIMEOUT_SECONDS} seconds"
        time.sleep(POLL_INTERVAL_SECONDS)


def test_preview_rebuilds_after_build_error_and_edit_during_build(preview):
    book_directory, fetch_page, read_log = preview
    wait_until(lambda: "Reload" in read_log())

    # The prestarted kernel has imported scipy, but the name must not be in the page's namespace.
    write_page(book_directory, "page", "# Page\n" + format_code_cell("scipy"))
    wait_until(lambda: "NameError" in read_log())
    assert "First." in fetch_page()

    page_path = str(book_directory / "book" / "page.md")
    self_editing_code = f"open({page_path!r}, 'w').write('# Page\\n\\nSaved ' + 'late.')"
    write_page(book_directory, "page", "# Page\n" + format_code_cell(self_editing_code))
    wait_until(lambda: "Saved late." in fetch_page() and read_log().count("Reload") == 3)
    assert read_log().count("other.md: Executed") == 1
