"""Execute the cells of the "Your own data" page, with other settings in its first cell."""

import contextlib
import io

import matplotlib.pyplot as plt

from support import ROOT
from support.lessons import CODE_CELL_PATTERN

SOURCE = (ROOT / "book" / "your-data.md").read_text()
SETTINGS_CELL, *LATER_CELLS = (code for _, code in CODE_CELL_PATTERN.findall(SOURCE))
DEFAULT_SETTINGS = {"interaction": None, "axis_labels": {}}


def make_categorical(*names):
    return dict.fromkeys(names, "categorical")


class TemplateRun:
    """Runs the page's cells in order. `namespace` has their variables, `printed` their output."""

    def __init__(self, file, response, family, predictors, **options):
        plt.switch_backend("agg")
        self.namespace = {}
        self.printed = ""
        self._pending_cells = iter(LATER_CELLS)
        exec(SETTINGS_CELL, self.namespace)
        settings = {"file": file, "response": response, "family": family, "predictors": predictors}
        assert options.keys() <= self.namespace.keys()
        self.namespace |= DEFAULT_SETTINGS | settings | options

    def run_through(self, marker):
        """Execute the pending cells, up to the first whose code contains `marker`."""
        for code in self._pending_cells:
            with contextlib.redirect_stdout(io.StringIO()) as stdout:
                exec(code, self.namespace)
            self.printed += stdout.getvalue()
            if marker in code:
                return self
        raise AssertionError(f"No pending cell contains {marker!r}.")
