"""An exported notebook's explorer is interactive in JupyterLab after Run All Cells."""

import json
import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from playwright.sync_api import expect

from support.browsing import chromium_only
from support.kernels import install_isolated_kernelspec
from support.tab import TIMEOUT_MS


@pytest.fixture
def notebook_url(site, tmp_path):
    """The URL of curvature.ipynb on a new JupyterLab server with an isolated kernel."""
    working_directory = tmp_path / "work"
    working_directory.mkdir()
    shutil.copy(site / "_sources/book/curvature.ipynb", working_directory)
    directory_variables = ["JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR"]
    environment = os.environ | dict.fromkeys(directory_variables, str(tmp_path))
    environment |= {
        "JUPYTER_PATH": install_isolated_kernelspec(tmp_path),
        "JUPYTER_TOKEN": secrets.token_hex(),
    }
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--LabApp.news_url=None"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    options += ["--LabApp.extension_manager=readonly"]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=working_directory, env=environment) as server:
        try:
            while not list(tmp_path.glob("jpserver-*.html")):
                assert server.poll() is None
                time.sleep(0.2)
            server_info = json.loads(next(tmp_path.glob("jpserver-*.json")).read_text())
            yield f"{server_info['url']}lab/tree/curvature.ipynb?token={server_info['token']}"
        finally:
            server.terminate()


@chromium_only
def test_explorer_is_interactive_after_run_all(browser, notebook_url):
    page = browser.new_page(viewport={"width": 1280, "height": 9000})
    page.set_default_timeout(TIMEOUT_MS)
    page.goto(notebook_url)
    expect(page.get_by_text("Python 3 | Idle")).to_be_visible()
    page.get_by_role("menuitem", name="Run", exact=True).click()
    page.get_by_text("Run All Cells", exact=True).click()

    explorer = page.locator("[data-explorer=intervals]")
    explorer.get_by_role("button", name="Chytrid").click()
    expect(explorer).to_contain_text("0.017 to 0.278")
    explorer.get_by_role("slider", name="Positive").press("ArrowLeft")
    expect(explorer.locator("output").first).to_have_text("0.050")
    page.close()
