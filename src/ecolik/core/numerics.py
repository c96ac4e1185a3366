"""Floating-point tolerances and small array utilities."""

from typing import Any

import numpy as np

from ecolik.core.typing import Array

EPSILON = float(np.finfo(float).eps)
RELATIVE_PERTURBATION = 1e-9  # a relative change in a parameter that no smooth NLL responds to
ROUNDOFF_RTOL = 1e-12  # a relative change that is only just above accumulated roundoff error
RANK_TOL = 1e-4  # singular values below this are zero, in a matrix whose real ones are about 1


def unwrap_scalar(values: Any) -> Any:
    """Convert a 0-d value to a Python scalar, which prints plainly. Return arrays unchanged."""
    return values if np.ndim(values) else np.asarray(values).item()


def compute_orthonormal_basis(matrix: Array) -> Array:
    """Return an (m, rank) orthonormal basis for the column space of an (m, n) matrix, by SVD."""
    left_vectors, singular_values, _ = np.linalg.svd(matrix, full_matrices=False)
    return left_vectors[:, singular_values > RANK_TOL]
