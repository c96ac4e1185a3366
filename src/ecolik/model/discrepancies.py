"""Discrepancy statistics on quantile residuals, each of which detects one kind of misfit."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse, stats

from ecolik.core.numerics import RANK_TOL, compute_orthonormal_basis
from ecolik.core.typing import Array
from ecolik.model.random_effects import RandomIntercept, factorize_labels

POLYNOMIAL_DEGREE = 3  # of the trend fitted to the residuals: it can have a peak or an inflection

MEAN_ADVICE = "Try a curve that bends, a transformed or missing covariate, or an interaction."
SHAPE_ADVICE = "Look for errors in the data, then try another distribution, such as a gamma."
VARIANCE_ADVICE = "Try another distribution, or a dispersion that changes with the mean."


class Misfit(NamedTuple):
    finding: str
    advice: str
    is_covered_by_robust: bool = False  # sandwich intervals remain valid
    distorts_shape: bool = False  # it would also fail the statistics in later tiers


OVERDISPERSION = Misfit(
    "overdispersion",
    "Look for a missing covariate or for groups. Then try a negative binomial in place of a "
    "Poisson, or a beta-binomial in place of a binomial.",
    is_covered_by_robust=True,
    distorts_shape=True,
)
UNDERDISPERSION = Misfit(
    "underdispersion",
    "Look for repeated rows or an upper limit. The intervals are probably too wide.",
    is_covered_by_robust=True,
)
EXCESS_ZEROS = Misfit(
    "too many zeros", "Try a wider distribution, or a zero-inflated model.", distorts_shape=True
)


class Residuals(NamedTuple):
    """Quantile residuals for a batch of data sets. The first two have shape (data sets, rows)."""

    standardized: Array  # with the fitted effects projected out, over the row errors' SD
    row_errors: Array  # the same, less any group means
    variance: Array  # of the row errors, before they were standardised
    zero_count: Array  # of the data


class DiscrepancyStatistic(NamedTuple):
    """A function with one value for each data set. With no `if_low`, its test is one-sided."""

    name: str
    compute: Callable[[Residuals], Array]
    if_high: Misfit
    if_low: Misfit | None = None


class ResidualDesign:
    """The fitted structure that residuals are tested against.

    `mean_jacobian` has shape (rows, parameters), and `covariates` has one column for each name.
    """

    def __init__(
        self,
        fitted: Array,
        mean_jacobian: Array,
        groups: RandomIntercept | None,
        covariates: Mapping[str, Any],
    ) -> None:
        self.fitted = fitted
        self._fitted_ranks = _compute_ranks(fitted)
        self._effect_basis = compute_orthonormal_basis(mean_jacobian)
        # With under two rows a group, subtracting group means would leave little to test.
        self._groups = groups if groups and len(groups.sizes) < len(fitted) / 2 else None
        self._covariates = {
            name: _encode_covariate(column, len(fitted), name)
            for name, column in covariates.items()
        }

    def standardize(self, quantile_residuals: Array, zero_count: Array) -> Residuals:
        """Make simulated residuals orthogonal to the effects, as fitting makes the observed."""
        basis = self._effect_basis
        projected = quantile_residuals - quantile_residuals @ basis @ basis.T
        errors = self._groups.subtract_group_means(projected) if self._groups else projected
        variance = np.vecdot(errors, errors) / errors.shape[1]
        sd = np.sqrt(variance)[:, None]
        return Residuals(projected / sd, errors / sd, variance, zero_count)

    def make_tiers(
        self, is_discrete: bool, has_dispersion: bool
    ) -> list[list[DiscrepancyStatistic]]:
        """Return the statistics in tiers. A misfit that distorts shape masks the later tiers."""
        basic = list(self._make_trend_statistics())
        if is_discrete or not has_dispersion:  # an estimated SD matches by construction
            basic.append(VARIANCE)
        if is_discrete:
            basic.append(ZERO_COUNT)
        heterogeneity = [*self._make_dispersion_statistics(), *self._make_group_statistics()]
        return [basic, heterogeneity, [SKEW, KURTOSIS]]

    def _make_trend_statistics(self) -> Iterator[DiscrepancyStatistic]:
        """Regress the residuals on each covariate, and take the mean square."""
        effects = self._effect_basis
        for name, covariate in {"the fitted mean": self._fitted_ranks, **self._covariates}.items():
            basis = compute_orthonormal_basis(_make_design(covariate, POLYNOMIAL_DEGREE))
            basis = compute_orthonormal_basis(basis - effects @ (effects.T @ basis))
            if 0 < basis.shape[1] < len(effects) - effects.shape[1]:  # or it would be constant
                yield DiscrepancyStatistic(
                    f"pattern along {name}",
                    _make_mean_square(lambda residuals: residuals.standardized, basis),
                    Misfit(f"a pattern along {name} that the model misses", MEAN_ADVICE),
                )

    def _make_dispersion_statistics(self) -> Iterator[DiscrepancyStatistic]:
        """Regress the absolute residuals on the fitted mean and each covariate (Levene 1960)."""
        ranks = self._fitted_ranks
        if np.ptp(ranks):
            finding = "a variance that grows with the mean {} than the model's"
            yield DiscrepancyStatistic(
                "trend in dispersion",
                lambda residuals: abs(residuals.row_errors) @ ranks / (ranks @ ranks),
                Misfit(finding.format("faster"), VARIANCE_ADVICE, is_covered_by_robust=True),
                Misfit(finding.format("more slowly"), VARIANCE_ADVICE, is_covered_by_robust=True),
            )
        for name, covariate in self._covariates.items():
            design = _make_design(covariate, degree=1)
            basis = compute_orthonormal_basis(design - design.mean(axis=0))
            repeats_trend = len(np.unique(covariate)) > 2 and (
                np.allclose(covariate, ranks) or np.allclose(covariate, -ranks)
            )
            if 0 < basis.shape[1] < len(ranks) / 2 and not repeats_trend:
                yield DiscrepancyStatistic(
                    f"dispersion along {name}",
                    _make_mean_square(lambda residuals: abs(residuals.row_errors), basis),
                    Misfit(
                        f"a dispersion that changes with {name}",
                        f'Let the dispersion depend on {name}, or use method="robust".',
                        is_covered_by_robust=True,
                        distorts_shape=True,
                    ),
                )

    def _make_group_statistics(self) -> Iterator[DiscrepancyStatistic]:
        """Take the mean square of each covariate's interaction with the groups."""
        if not (groups := self._groups):
            return
        for name, covariate in self._covariates.items():
            basis, df = _make_interaction_basis(groups, covariate)
            if 1 < df < len(covariate) - len(groups.sizes):  # or it would be constant
                yield DiscrepancyStatistic(
                    f"{name} by group",
                    _make_mean_square(lambda residuals: residuals.row_errors, basis),
                    Misfit(
                        f"an effect of {name} that differs among the groups",
                        'Profile intervals for that effect are too narrow: use method="robust".',
                        is_covered_by_robust=True,
                        distorts_shape=True,
                    ),
                )


