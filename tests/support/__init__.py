"""What the tests and benchmarks share."""

import json
from pathlib import Path

ROOT = Path(__file__).parents[2]


def load_expected(name):
    return json.loads((Path(__file__).parent / "expected" / f"{name}.json").read_text())


LECTURE = load_expected("lecture_values")
