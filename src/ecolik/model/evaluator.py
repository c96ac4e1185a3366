"""Evaluation of a user's NLL, singly or in batches, with validation of its results."""

import inspect
import math
import re
import time
from collections.abc import Mapping
from typing import Any

import numpy as np

from ecolik.core.errors import IMPOSSIBLE_DATA_ADVICE, FitError
from ecolik.core.formatting import format_parameters
from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_mapping, check_names
from ecolik.model.model import Model
from ecolik.model.nan_detection import (
    INVALID_OPERATION,
    RANGE_ERRORS,
    SKIPPED_NAN_MESSAGE,
    call_counting_skipped_nans,
    record_floating_point_errors,
)
from ecolik.model.parameters import ParameterBatch, map_rows

# The batch size doubles while a batch takes less than either limit.
TARGET_BATCH_SECONDS = 0.002  # so short a call cannot allocate much memory, however large the data
TARGET_OVERHEAD_MULTIPLE = 8  # of the quickest call: a longer batch is mostly useful work

MIN_TESTABLE_NLL_RANGE = 0.1  # rows with closer NLLs could be mixed without a detectable effect
BATCH_CONSISTENCY_ATOL = 1e-4  # negligible in an NLL, and above the error of an ODE solver
SHAPE_ERROR_PATTERN = r"broadcast|shape|dimension|out of bounds|ambiguous|length"
BROADCASTING_ADVICE = (
    "With vectorized=True, each number arrives as a column and each vector as rows, and the NLL "
    "must return one result for each row. Write b @ X.T or mu[..., group], and .sum(axis=-1)."
)


class NLLEvaluator:
    """Calls a user's function of the parameters in `names`, and maps NaN to inf.

    `argument_name` is the public argument that supplied `names`, for error messages.
    """

    def __init__(self, function: Function, names: Mapping[str, Any], argument_name: str) -> None:
        _check_signature(function, names, argument_name)
        self._function = function
        self._is_first_call = True
        self.model = function if isinstance(function, Model) else None

    def __call__(self, values: Mapping[str, Any]) -> float:
        result = self._call_function(values)
        if not isinstance(result, float):
            result = _convert_to_float(result)
        return math.inf if math.isnan(result) else result

    def evaluate_batch(self, batch: ParameterBatch) -> Array:
        """Return one NLL for each set of parameters."""
        # Python's integers allow n**-2, which NumPy's reject.
        converted = {
            name: values.tolist() if values.dtype.kind == "i" else values
            for name, values in batch.items()
        }
        return map_rows(self, converted)

    def check_deterministic(self, values: Mapping[str, Any]) -> None:
        first, second = self(values), self(values)
        if not math.isclose(first, second, rel_tol=RELATIVE_PERTURBATION):
            raise FitError(
                f"The NLL gives different answers for the same parameters: {first:g} and "
                f"{second:g}. Draw any random numbers once, outside the function."
            )

    def explain_nonfinite_nll(self, values: Mapping[str, Any]) -> str:
        return self.model.explain_nonfinite_nll(values) if self.model else IMPOSSIBLE_DATA_ADVICE

    def is_nan_from_saturation(self, values: Mapping[str, Any]) -> bool:
        """Detect NaN that follows a range error, as in 0 * log(1 - p) once p has rounded to 1."""
        with record_floating_point_errors() as errors:
            return bool(np.isnan(self._call_function(values)).all() and errors & RANGE_ERRORS)

    def _call_function(self, values: Mapping[str, Any]) -> Any:
        try:
            if self._is_first_call:
                return self._make_first_call(values)
            result, skipped_count = call_counting_skipped_nans(self._function, values)
            if skipped_count and np.size(result) > 1:
                raise ValueError(SKIPPED_NAN_MESSAGE.format(skipped_count))
            # The first call showed that the data are complete, so these values are invalid.
            return result * math.nan if skipped_count else result
        except Exception as error:
            error.add_note(f"The NLL was called with {format_parameters(values)}.")
            raise

    def _make_first_call(self, values: Mapping[str, Any]) -> Any:
        """Reject skipped NaN terms that come from the data, and not from an invalid operation."""
        self._is_first_call = False
        with record_floating_point_errors() as errors:
            result, skipped_count = call_counting_skipped_nans(self._function, values)
        if skipped_count and INVALID_OPERATION not in errors:
            raise ValueError(SKIPPED_NAN_MESSAGE.format(skipped_count))
        return result * math.nan if skipped_count else result


