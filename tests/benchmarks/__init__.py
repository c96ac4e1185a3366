"""Benchmarks of run time, memory and page size, most as ratios to an established tool."""

import timeit


def measure_min_seconds(function, repeats=5):
    """Return the minimum wall-clock time of `repeats` calls of `function`."""
    return min(timeit.repeat(function, number=1, repeat=repeats))


def print_header(*columns):
    """Print a blank line and the header of a Markdown table."""
    print("\n| " + " | ".join(columns) + " |\n" + "|---" * len(columns) + "|")


def print_row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
