"""Interactive figures that need no running Python: every state is computed in advance."""

from ecolik.explorer.components import Axis, Control, Mark, Panel, View, bars, segments
from ecolik.explorer.widget import Explorer

__all__ = ["Axis", "Control", "Explorer", "Mark", "Panel", "View", "bars", "segments"]
