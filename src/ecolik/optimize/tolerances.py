"""Tolerances and step lengths that the optimiser shares with its callers.

The objective is in log-likelihood units. Where it has curvature, distances are in standard errors.
Where it is flat they are in typical scales: see `UnconstrainedProblem`.
"""

# Changes in the NLL.
NLL_EQUALITY_TOL = 1e-3  # closer NLLs count as equal
NLL_COARSE_TOL = 1e-4  # too small to decide whether two NLLs count as equal
NLL_CONVERGENCE_TOL = 1e-6  # a smaller predicted reduction ends a search
UNBOUNDED_NLL = -1e15  # an NLL below this has no minimum
MIN_SIGNAL_TO_NOISE = 10  # a difference is significant at this multiple of its error
INNER_TOL_FACTOR = 0.1  # an inner search uses this fraction of its caller's tolerance

# Distances in standard errors.
DIFFERENCE_STEP = 4e-4  # a shorter finite difference would be dominated by ordinary roundoff

# Distances in typical scales.
INITIAL_DIFFERENCE_STEP = 4e-5  # equals DIFFERENCE_STEP if a standard error is 0.1 typical scale
FLAT_STEP_THRESHOLD = 3e-3  # a difference step exceeds this if a standard error is several scales
MAX_DIFFERENCE_STEP = 0.03  # keeps differences local where the NLL is flat
MAX_SCALED_STEP = 1 / 3  # a longer step could cross a barrier without sampling it
SEARCH_RADIUS = 3  # few starting points are further than this from the minimum

BACKTRACK_FACTOR = 4.0  # a rejected step is divided by this
SLICE_POINT_COUNT = 19  # covers ±SEARCH_RADIUS at intervals of MAX_SCALED_STEP
