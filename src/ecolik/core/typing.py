"""Type aliases."""

from collections.abc import Callable
from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
Function = Callable[..., Any]  # a user's function of named parameters
BatchFunction = Callable[[Array], Array]  # maps (m, n) points to m results, along the first axis
