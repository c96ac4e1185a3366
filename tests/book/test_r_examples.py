"""Each lesson's "In R" dropdowns print the same numbers as the Python cells above them."""

import re
import subprocess

import pytest

from support.building import load_article

LESSONS_WITH_R_EXAMPLES = [
    "uncertainty",
    "curvature",
    "profiles",
    "logistic",
    "bayes",
    "priors",
    "summaries",
    "myxomatosis",
]


def parse_numbers(text):
    text = re.sub(r"\[\d+\]|(?<=\d),(?=\d)", "", text)  # R's indices, and thousands separators
    return [float(number) for number in re.findall(r"-?\d+\.?\d*", text)]


@pytest.mark.parametrize("name", LESSONS_WITH_R_EXAMPLES)
def test_r_example_output_matches_python_cell(site, rscript, name):
    dropdowns = [
        dropdown
        for dropdown in load_article(site, name).select(".sd-dropdown")
        if dropdown.select(".highlight-r")
    ]
    assert 1 <= len(dropdowns) <= 2
    script = '\ncat("NEXT\\n")\n'.join(dropdown.pre.text for dropdown in dropdowns)
    outputs = subprocess.check_output([rscript, "-"], input=script, text=True).split("NEXT")
    for dropdown, output in zip(dropdowns, outputs, strict=True):
        python_output = dropdown.find_previous_sibling().select_one(".cell_output").text
        expected = parse_numbers(python_output)
        assert expected
        assert parse_numbers(output) == expected
