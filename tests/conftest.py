"""Test scheduling for pytest-xdist, and the session fixtures for builds and external programs."""

import gc
import os
import shutil
import subprocess

import pytest
from filelock import FileLock
from hypothesis import settings

from support import ROOT
from support.building import create_sample_book, run_build

pytest.register_assert_rewrite("support.explorer_checks", "support.readouts")
settings.register_profile("quick", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("quick")
gc.set_threshold(100_000)  # the default threshold collects far more often than is useful

MAX_BUILD_LOG_CHARACTERS = 3000  # a failed build lists its errors at the end of its log

# An xdist worker runs one group at a time: a file, or all the tests for one browser, so that each
# browser is launched once. These slow groups are scheduled first, in this order.
SLOW_GROUPS = [
    "firefox",
    "chromium",  # builds the site, which most tests in the next three groups do not need
    "test_new_data",
    "test_your_data",
    "test_labs",
    "test_notebook_execution",
    "test_pdf",
    "test_incremental_build",
    "test_preview",
    "test_build_errors",
]


def get_group_name(item):
    """Return the test's `browser` parameter if it has one, and otherwise its file's stem."""
    parameters = item.callspec.params if hasattr(item, "callspec") else {}
    return parameters.get("browser", item.path.stem)


@pytest.hookimpl(tryfirst=True)  # before xdist reads the groups
def pytest_collection_modifyitems(items):
    group_indices = {name: index for index, name in enumerate(SLOW_GROUPS)}
    items.sort(key=lambda item: group_indices.get(get_group_name(item), len(SLOW_GROUPS)))
    for item in items:
        item.add_marker(pytest.mark.xdist_group(get_group_name(item)))


@pytest.hookimpl(wrapper=True, optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Use one more worker than there are cores, since workers block on browsers and kernels."""
    return (yield) + 1


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """Report a skipped test as failed when FAIL_ON_SKIP is set."""
    report = yield
    if report.skipped and os.environ.get("FAIL_ON_SKIP"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def shared_directory(tmp_path_factory):
    """A temporary directory that is common to all the xdist workers of this run."""
    base_directory = tmp_path_factory.getbasetemp()
    return base_directory.parent if "PYTEST_XDIST_WORKER" in os.environ else base_directory


def build_book_once(error_log_path, prepare_book):
    """Build a book in the first worker that takes the lock, and fail in each if the build failed.

    `prepare_book()` returns the book's directory. The file at `error_log_path` marks the build as
    finished, and is empty unless the build failed.
    """
    with FileLock(error_log_path.with_suffix(".lock")):
        if not error_log_path.exists():
            result = run_build(prepare_book())
            error_log_path.write_text(result.stdout if result.returncode else "")
    if error_log := error_log_path.read_text():
        pytest.fail(error_log[-MAX_BUILD_LOG_CHARACTERS:], pytrace=False)


@pytest.fixture(scope="session")
def site(shared_directory):
    """The book's HTML directory, after an incremental build."""
    build_book_once(shared_directory / "site.txt", lambda: ROOT)
    return ROOT / "_build" / "html"


@pytest.fixture(scope="session")
def sample_site(shared_directory):
    """The HTML directory of a small book that uses every authoring feature."""
    book_directory = shared_directory / "sample"
    build_book_once(shared_directory / "sample.txt", lambda: create_sample_book(book_directory))
    return book_directory / "_build" / "html"


@pytest.fixture(scope="session")
def chromium():
    """The path of the Chromium or Chrome executable."""
    from print_pdf import find_chromium

    path = find_chromium()
    if not path:
        pytest.skip("No browser: apt-get install chromium, or set CHROMIUM to its path")
    return path


@pytest.fixture(scope="session")
def rscript():
    """The path of an Rscript executable that can load every R package that the tests use."""
    path = shutil.which("Rscript")
    packages = [
        "bbmle",
        "clubSandwich",
        "emdbook",
        "glmmTMB",
        "jsonlite",
        "lme4",
        "MASS",
        "nlme",
        "rjags",
    ]
    command = [path, "-e", "; ".join(f"library({name})" for name in packages)]
    if not path or subprocess.run(command, capture_output=True).returncode:
        debian_packages = " ".join(f"r-cran-{name.lower()}" for name in packages)
        pytest.skip(f"No R, or not all its packages: apt-get install {debian_packages}")
    return path
