"""Precomputation of every state of an explorer, serialised into one self-contained HTML element.

A *slot* is an element with a `data-slot` attribute, whose content widget.js sets for each state.
"""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from html import escape
from itertools import pairwise
from pathlib import Path
from typing import Any

from ecolik import draw
from ecolik.core.validation import check_names
from ecolik.explorer.components import Control, Mark, Panel, View
from ecolik.explorer.geometry import VIEWBOX_HEIGHT, VIEWBOX_WIDTH, render_axis, render_path_data
from ecolik.explorer.states import State, StateSpace
from ecolik.explorer.static_image import MARK_STYLES, render_png

NAN_PATTERN = re.compile(r"\bnan\b")
MINUS_SIGN_PATTERN = re.compile(r"-(?<!\w-)(?=\d)")  # before a digit, and not within a word

# SVG path data for a legend entry, in a 24 x 12 box.
SWATCH_PATHS_BY_STYLE = {"dots": "M12 6h0", "fill": "M4 0h16v12H4z"}
LINE_SWATCH_PATH = "M0 6h24"


class Explorer:
    """An interactive figure. Make it the last thing in a cell to show it.

    Parameters
    ----------
    name
        A short name, unique on its page.
    view
        A function that takes each control's value, by name, and returns a `View`.
    controls
        A `Control` for each argument of `view`.
    presets
        Buttons: a label, and values for the controls. The first is the opening state, and sets
        them all. A later one may leave some as they are.
    prompt
        What the reader should try.
    alt
        What the charts show, for a reader who cannot see them.
    """

    def __init__(
        self,
        name: str,
        view: Callable[..., View],
        controls: Mapping[str, Control],
        presets: Mapping[str, State],
        prompt: str,
        alt: str,
    ) -> None:
        if not (presets and prompt.strip() and alt.strip()):
            raise ValueError(
                "An explorer needs at least one preset, a prompt and alt text; "
                f"got presets={presets!r}, prompt={prompt!r}, alt={alt!r}."
            )
        self.name = name
        self.prompt = prompt
        self.alt = alt
        self._presets = presets
        self._state_space = StateSpace(controls, presets.values())
        self._initial_state = self._state_space.presets[0]
        self._initial_view = view(**self._initial_state)
        self._structure = _get_structure(self._initial_view)
        self._contents_by_state = [
            self._render_slots(view(**state), state) for state in self._state_space.states
        ]

    def _render_slots(self, view: View, state: State) -> list[str]:
        """Validate `view`, and return the content of each slot in document order."""
        if _get_structure(view) != self._structure:
            raise ValueError(
                f"The marks or readouts at {state} differ from the opening state's, at "
                f"{self._initial_state}. Every state needs the same ones, in the same order."
            )
        texts = _format_texts(view)
        if NAN_PATTERN.search(" ".join(texts)):
            raise ValueError(
                f"A readout or the note is nan at {state}: {texts}. Say what has happened in words."
            )
        contents = []
        for x_axis, y_axis, marks in view.panels:
            contents.append(render_axis(y_axis, "bottom"))
            contents += [render_path_data(mark, x_axis, y_axis) for mark in marks]
            contents.append(render_axis(x_axis, "left"))
        return contents + texts

    def _serialize_data(self) -> str:
        """Return the JSON that widget.js reads, escaped for use in a script element."""
        state_space = self._state_space
        presets_by_label = [
            {state_space.resolve_control(name, state).label: state[name] for name in preset}
            for preset, state in zip(self._presets.values(), state_space.presets, strict=True)
        ]
        contents_by_slot = zip(*self._contents_by_state, strict=True)
        data = {
            "tree": state_space.tree,
            "stops": [variant._asdict() for variant in state_space.variant_indices],
            "presets": presets_by_label,
            "slots": [_encode_slot(contents) for contents in contents_by_slot],
            "names": list(self._initial_state),
        }
        return json.dumps(data, separators=(",", ":"), ensure_ascii=False).replace("<", "\\u003c")

    def _render_control(self, name: str) -> str:
        """Return the label, value text and input element of control `name`."""
        control = self._state_space.resolve_control(name, self._initial_state)
        value = self._initial_state[name]
        variants = self._state_space.variants_by_name[name]
        label_html = _render_padded_text(
            "span", control.label, (variant.label for variant in variants)
        )
        value_html = _render_padded_text(
            "b",
            control.texts[control.values.index(value)],
            (text for variant in variants for text in variant.texts),
            'aria-hidden="true"',
        )
        # With autocomplete on, back navigation would restore the input but not the slots.
        if isinstance(value, str):
            input_html = '<select autocomplete="off"></select>'
        else:
            input_html = '<input type="range" autocomplete="off">'
        return f"<label>{label_html}{value_html}{input_html}</label>"

    def _render_readouts_and_note(self) -> tuple[str, str]:
        """Return the HTML of the readouts and of the note, which are the last slots."""
        texts = _format_texts(self._initial_view)
        text_slots = list(zip(*self._contents_by_state, strict=True))[-len(texts) :]
        *readout_texts, note = texts
        *readout_slots, possible_notes = text_slots
        readouts = []
        for label, text, possible_texts in zip(
            self._initial_view.readouts, readout_texts, readout_slots, strict=True
        ):
            output_html = _render_padded_text("output", text, possible_texts, "data-slot")
            readouts.append(f"<label>{escape(label)} {output_html}</label>")
        note_attributes = 'class="explorer-note" role="status" data-slot'
        return "".join(readouts), _render_padded_text("p", note, possible_notes, note_attributes)

    def _repr_html_(self) -> str:
        panels = self._initial_view.panels
        buttons = (f'<button type="button">{escape(label)}</button>' for label in self._presets)
        marks_by_label = {
            mark.label: mark for panel in panels for mark in panel.marks if mark.label
        }
        readouts_html, note_html = self._render_readouts_and_note()
        style = Path(__file__).with_suffix(".css").read_text("utf-8")
        script = Path(__file__).with_suffix(".js").read_text("utf-8")
        return f"""<div class="explorer" data-explorer="{escape(self.name)}" role="group"
id="{escape(self.name)}-explorer" aria-label="Explorer: {escape(self.name)}"><style>{style}</style>
<p class="explorer-prompt"><strong>Try this.</strong> {escape(self.prompt)}</p>
<div class="explorer-presets">{"".join(buttons)}</div>
<div class="explorer-controls">{"".join(map(self._render_control, self._initial_state))}</div>
<p class="explorer-moved" aria-live="polite"></p>
<div class="explorer-panels" role="img" aria-label="{escape(self.alt)}">
{"".join(map(_render_panel, panels))}</div>
<div class="explorer-legend">{"".join(map(_render_legend_entry, marks_by_label.values()))}</div>
<div class="explorer-readouts">{readouts_html}</div>
{note_html}
<script type="application/json">{self._serialize_data()}</script><script>{script}</script></div>"""

    def _repr_png_(self) -> bytes:
        return render_png(self._initial_view)

    def __repr__(self) -> str:
        return f"Explorer {self.name!r}: {self.alt}"


