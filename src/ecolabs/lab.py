"""The student's interface: their data, the grading of each step, and the true parameter values."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ecolabs import dispersal, doses, fences, voles
from ecolabs.rng import Chance, normalize_name
from ecolabs.sentences import SentenceStep
from ecolabs.steps import NOT_STARTED_HINT, Study
from ecolik import draw
from ecolik.core.validation import check_names

LABS = {"dispersal": dispersal, "doses": doses, "voles": voles, "fences": fences}
PLACEHOLDER_NAME = "Your name"

# By lab and normalised student name, so that running the name cell again keeps the progress.
_completed_steps: dict[tuple[str, str], set[int]] = {}


def generate_study(lab_name: str, student_name: str) -> Study:
    check_names([lab_name], LABS, "the labs")
    return LABS[lab_name].study(Chance(lab_name, student_name))


class Lab:
    """One student's copy of a lab. `data` holds their measurements, by name."""

    def __init__(self, lab: str, name: str) -> None:
        self._lab_name = lab
        self._student_name = name
        self._study = generate_study(lab, name)
        # Copy, so that mutating `data` cannot affect the grading. [()] unwraps a 0-d array.
        self.data = {column: np.copy(values)[()] for column, values in self._study.data.items()}
        self._completed_steps = _completed_steps.setdefault((lab, normalize_name(name)), set())
        if self._completed_steps:
            print(f"Your progress is kept: step {_format_steps(self._completed_steps)}.")
        elif any(steps for (other_lab, _), steps in _completed_steps.items() if other_lab == lab):
            print("This name has other data than the last, so its steps start again.")
        if normalize_name(name) == normalize_name(PLACEHOLDER_NAME):
            print("This is the sample study. Type your name to get one of your own.")

    def mark(self, step: int, answer: Any) -> None:
        """Print whether `answer` is correct for `step`, with a hint if it is not."""
        step_count = len(self._study.steps)
        if step not in range(1, step_count + 1):
            raise ValueError(f"The steps run from 1 to {step_count}, not {step!r}.")
        self._completed_steps.discard(step)
        grader = self._study.steps[step - 1]
        hint = NOT_STARTED_HINT if _has_placeholder(answer) else grader.get_hint(answer)
        if hint:
            verdict = "not started" if hint == NOT_STARTED_HINT else "not yet"
            print(f"Step {step}: {verdict}. {hint}")
            return
        self._completed_steps.add(step)
        print(f"Step {step}: right.")
        if isinstance(grader, SentenceStep):
            print(grader.format_checklist())

    def reveal(self, anyway: bool = False) -> None:
        """Print the true parameter values, if every step is correct or `anyway` is True."""
        pending_steps = set(range(1, len(self._study.steps) + 1)) - self._completed_steps
        if pending_steps and not anyway:
            steps = _format_steps(pending_steps)
            print(f"Left to do: step {steps}. To see the truth now, use lab.reveal(anyway=True).")
            return
        study = self._study
        for name, value in study.true_values.items():
            print(f"The true {name} was {value:.3g}.")
        outcome = "caught it" if study.covers_true_value else "missed it, as one in twenty should"
        print(
            f"The 95% interval for the {study.target_name} is {study.interval:.3g}. It {outcome}."
        )

    def pool(self, classmates: Iterable[str]) -> None:
        """Draw your interval and your classmates', each divided by its own true value."""
        classmate_names = [] if isinstance(classmates, str) else list(classmates)
        if not classmate_names:
            print(
                'List your classmates, as in ["first name", "second name"], to see their results.'
            )
            return
        all_names = [self._student_name, *classmate_names]
        unique_names = {normalize_name(name): name for name in all_names}.values()
        studies = [generate_study(self._lab_name, name) for name in unique_names]
        _plot_relative_intervals(studies)
        missed_names = [
            name
            for name, study in zip(unique_names, studies, strict=True)
            if not study.covers_true_value
        ]
        expected_miss_count = len(studies) / 20  # for 95% intervals
        print(
            f"{len(missed_names)} of {len(studies)} missed. "
            f"We expect about {expected_miss_count:.1f}."
        )
        if missed_names:
            print(f"The unlucky: {'; '.join(missed_names)}.")


def _plot_relative_intervals(studies: Sequence[Study]) -> None:
    """Plot each study's interval divided by its true value, and highlight those that exclude 1."""
    _, axes = draw.panels(height=3.2)
    for student_number, study in enumerate(studies, start=1):
        relative_endpoints = np.divide(study.interval, study.true_values[study.target_name])
        color = draw.FAINT if study.covers_true_value else draw.INK
        axes.plot([student_number] * 2, relative_endpoints, color=color)
    axes.axhline(1, color=draw.CUTOFF, ls="--", lw=1)
    axes.set(xlabel="Student (you are the first)", ylabel="Interval, over the true value")
    axes.locator_params(axis="x", integer=True)


def _format_steps(steps: set[int]) -> str:
    return ", ".join(map(str, sorted(steps)))


def _has_placeholder(answer: Any) -> bool:
    """Return True if `answer` is `...`, or has it as an element."""
    elements = answer if isinstance(answer, tuple | list) else [answer]
    return any(element is ... for element in elements)
