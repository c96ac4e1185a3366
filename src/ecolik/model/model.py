"""A likelihood defined by a distribution and its data, which can be simulated and checked."""

import inspect
import itertools
import math
from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ecolik.core.errors import FitError
from ecolik.core.formatting import format_parameters
from ecolik.core.numerics import unwrap_scalar
from ecolik.core.typing import Array, Function
from ecolik.model.discrepancies import ResidualDesign
from ecolik.model.distributions import DistributionAdapter
from ecolik.model.random_effects import QUADRATURE_TOL, FrozenRule, RandomIntercept
from ecolik.model.residuals import MAX_ROW_COUNT, Report, check_residuals, parse_covariates


class FittedModel(Protocol):
    """What `Model.check` requires of a fit."""

    @property
    def model(self) -> "Model | None": ...

    @property
    def usable_estimate(self) -> Mapping[str, Any]: ...

    @property
    def mean_jacobian(self) -> Array: ...

    @property
    def has_dispersion(self) -> bool: ...


class Model:
    """A distribution for each row of the data. Use it wherever you would use an NLL.

    Unlike those of a plain NLL, its intervals and tests allow for an estimated dispersion and for
    few groups: see `Fit.cutoff`.

    Parameters
    ----------
    distribution
        A function of named parameters that returns a SciPy distribution for the rows.
    data
        The response: one number for each row.
    groups
        A label for each row, such as its site. The function then also takes `effect`, which has
        each row's group's standard normal value, and the model averages over it. `effect` has
        extra leading axes, so use NumPy arrays in the function, and not pandas columns. For nested
        or crossed groups, use R's lme4 or glmmTMB, or PyMC.

    Examples
    --------
    >>> def haypiles(rate):
    ...     return stats.poisson(rate)
    >>> model = Model(haypiles, data=[2, 5, 3, 0, 4, 4])
    >>> pikas = fit(model, {"rate": 1}, {"rate": (0, None)})
    >>> model.simulate(pikas, size=1000, seed=1).shape
    (1000, 6)
    >>> model.check(pikas).misfits
    []
    """

    def __init__(
        self, distribution: Function, data: ArrayLike, groups: ArrayLike | None = None
    ) -> None:
        if not callable(distribution):
            raise ValueError("Pass a function that returns the distribution, not what it returns.")
        self.function = distribution
        self.data = _parse_data(data)
        self._row_labels = _get_row_labels(data)
        _check_row_order([self._row_labels, _get_row_labels(groups)])
        self.groups = None if groups is None else RandomIntercept(groups, len(self.data))
        arguments = dict(inspect.signature(distribution).parameters)
        if self.groups and not arguments.pop("effect", None):
            raise ValueError(
                "With groups, the function must also take `effect`, as in "
                "stats.poisson(np.exp(a + sd * effect))."
            )
        self.__signature__ = inspect.Signature(list(arguments.values()))

    def __call__(self, *positional_values: Any, **values: Any) -> Any:
        """Return the NLL, or one for each set of parameters in a batch."""
        values |= dict(zip(self.__signature__.parameters, positional_values, strict=False))
        if self.groups:
            log_likelihoods, _ = self._marginalize(self.groups, values)
        else:
            log_likelihoods = self.compute_log_densities(values)
        nll = -log_likelihoods.sum(axis=-1).squeeze()
        if nll.ndim == 0 and nll == -math.inf:  # an infinite density, as of a gamma at zero
            raise ValueError(self.explain_nonfinite_nll(values))
        return unwrap_scalar(nll)

    def build_distribution(
        self, values: Mapping[str, Any], effect: Any = 0.0
    ) -> DistributionAdapter:
        """Return the rows' distribution at these values, conditional on any group `effect`."""
        if self.groups:
            values = {**values, "effect": effect + np.zeros(len(self.data))}
        try:
            distribution = self.function(**values)
        except ValueError as error:
            if self.groups:
                error.add_note(
                    "With groups, `effect` has extra leading axes, which a pandas column cannot "
                    "follow. If the function uses one, give it .to_numpy()."
                )
            raise
        adapter = DistributionAdapter(distribution, "What a model's function returns")
        _check_row_order([self._row_labels, *map(_get_row_labels, adapter.parameters)])
        return adapter

    def simulate(self, source: Any, size: int = 1, *, seed: int | np.random.Generator) -> Array:
        """New data sets, one in each row of the result. Each has new effects for any groups.

        `source` is a fit, a dictionary of parameter values, or a posterior. From a posterior, each
        data set gets its own draw of the parameters.
        """
        rng = np.random.default_rng(seed)
        if hasattr(source, "draw"):
            draws = source.draw(size, rng)
            rows = zip(*draws.values(), strict=True)
            return np.concatenate(
                [self.simulate(dict(zip(draws, row, strict=True)), seed=rng) for row in rows]
            )
        effect = self.groups.draw_effects(size, rng) if self.groups else 0
        values = getattr(source, "usable_estimate", source)
        return self.build_distribution(values, effect).draw_samples((size, len(self.data)), rng)

    def check(self, fit: FittedModel, against: Any = None, seed: int = 0) -> Report:
        """Do the data look like those that the fitted model makes?

        It looks for a wrong curve, a wrong dispersion and too many zeros. `against` is a table or a
        dictionary of covariates, in the model or not. Along each it looks for a pattern, for a
        dispersion that changes, and for an effect that differs among the groups. A true model fails
        at most about one time in twenty. With few rows, many a false one passes. It takes up to
        200,000 rows.
        """
        if getattr(fit, "model", None) is not self:
            raise ValueError("Give check the result of ecolik.fit for this same model.")
        if len(self.data) > MAX_ROW_COUNT:
            raise ValueError(
                f"check takes at most {MAX_ROW_COUNT:,} rows, and the data have "
                f"{len(self.data):,}. Fit and check a random sample of the rows."
            )
        rng = np.random.default_rng(seed)
        distribution = self.build_distribution(fit.usable_estimate)
        fitted = np.broadcast_to(distribution.get_location(), self.data.shape)
        return check_residuals(
            self.data,
            lambda count: self.simulate(fit, count, seed=rng),
            ResidualDesign(fitted, fit.mean_jacobian, self.groups, parse_covariates(against)),
            distribution.is_discrete,
            fit.has_dispersion,
            rng,
        )

    def explain_nonfinite_nll(self, values: Mapping[str, Any]) -> str:
        """Name the first row whose log density is not finite at these values, and the cause."""
        distribution = self.build_distribution(values)
        log_densities = distribution.log_density(self.data).reshape(-1, len(self.data))[0]
        invalid_rows = np.flatnonzero(~np.isfinite(log_densities))
        if not len(invalid_rows):
            return "Each row is possible by itself, so look at the priors and the groups' SD."
        row = invalid_rows[0]
        y = self.data[row]
        location = f"Data row {row + 1}"
        if len(invalid_rows) > 1:
            location += f" (the first of {len(invalid_rows)})"
        if np.isnan(log_densities[row]):
            return (
                f"{location} has no distribution. Either one of its covariates is missing (nan), "
                f"or {format_parameters(values)} gives it an impossible mean or dispersion."
            )
        if distribution.is_discrete and y % 1:
            return f"{location} is {y:g}, but this distribution is for whole numbers."
        low, high = (np.resize(end, len(self.data))[row] for end in distribution.wrapped.support())
        if not low < y < high:
            return f"{location} is {y:g}, but its distribution lies between {low:g} and {high:g}."
        return f"{location} is {y:g}, which is impossible at {format_parameters(values)}."

    def check_quadrature(self, values: Mapping[str, Any]) -> None:
        """Require the integral over the groups' effects to converge at these values."""
        if not self.groups:
            return
        _, (error,) = self._marginalize(self.groups, values)
        if not error < QUADRATURE_TOL:
            raise FitError(
                f"The average over the groups' effects does not settle at "
                f"{format_parameters(values)}: its error is {error:.2g} (maximum "
                f"{QUADRATURE_TOL}). This happens when the groups' SD is huge, as when each group "
                "is all successes or all failures. Analyse one value for each group instead."
            )

    def freeze_rule(self, values: Mapping[str, Any], tolerance: float) -> FrozenRule:
        """Return a rule for the changes in each cluster's log-likelihood near one set of values."""
        if self.groups:
            return self.groups.freeze_rule(
                lambda _, effect: self.compute_log_densities(values, effect), tolerance
            )
        zeros = np.zeros((1, 1, len(self.data)))
        return FrozenRule(None, zeros, zeros + self.compute_log_densities(values), zeros + 1)

    def _marginalize(
        self, groups: RandomIntercept, values: Mapping[str, Any]
    ) -> tuple[Array, Array]:
        batch = {name: value for name, value in values.items() if np.ndim(value) > 1}

        def compute_log_densities(set_indices: Array, effect: Array) -> Array:
            selected = {name: value[set_indices] for name, value in batch.items()}
            return self.compute_log_densities({**values, **selected}, effect)

        return groups.marginalize(compute_log_densities, max(map(len, batch.values()), default=1))

    def compute_log_densities(self, values: Mapping[str, Any], effect: Any = 0.0) -> Array:
        """Return the (..., rows) log densities, conditional on any group `effect`."""
        distribution = self.build_distribution(values, effect)
        shape = distribution.get_shape()
        row_count = len(self.data)
        # A column vector would broadcast against the data. Only a batch of parameters may add one.
        is_batch = any(np.ndim(value) > 1 for value in values.values())
        has_column = not is_batch and math.prod(shape[-2:-1]) > 1
        if has_column or shape[-1:] not in [(), (1,), (row_count,)]:
            raise ValueError(
                f"The data have {row_count} rows, but the distribution has shape {shape}. Give "
                "each covariate as a flat array, with one value for each row."
            )
        return distribution.log_density(self.data)


