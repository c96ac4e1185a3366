"""Inverse-transform sampling, seeded by the lab's name and the student's."""

import random
import re
import unicodedata
from typing import Any

import numpy as np


def normalize_name(name: str) -> str:
    """Return the words of `name`, case-folded and sorted, without diacritics or punctuation."""
    decomposed_name = unicodedata.normalize("NFKD", name.casefold())
    words = re.findall(r"\w+", re.sub("[\u0300-\u036f'’]", "", decomposed_name))
    if not words:
        raise ValueError('Type your name between the quotation marks, as in name = "Your name".')
    return " ".join(sorted(words))


class Chance:
    """A random number generator that is reproducible across machines and library versions.

    It uses only `random.Random.random`, whose sequence Python guarantees for a given seed.
    NumPy's `Generator` has no such guarantee.
    """

    def __init__(self, lab_name: str, student_name: str) -> None:
        self._rng = random.Random(f"{lab_name}: {normalize_name(student_name)}")

    def draw_uniform(self, low: float, high: float) -> float:
        return low + (high - low) * self._rng.random()

    def draw_sample(self, distribution: Any, size: int) -> Any:
        """Return (size,) variates of the frozen SciPy `distribution`."""
        return distribution.ppf([self._rng.random() for _ in range(size)])

    def draw_integers(self, distribution: Any, size: int) -> Any:
        """Return (size,) variates of a discrete `distribution`, with an integer dtype."""
        return np.asarray(self.draw_sample(distribution, size), dtype=int)
