"""Submit correct and incorrect answers to each lab, on data generated for several students."""

import csv
import os
import re
import subprocess
import sys

import numpy as np
import pytest

import ecolabs
from ecolabs import Lab
from ecolabs.__main__ import main, parse_student_names
from ecolabs.lab import generate_study
from ecolabs.sentences import make_sentence_step
from ecolabs.steps import NLLStep, NumericStep
from support import ROOT
from support.building import load_published_text
from support.lab_solutions import LAB_SOLVERS
from support.notebooks import get_code_cells, load_notebook

STUDENT_NAMES = [
    "student 1",
    *(pytest.param(f"student {n}", marks=pytest.mark.further) for n in range(2, 13)),
]


@pytest.mark.parametrize("student_name", STUDENT_NAMES)
@pytest.mark.parametrize("lab_name", ecolabs.LABS)
def test_correct_answers_pass_and_incorrect_answers_get_hints(capsys, lab_name, student_name):
    lab = Lab(lab_name, student_name)
    solution = LAB_SOLVERS[lab_name](**lab.data)
    for step, (correct_answer, incorrect_answers) in enumerate(solution, start=1):
        for expected_hint, incorrect_answer in incorrect_answers.items():
            lab.mark(step, incorrect_answer)
            assert expected_hint in capsys.readouterr().out.partition("not yet.")[2], (
                step,
                expected_hint,
            )
        lab.reveal()
        assert f"Left to do: step {step}" in capsys.readouterr().out
        lab.mark(step, correct_answer)
        assert capsys.readouterr().out.startswith(f"Step {step}: right.")
    lab.reveal()
    assert "The true" in capsys.readouterr().out


@pytest.mark.parametrize("student_count", [2, pytest.param(60, marks=pytest.mark.further)])
@pytest.mark.parametrize("lab_name", ecolabs.LABS)
def test_every_listed_mistake_gets_its_own_hint(lab_name, student_count):
    for number in range(student_count):
        for step in generate_study(lab_name, f"name {number}").steps:
            if isinstance(step, NumericStep | NLLStep):
                assert step.get_hint(step.expected) == ""
                assert list(map(step.get_hint, step.mistakes.values())) == list(step.mistakes)


@pytest.mark.parametrize(
    ("sentence", "is_correct"),
    [
        ("It was 14 (95% CI 12–18).", True),
        ("From 11.9 m to 17.6 m, with a best estimate of 14.2 m", True),
        ("14.2 (11.85, 17.65)", True),  # within the tolerance of the interval's own step
        ("14.2 (11.5 to 17.6)", False),
        ("11.9 (17.6 to 14.2)", False),
        ("About 10 (12 to 18)", False),
    ],
)
def test_sentence_needs_each_number_in_its_role(sentence, is_correct):
    assert (make_sentence_step(14.2, (11.9, 17.6), []).get_hint(sentence) == "") == is_correct


def test_progress_survives_running_the_name_cell_again(capsys):
    lab = Lab("dispersal", "returning student")
    lab.mark(3, lab.data["distance"].mean() / 50**0.5)
    Lab("dispersal", "Student, Returning").reveal()
    output = capsys.readouterr().out
    assert "progress is kept: step 3." in output and "Left to do: step 1, 2, 4," in output
    Lab("dispersal", "another student")
    assert "start again" in capsys.readouterr().out


@pytest.mark.parametrize("lab_name", ecolabs.LABS)
def test_published_lab_lists_all_steps_as_not_started(site, lab_name):
    text = load_published_text(site, f"lab-{lab_name}")
    assert "Left to do: step 1, 2, 3, 4, 5, 6, 7" in text and "The true" not in text
    assert "right." not in text and "not yet" not in text
    cells = get_code_cells(load_notebook(site, f"lab-{lab_name}"))
    assert text.count("not started") == sum("lab.mark(" in cell.source for cell in cells)


def test_normalized_student_name_determines_data():
    data = Lab("voles", "Zoë O'Hare").data
    assert np.array_equal(data["caught"], Lab("voles", " ohare,  ZOE").data["caught"])
    assert list(data["caught"]) != list(Lab("voles", "Zoe Hare").data["caught"])
    with pytest.raises(ValueError, match="Type your name"):
        Lab("voles", " ")


@pytest.mark.further
def test_pooled_intervals_have_nominal_coverage(capsys):
    Lab("doses", "student 0").pool(f"student {number}" for number in range(300))
    counts = re.search(r"(\d+) of (\d+) missed", capsys.readouterr().out).groups()
    miss_count, student_count = map(int, counts)
    assert student_count == 300
    assert 6 <= miss_count <= 26  # the central 99% of Binomial(300, 0.05)


def test_answers_command_writes_every_step_to_csv(tmp_path):
    (tmp_path / "names.txt").write_text("\ufeff=student 1\r\n\r\n", "utf-8")
    command = [sys.executable, "-m", "ecolabs", "names.txt", "answers.csv"]
    subprocess.run(command, cwd=tmp_path, env=os.environ | {"PYTHONPATH": ROOT / "src"}, check=True)
    rows = list(csv.DictReader((tmp_path / "answers.csv").read_text("utf-8-sig").splitlines()))
    assert {row["name"] for row in rows} == {"'=student 1"} and len(rows) == 30 + 4
    answers = {(row["lab"], row["step"]): row["answer"] for row in rows}
    distance = Lab("dispersal", "student 1").data["distance"]
    assert float(answers["dispersal", "step 3"]) == pytest.approx(distance.mean() / 50**0.5, 1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Ana Lee\nLee, Ana", "share a study"),
        ("Ana,a@b.org", "more than a name"),
        ("1. Ana Lee", "more than a name"),
        ("s1234,Ana Lee", "more than a name"),
        ("Ana Lee\t20271", "more than a name"),
        ("Ana Lee 17\nBo Park 18", "more than a name"),
        (",", "no names"),
    ],
)
def test_invalid_class_list_is_rejected(text, message):
    with pytest.raises(SystemExit, match=message):
        parse_student_names(text)


def test_numbers_that_distinguish_names_are_allowed():
    assert parse_student_names("Team 1\nTeam 2\nLee, Ana") == ["Team 1", "Team 2", "Lee, Ana"]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_class_list_in_another_encoding_says_how_to_save_it(tmp_path, encoding):
    (tmp_path / "names.txt").write_text("Zoë Hare", encoding)
    with pytest.raises(SystemExit, match="CSV UTF-8"):
        main(tmp_path / "names.txt", tmp_path / "answers.csv")