def _get_row_labels(column: Any) -> Any:
    """Return the index of a pandas Series, or None for anything else."""
    return column.index if hasattr(column, "iloc") else None


def _check_row_order(indexes: list[Any]) -> None:
    """Reject pandas columns that hold the same rows in different orders.

    pandas aligns columns by label in arithmetic, but a distribution meets its data by position.
    """
    present = [index for index in indexes if index is not None]
    for first, second in itertools.pairwise(present):
        if len(first) == len(second) and not first.equals(second) and first.isin(second).all():
            row = np.argmax(first != second)
            raise ValueError(
                f"The model's pandas columns are in different orders: data row {row + 1} has index "
                f"{first[row]} in one, and {second[row]} in another. Take every column from the "
                "same table, after any sorting. If the rows do match by position, give each "
                "column as .to_numpy()."
            )


def _parse_data(data: ArrayLike) -> Array:
    cells = np.asarray(data)
    if cells.ndim != 1 or not cells.size:
        raise ValueError(
            f"The data must be one column of numbers, but have shape {cells.shape}. For successes "
            "out of n, give the successes here, and n to the distribution."
        )
    if cells.dtype.kind not in "iufb":
        cells = np.array([_parse_number(row, cell) for row, cell in enumerate(cells.tolist())])
    for row in np.flatnonzero(~np.isfinite(cells)):
        raise ValueError(
            f"Data row {row + 1} is missing or infinite ({cells[row]}). Fill it in, or drop that "
            "row from the data and from every covariate."
        )
    return cells.astype(float)


def _parse_number(row: int, cell: Any) -> float:
    try:
        return float(cell)
    except TypeError:  # None, or pandas' NA
        return math.nan
    except ValueError:
        raise ValueError(f"Data row {row + 1} is {cell!r}, which is not a number.") from None
