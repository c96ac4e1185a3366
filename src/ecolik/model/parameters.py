"""Packing of named scalar and array parameters into one vector."""

import inspect
import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ecolik.core.numerics import unwrap_scalar
from ecolik.core.typing import Array, Function
from ecolik.core.validation import check_names

ParameterBatch = Mapping[str, Array]  # each parameter's values, with one leading row for each set


class NamedValues(dict[str, Any]):
    """A dictionary of parameters that also takes the label of one element, such as ``"mu[0]"``."""

    def __init__(self, by_name: Mapping[str, Any], by_label: Mapping[str, Any] = {}) -> None:
        super().__init__(by_name)
        self.by_label = by_label

    def __missing__(self, label: str) -> Any:
        return self.by_label[label]

    def check_name(self, name: str) -> None:
        check_names([name], {**self, **self.by_label}, "the parameters")


class ParameterLayout:
    """Maps parameter names to indices in a vector of the n free elements.

    `examples` gives each parameter's shape, and `fixed_elements` has values for some elements, by
    label. `labels` names the free elements. `indices` has each parameter's indices, in its shape;
    those of fixed elements are n and above.
    """

    def __init__(
        self, examples: Mapping[str, Any], fixed_elements: Mapping[str, float] = {}
    ) -> None:
        labels_by_name = {name: make_labels(name, example) for name, example in examples.items()}
        all_labels = itertools.chain(*labels_by_name.values())
        self.labels = [label for label in all_labels if label not in fixed_elements]
        self.fixed_values = np.array([*fixed_elements.values()], dtype=float)
        self._label_indices = {
            label: index for index, label in enumerate([*self.labels, *fixed_elements])
        }
        self.indices = {}
        for name, labels in labels_by_name.items():
            flat_indices = [self._label_indices[label] for label in labels]
            self.indices[name] = unwrap_scalar(np.reshape(flat_indices, np.shape(examples[name])))

    def unpack(self, vector: Array) -> dict[str, Any]:
        """Split an (n,) vector by name. Scalars stay NumPy floats, which overflow to inf."""
        if len(self.fixed_values):
            vector = np.append(vector, self.fixed_values)
        return {name: vector[indices] for name, indices in self.indices.items()}

    def unpack_batch(self, vectors: Array) -> dict[str, Array]:
        """Split (..., n) vectors by name, keeping the leading axes."""
        return {name: vectors[..., indices] for name, indices in self.indices.items()}

    def make_named_values(self, vectors: Array, fixed_values: Array | None = None) -> NamedValues:
        """Split (..., n) vectors for a public result. `fixed_values` overrides the layout's own."""
        if len(self.fixed_values):
            vectors = np.append(
                vectors, self.fixed_values if fixed_values is None else fixed_values
            )
        by_name = self.unpack_batch(vectors)
        by_label = {label: vectors[..., index] for label, index in self._label_indices.items()}
        return NamedValues(
            {name: unwrap_scalar(values) for name, values in by_name.items()},
            {label: unwrap_scalar(values) for label, values in by_label.items()},
        )

    def pack(self, values: Mapping[str, Any]) -> Array:
        """Invert `unpack`. A scalar broadcasts over an array, and a label overrides its name."""
        vector = np.empty(len(self._label_indices))
        indices = self.indices | self._label_indices
        for key in sorted(values.keys() & indices.keys(), key=lambda key: key not in self.indices):
            try:
                vector[indices[key]] = values[key]
            except (TypeError, ValueError):
                size = f"{np.size(indices[key])} numbers" if np.ndim(indices[key]) else "one number"
                raise ValueError(f"{key} takes {size}, not {values[key]!r}.") from None
        return vector[: len(self.labels)]

    def get_valid_keys(self) -> list[str]:
        """Return every parameter name and element label."""
        return list(self.indices | self._label_indices)


def make_labels(name: str, example: Any) -> list[str]:
    """Label each element of a parameter: by a pandas Series' index, or else by position."""
    if np.ndim(example) == 1 and hasattr(example, "iloc") and example.index.is_unique:
        return [f"{name}[{label}]" for label in example.index]
    shape = np.shape(example)
    return [f"{name}{list(index)}" if shape else name for index in np.ndindex(shape)]


def map_rows(function: Callable[[dict[str, Any]], Any], batch: Mapping[str, Any]) -> Array:
    """Call `function` on each set of parameters in a batch, and stack the results."""
    rows = zip(*batch.values(), strict=True)
    return np.array([function(dict(zip(batch, row, strict=True))) for row in rows], dtype=float)


def bind_parameters(
    function: Function, names: Mapping[str, Any]
) -> Callable[[dict[str, Any]], Any]:
    """Adapt a function of some of the parameters in `names` to take a dictionary of them all."""
    arguments = inspect.signature(function).parameters.values()
    named = [argument for argument in arguments if argument.kind is not argument.VAR_KEYWORD]
    required = [argument.name for argument in named if argument.default is argument.empty]
    check_names(required, names, "the parameters")
    if len(named) < len(arguments):
        accepted = list(names)
    else:
        accepted = [argument.name for argument in named if argument.name in names]
    return lambda values: function(**{name: values[name] for name in accepted})