class VectorizedNLLEvaluator(NLLEvaluator):
    """Calls a function that broadcasts over sets of parameters, with an adaptive batch size."""

    _batch_size = 2
    _min_call_seconds = math.inf  # estimates the fixed overhead of a call
    _has_independent_rows = False  # True once verified on rows that differ in every parameter

    def __call__(self, values: Mapping[str, Any]) -> float:
        batch = {name: np.array([value]) for name, value in values.items()}
        return float(self.evaluate_batch(batch)[0])

    def evaluate_batch(self, batch: ParameterBatch) -> Array:
        nlls = np.empty(len(next(iter(batch.values()))))
        offset = 0
        while offset < len(nlls):
            size = min(self._batch_size, len(nlls) - offset)
            rows = slice(offset, offset + size)
            start_time = time.perf_counter()
            nlls[rows] = self._evaluate_rows(batch, rows)
            self._update_batch_size(size, time.perf_counter() - start_time)
            offset += size
        if not self._has_independent_rows:
            self._check_row_independence(batch, nlls)
        return nlls

    def _update_batch_size(self, size: int, seconds: float) -> None:
        self._min_call_seconds = min(self._min_call_seconds, seconds)
        limit = max(TARGET_BATCH_SECONDS, TARGET_OVERHEAD_MULTIPLE * self._min_call_seconds)
        if size == self._batch_size and seconds < limit:
            self._batch_size *= 2

    def _evaluate_rows(self, batch: ParameterBatch, rows: Any) -> Array:
        # A scalar parameter arrives as a column, so that it broadcasts along the data.
        arguments = {
            name: values[rows, None] if values.ndim == 1 else values[rows]
            for name, values in batch.items()
        }
        row_count = len(next(iter(arguments.values())))
        try:
            result = self._call_function(arguments)
        except (ValueError, IndexError, TypeError) as error:
            if re.search(SHAPE_ERROR_PATTERN, str(error)):
                raise ValueError(f"{BROADCASTING_ADVICE} It failed with: {error}") from error
            raise
        if np.size(result) != row_count:
            raise ValueError(
                f"{BROADCASTING_ADVICE} But {row_count} rows gave shape {np.shape(result)}."
            )
        return np.where(np.isnan(result), np.inf, result).ravel()

    def _check_row_independence(self, batch: ParameterBatch, nlls: Array) -> None:
        """Compare three rows evaluated together and singly, to detect a reduction with no axis."""
        finite_rows = np.flatnonzero(np.isfinite(nlls))
        if len(finite_rows) < 2 or np.ptp(nlls[finite_rows]) < MIN_TESTABLE_NLL_RANGE:
            return
        rows = finite_rows[[0, len(finite_rows) // 2, -1]]
        singly = np.concatenate([self._evaluate_rows(batch, [row]) for row in rows])
        together = self._evaluate_rows(batch, rows)
        if not np.allclose(together, singly, RELATIVE_PERTURBATION, BATCH_CONSISTENCY_ATOL):
            raise ValueError(
                f"{BROADCASTING_ADVICE} But its answer for one row depends on the other rows: look "
                "for a .mean(), .sum() or .max() that lacks axis=-1, keepdims=True."
            )
        self._has_independent_rows = all(
            np.ptp(values[rows], axis=0).all() for values in batch.values()
        )


def _check_signature(function: Function, names: Mapping[str, Any], argument_name: str) -> None:
    """Require `names` to include the function's required arguments, and no unknown ones."""
    if not callable(function):
        raise ValueError("Pass the NLL function itself, as in `nll`, not the result of calling it.")
    check_mapping(names, argument_name)
    if not names:
        raise ValueError(f"{argument_name} is empty. It needs an entry for each parameter.")
    parameters = inspect.signature(function).parameters.values()
    named = [p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)]
    if not any(p.kind is p.VAR_KEYWORD for p in parameters):
        check_names(names, [p.name for p in named], "the parameters of the NLL")
    if missing := [p.name for p in named if p.default is p.empty and p.name not in names]:
        raise ValueError(f"The NLL also takes {', '.join(missing)}: add it to {argument_name}.")


def _convert_to_float(result: Any) -> float:
    if result is None:
        raise ValueError("The NLL returned None. Is its `return` missing?")
    if callable(result):
        raise ValueError("The NLL returned a function. Did you write .sum in place of .sum()?")
    if np.size(result) != 1:
        raise ValueError(
            f"The NLL returned {np.size(result)} numbers in place of one. Did you forget .sum()?"
        )
    return float(np.asarray(result).item())
