"""The search order of print_pdf.find_chromium, and its CHROMIUM override, on stub executables."""

import pytest

import print_pdf

HEADLESS_SHELL = "bin/chromium-headless-shell"
CHROME_ON_PATH = "bin/google-chrome"
MACOS_SYSTEM_APP = "Applications/Google Chrome.app/Contents/MacOS/Google Chrome"
MACOS_USER_APP = "home/Applications/Chromium.app/Contents/MacOS/Chromium"
WINDOWS_SYSTEM_APP = "Program Files/Google/Chrome/Application/chrome.exe"
WINDOWS_USER_APP = "AppData/Google/Chrome/Application/chrome.exe"


@pytest.fixture(autouse=True)
def empty_search_directories(tmp_path, monkeypatch):
    """Redirect every directory that find_chromium searches into `tmp_path`."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PROGRAMFILES", str(tmp_path / "Program Files"))
    monkeypatch.setenv("LOCALAPPDATA", str(tmp_path / "AppData"))
    monkeypatch.delenv("PROGRAMFILES(X86)", raising=False)
    monkeypatch.delenv("CHROMIUM", raising=False)
    monkeypatch.setattr(print_pdf, "MAC_APPLICATIONS", tmp_path / "Applications")


def create_stub(path, mode=0o755):
    """Create an empty file with the permissions `mode`, and return its path as a string."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(mode)
    return str(path)


def test_returns_none_when_no_browser_is_installed():
    assert print_pdf.find_chromium() is None


def test_non_executable_file_is_skipped(tmp_path):
    create_stub(tmp_path / HEADLESS_SHELL, mode=0o644)
    expected_path = create_stub(tmp_path / CHROME_ON_PATH)
    assert print_pdf.find_chromium() == expected_path


@pytest.mark.parametrize(
    ("preferred", "fallback"),
    [
        pytest.param(HEADLESS_SHELL, CHROME_ON_PATH, id="headless shell before full browser"),
        pytest.param(CHROME_ON_PATH, MACOS_SYSTEM_APP, id="PATH before macOS applications"),
        pytest.param(CHROME_ON_PATH, WINDOWS_SYSTEM_APP, id="PATH before Windows applications"),
        pytest.param(MACOS_SYSTEM_APP, MACOS_USER_APP, id="macOS system before user"),
        pytest.param(WINDOWS_SYSTEM_APP, WINDOWS_USER_APP, id="Windows system before user"),
    ],
)
def test_preferred_installation_takes_precedence_over_fallback(tmp_path, preferred, fallback):
    fallback_path = create_stub(tmp_path / fallback)
    assert print_pdf.find_chromium() == fallback_path
    preferred_path = create_stub(tmp_path / preferred)
    assert print_pdf.find_chromium() == preferred_path


def test_chromium_variable_overrides_search_with_absolute_path(tmp_path, monkeypatch):
    create_stub(tmp_path / HEADLESS_SHELL)
    expected_path = create_stub(tmp_path / "opt/custom-browser")
    monkeypatch.setenv("CHROMIUM", expected_path)
    assert print_pdf.find_chromium() == expected_path


def test_chromium_variable_overrides_search_with_command_name(tmp_path, monkeypatch):
    create_stub(tmp_path / HEADLESS_SHELL)
    expected_path = create_stub(tmp_path / "bin/custom-browser")
    monkeypatch.setenv("CHROMIUM", "custom-browser")
    assert print_pdf.find_chromium() == expected_path


def test_invalid_chromium_variable_returns_none_without_fallback(tmp_path, monkeypatch):
    create_stub(tmp_path / HEADLESS_SHELL)
    monkeypatch.setenv("CHROMIUM", str(tmp_path / "missing"))
    assert print_pdf.find_chromium() is None


def test_empty_chromium_variable_is_ignored(tmp_path, monkeypatch):
    expected_path = create_stub(tmp_path / HEADLESS_SHELL)
    monkeypatch.setenv("CHROMIUM", "")
    assert print_pdf.find_chromium() == expected_path
