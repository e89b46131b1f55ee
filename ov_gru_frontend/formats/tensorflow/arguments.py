"""The arguments that a model in memory is traced with, from `input` and `example_input`."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import tensorflow as tf

from ...errors import Error
from ...graph.names import numbered
from ..selection import GivenInput, PortSelection


@dataclass(frozen=True)
class Arguments:
    """Of one call, nested as the model wants them. Each tensor is a TensorSpec, and anything else is a constant."""

    positional: tuple[Any, ...]
    keywords: Mapping[str, Any] = field(default_factory=dict)

    @property
    def leaves(self) -> list[Any]:
        return list(tf.nest.flatten((self.positional, self.keywords)))

    @property
    def tensors(self) -> list[Any]:
        return [leaf for leaf in self.leaves if _is_tensor(leaf)]

    def with_tensors(self, tensors: Iterable[Any]) -> "Arguments":
        remaining = iter(tensors)
        leaves = [next(remaining) if _is_tensor(leaf) else leaf for leaf in self.leaves]
        return Arguments(*tf.nest.pack_sequence_as((self.positional, self.keywords), leaves))


def tensor_spec(item: GivenInput) -> Any:
    shape = None
    if item.shape is not None and item.shape.rank.is_static:
        shape = [size.get_length() if size.is_static else None for size in item.shape]
    return tf.TensorSpec(shape, tf.float32 if item.type is None else item.type.to_dtype(), item.name)


def example_calls(example: Any, selection: PortSelection, parameters: Sequence[str] = ()) -> list[Arguments]:
    """The calls that `example` may stand for. The first is how `ov.convert_model` reads it."""
    _example_specs(example)
    calls = [Arguments((example,))]
    if isinstance(example, list | tuple):
        calls.insert(0, Arguments(tuple(example)))
    elif isinstance(example, Mapping):
        calls.append(Arguments((), dict(example)))
    return [_described(call, selection, parameters) for call in calls]


def check_example(example: Any, declared: Sequence[Any]) -> None:
    """A model that declares its inputs keeps them, as under `ov.convert_model`."""
    for spec in () if example is None else _example_specs(example):
        if not any(spec.shape.is_compatible_with(own.shape) for own in declared):
            raise Error(
                f"example_input has the shape {spec.shape}, but the model declares "
                f"{' and '.join(str(own.shape) for own in declared)}. Leave it out, and give other sizes with input=."
            )


def _is_tensor(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic | tf.TensorSpec) or tf.is_tensor(value)


def _example_specs(example: Any) -> list[Any]:
    try:
        specs = [_spec_of(tensor) for tensor in Arguments((example,)).tensors]
    except (TypeError, ValueError) as error:
        raise Error(f"cannot understand example_input ({error}). Give NumPy arrays or dense tensors.") from None
    if not specs:
        raise Error("example_input holds no tensor. Give a NumPy array or a tensor, or a list or a dict of them.")
    return specs


def _spec_of(tensor: Any) -> Any:
    if isinstance(tensor, tf.RaggedTensor | tf.SparseTensor):
        raise TypeError(f"it holds a {type(tensor).__name__}")
    return tf.TensorSpec(tensor.shape, tf.as_dtype(tensor.dtype))


def _described(call: Arguments, selection: PortSelection, parameters: Sequence[str]) -> Arguments:
    """With a named TensorSpec for each tensor. What `input` says of one overrides the example."""
    labels = [*parameters, *[None] * len(call.positional)]
    found = [*(name for pair in zip(call.positional, labels, strict=False) for name in _names(*pair))]
    found += _names(call.keywords, None)
    names = numbered([name or f"input_{place}" for place, name in enumerate(found, 1)])
    described = selection.named_inputs(name for name in names if name not in selection.freeze)
    specs = []
    for name, own in zip(names, map(_spec_of, call.tensors), strict=True):
        item = described.get(name, GivenInput(name))
        shape = own.shape if item.shape is None else tensor_spec(item).shape
        specs.append(tf.TensorSpec(shape, own.dtype if item.type is None else tensor_spec(item).dtype, name))
    return call.with_tensors(specs)


def _names(value: Any, label: str | None) -> Iterator[str | None]:
    """The innermost key above each tensor, or else `label`, in the order of `tf.nest.flatten`."""
    if isinstance(value, Mapping):
        for key in sorted(value):
            yield from _names(value[key], str(key))
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _names(item, label)
    else:
        yield from (label for leaf in tf.nest.flatten(value) if _is_tensor(leaf))
