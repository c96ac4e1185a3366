"""An error in a page fails every build, with a summary of the page, line number and message."""

import pytest

from support.building import (
    create_minimal_book,
    format_code_cell,
    parse_build_errors,
    parse_executed_pages,
    run_build,
)


def format_choice_check(*conditions):
    responses = "".join(f"Choice {{right-if}}`{condition}`\n: Why.\n\n" for condition in conditions)
    return f":::{{check}}\nWhich?\n\n{responses}:::"


def format_number_check(options, responses=("Right", "Otherwise")):
    definitions = "".join(f"{response}\n: Why.\n\n" for response in responses)
    return f":::{{check}}\n{options}\nHow many?\n\n{definitions}:::"


# Each error aborts execution, so each has its own page. Name: (code, reported line, message).
CELL_ERRORS = {
    "error": (":tags: [hide-input]\nx = 0\n\n1 / x", "1 / x", "ZeroDivisionError"),
    "syntax": ("x = 0\nx = = 1", "x = = 1", "SyntaxError"),
    "warning": ("import numpy\nnumpy.log(0)", "import numpy", "RuntimeWarning"),
    "progress": (
        "import sys\nsys.stderr.write('\\r50%')\nsys.stderr.write('Look out')",
        "import sys",
        "Look out",
    ),
}
# These share one page, and are reported at their first line. Each is (markup, message).
MARKUP_ERRORS = [
    ("{num}`missing:.2f`", "NameError"),
    ("{eval}`missing`", "NameError"),
    ("{num}`float('nan'):.2f`", "not a number"),
    ("{num}`__import__('warnings').warn('Careful') or 1`", "Careful"),
    ("$x = {num}`1`$", "inside maths"),
    ("![Short](_static/favicon.svg)", "alt text"),
    (format_code_cell("import matplotlib.pyplot as plt\nplt.plot([1, 2]);").strip(), "alt text"),
    (format_code_cell(":tags: [solution]\nx = 1").strip(), "needs a dropdown or a check"),
    (format_choice_check(False, False), "but 0 are"),
    (format_choice_check(True, True), "but 2 are"),
    (format_choice_check(True), "two or more choices"),
    (format_choice_check(True, "missing"), "NameError"),
    (":::{check}\nNo responses?\n:::", "needs a question, and then its responses"),
    (format_number_check(":number: 1"), "both :number: and :within:"),
    (format_number_check(":number: float('inf')\n:within: 1"), "cannot type"),
    (format_number_check(":number: 1\n:within: -1"), "negative"),
    (format_number_check(":number: 1\n:within: 1", ["Right"]), "one Otherwise"),
    (
        format_number_check(":number: 1\n:within: 0.1", ["Right", "{near}`1.1`", "Otherwise"]),
        "count as right",
    ),
    (":::{end-veil}\n:::", "needs its own check"),
    ("Astray {near}`1`", "belongs in a check"),
]


@pytest.fixture(scope="module")
def book_directory(tmp_path_factory):
    pages = {
        name: f"# Page\n{format_code_cell(code)}{{num}}`x`"
        for name, (code, _, _) in CELL_ERRORS.items()
    }
    pages["prose"] = (
        "# Page\n" + format_code_cell("x = 1") + "\n\n".join(markup for markup, _ in MARKUP_ERRORS)
    )
    return create_minimal_book(
        tmp_path_factory.mktemp("book"), good="# Page\n" + format_code_cell("1"), **pages
    )


@pytest.fixture(scope="module")
def build_results(book_directory):
    """Sphinx reads the first build's seven pages in parallel, and the second's five serially."""
    return run_build(book_directory), run_build(book_directory)


def get_line_messages(book_directory, build_results, name, text):
    """Return, for each build, the messages for the line of page `name` that starts with `text`."""
    source = (book_directory / "book" / f"{name}.md").read_text()
    line_number = source[: source.index(f"\n{text}")].count("\n") + 2
    location = [name, line_number]
    return [
        "".join(
            message for *reported, message in parse_build_errors(result) if reported == location
        )
        for result in build_results
    ]


@pytest.mark.parametrize("name", CELL_ERRORS)
def test_cell_error_is_reported_at_its_line(book_directory, build_results, name):
    _, line, expected_message = CELL_ERRORS[name]
    for message in get_line_messages(book_directory, build_results, name, line):
        assert expected_message in message


@pytest.mark.parametrize(
    ("markup", "expected_message"),
    MARKUP_ERRORS,
    ids=[expected_message for _, expected_message in MARKUP_ERRORS],
)
def test_markup_error_is_reported_at_its_line(
    book_directory, build_results, markup, expected_message
):
    for message in get_line_messages(book_directory, build_results, "prose", markup):
        assert expected_message in message


def test_failed_build_reports_only_expected_errors_and_writes_no_pages(
    book_directory, build_results
):
    assert [len(parse_build_errors(result)) for result in build_results] == [
        len(CELL_ERRORS) + len(MARKUP_ERRORS)
    ] * 2
    assert not list(book_directory.glob("_build/html/book/*.html"))


def test_rebuild_executes_only_failed_pages(build_results):
    first_pages, second_pages = map(parse_executed_pages, build_results)
    assert "good" in first_pages
    assert second_pages == sorted([*CELL_ERRORS, "prose"])
