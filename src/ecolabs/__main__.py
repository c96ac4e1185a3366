"""Write every student's right answers as CSV: python -m ecolabs NAMES.txt ANSWERS.csv"""

import csv
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NoReturn

from ecolabs.lab import LABS, generate_study
from ecolabs.rng import normalize_name

CSV_HEADER = ["name", "lab", "step", "answer"]
# A leading number, or a digit in a line with several columns.
ID_PATTERN = r"^\W*\d|\d.*[,;\t|]|[,;\t|].*\d"
FORMULA_PREFIXES = "=+-@"  # a spreadsheet evaluates a cell that starts with one of these


def parse_student_names(text: str) -> list[str]:
    """Return one name per line of `text`, stripped of surrounding CSV quotes and separators.

    Exits if there are no names, a line has more than a name, or two names give the same seed.
    """
    names_by_normalized: dict[str, str] = {}
    for line in text.splitlines():
        name = line.strip(' \t,;"')
        if not any(character.isalnum() for character in name):
            continue
        if re.search(r"\w@\w", name) or re.search(ID_PATTERN, name):
            _reject_extra_text(name)
        normalized_name = normalize_name(name)
        if normalized_name in names_by_normalized:
            earlier_name = names_by_normalized[normalized_name]
            sys.exit(f"{earlier_name!r} and {name!r} would share a study. Add an initial to one.")
        names_by_normalized[normalized_name] = name
    if not names_by_normalized:
        sys.exit("There are no names. Put one on each line.")
    names = list(names_by_normalized.values())
    _check_numbers_are_needed(names)
    return names


def _check_numbers_are_needed(names: list[str]) -> None:
    """Allow "Team 1" and "Team 2", but exit on several numbered names that differ without them."""
    numbered_names = [name for name in names if re.search(r"\d", name)]
    plain_names = {re.sub(r"\S*\d\S*", "", name).strip() for name in numbered_names}
    if 1 < len(numbered_names) == len(plain_names):
        _reject_extra_text(numbered_names[0])


def _reject_extra_text(line: str) -> NoReturn:
    sys.exit(
        f"{line!r} has more than a name, and so would get another student's data. Save the column "
        "of names by itself, with no numbers, IDs or email addresses."
    )


def iter_answer_rows(student_name: str) -> Iterator[list[str]]:
    """Yield, for each lab, a CSV row for each step and one for the target's true value."""
    escaped_name = f"'{student_name}" if student_name[0] in FORMULA_PREFIXES else student_name
    for lab_name in LABS:
        study = generate_study(lab_name, student_name)
        for step_number, step in enumerate(study.steps, start=1):
            yield [escaped_name, lab_name, f"step {step_number}", step.format_expected()]
        outcome = "caught" if study.covers_true_value else "missed"
        summary = f"{study.true_values[study.target_name]:.3g} ({outcome})"
        yield [escaped_name, lab_name, f"true {study.target_name}", summary]


def main(names_path: Path, output_path: Path) -> None:
    try:
        student_names = parse_student_names(names_path.read_text("utf-8-sig"))
    except UnicodeDecodeError:
        sys.exit(
            f'{names_path} is not UTF-8. In Excel, choose Save As and then "CSV UTF-8". In a text '
            "editor, choose Save As and set the encoding to UTF-8."
        )
    except OSError as error:
        sys.exit(f"Cannot read {names_path}: {error.strerror}. It needs a name on each line.")
    if output_path.exists() and output_path.samefile(names_path):
        sys.exit(f"The answers would replace {names_path}. Give them another file.")
    rows = [row for name in student_names for row in iter_answer_rows(name)]
    with output_path.open("w", encoding="utf-8-sig", newline="") as file:
        csv.writer(file).writerows([CSV_HEADER, *rows])
    print(f"Wrote {output_path}, for {len(student_names)} students: {'; '.join(student_names)}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(names_path=Path(sys.argv[1]), output_path=Path(sys.argv[2]))
