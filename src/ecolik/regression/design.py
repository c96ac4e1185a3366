"""The design matrix of a study, its reference grids, and starting values for the fit."""

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any

import formulaic
import numpy as np
import pandas as pd

from ecolik.core.typing import Array
from ecolik.regression.families import IDENTITY
from ecolik.regression.study import Study

MAX_COEFFICIENT_COUNT = 100  # a finite-difference Hessian then takes 10,000 evaluations
INITIAL_ZERO_PROBABILITY = 0.2

# formulaic's factors for each shape. `x` is always a generated name, and never a reader's.
FACTORS = {
    "categorical": ["C({x}, contr.treatment(base={baseline}))"],
    "linear": ["scale({x})"],
    "log": ["scale(np.log({x}))"],
    "sqrt": ["scale(np.sqrt({x}))"],
    "quadratic": ["scale({x})", "I(scale({x}) ** 2)"],
}

Term = tuple[str, ...]  # the predictors in a main effect or an interaction


class Design:
    """A study's predictors as a matrix, with a row for each observation.

    Attributes
    ----------
    matrix
        It has a column for each coefficient. Numeric predictors are centred and scaled.
    start, bounds
        For `ecolik.fit`. They hold the coefficients `b` and, as the study requires, `dispersion`,
        `zero_probability` and the clusters' `sd`.
    """

    def __init__(self, study: Study) -> None:
        self.study = study
        self.terms: list[Term] = [(name,) for name in study.shapes]
        if study.interaction:
            self.terms.append(study.interaction)
        self._check_size()
        self._check_cells()

        self._variables = {name: f"x{index}" for index, name in enumerate(study.shapes)}
        factors = {name: self._make_factors(name) for name in study.shapes}
        formula_terms: dict[str, Term] = {"1": ()}
        for term in self.terms:
            for product in itertools.product(*map(factors.__getitem__, term)):
                formula_terms[":".join(product)] = term
        formula = formulaic.Formula(list(formula_terms), _ordering="none")
        model_matrix = formula.get_model_matrix(self._encode(study.covariates), output="numpy")
        self._spec = model_matrix.model_spec
        self.matrix = np.array(model_matrix, dtype=float)
        self.column_terms = [
            term
            for term, columns in zip(
                formula_terms.values(), self._spec.term_indices.values(), strict=True
            )
            for _ in columns
        ]
        self._check_rank()
        self.start, self.bounds = self._make_start()

    def make_rows(self, settings: Sequence[Mapping[str, Any]]) -> Array:
        """Return a row of the matrix for each setting of some predictors, averaged over the rest.

        Every setting names the same predictors, and both or neither of an interaction's.
        """
        covariates = self.study.covariates
        grid = covariates.iloc[[0] * len(settings)].reset_index(drop=True)
        for name in settings[0]:
            grid[name] = pd.Series([row[name] for row in settings], dtype=covariates[name].dtype)
        rows = np.array(self._spec.get_model_matrix(self._encode(grid)), dtype=float)
        return np.where(self.find_other_columns(settings[0]), self.matrix.mean(axis=0), rows)

    def find_other_columns(self, names: Any) -> Array:
        """Return a mask of the columns that involve none of these predictors."""
        return np.array([set(term).isdisjoint(names) for term in self.column_terms])

    def get_partner(self, name: str) -> str | None:
        """Return the predictor with which this one interacts, if any."""
        interaction = self.study.interaction
        return interaction[1 - interaction.index(name)] if name in interaction else None

    def get_reference_values(self, name: str) -> list[Any]:
        """Return the levels or, for a number, a low, a middle and a high value.

        If it interacts with a categorical predictor, they are in the range that every level covers.
        """
        covariates = self.study.covariates
        column = covariates[name]
        if self.study.is_categorical(name):
            return list(column.cat.categories)
        low, high = column.min(), column.max()
        partner = self.get_partner(name)
        if partner and self.study.is_categorical(partner):
            by_level = column.groupby(covariates[partner], observed=True)
            low, high = sorted([by_level.min().max(), by_level.max().min()])
        return list(dict.fromkeys([low, np.clip(column.median(), low, high), high]))

    def _encode(self, covariates: pd.DataFrame) -> pd.DataFrame:
        """Replace the reader's names by generated ones, and labels by their codes."""
        columns = {
            self._variables[name]: column.cat.codes if self.study.is_categorical(name) else column
            for name, column in covariates.items()
        }
        return pd.DataFrame(columns, index=covariates.index)

    def _make_factors(self, name: str) -> list[str]:
        baseline = self._choose_baseline(name) if self.study.is_categorical(name) else None
        templates = FACTORS[self.study.shapes[name]]
        return [text.format(x=self._variables[name], baseline=baseline) for text in templates]

    def _choose_baseline(self, name: str) -> int:
        """Return the code of the level whose response varies most, in its least variable cell.

        If the baseline were all zeros, every coefficient would diverge, and not only its own.
        """
        study = self.study
        partner = self.get_partner(name)
        names = [name, partner] if partner and study.is_categorical(partner) else [name]
        cells = pd.Series(study.rates).groupby([study.covariates[x].cat.codes for x in names])
        return int((cells.max() - cells.min()).groupby(level=0).min().argmax())

    def _count_columns(self, name: str) -> int:
        if self.study.is_categorical(name):
            return len(self.study.covariates[name].cat.categories) - 1
        return len(FACTORS[self.study.shapes[name]])

    def _check_size(self) -> None:
        counts = {term: math.prod(map(self._count_columns, term)) for term in self.terms}
        total = 1 + sum(counts.values())
        if total > MAX_COEFFICIENT_COUNT:
            largest = max(counts, key=counts.__getitem__)
            raise ValueError(
                f"The model has {total} coefficients (maximum {MAX_COEFFICIENT_COUNT}), of which "
                f"{' × '.join(largest)} takes {counts[largest]}. If that column identifies sites "
                'or animals, make it the cluster. If it holds numbers, make it "linear".'
            )

    def _check_cells(self) -> None:
        """Require every combination of levels in an interaction of two categorical predictors."""
        study = self.study
        if not (study.interaction and all(map(study.is_categorical, study.interaction))):
            return
        first, second = study.interaction
        counts = study.covariates.groupby([first, second], observed=False).size()
        for first_level, second_level in counts.index[counts == 0]:
            raise ValueError(
                f"No row has {first} {first_level!r} with {second} {second_level!r}, so their "
                "interaction cannot be estimated. Set interaction = None, leave one of those "
                "levels out, or make one column that labels each combination."
            )

    def _check_rank(self) -> None:
        if np.linalg.matrix_rank(self.matrix) == self.matrix.shape[1]:
            return
        for index, term in enumerate(self.column_terms):
            if np.linalg.matrix_rank(self.matrix[:, : index + 1]) <= index:
                raise ValueError(
                    f"The effect of {' × '.join(term)} cannot be told apart from those before it. "
                    "Either it repeats another predictor or is nested in one, or it has too few "
                    "distinct values for its shape. If it identifies sites, make it the cluster."
                )

    def _make_start(self) -> tuple[dict[str, Any], dict[str, Any]]:
        study, family = self.study, self.study.family
        coefficients = np.zeros(self.matrix.shape[1])
        # The shrinkage keeps the logit finite if every trial is a success.
        mean = study.y.sum() / (np.sum(study.trials * study.effort) + family.is_discrete / 2)
        coefficients[0] = family.link.apply(mean)
        scale = study.y.std() if family.link is IDENTITY else 1.0

        start: dict[str, Any] = {}
        if family.has_dispersion:
            start["dispersion"] = scale
        if study.clusters is not None:
            start["sd"] = scale
        bounds: dict[str, Any] = dict.fromkeys(start, (0, None))
        if family.is_zero_inflated:
            start["zero_probability"] = INITIAL_ZERO_PROBABILITY
            bounds["zero_probability"] = (0, 1)
        return {"b": coefficients} | start, bounds
