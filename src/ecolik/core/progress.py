"""Progress reporting for slow computations."""

import sys
import time
from typing import Self

INITIAL_DELAY_SECONDS = 2.0  # quicker work needs no report
UPDATE_INTERVAL_SECONDS = 1.0


class Progress:
    """One line on standard error, rewritten in place. Leaving a `with` block ends the line."""

    def __init__(self) -> None:
        self.__enter__()

    def __enter__(self) -> Self:
        self._next_update_time = time.perf_counter() + INITIAL_DELAY_SECONDS
        self._has_output = False
        return self

    def update(self, template: str, *values: float) -> None:
        """Print ``template.format(*values)`` if an update is due."""
        now = time.perf_counter()
        if now >= self._next_update_time:
            self._next_update_time = now + UPDATE_INTERVAL_SECONDS
            self._has_output = True
            print("\r" + template.format(*values), end="", file=sys.stderr, flush=True)

    def __exit__(self, *_: object) -> None:
        if self._has_output:
            print(file=sys.stderr, flush=True)
