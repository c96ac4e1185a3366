"""Model comparison by Akaike's information criterion and by likelihood ratio tests."""

import itertools
import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from ecolik.core.numerics import RELATIVE_PERTURBATION
from ecolik.core.tables import FormattedTable, TabularResult
from ecolik.core.validation import check_mapping
from ecolik.likelihood.degrees_of_freedom import CHI_SQUARED, ReferenceDistribution, Stratum
from ecolik.likelihood.result import Fit
from ecolik.model.distributions import DistributionAdapter
from ecolik.model.parameters import make_labels
from ecolik.model.zero_inflated import ZeroInflated
from ecolik.optimize.tolerances import NLL_COARSE_TOL, NLL_EQUALITY_TOL


@dataclass(frozen=True, repr=False)
class Comparison(TabularResult):
    """The result of `compare`. It shows as a table, with the best model first.

    There, `k` counts the free parameters, and `dAIC` is the `difference`.

    Attributes
    ----------
    aic
        Each model's AIC, or its AICc, by name.
    difference
        How far each is above the lowest.
    weight
        Akaike weights: exp(-difference / 2), scaled to add up to 1.
    """

    fits: Mapping[str, Fit]
    criterion: str
    aic: Mapping[str, float]
    difference: Mapping[str, float]
    weight: Mapping[str, float]

    def table(self) -> dict[str, list[Any]]:
        return {
            "model": list(self.aic),
            "parameters": [len(self.fits[name].covariance) for name in self.aic],
            "NLL": [self.fits[name].nll for name in self.aic],
            self.criterion: list(self.aic.values()),
            "difference": list(self.difference.values()),
            "weight": list(self.weight.values()),
        }

    def _format_table(self) -> FormattedTable:
        formats = ["", "d", ".2f", ".1f", ".1f", ".3f"]
        header = ["model", "k", "NLL", self.criterion, f"d{self.criterion}", "weight"]
        rows = [list(map(format, row, formats)) for row in self._get_rows()]
        return FormattedTable(header, rows, [])


def compare(fits: Mapping[str, Fit], n: float | None = None) -> Comparison:
    """Rank models by AIC or, given the number of observations `n`, by AICc.

    AICc was derived for a continuous response with an estimated dispersion. So that is the default
    for such fits of a `Model`, which know their `n`; for AIC give ``n=np.inf``. Models are refused
    if their data differ, or if one is discrete and another continuous.

    With plain NLLs it is up to you: they must describe the same rows of the same response, and keep
    their constants, as SciPy's ``logpmf`` and ``logpdf`` do.

    Examples
    --------
    >>> def nll(rate):
    ...     return -stats.poisson.logpmf([2, 5, 3, 0, 4, 4], rate).sum()
    >>> two = fit(nll, {}, fixed={"rate": 2})
    >>> compare({"free": fit(nll, {"rate": 1}), "two": two})
    model  k  NLL    AIC   dAIC  weight
    free   1  11.85  25.7  0.0   0.574
    two    0  13.15  26.3  0.6   0.426
    """
    check_mapping(fits, "fits")
    if not fits or not all(isinstance(fit, Fit) for fit in fits.values()):
        raise ValueError("Give a name and the result of ecolik.fit for each model.")
    _check_same_data(fits.values())
    if n is None:
        n = max(map(_get_aicc_sample_size, fits.values()))
    scores = {}
    for name, fit in fits.items():
        k = len(fit.covariance)
        if not n > k + 1:
            raise ValueError(f"AICc for {name!r}, with {k} parameters, needs n above {k + 1}.")
        scores[name] = fit.aic + 2 * k * (k + 1) / (n - k - 1)

    aic = dict(sorted(scores.items(), key=lambda item: item[1]))
    difference = {name: score - min(aic.values()) for name, score in aic.items()}
    weights = special.softmax([-delta / 2 for delta in difference.values()]).tolist()
    criterion = "AIC" if n == math.inf else "AICc"
    return Comparison(dict(fits), criterion, aic, difference, dict(zip(aic, weights, strict=True)))


def _get_aicc_sample_size(fit: Fit) -> float:
    """Return the row count if AICc applies (Hurvich and Tsai 1989), and otherwise inf."""
    if fit.model and fit.has_dispersion and not _get_distribution(fit).is_discrete:
        return len(fit.model.data)
    return math.inf


@dataclass(frozen=True, repr=False)
class LikelihoodRatioTest(TabularResult):
    """The result of `likelihood_ratio_test`. It shows as a table.

    Attributes
    ----------
    deviance
        Twice the difference in NLL.
    df
        How many more free parameters the fuller model has.
    p_value
        The chance of so large a deviance, if the simpler model is true.
    """

    deviance: float
    df: int
    p_value: float
    reference: ReferenceDistribution = CHI_SQUARED
    _is_on_bound: bool = False

    def table(self) -> dict[str, list[Any]]:
        return {"deviance": [self.deviance], "df": [self.df], "P": [self.p_value]}

    def _format_table(self) -> FormattedTable:
        row = [f"{self.deviance:.2f}", f"{self.df}", f"{self.p_value:#.2g}"]
        notes = [f"The test is {self.reference}."] if self.reference.stratum else []
        if self._is_on_bound:
            notes.append("The simpler model is on a bound, so P is from a chi-squared mixture.")
        return FormattedTable(list(self.table()), [row], notes)


