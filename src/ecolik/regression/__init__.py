"""The steps of the "Your own data" template, from a spreadsheet to a paragraph for a paper.

It needs pandas, formulaic and Matplotlib, and openpyxl for .xlsx files. So `ecolik` itself does
not import it.
"""

from ecolik.regression.design import Design
from ecolik.regression.effects import Analysis, choose_method
from ecolik.regression.figure import draw_means
from ecolik.regression.files import locate_table, make_output_path
from ecolik.regression.study import Study
from ecolik.regression.summary import write_paragraph

__all__ = [
    "Analysis",
    "Design",
    "Study",
    "choose_method",
    "draw_means",
    "locate_table",
    "make_output_path",
    "write_paragraph",
]
