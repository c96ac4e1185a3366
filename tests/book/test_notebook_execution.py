"""Execute each exported notebook in an isolated kernel, and compare it with its stored output."""

import re

import pytest
from nbformat.v4 import new_code_cell

from support.building import PAGES_WITH_CODE, SOURCES
from support.kernels import start_notebook_runner
from support.notebooks import get_stream_text, load_notebook

# No other page writes a file.
EXPECTED_OUTPUT_FILES = {
    "your-data": [f"penguins-mass-{name}" for name in ("estimates.csv", "figure.pdf", "means.csv")]
}
NUMBER_PATTERN = r"-?\d+\.?\d*"
MONTE_CARLO_RTOL = 0.05  # between two MCMC runs
LAST_DIGIT_TOL = 1.5  # rounded values may differ by one unit in the last printed digit


@pytest.fixture(scope="module")
def run_notebook(tmp_path_factory):
    with start_notebook_runner(tmp_path_factory.mktemp("kernel")) as run_notebook:
        yield run_notebook


def assert_text_matches_within_sampling_error(actual_text, expected_text):
    """Assert that the numbers are approximately equal, and that all other text is identical."""
    assert re.split(NUMBER_PATTERN, actual_text) == re.split(NUMBER_PATTERN, expected_text)
    actual_numbers = re.findall(NUMBER_PATTERN, actual_text)
    expected_numbers = re.findall(NUMBER_PATTERN, expected_text)
    for actual, expected in zip(actual_numbers, expected_numbers, strict=True):
        last_digit_unit = 10 ** -len(expected.partition(".")[2])
        assert float(actual) == pytest.approx(
            float(expected), rel=MONTE_CARLO_RTOL, abs=LAST_DIGIT_TOL * last_digit_unit
        )


@pytest.mark.parametrize("name", PAGES_WITH_CODE)
def test_isolated_notebook_reproduces_published_output(site, run_notebook, tmp_path, name):
    notebook = load_notebook(site, name)
    published_text = get_stream_text(notebook)
    notebook.cells.insert(4, new_code_cell(notebook.cells[1].source))  # set-up is idempotent
    run_notebook(notebook, tmp_path)
    if "ecolik.sample" in SOURCES[name]:  # MCMC amplifies rounding differences between libraries
        assert_text_matches_within_sampling_error(get_stream_text(notebook), published_text)
    else:
        assert get_stream_text(notebook) == published_text
    assert "Warning" not in get_stream_text(notebook, "stderr")
    assert sorted(file.name for file in tmp_path.iterdir()) == EXPECTED_OUTPUT_FILES.get(name, [])


def test_setup_cell_replaces_a_package_that_was_imported_before_it(site, run_notebook, tmp_path):
    notebook = load_notebook(site, "lab-doses")
    earlier_import = "import sys, types\nsys.modules['ecolik'] = types.ModuleType('ecolik')"
    notebook.cells.insert(1, new_code_cell(earlier_import))
    assert "Step 1: not started" in get_stream_text(run_notebook(notebook, tmp_path))


def test_editing_data_cell_updates_outputs_and_explorer(site, run_notebook, tmp_path):
    """test_new_data.py substitutes data in every lesson, without starting a kernel."""
    notebook = load_notebook(site, "curvature")
    data_cell = [cell for cell in notebook.cells if cell.cell_type == "code"][1]
    data_cell.source = data_cell.source.replace("[2, 5, 3, 0, 4, 4]", "[9, 7, 8, 8]")
    data_cell.source = data_cell.source.replace("= 2, 20", "= 7, 35")
    text = get_stream_text(run_notebook(notebook, tmp_path))
    assert "SE 1.41; 5.23 to 10.77" in text and "35 frogs: 0.067 to 0.333" in text

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    html = "".join(output.get("data", {}).get("text/html", "") for output in outputs)
    assert "5.23 to 10.77</span></output>" in html and '"7 of 35"' in html
