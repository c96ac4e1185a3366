"""Incremental builds of a minimal book reflect each change to its sources and settings."""

import os
import shutil

import pytest
from sphinx.errors import ConfigError

from bookbuild.downloads import get_publish_target
from support.building import (
    create_minimal_book,
    format_code_cell,
    load_published_text,
    parse_build_errors,
    parse_executed_pages,
    run_build,
    write_page,
)

RESULTS_PAGE = (
    "# Results\n"
    + format_code_cell("import ecolik\nkilled = ecolik.data.load('tadpoles')['killed'];")
    + "Cutoff {num}`ecolik.cutoff():.2f`, first tank {num}`killed[0]:d`, text {num}`'<b>*a*'`."
    + " See [the other](other.md), and [a part](other.md#part)."
    + "\n\n```{code-block} sh\n:class: install\npip install .\n```\n"
)
OTHER_PAGE = "# Other\n" + format_code_cell("print(1)") + "## Part\n"


@pytest.fixture(scope="module")
def initial_build(tmp_path_factory):
    """The directory of a built minimal book, and the directory of its backup."""
    directory = create_minimal_book(
        tmp_path_factory.mktemp("book"), results=RESULTS_PAGE, other=OTHER_PAGE
    )
    result = run_build(directory)
    assert result.returncode == 0 and parse_executed_pages(result) == ["other", "results"]
    assert "encryption" not in result.stdout
    backup_directory = shutil.copytree(directory, tmp_path_factory.mktemp("backup") / "book")
    return directory, backup_directory


@pytest.fixture
def book_directory(initial_build):
    """The initial build, restored to its original path because moving it invalidates the cache."""
    directory, backup_directory = initial_build
    shutil.rmtree(directory)
    return shutil.copytree(backup_directory, directory)


def load_page_text(book_directory, name="results"):
    return load_published_text(book_directory / "_build" / "html", name)


def test_num_role_formats_numbers_and_escapes_markup(book_directory):
    assert "Cutoff 1.92, first tank 1, text <b>*a*." in load_page_text(book_directory)


@pytest.mark.parametrize(
    ("relative_path", "edit_source", "expected_text"),
    [
        ("__init__.py", lambda old: f"{old}\ncutoff = lambda: 3.84", "Cutoff 3.84"),
        ("data/tadpoles.csv", lambda old: old.replace("\n5,1", "\n5,4", 1), "first tank 4"),
    ],
    ids=["code", "data"],
)
def test_package_change_invalidates_built_pages(
    book_directory, relative_path, edit_source, expected_text
):
    path = book_directory / "src" / "ecolik" / relative_path
    path.write_text(edit_source(path.read_text()))
    os.utime(path, (1, 1))  # a restored file's mtime can precede the build
    assert run_build(book_directory).returncode == 0
    assert expected_text in load_page_text(book_directory)


def test_rebuild_executes_only_edited_page_including_edits_during_execution(book_directory):
    page_path = str(book_directory / "book" / "other.md")
    self_editing_code = f"print('Late', 'news.', file=open({page_path!r}, 'a'))"
    write_page(book_directory, "other", OTHER_PAGE + format_code_cell(self_editing_code))
    assert parse_executed_pages(run_build(book_directory)) == ["other"]
    assert "Late news." not in load_page_text(book_directory, "other")
    assert parse_executed_pages(run_build(book_directory)) == ["other"]
    assert "Late news." in load_page_text(book_directory, "other")


def test_write_phase_errors_fail_every_rebuild(book_directory):
    invalid_markup = {
        "[gone](nowhere.md)": "nowhere",
        "{numref}`no-such-figure`": "no-such-figure",
        "{term}`no such term`": "no such term",
        "{download}`results.md`": "notebook cannot hold a download",
        '<img src="local.png">': "notebook cannot hold HTML",
    }
    write_page(
        book_directory, "other", OTHER_PAGE.replace("## Part\n", "\n\n".join(invalid_markup))
    )
    lines = (book_directory / "book" / "other.md").read_text().splitlines()
    for expected_executed_pages in (["other"], []):
        result = run_build(book_directory)
        assert parse_executed_pages(result) == expected_executed_pages
        messages_by_location = {
            (page, line): message for page, line, message in parse_build_errors(result)
        }
        for markup, message in invalid_markup.items():
            assert message in messages_by_location.pop(("other", lines.index(markup) + 1))
        # The unedited page fails too, because it links to the removed heading.
        remaining_errors = [
            (page, "part" in message) for (page, _), message in messages_by_location.items()
        ]
        assert remaining_errors == [("results", True)]


def test_published_urls_depend_only_on_book_home(book_directory):
    def read_outputs():
        paths = ("book/results.html", "_sources/book/results.ipynb")
        return [(book_directory / "_build" / "html" / path).read_text() for path in paths]

    page, notebook = read_outputs()
    assert "colab" not in page and "See the other," in notebook
    assert run_build(book_directory, BOOK_HOME="owner/fork https://example.org/sub").returncode == 0
    page, notebook = read_outputs()
    assert (
        "https://colab.research.google.com/github/owner/fork/blob/notebooks/results.ipynb" in page
    )
    assert "pip install git+https://github.com/owner/fork" in load_page_text(book_directory)
    assert "[the other](https://example.org/sub/book/other.html)" in notebook


def test_malformed_book_home_raises_config_error(monkeypatch):
    monkeypatch.setenv("BOOK_HOME", "example.org")
    with pytest.raises(ConfigError, match="BOOK_HOME must be"):
        get_publish_target()
