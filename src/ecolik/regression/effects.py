"""The effects that a paper reports: contrasts with their tests, term tests and fitted means."""

import dataclasses
import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ecolik.core.formatting import format_decimal
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_names
from ecolik.likelihood.result import Fit
from ecolik.likelihood.sandwich import TooFewClustersError
from ecolik.model.parameters import bind_parameters
from ecolik.regression.design import Design, Term
from ecolik.regression.families import Support
from ecolik.regression.inference import (
    PROFILE,
    ROBUST,
    ContrastTest,
    compute_interval,
    make_linear_function,
    run_contrast_test,
)
from ecolik.regression.study import Study

# A coefficient at its limit is moved this far from the fit's last value. That overflows exp, as the
# limit would, and yet two such coefficients do not give inf - inf.
LIMIT_OFFSET = 1000


def choose_method(study: Study) -> str:
    """Choose "robust" or "profile" intervals by the design, and never by the outcome.

    Robust intervals go with a cluster, and with measurements in a categorical predictor's levels,
    whose variances often differ.
    """
    is_measurement = study.family.support in (Support.REAL, Support.POSITIVE)
    has_levels = any(map(study.is_categorical, study.shapes))
    return ROBUST if study.clusters is not None or (is_measurement and has_levels) else PROFILE


class Comparison(NamedTuple):
    """A change in one predictor, from `baseline` to `value`."""

    baseline: Any
    value: Any
    description: str
    subject: str = ""  # names the predictor, if the description does not


@dataclasses.dataclass(frozen=True)
class Effect:
    """One row of the table of estimates. `function` computes it from the parameters."""

    measure: str
    function: Function
    estimate: float
    low: float
    high: float
    method: str
    predictor: str | None = None
    comparison: Comparison | None = None
    condition: str = ""  # the value of the other predictor in an interaction
    test: ContrastTest | None = None

    @property
    def description(self) -> str:
        parts = [self.measure]
        if self.comparison:
            parts += [self.comparison.subject, "for", self.comparison.description]
        return " ".join(filter(None, [*parts, self.condition]))