def _format_texts(view: View) -> list[str]:
    """Return the readouts and then the note, with U+2212 for each minus sign."""
    return [MINUS_SIGN_PATTERN.sub("−", text) for text in (*view.readouts.values(), view.note)]


def _get_structure(view: View) -> Any:
    """Return the parts of `view` that must be equal in every state."""
    mark_attributes = [
        [(mark.color, mark.label, mark.style) for mark in panel.marks] for panel in view.panels
    ]
    return mark_attributes, list(view.readouts)


def _encode_slot(contents: Iterable[str]) -> tuple[list[str], list[int]]:
    """Return the distinct `contents`, and each state's index into them.

    The indices are delta-encoded, which makes them compress far better.
    """
    index_by_content: dict[str, int] = {}
    indices = [index_by_content.setdefault(content, len(index_by_content)) for content in contents]
    deltas = [index - previous_index for previous_index, index in pairwise([0, *indices])]
    return list(index_by_content), deltas


def _render_padded_text(
    tag: str, text: str, possible_texts: Iterable[str], attributes: str = ""
) -> str:
    """Return an element sized for the longest of `possible_texts`, to prevent layout shift."""
    longest_text = escape(max(sorted(set(possible_texts)), key=len))
    return f'<{tag} {attributes} data-longest="{longest_text}"><span>{escape(text)}</span></{tag}>'


def _render_path(mark: Mark, path_data: str, attributes: str = "") -> str:
    check_names([mark.style], MARK_STYLES, "the styles")
    colors = f"--light:{mark.color};--dark:{draw.ON_DARK.get(mark.color, mark.color)}"
    return f'<path class="{mark.style}" style="{escape(colors)}" d="{path_data}" {attributes}/>'


def _render_panel(panel: Panel) -> str:
    x_axis, y_axis, marks = panel
    paths = "".join(
        _render_path(mark, render_path_data(mark, x_axis, y_axis), 'data-slot="path"')
        for mark in marks
    )
    return (
        f'<div><div class="explorer-y" data-slot="html">{render_axis(y_axis, "bottom")}</div>'
        f'<svg viewBox="0 0 {VIEWBOX_WIDTH} {VIEWBOX_HEIGHT}" preserveAspectRatio="none" '
        f'aria-hidden="true">{paths}</svg>'
        f'<div class="explorer-x" data-slot="html">{render_axis(x_axis, "left")}</div></div>'
    )


def _render_legend_entry(mark: Mark) -> str:
    path_data = SWATCH_PATHS_BY_STYLE.get(mark.style, LINE_SWATCH_PATH)
    swatch = f'<svg width="24" height="12" aria-hidden="true">{_render_path(mark, path_data)}</svg>'
    return f"<span>{swatch}{escape(mark.label)}</span>"
