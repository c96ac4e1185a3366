"""The {check} and {end-veil} directives: multiple-choice and numeric questions with feedback.

A check is rendered as a question and a collapsed dropdown that contains the feedback for every
response, which is sufficient for notebooks and print. On the site, checks.js adds the inputs, and
hides the veil (the content between the check and its `end-veil`) until the reader has answered.
"""

import math
from string import ascii_uppercase
from typing import Any, NamedTuple

from docutils import nodes
from docutils.parsers.rst import directives
from myst_nb.core.variables import RetrievalError
from sphinx.application import Sphinx
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective, SphinxRole
from sphinx.writers.html5 import HTML5Translator
from sphinx_design.shared import create_component

from bookbuild.directives import typeset_number
from bookbuild.kernel import evaluate_expression

logger = logging.getLogger(__name__)

# Relative margin on :within: for floating-point error, without which abs(0.4 - 0.3) > 0.1.
ROUNDOFF_RTOL = 1e-9


class CheckError(Exception):
    """A {check} directive is malformed, or one of its expressions is invalid."""


class pending_expression(nodes.Inline, nodes.Element):
    """The `role` name and `expression` of a {right-if} or {near}, until its check removes it."""


class data_container(nodes.container):
    """A <div> whose `data` dictionary is written as data-* attributes for checks.js."""


class veil_end(nodes.Element):
    """Marks the end of the content that is hidden until the preceding check is answered."""


class Response(NamedTuple):
    """One item of a check's definition list. `role` and `expression` are empty if it has none."""

    label: nodes.term
    feedback: nodes.definition
    role: str = ""
    expression: str = ""


def setup(app: Sphinx) -> None:
    app.add_directive("check", CheckDirective)
    app.add_directive("end-veil", EndVeilDirective)
    app.add_role("right-if", ExpressionRole())
    app.add_role("near", ExpressionRole())
    app.add_node(data_container, html=(_visit_data_container, _depart_data_container))
    app.add_css_file("checks.css")
    app.add_js_file("checks.js", loading_method="defer")
    app.connect("doctree-read", _warn_misplaced_roles)
    app.connect("doctree-read", _insert_veil_tags)


class ExpressionRole(SphinxRole):
    """{right-if} and {near}: store an expression for the enclosing check to evaluate."""

    def run(self) -> tuple[list[nodes.Node], list[nodes.system_message]]:
        node = pending_expression(role=self.name, expression=self.text)
        self.set_source_info(node)
        return [node], []


class EndVeilDirective(SphinxDirective):
    def run(self) -> list[nodes.Node]:
        node = veil_end()
        self.set_source_info(node)
        return [node]