VARIANCE = DiscrepancyStatistic(
    "variance", lambda residuals: residuals.variance, OVERDISPERSION, UNDERDISPERSION
)
ZERO_COUNT = DiscrepancyStatistic("zeros", lambda residuals: residuals.zero_count, EXCESS_ZEROS)
SKEW = DiscrepancyStatistic(
    "skew",
    lambda residuals: np.mean(residuals.row_errors**2 * residuals.row_errors, axis=1),
    Misfit("a longer upper tail than the model's", SHAPE_ADVICE),
    Misfit("a longer lower tail than the model's", SHAPE_ADVICE),
)
KURTOSIS = DiscrepancyStatistic(
    "kurtosis",
    lambda residuals: np.mean((residuals.row_errors**2) ** 2, axis=1),
    Misfit("too many extreme values", SHAPE_ADVICE, is_covered_by_robust=True),
)


def _make_mean_square(
    select: Callable[[Residuals], Array], basis: Any
) -> Callable[[Residuals], Array]:
    """Return the regression mean square of the selected residuals on an orthonormal basis."""
    return lambda residuals: np.mean((select(residuals) @ basis) ** 2, axis=1)


def _encode_covariate(column: Any, row_count: int, name: str) -> Array:
    """Return integer codes for labels, or floating-point ranks for numbers."""
    values = np.asarray(column)
    is_numeric = values.dtype.kind in "iuf" and getattr(column, "dtype", None) != "category"
    codes = factorize_labels(column, row_count, name)
    return _compute_ranks(values) if is_numeric else codes


def _make_design(covariate: Array, degree: int) -> Array:
    """Return indicator columns for codes, or polynomial columns for ranks."""
    if covariate.dtype.kind == "i":
        return (covariate[:, None] == np.arange(covariate.max() + 1)).astype(float)
    return np.vander(covariate, degree + 1)


def _make_interaction_basis(groups: RandomIntercept, covariate: Array) -> tuple[Any, int]:
    """Return sparse orthonormal columns for a group-by-covariate interaction, and its df.

    They hold a slope for each group or, for codes, an indicator for each cell.
    """
    if covariate.dtype.kind == "i":
        _, columns = np.unique(covariate * len(groups.sizes) + groups.codes, return_inverse=True)
        entries = np.ones(len(covariate))
        df = columns.max() + 1 - len(groups.sizes)
    else:
        columns = groups.codes
        entries = groups.subtract_group_means(covariate)
        df = np.sum(np.sqrt(groups.sum_by_group(entries**2)) > RANK_TOL)
    norms = np.sqrt(np.bincount(columns, entries**2)).clip(min=RANK_TOL)
    rows = np.arange(len(covariate))
    return sparse.csr_array((entries / norms[columns], (rows, columns))), int(df)


def _compute_ranks(values: Array) -> Array:
    """Return ranks scaled to (-1/2, 1/2), which limits the leverage of an outlier."""
    return (stats.rankdata(values) - 0.5) / len(values) - 0.5