class Analysis:
    """The effects and tests from a `fit` of a `design`, by "robust" or "profile" `method`.

    Attributes
    ----------
    effects
        Every pair of levels, and every slope. Those of a predictor in an interaction are given at
        each value of the other.
    """

    def __init__(self, design: Design, fit: Fit, method: str) -> None:
        check_names([method], [ROBUST, PROFILE], "the methods")
        self.design = design
        self.study = design.study
        self.fit = fit
        self.method = method
        self.effects = [x for name in self.study.shapes for x in self._estimate_effects(name)]
        if not self.effects:
            self.effects = self.estimate_means([{}])

    def test_term(self, term: Term) -> ContrastTest | None:
        """Test all of a term's coefficients. Return None if there are too few clusters for that."""
        is_in_term = [column_term == term for column_term in self.design.column_terms]
        try:
            return self._test_contrasts(np.eye(len(is_in_term))[is_in_term])
        except TooFewClustersError:
            return None

    def estimate_means(self, settings: Sequence[Mapping[str, Any]]) -> list[Effect]:
        """Return the fitted mean at each setting, with the other predictors averaged."""
        invert = self.study.family.link.invert
        return [
            self._estimate(self._get_mean_name(), self._make_mean_function(row), invert)
            for row in self.design.make_rows(settings)
        ]

    def tabulate_effects(self) -> pd.DataFrame:
        """The effects as a table. Holm's adjustment is over all of one predictor's comparisons."""
        table = pd.DataFrame(
            {
                "quantity": [effect.description for effect in self.effects],
                **_tabulate_intervals(self.effects),
                "p": [effect.test.p_value if effect.test else math.nan for effect in self.effects],
            }
        )
        predictors = [str(effect.predictor) for effect in self.effects]
        table["p_holm"] = table["p"].groupby(np.array(predictors)).transform(adjust_holm)
        table["df"] = [x.test.denominator_df if x.test else math.nan for x in self.effects]
        table["df"] = table["df"].replace(math.inf, math.nan)
        table["method"] = [self._name_method(effect.method) for effect in self.effects]
        return table

    def tabulate_means(self) -> pd.DataFrame:
        """The fitted means at each predictor's levels, or at its low, middle and high values."""
        names = list(self.study.shapes)
        terms = [(name,) for name in names if name not in self.study.interaction]
        descriptions: list[str] = []
        means = []
        for term in [*terms, *filter(None, [self.study.interaction])] or [()]:
            values = itertools.product(*map(self.design.get_reference_values, term))
            settings = [dict(zip(term, row, strict=True)) for row in values]
            descriptions += map(self._describe_condition, settings)
            means += self.estimate_means(settings)
        return pd.DataFrame(
            {
                "quantity": [f"{self._get_mean_name()} {text}".strip() for text in descriptions],
                **_tabulate_intervals(means),
                "method": [self._name_method(mean.method) for mean in means],
            }
        )

    def _estimate_effects(self, name: str) -> Iterator[Effect]:
        family = self.study.family
        partner = self.design.get_partner(name)
        conditions: list[dict[str, Any]] = [{}]
        if partner:
            conditions = [{partner: value} for value in self.design.get_reference_values(partner)]
        comparisons = self._list_comparisons(name)
        values = list(dict.fromkeys(x for comparison in comparisons for x in comparison[:2]))
        for condition in conditions:
            labels: dict[str, Any] = {
                "predictor": name,
                "condition": self._describe_condition(condition),
            }
            if self.study.shapes[name] == "quadratic":
                for vertex in self._estimate_vertex(name, condition):
                    yield dataclasses.replace(vertex, **labels)
            matrix = self.design.make_rows([condition | {name: value} for value in values])
            rows = dict(zip(values, matrix, strict=True))
            for comparison in comparisons:
                contrast = rows[comparison.value] - rows[comparison.baseline]
                function = make_linear_function(contrast)
                effect = self._estimate(family.measure, function, family.transform_contrast)
                test = self._test_contrasts(contrast[None])
                yield dataclasses.replace(effect, comparison=comparison, test=test, **labels)

    def _list_comparisons(self, name: str) -> list[Comparison]:
        label = self.study.get_label(name)
        shape = self.study.shapes[name]
        column = self.study.covariates[name]
        if shape == "log":
            return [Comparison(column.min(), 2 * column.min(), f"each doubling of {label}")]
        if shape == "linear":
            step = 10 ** np.floor(np.log10(column.max() - column.min()))
            description = f"each increase of {format_decimal(step)} in {label}"
            return [Comparison(column.min(), column.min() + step, description)]
        subject = f"between {'levels' if self.study.is_categorical(name) else 'values'} of {label}"
        pairs = itertools.combinations(self.design.get_reference_values(name), 2)
        return [
            Comparison(old, new, f"{format_level(new)} relative to {format_level(old)}", subject)
            for old, new in pairs
        ]

    def _estimate_vertex(self, name: str, condition: dict[str, Any]) -> Iterator[Effect]:
        """Yield a parabola's turning point, if its whole interval is within the data."""
        column = self.study.covariates[name]
        center, half_range = (column.max() + column.min()) / 2, (column.max() - column.min()) / 2
        settings = [condition | {name: center + offset * half_range} for offset in (-1, 0, 1)]
        left, middle, right = self.design.make_rows(settings)
        slope = make_linear_function((right - left) / 2)
        curvature = make_linear_function(right + left - 2 * middle)
        (low, high), _ = compute_interval(self.fit, curvature, self.method)
        if low * high > 0:
            measure = f"{'peak' if high < 0 else 'trough'} along {self.study.get_label(name)}"
            vertex = self._estimate(
                measure, lambda b: center - half_range * slope(b) / curvature(b), np.asarray
            )
            if column.min() < vertex.low and vertex.high < column.max():
                yield vertex

    @np.errstate(all="ignore")
    def _estimate(self, measure: str, function: Function, transform: Function) -> Effect:
        """Compute an interval for `function`, and apply an increasing `transform` to it."""
        interval, method = compute_interval(self.fit, function, self.method)
        usable = self.fit.usable_estimate
        b = self.fit.estimate["b"].clip(usable["b"] - LIMIT_OFFSET, usable["b"] + LIMIT_OFFSET)
        evaluate = bind_parameters(function, usable)
        estimate = math.nan if np.isinf(interval).all() else evaluate({**usable, "b": b})
        estimate, low, high = transform(np.array([estimate, *interval])).tolist()
        return Effect(measure, lambda **x: transform(evaluate(x)), estimate, low, high, method)

    def _make_mean_function(self, row: Array) -> Function:
        """Return the mean on the link scale, including any extra zeros."""
        linear = make_linear_function(row)
        if not self.fit.estimate.get("zero_probability"):
            return linear
        return lambda b, zero_probability: linear(b) + np.log1p(-zero_probability)

    def _test_contrasts(self, contrasts: Array) -> ContrastTest:
        return run_contrast_test(
            self.fit, contrasts, self.method, self.design.start, self.design.bounds
        )

    def _get_mean_name(self) -> str:
        family = self.study.family
        if family.support is Support.SUCCESSES:
            return "probability"
        return "geometric mean" if family.name == "lognormal" else "mean"

    def _describe_condition(self, values: Mapping[str, Any]) -> str:
        clauses = [f"{self.study.get_label(x)} was {format_level(values[x])}" for x in values]
        return f"where {' and '.join(clauses)}" if clauses else ""

    def _name_method(self, method: str) -> str:
        if method == PROFILE:
            return "profile likelihood"
        return "robust (HC2)" if self.study.clusters is None else "cluster-robust (CR2)"


def format_level(value: Any) -> str:
    """Quote a label, so that it reads as one in a sentence. Round a number."""
    return f"“{value}”" if isinstance(value, str) else format_decimal(value)


def adjust_holm(p_values: Any) -> Array:
    """Return Holm's (1979) step-down adjusted P values. NaN entries stay NaN, and do not count."""
    values = np.asarray(p_values)
    order = np.argsort(values)  # NaN sorts last
    multipliers = np.sum(~np.isnan(values)) - np.arange(len(values))
    adjusted = np.empty(len(values))
    adjusted[order] = np.maximum.accumulate(values[order] * multipliers).clip(max=1)
    return adjusted


def _tabulate_intervals(effects: Sequence[Effect]) -> dict[str, list[float]]:
    return {x: [getattr(effect, x) for effect in effects] for x in ("estimate", "low", "high")}
