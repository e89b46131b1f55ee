"""Finds the tensor that each call of a layer gives, at any depth of a model, so that a layer's name can be a cut."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from ...errors import Error
from ..selection import GivenInput
from ..tensorflow.arguments import tensor_spec
from .overriding import wrapping_call


class LayerOutput(NamedTuple):
    layer: Any
    tensor: Any  # the first that the call gives
    own_shape: Any  # before a cut has opened any of its sizes


def layer_behind(name: str) -> str:
    """Where several calls have one name, they are `name/1`, `name/2` and so on."""
    return re.sub(r"/\d+$", "", name)


def relaxed(shape: Sequence[int | None], wanted: GivenInput | None) -> list[int | None]:
    """Tracing bakes known sizes into the graph, so those that the user overrides must be unknown."""
    if wanted is None or wanted.shape is None:
        return list(shape)
    sizes = tensor_spec(wanted).shape
    if sizes.rank != len(shape):
        raise Error(f"an input of shape {list(shape)} cannot take the shape {wanted.shape}. Keep its rank.")
    return [size if own in (None, size) else None for own, size in zip(shape, sizes, strict=True)]


@contextmanager
def recording(layers: Sequence[Any], cuts: Sequence[GivenInput]) -> Iterator[list[LayerOutput]]:
    """The calls of `layers`, as they end. What lies behind a cut is traced for the cut's shape."""
    record: list[LayerOutput] = []
    with ExitStack() as changes:
        for layer in layers:
            own_cuts = [cut for cut in cuts if layer.name in (cut.name, layer_behind(str(cut.name)))]
            changes.enter_context(wrapping_call(layer, partial(_call, layer, own_cuts, record.append)))
        yield record


def by_name(model: Any, record: Sequence[LayerOutput]) -> dict[str, LayerOutput]:
    """Each call under its name, in the order of `record`."""
    groups = defaultdict(list)
    for output in record:
        groups[output.layer.name].append(output)
    named = {}
    for name, outputs in groups.items():
        if len(outputs) == 1:
            named[name] = outputs[0]
            continue
        layer = next((layer for layer in getattr(model, "layers", ()) if layer.name == name), None)
        own = _in_order_of_building(model, layer, outputs) if layer else []
        ordered = own if len(own) == len(outputs) else outputs
        named |= {f"{name}/{number}": output for number, output in enumerate(ordered, 1)}
        if own:
            named[name] = own[-1]
    places = {id(output): place for place, output in enumerate(record)}
    return dict(sorted(named.items(), key=lambda item: places[id(item[1])]))


def _in_order_of_building(model: Any, layer: Any, outputs: Sequence[LayerOutput]) -> list[LayerOutput]:
    """The calls of one of the model's own layers. A functional model runs them by depth. Empty if it cannot be told."""
    calls = [output for output in outputs if output.layer is layer]
    if len(calls) == 1:
        return calls
    levels = sorted(getattr(model, "_nodes_by_depth", {}).items(), reverse=True)
    built = [layer._inbound_nodes.index(node) for _, nodes in levels for node in nodes if node in layer._inbound_nodes]
    return [calls[built.index(place)] for place in sorted(built)] if len(built) == len(calls) else []


def _call(
    layer: Any, cuts: list[GivenInput], note: Callable[[LayerOutput], None], call: Any, *arguments: Any, **keywords: Any
) -> Any:
    results = call(*arguments, **keywords)
    first, *others = tf.nest.flatten(results) or [None]
    if not isinstance(first, tf.Tensor) or not tf.is_symbolic_tensor(first):
        return results
    shape = first.shape
    for cut in cuts:
        with suppress(Error, ValueError):  # another rank, or none. Keras would bury the message
            shape = tf.TensorShape(relaxed(shape.as_list(), cut))
    opened = first if shape == first.shape else tf.compat.v1.placeholder_with_default(first, shape)
    tensor = tf.identity(opened)  # its node tells the type and the shape, where OpenVINO cannot work them out
    tensor.op._set_shape_list_attr("_output_shapes", [shape])
    if hasattr(first, "_keras_mask"):
        tensor._keras_mask = first._keras_mask
    note(LayerOutput(layer, tensor, first.shape))
    return tf.nest.pack_sequence_as(results, [tensor, *others])
