"""The objective of a `Model`, which evaluates finite-difference stencils in batches."""

import contextlib
import functools
import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from ecolik.core.errors import DOMAIN_ERRORS
from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.typing import Array
from ecolik.likelihood.objective import Objective
from ecolik.model.model import Model
from ecolik.model.random_effects import NODE_COUNTS, FrozenRule
from ecolik.optimize.newton import run_newton
from ecolik.optimize.state import Iterate

MAX_BATCH_ELEMENTS = 2**18  # amortises the cost of a call, while the arrays still fit in cache
# Tolerances on the derivatives that a frozen quadrature rule gives, in standard errors.
DERIVATIVE_TOL = 2e-4  # well below what the optimiser and the covariance require
COARSE_DERIVATIVE_TOL = 0.05  # enough to approach the minimum, with a fraction of the nodes
COARSE_FTOL = 0.05  # a predicted reduction at which about two accurate iterations remain
PROBE_COUNT = 3  # sets of parameters on which to verify that the model's function broadcasts
PROBE_DISTANCE = 0.01  # typical scales: near enough to the start to be valid, and plainly distinct


class ModelObjective(Objective):
    """Passes many sets of parameters in one call, if the model's function is seen to broadcast.

    A *cluster* is a group of the model, or a row if it has no groups.
    """

    _can_broadcast = False  # until it has been tested

    def __init__(
        self,
        model: Model,
        start: Mapping[str, Any],
        bounds: Mapping[str, Any],
        fixed: Mapping[str, Any],
    ) -> None:
        super().__init__(model, start, bounds, fixed)
        self.model = model
        self.problem = self.problem._replace(nll_changes=self.evaluate_changes)
        self._freeze_rule = functools.lru_cache(maxsize=1)(self._build_frozen_rule)
        self._can_broadcast = self._test_broadcasting()

    def evaluate_values(self, value_rows: Array) -> Array:
        is_batch = self._can_broadcast and len(value_rows) > 1
        if not (is_batch and self.transform.is_interior(value_rows).all()):
            return super().evaluate_values(value_rows)
        self.count_evaluations(len(value_rows))
        batches = self.iter_batches(value_rows, NODE_COUNTS[1] if self.model.groups else 1)
        nlls = np.hstack([self.model(**arguments) for arguments, _ in batches])
        self.has_returned_negative_infinity |= bool(np.isneginf(nlls).any())
        return np.where(np.isfinite(nlls), nlls, math.inf)

    def find_initial_iterate(self) -> Iterate:
        """With groups, approach the minimum on cheap derivatives before the accurate search."""
        if not self.model.groups:
            return super().find_initial_iterate()
        nll_changes = functools.partial(self.evaluate_changes, tolerance=COARSE_DERIVATIVE_TOL)
        coarse_problem = self.problem._replace(nll_changes=nll_changes)
        return run_newton(coarse_problem, super().find_initial_iterate(), COARSE_FTOL)[0]

    def evaluate_changes(
        self, point: Array, steps: Array, tolerance: float = DERIVATIVE_TOL
    ) -> Array:
        """Return the change in the NLL over each of (m, n) short steps from `point`."""
        self.count_evaluations(len(steps))
        center = self.transform.constrain(point)
        value_rows = self.transform.constrain(point + steps)
        changes = np.full(len(steps), math.inf)
        is_valid = self.transform.is_interior(value_rows).all(axis=1)
        if is_valid.any():
            batches = self.iter_cluster_changes(center, value_rows[is_valid], tolerance)
            changes[is_valid] = np.concatenate([batch.sum(axis=1) for batch in batches])
        return np.where(np.isfinite(changes), changes, math.inf)

    def iter_cluster_changes(
        self, center: Array, value_rows: Array, tolerance: float = DERIVATIVE_TOL
    ) -> Iterator[Array]:
        """Yield, in batches, the (m, clusters) changes in NLL from `center` to nearby values."""
        rule = self._freeze_rule(center.tobytes(), tolerance)
        for arguments, set_count in self.iter_batches(value_rows, len(rule.effects)):
            log_densities = self.model.compute_log_densities(arguments, rule.effects)
            yield -rule.compute_changes(log_densities, set_count)

    def iter_batches(
        self, value_rows: Array, node_count: int = 1
    ) -> Iterator[tuple[dict[str, Any], int]]:
        """Yield the model's arguments for successive rows of values, and the number of rows."""
        if not self._can_broadcast:
            yield from ((self.unpack(values), 1) for values in value_rows)
            return
        batch_size = max(MAX_BATCH_ELEMENTS // (node_count * len(self.model.data)), 1)
        for offset in range(0, len(value_rows), batch_size):
            rows = value_rows[offset : offset + batch_size]
            yield self._unpack_batch(rows), len(rows)

    def _build_frozen_rule(self, center_bytes: bytes, tolerance: float) -> FrozenRule:
        return self.model.freeze_rule(self.unpack(np.frombuffer(center_bytes)), tolerance)

    def _unpack_batch(self, value_rows: Array) -> dict[str, Any]:
        """Give each scalar as a column and each vector as rows, as `vectorized=True` does."""
        fixed_values = np.tile(self.layout.fixed_values, (len(value_rows), 1))
        batch = self.layout.unpack_batch(np.hstack([value_rows, fixed_values]))
        columns = {name: x[:, None] if x.ndim == 1 else x for name, x in batch.items()}
        return columns | self.fixed_parameters

    def _test_broadcasting(self) -> bool:
        """Return True if a batch gives the same log densities as its sets do singly."""
        rng = np.random.default_rng(0)
        offsets = PROBE_DISTANCE * rng.uniform(-1, 1, (PROBE_COUNT, len(self.start)))
        value_rows = self.transform.constrain(
            self.start + offsets * self.get_typical_scale(self.start)
        )
        effects = rng.uniform(-1, 1, (2, 1, 1))
        compute = functools.partial(self.model.compute_log_densities, effect=effects)
        with contextlib.suppress(*DOMAIN_ERRORS, TypeError, AttributeError, NotImplementedError):
            together = compute(self._unpack_batch(value_rows))
            singly = np.hstack([compute(self.unpack(values)) for values in value_rows])
            expected = singly.reshape(-1, PROBE_COUNT, len(self.model.data))
            return together.size == expected.size and np.allclose(
                together, expected, rtol=RELATIVE_PERTURBATION, atol=0
            )
        return False