def likelihood_ratio_test(simpler: Fit, fuller: Fit) -> LikelihoodRatioTest:
    """Test a model against a fuller one, of which it is a special case.

    It uses the fuller fit's cutoff, and so agrees with that fit's intervals. For a normal
    regression written as a `Model`, that makes it the F test.

    If the special case puts a parameter on a bound, such as a group SD of zero, P comes from an
    equal mixture of chi-squared with `df` and with `df` - 1 (Self and Liang 1987). That case is
    recognised from `fixed=`, and when the simpler `Model` lacks the other's groups, extra zeros or
    overdispersion. With few groups, or several such parameters, P is still rather too large.

    Examples
    --------
    >>> def nll(rate):
    ...     return -stats.poisson.logpmf([2, 5, 3, 0, 4, 4], rate).sum()
    >>> simpler = fit(nll, {}, fixed={"rate": 1.5})
    >>> likelihood_ratio_test(simpler, fit(nll, {"rate": 1}))
    deviance  df  P
    6.95      1   0.0084
    """
    _check_same_data([simpler, fuller])
    df = len(fuller.covariance) - len(simpler.covariance)
    nll_reduction = simpler.nll - fuller.nll
    if df < 1:
        raise ValueError(
            "The first model must be the simpler, with fewer free parameters than the second; got "
            f"{len(simpler.covariance)} and {len(fuller.covariance)}. "
            "For models of the same size, use ecolik.compare."
        )
    if nll_reduction < -NLL_EQUALITY_TOL:
        raise ValueError(
            f"The simpler model fits better, by {-nll_reduction:.3g} NLL units, which a special "
            "case of the fuller one cannot do. Either they are not nested (use ecolik.compare), or "
            "their data differ, or the fuller fit missed its minimum: start it from the simpler "
            "one's."
        )
    deviance = 2 * max(nll_reduction, 0)
    reference = fuller.error_strata.select_test_reference(simpler.error_strata, deviance, df)
    if not _is_on_bound(simpler, fuller):
        return LikelihoodRatioTest(deviance, df, reference.compute_p_value(deviance, df), reference)

    if _count_effects(simpler) == _count_effects(fuller):  # the F reference is for effects
        reference = CHI_SQUARED
    # With zero degrees of freedom, the deviance is always zero.
    lower_p_value = reference.compute_p_value(deviance, df - 1) if df > 1 else 0
    p_value = (reference.compute_p_value(deviance, df) + lower_p_value) / 2
    is_tied = nll_reduction < NLL_COARSE_TOL
    return LikelihoodRatioTest(deviance, df, 1.0 if is_tied else p_value, reference, True)


def _is_on_bound(simpler: Fit, fuller: Fit) -> bool:
    """Return True if the simpler model is the fuller one with a parameter on its bound."""
    fixed_values = _get_fixed_values(simpler)
    bounds = zip(fuller.transform.low, fuller.transform.high, strict=True)
    for label, pair in zip(fuller.layout.labels, bounds, strict=True):
        if fixed_values.get(label) in pair:
            return True
    if not (simpler.model and fuller.model) or fixed_values.keys() & fuller.layout.labels:
        return False
    return _list_variance_components(simpler) < _list_variance_components(fuller)


def _get_fixed_values(fit: Fit) -> dict[str, Any]:
    """Return the value of each fixed numeric element, by label."""
    values = dict(fit.estimate.by_label)
    for name, value in fit.estimate.items():
        if name not in fit.layout.indices and np.asarray(value).dtype.kind in "iuf":
            values |= zip(make_labels(name, value), np.ravel(value), strict=True)
    return {label: value for label, value in values.items() if label not in fit.layout.labels}


def _list_variance_components(fit: Fit) -> set[str]:
    """Return the sources of extra variance in a `Model`, each of which vanishes at a bound."""
    distribution = _get_distribution(fit)
    strata = {reference.stratum for reference in fit.error_strata.dispersions.values()}
    is_present = {
        "groups": fit.error_strata.within is not None,
        "zeros": isinstance(distribution.wrapped, ZeroInflated),
        "overdispersion": distribution.is_discrete and bool(strata - {Stratum.BETWEEN_GROUPS}),
    }
    return set(itertools.compress(is_present, is_present.values()))


def _count_effects(fit: Fit) -> int:
    jacobian = fit.error_strata.jacobian
    return jacobian.rank if jacobian else len(fit.covariance)


def _get_distribution(fit: Fit) -> DistributionAdapter:
    assert fit.error_strata.jacobian, "only the fit of a Model has a distribution"
    return fit.error_strata.jacobian.distribution


def _check_same_data(fits: Collection[Fit]) -> None:
    """Require every `Model` among the fits to have the same responses, in any order."""
    if len({_get_distribution(fit).is_discrete for fit in fits if fit.model}) > 1:
        raise ValueError(
            "One of these models is discrete and another is continuous. A probability cannot be "
            "compared with a density, which depends on the units. For counts, use only discrete "
            "distributions, such as the Poisson and the negative binomial."
        )
    data = [np.sort(fit.model.data) for fit in fits if fit.model]
    for first, second in itertools.pairwise(data):
        if len(first) != len(second):
            raise ValueError(
                f"These models have different data: {len(first)} rows and {len(second)}. If a row "
                "is left out of one, leave it out of all."
            )
        if not np.allclose(first, second, rtol=RELATIVE_PERTURBATION, atol=0):
            raise ValueError(
                "These models have different data, so their likelihoods cannot be compared. Give "
                "each the same response: for log(y) with normal errors, use y with stats.lognorm."
            )
