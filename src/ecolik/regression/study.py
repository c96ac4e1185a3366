"""Validation of a regression's settings, and selection and parsing of its complete rows."""

import collections
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from ecolik.core.formatting import format_decimal, join_with_and
from ecolik.core.typing import Array
from ecolik.core.validation import check_mapping, check_names
from ecolik.data.columns import NUMBER_PATTERN, check_no_totals, find_column_index
from ecolik.likelihood.sandwich import MIN_CLUSTER_COUNT
from ecolik.regression import parsing
from ecolik.regression.families import Support, get_family

CATEGORICAL = "categorical"
SHAPES = (CATEGORICAL, "linear", "log", "sqrt", "quadratic")
MAX_ROW_COUNT = 100_000  # the fit and its check then take about a minute
MAX_LISTED_LEVELS = 8  # in the printed description


class Study:
    """The complete rows of a table of text, parsed as the template's settings describe.

    Printing it shows what was read, and what was left out.

    Attributes
    ----------
    y
        The response, as numbers.
    covariates
        A table of the predictors.
    effort, trials
        A value for each row. They are all 1 if the study has none.
    clusters
        A label for each row, or None.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        response: str,
        family: str,
        predictors: Mapping[str, Any],
        interaction: Sequence[str] | None = None,
        effort: str | None = None,
        trials: str | None = None,
        cluster: str | None = None,
        *,
        success: Any = None,
        decimal: str | None = None,
        axis_labels: Mapping[str, str] | None = None,
    ) -> None:
        check_mapping(predictors, "predictors")
        self.response_name, self.cluster_name = response, cluster
        self.effort_name, self.trials_name = effort, trials
        self.family = get_family(family)
        self.shapes = {
            name: shape if isinstance(shape, str) else CATEGORICAL
            for name, shape in predictors.items()
        }
        self.interaction = tuple(interaction or ())
        self._axis_labels = dict(axis_labels or {})
        self._check_settings(decimal)

        text = _select_text(table, self._list_columns())
        self.total_row_count = len(text)
        self.exclusions: dict[str, int] = {}  # the number of rows left out for each reason
        self._missing_columns = [name for name in text if parsing.is_missing(text[name]).any()]
        text = self._exclude(text, text.apply(parsing.is_missing).any(axis=1), "a missing value")
        self._decimal = decimal or parsing.infer_decimal_mark(
            text[name] for name in text if self.shapes.get(name) != CATEGORICAL and name != cluster
        )
        if trials:
            text = self._exclude(text, self._parse_numbers(text[trials]) == 0, "no trials")

        self.trials = self._parse_trials(text)
        self.effort = self._parse_effort(text)
        self.y, self.success = self._parse_response(text[response], success)
        self.covariates = pd.DataFrame(
            {name: self._parse_predictor(text[name], predictors[name]) for name in predictors},
            index=range(len(text)),
        )
        self.clusters = self._parse_clusters(text[cluster]) if cluster else None

    @property
    def rates(self) -> Array:
        """The response for each trial, or each unit of effort."""
        return self.y / self.trials / self.effort

    def is_categorical(self, name: str) -> bool:
        return self.shapes[name] == CATEGORICAL

    def get_label(self, name: str) -> str:
        """Return the reader's label for a column, or else its name."""
        return self._axis_labels.get(name, name)

    def describe_rows(self) -> str:
        """Return text such as ``n = 333 of 344 rows, leaving out 11 with a missing value``."""
        text = f"n = {len(self.y):,}"
        if not self.exclusions:
            return text
        reasons = [f"{count:,} with {reason}" for reason, count in self.exclusions.items()]
        return f"{text} of {self.total_row_count:,} rows, leaving out {join_with_and(reasons)}"

    def __repr__(self) -> str:
        return "\n".join(self._describe())

    def _describe(self) -> Iterator[str]:
        yield f"Rows used: {self.describe_rows()}"
        if self._missing_columns:
            yield f"Values are missing in {join_with_and(self._missing_columns)}"
        if self.success:
            yield f"{self.response_name}: {self.success!r} is the success, in {self.y.sum():g} rows"
        else:
            yield f"{self.response_name}: {_describe_range(self.y)}"
        for name, values in [(self.effort_name, self.effort), (self.trials_name, self.trials)]:
            if name:
                yield f"{name}: {_describe_range(values)}"
        for name, column in self.covariates.items():
            describe = _describe_levels if self.is_categorical(name) else _describe_range
            yield f"{name}: {describe(column)}"
        if self.clusters is not None:
            yield from self._describe_clusters(self.clusters)

    def _describe_clusters(self, clusters: pd.Categorical) -> Iterator[str]:
        sizes = clusters.value_counts()
        size_range = " to ".join(map(str, sorted({sizes.min(), sizes.max()})))
        yield f"{self.cluster_name}: {len(sizes)} clusters, of {size_range} rows"
        for name, column in self.covariates.items():
            varying_count = int((column.groupby(clusters.codes).nunique() > 1).sum())
            if varying_count:
                yield f"  {name} varies within {varying_count} of the {len(sizes)} clusters"
            else:
                yield f"  {name} is constant within each cluster"

    def _list_columns(self) -> list[str]:
        optional = [self.effort_name, self.trials_name, self.cluster_name]
        return [self.response_name, *self.shapes, *filter(None, optional)]

    def _check_settings(self, decimal: str | None) -> None:
        check_names(self.shapes.values(), SHAPES, "the shapes of a predictor")
        check_names([decimal or "."], [".", ","], "the decimal marks")
        known_count = len(set(self.interaction) & set(self.shapes))
        if self.interaction and not known_count == len(self.interaction) == 2:
            raise ValueError(
                f"interaction must list two of the predictors, {list(self.shapes)}; "
                f"got {list(self.interaction)}."
            )
        family = self.family
        if self.trials_name and family.support is not Support.SUCCESSES:
            raise ValueError(f"trials is for the two binomial families, and not {family.name!r}.")
        if family.support is Support.SUCCESSES and family.has_dispersion and not self.trials_name:
            raise ValueError('The beta-binomial needs trials. For 0 or 1, use "binomial".')
        if self.effort_name and family.support is not Support.COUNT:
            raise ValueError(f"effort is for the families of counts, and not {family.name!r}.")
        if self.response_name in self._list_columns()[1:]:
            raise ValueError(f"The response, {self.response_name!r}, cannot have a second role.")
        if self.cluster_name in self.shapes:
            raise ValueError(f"{self.cluster_name!r} cannot be both a predictor and the cluster.")

    def _exclude(self, text: pd.DataFrame, is_excluded: Any, reason: str) -> pd.DataFrame:
        if is_excluded.all():
            raise ValueError(f"Every row has {reason}, in one of {list(text)}.")
        if is_excluded.any():
            self.exclusions[reason] = int(is_excluded.sum())
        return text[~is_excluded]

    def _parse_numbers(self, column: pd.Series) -> Array:
        return parsing.parse_numbers(column, self._decimal)

    def _parse_trials(self, text: pd.DataFrame) -> Array:
        if not self.trials_name:
            return np.ones(len(text), dtype=int)
        values = self._parse_numbers(text[self.trials_name])
        is_valid = (values > 0) & (values % 1 == 0)
        parsing.check_values(text[self.trials_name], is_valid, "trials must be a whole number")
        return values.astype(int)

    def _parse_effort(self, text: pd.DataFrame) -> Array:
        if not self.effort_name:
            return np.ones(len(text))
        values = self._parse_numbers(text[self.effort_name])
        parsing.check_values(text[self.effort_name], values > 0, "effort must be above 0")
        return values

    def _parse_response(self, column: pd.Series, success: Any) -> tuple[Array, str | None]:
        """Return the response and, if it has two labels, the one that is the success."""
        support = self.family.support
        is_binary = support is Support.SUCCESSES and not self.trials_name
        if is_binary and (success is not None or not column.str.match(NUMBER_PATTERN).any()):
            return parsing.parse_outcomes(column, success)
        values = self._parse_numbers(column)
        requirement = f"a {self.family.name} response must be {support.value}"
        parsing.check_values(column, support.contains(values, self.trials), requirement)
        if not np.ptp(values / self.trials) and (not self.family.is_discrete or not values.any()):
            raise ValueError(f"The response, {column.name!r}, is {values[0]:g} in every row.")
        return values, None

    def _parse_predictor(self, column: pd.Series, setting: Any) -> Any:
        if column.nunique() < 2:
            raise ValueError(f"{column.name!r} is {column.iloc[0]!r} in every row. Leave it out.")
        if self.is_categorical(column.name):
            return parsing.parse_labels(column, None if isinstance(setting, str) else setting)
        values = self._parse_numbers(column)
        if setting == "log":
            parsing.check_values(column, values > 0, '"log" needs values above 0')
        if setting == "sqrt":
            parsing.check_values(column, values >= 0, '"sqrt" needs values of 0 or more')
        return values

    def _parse_clusters(self, column: pd.Series) -> pd.Categorical:
        clusters = parsing.parse_labels(column)
        cluster_count = len(clusters.categories)
        if cluster_count < MIN_CLUSTER_COUNT:
            raise ValueError(
                f"Too few clusters: {column.name!r} has {cluster_count} (minimum "
                f"{MIN_CLUSTER_COUNT}). Make it a categorical predictor. The results then hold for "
                "these units alone, and the next largest independent unit is the cluster."
            )
        if cluster_count == len(column) and not self.family.is_discrete:
            raise ValueError(f"Each {column.name!r} has only one row, so set cluster = None.")
        return clusters


