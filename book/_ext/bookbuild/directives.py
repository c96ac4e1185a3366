"""The {num} role, the {question} and {exercise} directives, and transforms for solution cells."""

import re

from docutils import nodes
from myst_nb.core.variables import RetrievalError
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective, SphinxRole
from sphinx_design.shared import is_component

from bookbuild.kernel import evaluate_expression
from bookbuild.sources import is_code_cell

logger = logging.getLogger(__name__)

SUPERSCRIPT_TABLE = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def setup(app: Sphinx) -> None:
    app.add_role("num", NumberRole())
    app.add_directive("question", QuestionDirective)
    app.add_directive("exercise", QuestionDirective)
    app.connect("doctree-read", _warn_roles_in_math)
    app.connect("doctree-read", _move_solutions_into_dropdowns)
    app.connect("doctree-read", _mark_answer_dropdowns)


class NumberRole(SphinxRole):
    """{num}`x:.2f` renders f"{x:.2f}", evaluated in the current state of the page's kernel."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        replacement_field = self.text.replace("\n", " ")
        try:
            text = evaluate_expression(self.inliner.document, f"f'{{{replacement_field}}}'")
            if not text or re.search(r"\bnan\b", text):
                raise RetrievalError(f"the result {text!r} is not a number")
        except RetrievalError as error:
            message = "Cannot render {num}`%s`: %s"
            logger.warning(message, replacement_field, error, location=self.get_location())
            return [], []
        return [nodes.inline(text, typeset_number(text), classes=["computed"])], []


def typeset_number(text: str) -> str:
    """Convert exponents, minus signs and infinity to Unicode: "-1e-05" becomes "−1 × 10⁻⁵"."""

    def format_exponent(match: re.Match[str]) -> str:
        return " × 10" + str(int(match[1])).translate(SUPERSCRIPT_TABLE)

    text = re.sub(r"(?<=\d)e([-+]\d+)", format_exponent, text)
    text = re.sub(r"(?<!\w)-(?=\d|inf)", "−", text)
    return re.sub(r"\binf\b", "∞", text)


class QuestionDirective(SphinxDirective):
    """{question}, and {exercise}, which is numbered and takes an optional title."""

    has_content = True
    optional_arguments = 1
    final_argument_whitespace = True

    def run(self) -> list[nodes.Node]:
        title = "Question"
        if self.name == "exercise":
            self.env.metadata[self.env.docname]["has_exercises"] = True
            exercise_number = self.env.new_serialno("exercise") + 1
            title = ": ".join([f"Exercise {exercise_number}", *self.arguments])
        admonition = nodes.admonition("", nodes.title(title, title), classes=[self.name])
        self.state.nested_parse(self.content, self.content_offset, admonition)
        return [admonition]


def _warn_roles_in_math(app: Sphinx, doctree: nodes.document) -> None:
    for node in doctree.findall(lambda node: isinstance(node, nodes.math | nodes.math_block)):
        if match := re.search(r"\{(num|eval)\}`", node.astext()):
            message = "The {%s} role is not evaluated inside maths. Move it outside the formula"
            logger.warning(message, match[1], location=node)


def _move_solutions_into_dropdowns(app: Sphinx, doctree: nodes.document) -> None:
    """Move each cell tagged `solution` into the dropdown, or the check's dropdown, after it.

    Authors cannot nest the cell themselves, because MyST-NB executes only top-level cells.
    """
    for cell in reversed(list(doctree.findall(nodes.container))):
        if not _is_solution_cell(cell):
            continue
        dropdown = cell.next_node(nodes.Element, descend=False, siblings=True)
        insert_index = 1  # after the title
        is_visible = True
        if dropdown is not None and "check" in dropdown["classes"]:
            dropdown = dropdown[-1]
            insert_index = sum(not is_code_cell(child) for child in dropdown)  # after the feedback
            # A cell with no output only computes values for the check, and is omitted.
            is_visible = bool(cell.next_node(_is_cell_output))
        if not is_component(dropdown, "dropdown"):
            message = "A cell tagged `solution` needs a dropdown or a check immediately after it"
            logger.warning(message, location=cell)
            continue
        cell.parent.remove(cell)
        if is_visible:
            dropdown.insert(insert_index, cell)


def _mark_answer_dropdowns(app: Sphinx, doctree: nodes.document) -> None:
    """Add the class "answer" to the dropdowns that a worksheet omits."""
    for dropdown in doctree.findall(lambda node: is_component(node, "dropdown")):
        title = dropdown[0].astext() if dropdown["has_title"] else ""
        if re.match(r"(?i)(answer|solution)s?\b", title) or dropdown.next_node(_is_solution_cell):
            dropdown["container_classes"].append("answer")


def _is_solution_cell(node: nodes.Node) -> bool:
    return is_code_cell(node) and "tag_solution" in node["classes"]


def _is_cell_output(node: nodes.Node) -> bool:
    return isinstance(node, nodes.container) and node.get("nb_element") == "cell_code_output"
