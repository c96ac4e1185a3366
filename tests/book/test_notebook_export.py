"""Exported notebooks are valid, contain no MyST syntax, and have the content of their pages."""

import base64
import re
import zipfile

import nbformat
import pytest

from support.building import PAGES_WITH_CODE, SOURCES, load_article
from support.notebooks import get_code_cells, get_markdown_text, load_notebook


@pytest.mark.parametrize("name", PAGES_WITH_CODE)
def test_exported_notebook_is_valid_and_matches_page(site, name):
    article = load_article(site, name)
    link = article.find("a", string="Download notebook")["href"]
    assert article.find_parent("html").select_one(".btn-download-notebook-button")["href"] == link
    notebook = nbformat.read(site / "book" / link, 4)
    nbformat.validate(notebook)

    text = get_markdown_text(notebook)
    assert not re.search(r"\{[a-z-]+\}`|:::|```\{|\]\((?!https?://)|!\[", text)
    assert ("A lab from" if name.startswith("lab-") else "describe the original data") in text
    assert (
        text.count("<details>") == text.count("</details>") == len(article.select(".sd-dropdown"))
    )
    assert text.count("**Figure ") == len(article.select("figcaption"))
    assert text.count("$$") == 2 * len(article.select("div.math"))
    assert [number.text for number in article.select(".computed") if number.text not in text] == []

    setup_cell, *later_cells = (cell for cell in notebook.cells if cell.cell_type == "code")
    assert setup_cell.metadata.jupyter.source_hidden
    cell_count = SOURCES[name].count("{code-cell}")
    assert [cell.execution_count for cell in later_cells] == list(range(2, cell_count + 2))
    images = [
        output
        for cell in later_cells
        for output in cell.outputs
        if "image/png" in output.get("data", {})
    ]
    assert len(images) == len(article.select(".drawing-light, .explorer"))


def test_zip_contains_every_notebook(site):
    with zipfile.ZipFile(site / "notebooks.zip") as archive:
        assert archive.namelist() == [f"{name}.ipynb" for name in PAGES_WITH_CODE]
        assert archive.read("bayes.ipynb") == (site / "_sources/book/bayes.ipynb").read_bytes()


@pytest.mark.parametrize(
    "phrase",
    [
        "**Figure 1.** A quadrat, at 20 °C.",  # though an earlier page has a figure too
        "See Figure 1 and equation (1).<sup>1</sup>",
        "<sup>1</sup> A *footnote*.",
        "$$\na = b^2 \\tag{1}\n$$",
        "**In R**\n\nUse `dpois`.\n\n**In Python**\n\nUse `pmf`.",
        "**Table 1.** Counts\n\n| Plot | Voles |\n| --- | --- |\n| North | 3<br>or so |",
        "CO<sub>2</sub> and <kbd>Enter</kbd>",
    ],
)
def test_myst_markup_is_exported_as_markdown(sample_site, phrase):
    assert phrase in get_markdown_text(load_notebook(sample_site, "rich"))


def test_images_are_embedded_as_data_urls(sample_site):
    image_pattern = r'<img alt="(\w+)[^>]* src="data:image/svg\+xml;base64,(.*?)">'
    images = re.findall(image_pattern, get_markdown_text(load_notebook(sample_site, "rich")))
    original = (sample_site / "_images" / "quadrat.svg").read_bytes()
    assert [(alt, base64.b64decode(content)) for alt, content in images] == [
        ("Inline", original),
        ("Alone", original),
        ("Captioned", original),
    ]


def test_stream_output_is_independent_of_cell_timing(sample_site):
    fast_cell, slow_cell = get_code_cells(load_notebook(sample_site, "speed"))[1:]
    assert fast_cell.outputs == slow_cell.outputs
    assert [output.text for output in slow_cell.outputs] == ["a b  \n\nc\ndone\n"]
    article = load_article(sample_site, "speed")
    page_outputs = [output.text.strip() for output in article.select(".cell_output")]
    assert page_outputs == ["a b  \n\nc\ndone"] * 2
    assert "It is 7." in article.text
