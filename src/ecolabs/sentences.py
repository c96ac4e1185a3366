"""The grader for a sentence that reports an estimate and its interval.

It checks that each number is in its role. Wording is left to the student, with a checklist.
"""

import itertools
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ecolabs.steps import ENDPOINT_RTOL

NUMBER_PATTERN = r"\d*\.?\d+"
# The text between an interval's endpoints, as in "1 to 2", "1-2", "(1, 2)" or "1 m and 2 m".
RANGE_SEPARATOR_PATTERN = r"[^([]*(\bto\b|\band\b|[-–—−,;])[^([]*"

PROFILE_CHECKLIST = (
    "that the interval is a 95% profile likelihood interval",
    "the interval as a plain range, and not as a 95% probability or as 95% of the observations",
)


@dataclass
class SentenceStep:
    """Grades positive numbers to `atol`, after rounding to at least two significant figures."""

    estimate: float
    interval: Sequence[float]
    atol: float
    checklist: Sequence[str]  # what the sentence should state

    def get_hint(self, answer: Any) -> str:
        if not isinstance(answer, str):
            return "Write your sentence between quotation marks."
        low, high = self.interval
        numbers = list(re.finditer(NUMBER_PATTERN, answer))
        values_by_role = {"estimate": self.estimate, "lower end": low, "upper end": high}
        for role, value in values_by_role.items():
            if not any(self._matches(number[0], value) for number in numbers):
                return (
                    f"The {role} is missing, or comes from another analysis. "
                    "Keep its units, and at least two significant figures."
                )
        for first, second in itertools.pairwise(numbers):
            is_range = re.fullmatch(RANGE_SEPARATOR_PATTERN, answer[first.end() : second.start()])
            if is_range and self._matches(first[0], low) and self._matches(second[0], high):
                others = [number[0] for number in numbers if number not in (first, second)]
                if any(self._matches(text, self.estimate) for text in others):
                    return ""
        return (
            "The three numbers are there, but not in their roles. Give the estimate by itself, and "
            'the interval as "lower end to upper end".'
        )

    def format_expected(self) -> str:
        return "{:.3g} ({:.3g} to {:.3g})".format(self.estimate, *self.interval)

    def format_checklist(self) -> str:
        heading = "Only the numbers were marked. Check for yourself that the sentence gives:"
        return "\n".join([heading, *(f"- {item}" for item in self.checklist)])

    def _matches(self, text: str, value: float) -> bool:
        """Return True if `text` can be a rounding of a number within `atol` of `value`."""
        second_digit_unit = 10.0 ** (math.floor(math.log10(value)) - 1)
        whole_digits, _, decimals = text.partition(".")
        trailing_zero_count = len(whole_digits) - len(whole_digits.rstrip("0"))
        last_digit_unit = 10.0 ** (-len(decimals) if decimals else trailing_zero_count)
        return abs(float(text) - value) <= self.atol + min(last_digit_unit, second_digit_unit) / 2


def make_sentence_step(
    estimate: float, interval: Sequence[float], checklist: Sequence[str]
) -> SentenceStep:
    """Return a step with the tolerance of the step that graded `interval`."""
    low, high = interval
    return SentenceStep(estimate, interval, ENDPOINT_RTOL * (high - low), checklist)
