"""The response families: their link functions, parameters and valid values."""

import enum
from typing import NamedTuple

import numpy as np
from scipy import special

from ecolik.core.typing import Array, BatchFunction
from ecolik.core.validation import check_names


class Link(NamedTuple):
    name: str
    apply: BatchFunction
    invert: BatchFunction


IDENTITY = Link("identity", np.asarray, np.asarray)
LOG = Link("log", np.log, np.exp)
LOGIT = Link("logit", special.logit, special.expit)


class Support(enum.Enum):
    """The values that a response can take. Each member's value is its display text."""

    REAL = "any number"
    POSITIVE = "above 0"
    PROPORTION = "between 0 and 1, and never either (divide percentages by 100)"
    COUNT = "a whole number, 0 or more"
    SUCCESSES = "a whole number from 0 to the number of trials (1, if `trials` is None)"

    def contains(self, values: Array, trials: Array) -> Array:
        is_count = (values >= 0) & (values % 1 == 0)
        return {
            Support.REAL: np.isfinite(values),
            Support.POSITIVE: values > 0,
            Support.PROPORTION: (values > 0) & (values < 1),
            Support.COUNT: is_count,
            Support.SUCCESSES: is_count & (values <= trials),
        }[self]


class Family(NamedTuple):
    name: str
    link: Link
    support: Support
    measure: str  # what a contrast is, once it has been transformed back
    has_dispersion: bool = False
    is_zero_inflated: bool = False

    @property
    def is_discrete(self) -> bool:
        return self.support in (Support.COUNT, Support.SUCCESSES)

    @property
    def is_gaussian(self) -> bool:
        """Whether the response is normal on the link scale."""
        return self.name in ("normal", "lognormal")

    def transform_contrast(self, contrast: Array) -> Array:
        """Convert a difference on the link scale to the family's `measure`."""
        return np.asarray(contrast) if self.link is IDENTITY else np.exp(contrast)


RATIO = "ratio of means"
FAMILIES = [
    Family("normal", IDENTITY, Support.REAL, "difference in means", has_dispersion=True),
    Family("gamma", LOG, Support.POSITIVE, RATIO, has_dispersion=True),
    Family("lognormal", LOG, Support.POSITIVE, "ratio of geometric means", has_dispersion=True),
    Family("beta", LOGIT, Support.PROPORTION, "odds ratio", has_dispersion=True),
    Family("Poisson", LOG, Support.COUNT, RATIO),
    Family("negative binomial", LOG, Support.COUNT, RATIO, has_dispersion=True),
    Family("binomial", LOGIT, Support.SUCCESSES, "odds ratio"),
    Family("beta-binomial", LOGIT, Support.SUCCESSES, "odds ratio", has_dispersion=True),
    Family("zero-inflated Poisson", LOG, Support.COUNT, RATIO, is_zero_inflated=True),
    Family(
        "zero-inflated negative binomial",
        LOG,
        Support.COUNT,
        RATIO,
        has_dispersion=True,
        is_zero_inflated=True,
    ),
]


def get_family(name: str) -> Family:
    """Look a family up by its name, in any letter case."""
    families = {family.name.lower(): family for family in FAMILIES}
    check_names([str(name).lower()], families, "the families")
    return families[name.lower()]
