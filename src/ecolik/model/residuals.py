"""Monte Carlo goodness-of-fit tests on quantile residuals (Dunn and Smyth 1996), as in DHARMa.

Arrays have shape (data sets, rows), with the observed data first and simulated data after. So the
simulations give each statistic's null distribution.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special

from ecolik.core.tables import FormattedTable, TabularResult
from ecolik.core.typing import Array
from ecolik.model.discrepancies import DiscrepancyStatistic, Misfit, ResidualDesign

FAMILYWISE_ALPHA = 0.05  # divided equally among the statistics (Bonferroni)
MAX_DATA_SET_COUNT = 2000  # enough to estimate a tail quantile of one in several hundred
TARGET_ELEMENT_COUNT = 500_000  # larger data get fewer simulations, down to what the tests require
MAX_ROW_COUNT = 200_000  # their simulations take 4 bytes for each row of each data set
CHUNK_ELEMENT_COUNT = 2**17  # in each temporary array


class CheckResult(NamedTuple):
    """One row of a `Report`. `low` and `high` bound the acceptance region."""

    name: str
    observed: float
    low: float
    high: float
    misfit: Misfit | None


@dataclass(frozen=True, repr=False)
class Report(TabularResult):
    """The result of `Model.check`. It shows as a table.

    Attributes
    ----------
    misfits
        For each check that failed, what it found and what to try. It is empty if all is well.
    residuals
        One for each row. If the model is right, they look like draws from a standard normal.
    fitted
        The mean for each row, in a typical group.
    """

    residuals: Array
    fitted: Array
    _results: list[CheckResult]

    @property
    def failures(self) -> list[Misfit]:
        return [result.misfit for result in self._results if result.misfit]

    @property
    def misfits(self) -> list[str]:
        return [f"The data show {misfit.finding}. {misfit.advice}" for misfit in self.failures]

    def table(self) -> dict[str, list[Any]]:
        names, observed, low, high, misfits = map(list, zip(*self._results, strict=True))
        return {
            "check": names,
            "observed": observed,
            "low": low,
            "high": high,
            "finding": [misfit.finding if misfit else "" for misfit in misfits],
            "advice": [misfit.advice if misfit else "" for misfit in misfits],
        }

    def _format_table(self) -> FormattedTable:
        rows = []
        for name, *numbers, finding, _ in self._get_rows():
            spec = "z.0f" if all(number % 1 == 0 for number in numbers) else "z.2f"
            observed, low, high = (format(number, spec) for number in numbers)
            rows.append([name, observed, f"{low} to {high}", "fails" if finding else "passes"])
        return FormattedTable(["check", "observed", "expected", "result"], rows, self.misfits)


def check_residuals(
    data: Array,
    simulate: Callable[[int], Array],
    design: ResidualDesign,
    is_discrete: bool,
    has_dispersion: bool,
    rng: np.random.Generator,
) -> Report:
    """Test `data` against data sets from the fitted model, which `simulate(count)` returns."""
    tiers = design.make_tiers(is_discrete, has_dispersion)
    statistics = [statistic for tier in tiers for statistic in tier]
    alpha = FAMILYWISE_ALPHA / len(statistics)
    min_count = math.ceil(2 / alpha)  # with fewer, a two-sided test could never reject
    count = max(min(TARGET_ELEMENT_COUNT // len(data), MAX_DATA_SET_COUNT), min_count)
    ranks, zero_counts = _simulate_ranks(data, simulate, count, is_discrete, rng)
    normal_scores = special.ndtri((np.arange(count) + 0.5) / count)

    values = {statistic: np.empty(count) for statistic in statistics}
    for chunk in _iter_chunks(count, len(data)):
        residuals = design.standardize(normal_scores.take(ranks[chunk]), zero_counts[chunk])
        for statistic in statistics:
            values[statistic][chunk] = statistic.compute(residuals)

    results: list[CheckResult] = []
    for tier in tiers:
        if not any(result.misfit and result.misfit.distorts_shape for result in results):
            results += [_test_statistic(statistic, values[statistic], alpha) for statistic in tier]
    return Report(normal_scores[ranks[0]], design.fitted, results)


def _simulate_ranks(
    data: Array,
    simulate: Callable[[int], Array],
    count: int,
    is_discrete: bool,
    rng: np.random.Generator,
) -> tuple[Array, Array]:
    """Return the rank of each value among the `count` data sets, and each one's number of zeros."""
    # Single precision suffices for differences from the observed value, which is then row 0.
    differences = np.zeros((count, len(data)), dtype=np.float32)
    zero_counts = np.full(count, np.sum(data == 0))
    for chunk in _iter_chunks(count - 1, len(data)):
        simulated = simulate(chunk.stop - chunk.start)
        differences[1:][chunk] = simulated - data
        zero_counts[1:][chunk] = np.sum(simulated == 0, axis=1)

    ranks = differences.view(np.int32)  # each chunk is overwritten once it has been read
    for chunk in _iter_chunks(len(data), count):
        keys = differences[:, chunk].T.copy()
        if is_discrete:  # break ties at random
            keys += rng.random(keys.shape, dtype=np.float32)
        np.put_along_axis(ranks[:, chunk].T, keys.argsort(axis=1), np.arange(count), axis=1)
    return ranks, zero_counts


def _iter_chunks(length: int, width: int) -> Iterator[slice]:
    size = max(CHUNK_ELEMENT_COUNT // width, 1)
    return (slice(start, min(start + size, length)) for start in range(0, length, size))


def _test_statistic(statistic: DiscrepancyStatistic, values: Array, alpha: float) -> CheckResult:
    """Reject if the observed value, `values[0]`, is among the most extreme fraction `alpha`."""
    observed, simulated = values[0], np.sort(values[1:])
    tail_count = max(int(len(values) * (alpha / 2 if statistic.if_low else alpha)), 1)
    low = simulated[tail_count - 1 if statistic.if_low else 0]
    high = simulated[-tail_count]
    misfit = None
    if observed > high:
        misfit = statistic.if_high
    elif observed < low:
        misfit = statistic.if_low
    return CheckResult(statistic.name, float(observed), float(low), float(high), misfit)


def parse_covariates(against: Any) -> dict[str, Any]:
    if against is None:
        return {}
    if not (hasattr(against, "columns") or isinstance(against, Mapping)):
        raise ValueError(
            'against must be a table or a dictionary, as in {"depth": depth}; '
            f"got a {type(against).__name__}."
        )
    return {str(name): column for name, column in against.items()}
