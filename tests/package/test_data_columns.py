"""Column extraction by `data.numbers` and `data.groups`, and their error messages."""

import io

import pandas as pd
import pytest

from ecolik import data


def parse_csv(text):
    return pd.read_csv(io.StringIO(text), sep=None, engine="python")


@pytest.mark.parametrize(
    "text",
    [
        "site,mass\nwet,1.5\ndry,1e-3\nwet,3",
        "site;mass\nwet;1.5\ndry;1e-3\nwet;3",
        "site\tmass\nwet\t1.5\ndry\t1e-3\nwet\t3",
        "Site , MASS \nwet , 1.5\n dry,1e-3\nwet,3",
        "site,mass\nwet,1.5\n,\ndry,1e-3\nwet,3\n,",
    ],
)
def test_delimiters_whitespace_case_and_empty_rows_are_accepted(text):
    labels, indices = data.groups(parse_csv(text), "site")
    assert (labels, list(indices)) == (["dry", "wet"], [1, 0, 1])
    assert list(data.numbers(parse_csv(text), "mass")[0]) == [1.5, 0.001, 3]


def test_numbers_preserves_order_of_filtered_and_sorted_table():
    table = parse_csv("site,mass\na,1.5\nb,2.5\nb,3.5")
    subset = table[table.site == "b"].sort_values("mass", ascending=False)
    assert list(data.numbers(subset, "mass")[0]) == [3.5, 2.5]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("site,mass\na,1e-3\nb,<0.1", "'<0.1' in data row 2"),
        ("site,mass\na,1\nb,\nc,2", "missing value.*data row 2"),
        ("site,mass\na,1\nb,2\nTotal,3", "'Total' in data row 3"),
        ("site,mass\nTotal,3\na,1\nb,2", "'Total' in data row 1"),
        ("site;mass\na;1,5\nb;2,5", "decimal=','"),
        ("Survey,\nsite,mass\na,1", "add 1 to skiprows"),
        ("mass,mass\n1,2", "Two columns"),
        ("site,weight\na,1", "no column 'mass'"),
    ],
)
def test_invalid_table_error_names_cause(text, message):
    with pytest.raises(ValueError, match=message):
        data.numbers(parse_csv(text), "mass")


def test_labels_differing_only_in_case_raise():
    with pytest.raises(ValueError, match="differ only in capitals"):
        data.groups(parse_csv("site,mass\nWet,1\nwet,2"), "site")