def _normalize_whitespace(cell: str) -> str:
    """Trim `cell`, and replace each run of whitespace, such as a no-break space, by one space."""
    return " ".join(cell.split())


def _select_text(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return these columns as normalised text, without the rows that are empty in every column."""
    indices = {name: find_column_index(table, name) for name in names}
    text = table.astype(object).fillna("").astype(str).map(_normalize_whitespace)
    text = text[(text != "").any(axis=1)]
    if text.empty:
        raise ValueError("The table has column names but no rows of data.")
    if len(text) > MAX_ROW_COUNT:
        raise ValueError(
            f"The table has {len(text):,} rows (maximum {MAX_ROW_COUNT:,}). Sum the rows that "
            "share a cluster and every predictor, or use R's glmmTMB."
        )
    check_no_totals(text)
    columns = {name: text.iloc[:, index].str.normalize("NFC") for name, index in indices.items()}
    return pd.DataFrame(columns)


def _describe_range(values: Any) -> str:
    return f"from {format_decimal(values.min())} to {format_decimal(values.max())}"


def _describe_levels(column: pd.Series) -> str:
    counts = collections.Counter(column)
    levels = [f"{level!r} ({counts[level]} rows)" for level in column.cat.categories]
    ending = ", and more" if len(levels) > MAX_LISTED_LEVELS else ""
    return f"{len(levels)} levels, {', '.join(levels[:MAX_LISTED_LEVELS])}{ending}"
