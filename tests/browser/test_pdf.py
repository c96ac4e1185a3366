"""Print the site with print_pdf.py, and check the PDF's outline and text."""

import re
import shutil
import subprocess
import sys
import unicodedata

import pytest
from pypdf import PdfReader

import print_pdf
from support.building import PAGES, SOURCES


@pytest.mark.usefixtures("chromium")
def test_pdf_contains_every_chapter_and_solution(site, tmp_path):
    site_copy = shutil.copytree(site, tmp_path / "site")
    subprocess.run([sys.executable, print_pdf.__file__, site_copy], check=True)
    pdf = PdfReader(site_copy / "book.pdf")
    page_texts = [
        " ".join(unicodedata.normalize("NFKC", page.extract_text()).split()) for page in pdf.pages
    ]
    contents_page_count = pdf.get_destination_page_number(pdf.outline[1])
    contents = " ".join(page_texts[:contents_page_count])
    text = " ".join(page_texts[contents_page_count:])
    sources = "".join(SOURCES.values())

    assert len(pdf.outline) == 1 + len(PAGES)
    for entry in pdf.outline[1:]:
        page_number = pdf.get_destination_page_number(entry) + 1
        assert f"{entry.title} {page_number}" in contents
        assert entry.title.split()[-1] in page_texts[page_number - 1][:80]
    assert len(re.findall(r"\bSolution\b", text)) == sources.count("{dropdown} Solution")
    assert "The parabola knows only" in text  # inside a collapsed answer
    assert "\\frac" not in text
    assert "Download notebook" not in text.replace("the Download notebook", "")