class CheckDirective(SphinxDirective):
    """{check}: a numeric question if it has options, and otherwise a multiple-choice question."""

    has_content = True
    option_spec = {"number": directives.unchanged_required, "within": directives.unchanged_required}

    def run(self) -> list[nodes.Node]:
        title = nodes.title("", "Check yourself")
        question = nodes.admonition("", title, classes=["question"])
        self.state.nested_parse(self.content, self.content_offset, question)
        try:
            responses = _extract_responses(question)
            if self.options:
                data, feedback_nodes = self._build_numeric_check(responses)
            else:
                data, feedback_nodes = self._build_choice_check(responses)
                question += _make_choice_list(responses)
        except CheckError as error:
            logger.warning("%s", error, location=self.get_location())
            return []
        dropdown = _make_answer_dropdown(feedback_nodes)
        check = data_container("", question, dropdown, classes=["check"], data=data)
        self.set_source_info(check)
        return [check]

    def _build_choice_check(
        self, responses: list[Response]
    ) -> tuple[dict[str, Any], list[data_container]]:
        """Return the check's data attributes and its feedback nodes, the correct choice first."""
        condition_count = sum(response.role == "right-if" for response in responses)
        if len(responses) < 2 or condition_count != len(responses):
            raise CheckError(
                "A check needs two or more choices, each with a {right-if} condition; "
                f"got {len(responses)}, of which {condition_count} with a condition"
            )
        correct_nodes = []
        incorrect_nodes = []
        for letter, response in zip(ascii_uppercase, responses, strict=False):
            if self._evaluate_float(f"bool({response.expression})"):
                node = _make_feedback(f"{letter} is right.", response, choice=letter, right="")
                correct_nodes.append(node)
            else:
                node = _make_feedback(f"If you chose {letter}:", response, choice=letter)
                incorrect_nodes.append(node)
        if len(correct_nodes) != 1:
            raise CheckError(
                f"Exactly one {{right-if}} condition must be true, but {len(correct_nodes)} are"
            )
        return {"check": "choice"}, correct_nodes + incorrect_nodes

    def _build_numeric_check(
        self, responses: list[Response]
    ) -> tuple[dict[str, Any], list[data_container]]:
        """Return the check's data attributes and its feedback nodes: Right, {near}, Otherwise."""
        if len(self.options) < 2:
            raise CheckError(
                "A numeric check needs both :number: and :within:; "
                f"got only :{next(iter(self.options))}:"
            )
        expected = self._evaluate_float(self.options["number"])
        tolerance = self._evaluate_float(self.options["within"])
        if tolerance < 0:
            raise CheckError(f":within: must be non-negative; got {tolerance:g}")

        distractors = [response for response in responses if response.role == "near"]
        responses_by_label = {
            response.label.astext().strip(): response for response in responses if not response.role
        }
        has_required_labels = set(responses_by_label) == {"Right", "Otherwise"}
        if not has_required_labels or len(responses) != len(distractors) + 2:
            labels = [
                f"{{{response.role}}}" if response.role else response.label.astext().strip()
                for response in responses
            ]
            raise CheckError(
                "A numeric check takes one Right, one Otherwise and any number of {near} "
                f"responses; got {', '.join(labels)}"
            )

        padded_tolerance = tolerance + ROUNDOFF_RTOL * max(abs(expected), tolerance)
        prefix = f"The answer is {_format_rounded(expected, tolerance)}."
        feedback_nodes = [
            _make_feedback(prefix, responses_by_label["Right"], value=expected, right="")
        ]
        for distractor in distractors:
            value = self._evaluate_float(distractor.expression)
            if abs(value - expected) <= padded_tolerance:
                raise CheckError(
                    f"{{near}}`{distractor.expression}` is {value:g}, which is within "
                    f"{tolerance:g} of :number: ({expected:g}) and so would count as right"
                )
            prefix = f"If you said {_format_rounded(value, tolerance)}:"
            feedback_nodes.append(_make_feedback(prefix, distractor, value=value))
        prefix = "If you said something else:"
        feedback_nodes.append(_make_feedback(prefix, responses_by_label["Otherwise"]))
        return {"check": "number", "within": padded_tolerance}, feedback_nodes

    def _evaluate_float(self, expression: str) -> float:
        """Evaluate `expression` in the page's kernel. Raise CheckError unless it is finite."""
        try:
            value = float(evaluate_expression(self.state.document, f"repr(float({expression}))"))
        except RetrievalError as error:
            raise CheckError(f"Cannot evaluate `{expression}`: {error}") from None
        if not math.isfinite(value):
            raise CheckError(
                f"`{expression}` must be finite; got {value}, which a reader cannot type"
            )
        return value


def _extract_responses(question: nodes.admonition) -> list[Response]:
    """Remove the definition list at the end of `question`, and return its items."""
    # The children must be the title, at least one node of question text, and the list.
    if len(question) < 3 or not isinstance(question[-1], nodes.definition_list):
        raise CheckError(
            "A check needs a question, and then its responses as a definition list. Write each "
            "response on one line, and start the next line with a colon and the feedback"
        )
    responses = []
    for label, feedback, *extra_definitions in question.pop().children:
        for definition in extra_definitions:
            feedback += definition.children
        if marker := label.next_node(pending_expression):
            marker.parent.remove(marker)
            responses.append(Response(label, feedback, marker["role"], marker["expression"]))
        else:
            responses.append(Response(label, feedback))
    return responses


