"""Validation of user arguments. Each `check_*` function raises an error or returns None."""

import difflib
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np

from ecolik.core.errors import WRONG_SIGN_ADVICE
from ecolik.core.typing import Array

MIN_INTERIOR_MAXIMUM = 1  # NLL units above both ends of a slice: less could be a mere ripple


def check_names(names: Iterable[str], valid_names: Collection[str], description: str) -> None:
    """Require each name to be in `valid_names`, and suggest the closest spelling if it is not."""
    for name in names:
        if name not in valid_names:
            matches = difflib.get_close_matches(str(name), valid_names, n=1)
            hint = f" Did you mean {matches[0]!r}?" if matches else ""
            raise ValueError(
                f"{name!r} is not among {description}: {', '.join(valid_names)}.{hint}"
            )


def check_mapping(value: Any, argument_name: str) -> None:
    if not isinstance(value, Mapping):
        raise ValueError(
            f"{argument_name} must be a dictionary, with names as its keys; "
            f"got a {type(value).__name__}."
        )


def check_level(level: float) -> None:
    if isinstance(level, str):
        raise ValueError(f"level must be a number. Did you mean method={level!r}?")
    if not 0 < level < 1:
        hint = f" For {level:g}%, write level={level / 100:g}." if 1 < level < 100 else ""
        raise ValueError(f"level must be a proportion between 0 and 1, not {level}.{hint}")


def check_sign(label: str, slice_nlls: Array, error_type: type[Exception] = ValueError) -> None:
    """Reject a log-likelihood passed as an NLL: a negative slice with one interior maximum."""
    nlls = slice_nlls[np.isfinite(slice_nlls)]
    if nlls.size < 3 or nlls.min() >= 0:
        return
    if nlls.max() < max(nlls[0], nlls[-1]) + MIN_INTERIOR_MAXIMUM:
        return
    differences = np.diff(nlls)
    max_index = nlls.argmax()
    if (differences[:max_index] >= 0).all() and (differences[max_index:] <= 0).all():
        raise error_type(f"The NLL falls towards both limits of {label}. {WRONG_SIGN_ADVICE}")
