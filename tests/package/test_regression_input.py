"""`ecolik.regression` on files as spreadsheets save them, and on invalid settings."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

from ecolik import regression

CLEAN = "dbh,cones\n9.4,19\n10.6,42\n9,40\n"
SEMICOLONS = CLEAN.replace(",", ";")
CLEAN_ROWS = [["dbh", "cones"], [9.4, 19], [10.6, 42], [9, 40]]
EXPECTED_COLUMNS = [[9.4, 10.6, 9], [19, 42, 40]]


def load_study(path, predictors=None, sheet=None, **settings):
    predictors = {"dbh": "linear"} if predictors is None else predictors
    settings = {"response": "cones", "family": "Poisson"} | settings
    options = regression.locate_table(path, [settings["response"], *predictors], sheet)
    read_table = pd.read_excel if path.suffix == ".xlsx" else pd.read_csv
    table = read_table(path, dtype=str, keep_default_na=False, **options)
    return regression.Study(table, predictors=predictors, **settings)


def get_columns(study):
    return [study.covariates["dbh"].tolist(), study.y.tolist()]


@pytest.fixture
def load_text(tmp_path):
    def load_text(text, predictors=None, encoding="utf-8", **settings):
        path = tmp_path / "trees.csv"
        path.write_bytes(text.encode(encoding))
        return load_study(path, predictors, **settings)

    return load_text


def save_workbook(path, sheets, hidden=()):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for title, rows in sheets.items():
        worksheet = workbook.create_sheet(title)
        worksheet.sheet_state = "hidden" if title in hidden else "visible"
        for row in rows:
            worksheet.append(row)
    workbook.active = len(sheets) - 1
    workbook.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        SEMICOLONS,
        SEMICOLONS.replace(".", ","),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("dbh,cones", " DBH , Cones "),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("19\n", "19\n\n,\n") + ",\n",
        CLEAN.replace("\n", ",,\n"),
        "dbh,cones\n9.4,19,\n10.6,42,\n9,40,\n",
        "Fir survey, 1999\n\n" + SEMICOLONS,
        CLEAN + "11,NA\n,3\n",
    ],
)
def test_csv_variant_gives_clean_columns(load_text, text):
    assert get_columns(load_text(text)) == EXPECTED_COLUMNS


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN + "Total,101\n", "'Total' in data row 4"),
        (CLEAN.replace("42", "many"), "'many' in data row 2"),
        (CLEAN.replace("42", "4.5"), "'4.5' in data row 2, but a Poisson response must be a whole"),
        (CLEAN.replace("42", '"1,250"'), "'1,250'.*decimals or thousands"),
        (CLEAN.replace("cones", "cnoes"), r"no column 'cones'.*row 1, has \['dbh', 'cnoes'\]"),
        (CLEAN.replace(",", " "), "separator"),
        ("dbh,cones,cones\n9.4,19,1\n", "Two columns"),
        ("dbh,cones\n9,4,19\n10,6,42\n", "Row 2 .* more fields"),
        ("dbh,cones\n", "no rows"),
    ],
)
def test_ambiguous_or_invalid_file_error_names_cause(load_text, text, message):
    with pytest.raises(ValueError, match=message):
        load_text(text)


def test_other_encoding_error_says_how_to_save(load_text):
    with pytest.raises(ValueError, match="CSV UTF-8"):
        load_text(CLEAN.replace("cones", "cones,°C"), encoding="cp1252")


def test_decimal_setting_resolves_ambiguous_commas(load_text):
    text = "dbh;cones\n1,250;3\n2,500;4\n"
    assert load_text(text, decimal=",").covariates["dbh"].tolist() == [1.25, 2.5]
    assert load_text(text, decimal=".").covariates["dbh"].tolist() == [1250, 2500]


def test_workbook_skips_hidden_sheet_notes_and_title(tmp_path):
    sheets = {
        "old": [["dbh", "cones"], [1, 1], [2, 2]],
        "notes": [["Collected in 1999"]],
        "data": [["Fir survey"], [], *CLEAN_ROWS],
    }
    path = save_workbook(tmp_path / "trees.xlsx", sheets, hidden=["old"])
    assert get_columns(load_study(path)) == EXPECTED_COLUMNS
    with pytest.raises(ValueError, match="no visible sheet 'old'"):
        load_study(path, sheet="old")
    with pytest.raises(ValueError, match="Sheet 'data' has them all"):
        load_study(path, sheet="notes")


def test_two_matching_sheets_need_a_choice(tmp_path):
    path = save_workbook(tmp_path / "trees.xlsx", {"1998": CLEAN_ROWS[:3], "1999": CLEAN_ROWS})
    with pytest.raises(ValueError, match=r"\['1998', '1999'\].*Choose one"):
        load_study(path)
    assert get_columns(load_study(path, sheet="1999")) == EXPECTED_COLUMNS


def test_labels_are_text(load_text):
    study = load_text("plot,cones\n1.1,1\n1.10,2\nNone,3\n", {"plot": "categorical"})
    assert list(study.covariates["plot"]) == ["1.1", "1.10", "None"]


def test_excluded_rows_and_clusters_are_reported(load_text):
    text = "site,x,t,cones,n\na,1,u,1,5\na,2,u,2,5\nb,1,v,,5\nb,2,v,0,0\nb,3,v,3,5\nc,1,u,4,5\n"
    predictors = {"x": "linear", "t": "categorical"}
    printed = str(load_text(text, predictors, family="binomial", trials="n", cluster="site"))
    assert "n = 4 of 6 rows, leaving out 1 with a missing value and 1 with no trials" in printed
    assert "3 clusters" in printed
    assert "x varies within 1 of the 3" in printed and "t is constant within each" in printed


@pytest.mark.parametrize(
    ("labels", "success", "expected"),
    [(("Yes", "No"), None, "Yes"), (("alive", "dead"), None, "alive"), (("a", "b"), "a", "a")],
)
def test_binary_response_names_its_success(load_text, labels, success, expected):
    study = load_text("cones\n{}\n{}\n".format(*labels), {}, family="binomial", success=success)
    assert study.y.tolist() == [1, 0]
    assert f"{expected!r} is the success" in str(study)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"family": "poison"}, "Did you mean 'poisson'"),
        ({"predictors": {"x": "line"}}, "Did you mean 'linear'"),
        ({"predictors": {"x": "log"}}, "'0' in data row 1.*above 0"),
        ({"predictors": {"site": ["a", "c"]}}, r"labels in 'site' are \['a', 'b'\]"),
        ({"predictors": {"site": "linear"}}, "'a' in data row 1"),
        ({"predictors": {"x": "linear", "twice": "linear"}}, "twice cannot be told apart"),
        ({"interaction": ["x", "site"]}, r"two of the predictors, \['x'\]"),
        ({"trials": "n"}, "two binomial families"),
        ({"family": "binomial", "trials": "n"}, "'7' in data row 4"),
        ({"family": "gamma"}, "'0' in data row 1"),
        ({"family": "beta"}, "divide percentages"),
        ({"cluster": "site"}, "Too few clusters: 'site' has 2"),
        (
            {
                "predictors": {"site": "categorical", "t": "categorical"},
                "interaction": ["site", "t"],
            },
            "No row has site 'a' with t 'v'",
        ),
    ],
)
def test_invalid_setting_error_names_cause(load_text, settings, message):
    text = "cones,x,twice,site,n,t\n0,0,0,a,5,u\n2,1,2,b,5,u\n3,2,4,a,5,u\n7,3,6,b,5,v\n"
    with pytest.raises(ValueError, match=message):
        regression.Design(load_text(text, **{"predictors": {"x": "linear"}} | settings))


def test_too_many_coefficients_are_rejected():
    table = pd.DataFrame({"y": np.arange(300), "tag": np.arange(300) // 2}).astype(str)
    study = regression.Study(table, "y", "normal", {"tag": "categorical"})
    with pytest.raises(ValueError, match="150 coefficients.*tag takes 149"):
        regression.Design(study)


def test_output_names_are_distinct_and_valid():
    names = [regression.make_output_path("a/b.csv", x, "z.csv").name for x in ("N", "N%", "g/m")]
    assert names == ["b-N-z.csv", "b-N%25-z.csv", "b-g%2Fm-z.csv"]