def _make_choice_list(responses: list[Response]) -> nodes.enumerated_list:
    paragraphs = (nodes.paragraph("", "", *response.label.children) for response in responses)
    items = (nodes.list_item("", paragraph) for paragraph in paragraphs)
    return nodes.enumerated_list("", *items, enumtype="upperalpha", classes=["check-choices"])


def _make_feedback(prefix: str, response: Response, **data: Any) -> data_container:
    """Return the feedback of `response` after a bold `prefix`, with `data` as data attributes."""
    if not response.feedback.astext().strip():
        label = response.label.astext().strip() or response.expression
        raise CheckError(f"Every response needs feedback, but the feedback for {label!r} is empty")
    node = data_container("", *response.feedback.children, classes=["check-feedback"], data=data)
    if not isinstance(node[0], nodes.paragraph):
        node.insert(0, nodes.paragraph())
    node[0][:0] = [nodes.strong("", prefix, classes=["check-opening"]), nodes.Text(" ")]
    return node


def _make_answer_dropdown(feedback_nodes: list[data_container]) -> nodes.container:
    """Return the node that sphinx-design's {dropdown} directive would create."""
    return create_component(
        "dropdown",
        children=[nodes.rubric("", "Answer"), *feedback_nodes],
        has_title=True,
        opened=False,
        icon=None,
        chevron=None,
        container_classes=["sd-mb-3"],
        title_classes=[],
        body_classes=[],
    )


def _format_rounded(value: float, tolerance: float) -> str:
    """Format `value` with enough decimals that the rounding error is at most `tolerance`."""
    if not tolerance or value == round(value):
        return typeset_number(f"{value:z.12g}")
    decimals = max(0, math.ceil(-math.log10(2 * tolerance)))
    text = typeset_number(f"{value:z.{decimals}f}")
    return text if math.isclose(value, round(value, decimals)) else f"about {text}"


def _warn_misplaced_roles(app: Sphinx, doctree: nodes.document) -> None:
    for node in doctree.findall(pending_expression):
        message = "{%s}`%s` belongs in a check, at most once on a response's line"
        logger.warning(message, node["role"], node["expression"], location=node)


def _insert_veil_tags(app: Sphinx, doctree: nodes.document) -> None:
    """Enclose the nodes between each check and its {end-veil} in <div class="veil">.

    The tags are raw HTML siblings, which notebook export omits, so the code cells between them
    keep their position in the doctree.
    """

    def make_tag(html: str) -> nodes.raw:
        return nodes.raw("", html, format="html", site_only=True, veil=True)

    def is_boundary(node: nodes.Element) -> bool:
        return isinstance(node, data_container) or bool(node.get("veil"))

    for end_marker in list(doctree.findall(veil_end)):
        parent = end_marker.parent
        preceding_siblings = reversed(parent[: parent.index(end_marker)])
        boundary = next(filter(is_boundary, preceding_siblings), None)
        if isinstance(boundary, data_container):
            parent.insert(parent.index(boundary) + 1, make_tag('<div class="veil">'))
            end_marker.replace_self(make_tag("</div>"))
        else:
            message = "Each {end-veil} needs its own check, earlier in the same section"
            logger.warning(message, location=end_marker)
            parent.remove(end_marker)


def _visit_data_container(translator: HTML5Translator, node: data_container) -> None:
    attributes = {f"data-{name}": value for name, value in node["data"].items()}
    translator.body.append(translator.starttag(node, "div", **attributes))


def _depart_data_container(translator: HTML5Translator, node: data_container) -> None:
    translator.body.append("</div>\n")
