"""A worksheet is its lesson's notebook, with placeholder cells instead of the answers."""

import functools
import re
import zipfile

import nbformat
import pytest

from support import lessons
from support.building import LESSONS, format_code_cell, load_article, write_page
from support.notebooks import get_code_cells, get_markdown_text, load_notebook

SOLUTION_CELL_PREFIX = "# @title Solution"


@functools.cache
def load_worksheet(site, name):
    link = load_article(site, name).find("a", string="Download worksheet")["href"]
    return nbformat.read(site / "book" / link, 4)


def get_placeholder_cells(worksheet):
    return [cell for cell in worksheet.cells if "yours" in cell.metadata.get("tags", [])]


def extract_body_words(text):
    """Return the words of `text` that follow the notebook's introduction."""
    return re.findall(r"\w+", text.split("none of your files")[1])


@pytest.mark.parametrize("name", LESSONS)
def test_worksheet_equals_notebook_without_answers(site, name):
    worksheet = load_worksheet(site, name)
    notebook = load_notebook(site, name)
    nbformat.validate(worksheet)
    assert worksheet.cells[1] == notebook.cells[1]  # the set-up cell
    assert "This is a **worksheet**" in worksheet.cells[0].source
    placeholders = get_placeholder_cells(worksheet)
    worksheet = nbformat.v4.new_notebook(
        cells=[cell for cell in worksheet.cells if cell not in placeholders]
    )
    expected_cells = [
        cell
        for cell in get_code_cells(notebook)
        if not cell.source.startswith(SOLUTION_CELL_PREFIX)
    ]
    assert [cell.source for cell in get_code_cells(worksheet)] == [
        cell.source for cell in expected_cells
    ]
    assert not any(cell.outputs for cell in get_code_cells(worksheet))

    answer_pattern = r"<details>\n<summary>(Answer|Solution).*?</details>"
    expected_text = re.sub(answer_pattern, "", get_markdown_text(notebook), flags=re.S)
    fold_pattern = r"<details>\n<summary>Read after you answer</summary>(.*?)</details>\Z"
    texts = [cell.source for cell in worksheet.cells if cell.cell_type == "markdown"]
    unfolded_text = "\n".join(re.sub(fold_pattern, r"\1", text, flags=re.S) for text in texts)
    assert extract_body_words(unfolded_text) == extract_body_words(expected_text)
    article = load_article(site, name)
    text_placeholders = [cell.source for cell in placeholders if cell.cell_type == "markdown"]
    assert len(text_placeholders) == len(
        article.select("[data-check], .answer:not([data-check] *)")
    )
    assert sum("to Exercise" in text for text in text_placeholders) == len(
        article.select(".exercise")
    )


@pytest.mark.parametrize(
    ("solution_code", "later_code"),
    [("y = 1", "y"), ("x = 2", "x"), ("rng.random()", "rng.random()"), ("xs[0] = 2", "xs")],
)
def test_cell_depending_on_solution_raises_name_error(
    tmp_path, monkeypatch, solution_code, later_code
):
    """test_new_data.py applies this check of run_lesson to every lesson."""
    data_cell = "import numpy as np\nx, xs, rng = 1, np.ones(2), np.random.default_rng(1)"
    (tmp_path / "book").mkdir()
    cells = [data_cell, f":tags: [solution]\n{solution_code}", later_code]
    write_page(tmp_path, "page", "".join(map(format_code_cell, cells)))
    monkeypatch.setattr(lessons, "ROOT", tmp_path)
    with pytest.raises(NameError):
        lessons.run_lesson("page", {})


def test_zip_contains_every_worksheet(site):
    link = load_article(site, "index").find("a", string="All worksheets (zip)")["href"]
    with zipfile.ZipFile(site / "book" / link) as archive:
        assert sorted(archive.namelist()) == sorted(f"{name}-worksheet.ipynb" for name in LESSONS)
        for name in LESSONS:
            archived = nbformat.reads(archive.read(f"{name}-worksheet.ipynb"), 4)
            assert archived == load_worksheet(site, name)


def test_worksheet_omits_every_answer_type(sample_site):
    notebook = load_notebook(sample_site, "quiz")
    worksheet = load_worksheet(sample_site, "quiz")
    answers = ["hidden 0.5", "C is right", "the variance", "It falls", "Mind the sign", "by twenty"]
    for answer in [*answers, "doubled 12", "a dozen", "Because"]:
        assert answer in nbformat.writes(notebook) and answer not in nbformat.writes(worksheet)
    for phrase in ["**C.** Half as wide", "What is the slope?", "<summary>Hint</summary>", "Why?"]:
        assert phrase in get_markdown_text(notebook) and phrase in get_markdown_text(worksheet)
    assert [cell.source.strip(": …\n") for cell in get_placeholder_cells(worksheet)] == [
        *["**Your answer** to the check"] * 2,
        "# Your code for Exercise 1",
        "**Your answer** to Exercise 1",
        "**Your answer** to the question",
    ]
    assert get_code_cells(notebook)[1].metadata.jupyter == {
        "source_hidden": True,
        "outputs_hidden": True,
    }


def test_worksheet_folds_text_that_the_site_veils(sample_site):
    cells = load_worksheet(sample_site, "quiz").cells
    (source,) = [cell.source for cell in cells if "three tenths" in cell.source]
    assert source.startswith("<details>\n<summary>Read after you answer")


def test_page_without_exercises_has_no_worksheet(sample_site):
    assert not load_article(sample_site, "rich").find("a", string="Download worksheet")
