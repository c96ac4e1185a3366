"""Depth-first enumeration of the controls' states, with the lookup tree that widget.js reads."""

import functools
import inspect
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from ecolik.core.validation import check_names
from ecolik.explorer.components import Control

State = dict[str, Any]  # a control's name -> its value
MAX_STATE_COUNT = 20_000
STOP_SIGNIFICANT_DIGITS = 12  # stops that differ only by round-off error then compare equal


class ResolvedControl(NamedTuple):
    """A `Control` evaluated at the earlier controls' values. widget.js reads the field names."""

    label: str
    values: tuple[Any, ...]
    texts: tuple[str, ...]


class StateSpace:
    """Every combination of the controls' stops.

    `states` lists them in depth-first order, and `variant_indices` numbers each distinct
    `ResolvedControl`, or *variant*. A node of `tree` is [variant index, a child for each stop].
    For the last control it is [variant index], and its stops are consecutive in `states`.
    """

    def __init__(self, controls: Mapping[str, Control], presets: Iterable[State]) -> None:
        self.controls = controls
        self.presets = self._complete_presets(presets)
        self.states: list[State] = []
        self.variant_indices: dict[ResolvedControl, int] = {}
        self.variants_by_name: dict[str, set[ResolvedControl]] = {name: set() for name in controls}
        self.tree = self._build_subtree({})

    def resolve_control(self, name: str, state: State) -> ResolvedControl:
        """Evaluate the fields of control `name` at `state`."""
        control = self.controls[name]
        values = self._resolve_stops(name, state)
        if control.text:
            texts = [_resolve_field(control.text, state | {name: value}) for value in values]
        else:
            format_spec = _resolve_field(control.format, state)
            texts = [_format_stop(value, format_spec) for value in values]
        return ResolvedControl(_resolve_field(control.label, state), tuple(values), tuple(texts))

    def _resolve_stops(self, name: str, state: State) -> list[Any]:
        """Return the stops at `state`, with the value of each preset whose dependencies match."""
        stops = self.controls[name].stops
        values = [_normalize_stop(stop) for stop in _resolve_field(stops, state)]
        if not values:
            raise ValueError(f"The control {name!r} has no stops at {state}, and needs at least 1.")
        dependencies = _get_dependencies(stops)
        for preset in self.presets:
            is_applicable = all(preset[other] == state[other] for other in dependencies)
            if is_applicable and preset[name] not in values:
                if isinstance(values[0], str) or isinstance(preset[name], str):
                    raise ValueError(
                        f"A preset sets {name} to {preset[name]}, which is not a stop. "
                        f"The stops are {values}."
                    )
                values = sorted([*values, preset[name]])
        return values

    def _complete_presets(self, presets: Iterable[State]) -> list[State]:
        """Validate `presets`, and fill in their omitted controls from the first preset."""
        presets = list(presets)
        first_preset, *_ = presets
        for preset in presets:
            check_names(preset, self.controls, "the controls")
        if first_preset.keys() != self.controls.keys():
            raise ValueError(
                f"The first preset must set all of {', '.join(self.controls)}; "
                f"got {dict(first_preset)}."
            )
        return [
            {name: _normalize_stop((first_preset | preset)[name]) for name in self.controls}
            for preset in presets
        ]

    def _build_subtree(self, partial_state: State) -> list[Any]:
        """Return the node of the first control not in `partial_state`, and extend `states`."""
        name, *remaining_names = list(self.controls)[len(partial_state) :]
        variant = self.resolve_control(name, partial_state)
        self.variants_by_name[name].add(variant)
        variant_index = self.variant_indices.setdefault(variant, len(self.variant_indices))
        child_states = [{**partial_state, name: value} for value in variant.values]
        if remaining_names:
            return [variant_index, [self._build_subtree(state) for state in child_states]]
        self.states += child_states
        if len(self.states) > MAX_STATE_COUNT:
            raise ValueError(
                f"controls has at least {len(self.states):,} states (maximum "
                f"{MAX_STATE_COUNT:,}). Use fewer stops."
            )
        return [variant_index]


_get_signature = functools.lru_cache(maxsize=32)(inspect.signature)


def _get_dependencies(field: Any) -> Iterable[str]:
    """Return the names of the controls that `field` takes as arguments, if it is callable."""
    return _get_signature(field).parameters if callable(field) else ()


def _resolve_field(field: Any, state: State) -> Any:
    """Return `field`, or if it is callable, its result for the values in `state`."""
    if not callable(field):
        return field
    return field(**{name: state[name] for name in _get_dependencies(field)})


def _normalize_stop(stop: Any) -> Any:
    """Round a numeric `stop` to STOP_SIGNIFICANT_DIGITS, as a built-in int or float."""
    if isinstance(stop, str):
        return stop
    rounded = float(f"{stop:.{STOP_SIGNIFICANT_DIGITS}g}")
    return int(rounded) if rounded.is_integer() else rounded


def _format_stop(stop: Any, format_spec: str) -> str:
    return stop if isinstance(stop, str) else format(stop, format_spec).replace("-", "−")
