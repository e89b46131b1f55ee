"""Traces Keras 2 and Keras 3 models for inference, under Keras's own names."""

import dataclasses
import logging
import sys
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from functools import partial
from typing import Any, NamedTuple

import tensorflow as tf

from ...errors import Error
from ...graph.names import numbered
from ..selection import PortSelection
from ..source import Request, Source
from ..tensorflow.arguments import Arguments, check_example, example_calls, tensor_spec
from ..tensorflow.functions import stage_function, trace_first
from ..tensorflow.staging import StagedGraph
from .layer_cuts import LayerOutput, by_name, layer_behind, recording, relaxed
from .layered_source import LayeredSource
from .overriding import overriding
from .rolled import as_loops
from .time_distributed import steps_as_rows

_log = logging.getLogger(__name__)


class _Trace(NamedTuple):
    function: Any
    inputs: list[str]
    outputs: list[str]
    layers: dict[str, LayerOutput]


def open_keras(model: Any, request: Request) -> Source | None:
    """None for what belongs to neither generation of Keras."""
    for keras in (sys.modules[name] for name in ("tf_keras", "keras") if name in sys.modules):
        if isinstance(model, keras.layers.Layer):
            return LayeredSource.traced(partial(_stage, keras, model, request), request.selection)
    return None


def _stage(
    keras: Any, model: Any, request: Request, selection: PortSelection, *, every_layer: bool = False
) -> StagedGraph:
    if (backend := keras.backend.backend()) != "tensorflow":
        raise Error(f"Keras runs on its {backend} backend. Set KERAS_BACKEND=tensorflow.")
    _log.info("tracing the Keras model")
    declared = _declared_inputs(model)
    calls = _calls(model, declared, selection, request)
    ports = {*(spec.name for spec in calls[0].tensors), *_output_names(model)}
    wanted = [name for name in selection.names if name not in ports]
    names = {*wanted, *map(layer_behind, wanted)}
    layers = [layer for layer in model._flatten_layers(include_self=False) if every_layer or layer.name in names]
    cure = "Check the input shapes." if declared or request.example_input is None else "Check example_input."
    layer_names = {layer.name for layer in model._flatten_layers()}
    may_name_a_step = not request.streaming and any(
        layer_names.isdisjoint((name, layer_behind(name))) for name in wanted
    )
    with steps_as_rows(keras, model), nullcontext() if may_name_a_step else as_loops(keras, model, request):
        trace = trace_first(partial(_trace, model, layers, selection), calls, cure)
    for name in wanted:
        if name not in trace.layers and f"{name}/2" in trace.layers:
            raise Error(f"{name!r} is called more than once. Name one call, as in {f'{name}/1'!r}.")
    staged = stage_function(trace.function, request.scratch, trace.inputs, trace.outputs)
    cuts = {name: output for name, output in trace.layers.items() if name not in ports}
    shapes = {name: tuple(output.own_shape) for name, output in cuts.items() if output.own_shape.rank is not None}
    for item in selection.inputs:
        if item.name in shapes:
            relaxed(shapes[item.name], item)  # checks the rank
    shapes |= {name: tuple(tensor.shape) for name, tensor in declared.items()}
    tensors = {_layer_name(tensor): staged.inputs[name] for name, tensor in declared.items()}
    tensors = {name: tensor for name, tensor in tensors.items() if name in wanted}
    tensors |= {name: output.tensor.name for name, output in cuts.items()}
    return dataclasses.replace(staged, layers=tensors, own_shapes=shapes)


def _trace(model: Any, layers: Sequence[Any], selection: PortSelection, call: Arguments) -> _Trace:
    own_names, outputs = _output_names(model), list[str]()
    mode = {} if any(isinstance(leaf, bool) for leaf in call.positional) else {"training": False}

    def infer(*tensors: Any) -> Any:
        arguments = call.with_tensors(tensors)
        results = model(*arguments.positional, **{**mode, **arguments.keywords})
        outputs[:] = _name_results(results, own_names)
        return tf.nest.flatten(results)

    with recording(layers, selection.inputs) as record, overriding(model, _manual_input_spec=None):  # any sizes
        specs = [tf.TensorSpec(spec.shape, spec.dtype) for spec in call.tensors]
        function = tf.function(infer, autograph=not own_names).get_concrete_function(*specs)
    in_sight = [output for output in record if output.tensor.graph is function.graph]  # not in a loop or a trial run
    return _Trace(function, [spec.name for spec in call.tensors], outputs, by_name(model, in_sight))


def _input_structure(model: Any) -> Any:
    return model.inputs[0] if len(model.inputs) == 1 and not hasattr(model, "input") else model.input


def _declared_inputs(model: Any) -> dict[str, Any]:
    """Keras's tensors, by name. A subclassed model or a layer has none."""
    if not getattr(model, "inputs", None):
        return {}
    structure = _input_structure(model)
    tensors = tf.nest.flatten(structure)
    names = _keys(structure) or getattr(model, "input_names", None) or [tensor.name for tensor in tensors]
    return dict(zip(names, tensors, strict=True))


def _layer_name(tensor: Any) -> str:
    return str(tensor._keras_history[0].name)


def _calls(model: Any, declared: Mapping[str, Any], selection: PortSelection, request: Request) -> list[Arguments]:
    """The ways to call the model, likeliest first."""
    example = request.example_input
    if declared:
        described = selection.named_inputs(name for name in declared if name not in selection.freeze)
        given = {name: described.get(name) or described.get(_layer_name(own)) for name, own in declared.items()}
        specs = [tf.TensorSpec(relaxed(own.shape, given[name]), own.dtype, name) for name, own in declared.items()]
        check_example(example, specs)
        # Streaming compares the traces at two sizes, to see what a layer computes from them in Python.
        exact = [
            tf.TensorSpec(tensor_spec(item).shape, spec.dtype, spec.name) if item and item.shape is not None else spec
            for spec, item in zip(specs, given.values(), strict=True)
        ]
        ways = [exact, specs] if request.streaming and exact != specs else [specs]
        return [Arguments((tf.nest.pack_sequence_as(_input_structure(model), way),)) for way in ways]
    if example is not None:
        return example_calls(example, selection)
    if not selection.inputs or any(item.shape is None for item in selection.inputs):
        raise Error("it does not declare its inputs. Give example_input, or their shapes, as in input=[-1, -1, 40].")
    specs = [
        tensor_spec(dataclasses.replace(item, name=item.name or f"input_{place}"))
        for place, item in enumerate(selection.inputs, 1)
    ]
    return [Arguments((specs,)), Arguments(tuple(specs))] if len(specs) > 1 else [Arguments(tuple(specs))]


def _output_names(model: Any) -> list[str]:
    if not getattr(model, "inputs", None):
        return []
    # A Sequential model of Keras 3 has no `output_names`.
    return list(getattr(model, "output_names", None) or [model.layers[-1].name] * len(model.outputs))


def _name_results(results: Any, own_names: list[str]) -> list[str]:
    count = len(tf.nest.flatten(results))
    names = _keys(results) or (own_names if len(own_names) == count else [f"output_{i + 1}" for i in range(count)])
    return numbered(names)


def _keys(structure: Any) -> list[str]:
    is_flat = isinstance(structure, Mapping) and len(structure) == len(tf.nest.flatten(structure))
    return sorted(structure) if is_flat else []
