"""Exception types, and the advice that several error messages share."""

# What a user's function may raise outside its domain. These count as a likelihood of zero, but only
# at parameter values that the package generated, such as a multistart point.
DOMAIN_ERRORS = (ValueError, ArithmeticError, IndexError)

IMPOSSIBLE_DATA_ADVICE = (
    "Look for missing values (nan) in the data, and for data that the model calls impossible, "
    "such as a negative or fractional count, or more successes than trials."
)
WRONG_SIGN_ADVICE = (
    "Check the sign: the function must return the negative log-likelihood, "
    "as in -stats.poisson.logpmf(...).sum()."
)
NAN_FUNCTION_MESSAGE = "The function is nan for some parameter values that the data allow."


class FitError(RuntimeError):
    """The model has no answer that can be trusted. The message says why, and what to try."""
