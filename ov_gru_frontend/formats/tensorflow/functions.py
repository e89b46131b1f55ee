"""Writes TensorFlow's in-memory functions out as GraphDefs, which OpenVINO reads natively."""

import dataclasses
import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

import tensorflow as tf
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from ...errors import Error
from ..extras import summary
from ..files import check_size
from ..selection import PortSelection
from .arguments import Arguments, check_example, example_calls, tensor_spec
from .bfloat16 import in_f32
from .outline import producer
from .parsing import PROTOBUF_LIMIT
from .staging import StagedGraph, stage_graph_def
from .text import set_text_apart

Traced = TypeVar("Traced")

_log = logging.getLogger(__name__)


def stage_callable(function: Any, selection: PortSelection, scratch: Path, example: Any = None) -> StagedGraph:
    if not isinstance(function, tf.types.experimental.ConcreteFunction):
        function = _trace(function, selection, example)
    arguments = function.inputs[: len(function.inputs) - len(function.captured_inputs)]
    specs = [spec for spec in tf.nest.flatten(function.structured_input_signature) if isinstance(spec, tf.TensorSpec)]
    names = [spec.name for spec in specs]
    if len(set(names) - {None}) != len(arguments):
        names = [tensor.op.name for tensor in arguments]
    results = function.structured_outputs
    is_named = isinstance(results, Mapping) and len(results) == len(function.outputs)
    outputs = sorted(results) if is_named else [tensor.name for tensor in function.outputs]
    return stage_function(function, scratch, names, outputs)


def _trace(function: Any, selection: PortSelection, example: Any) -> Any:
    if function.input_signature is not None:
        check_example(example, tf.nest.flatten(function.input_signature))
        calls, cure = [Arguments(())], "Check its input_signature."
    elif example is not None:
        calls, cure = example_calls(example, selection, _parameter_names(function)), "Check example_input."
    else:
        calls = [Arguments(tuple(map(tensor_spec, selection.inputs)))]
        cure = (
            "Give the function an input_signature, or give example_input, "
            "or the shape of each argument, as in input=[-1, -1, 40]."
        )
    return trace_first(lambda call: function.get_concrete_function(*call.positional, **call.keywords), calls, cure)


def _parameter_names(function: Any) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    return [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]


def trace_first(trace: Callable[[Arguments], Traced], calls: Iterable[Arguments], cure: str) -> Traced:
    """For the first of the calls that the model accepts."""
    errors = []
    for call in calls:
        try:
            return trace(call)
        except Exception as error:  # whatever the model raises
            errors.append(summary(error))
    raise Error(f"TensorFlow cannot trace it ({errors[0]}). {cure}")


def stage_function(function: Any, scratch: Path, inputs: list[str], outputs: list[str]) -> StagedGraph:
    captures = zip(function.captured_inputs, function.inputs[len(inputs) :], strict=False)  # frozen, it has none
    return dataclasses.replace(
        stage_body(function.graph, scratch, captures),
        inputs={name: tensor.name for name, tensor in zip(inputs, function.inputs, strict=False)},
        outputs={name: tensor.name for name, tensor in zip(outputs, function.outputs, strict=False)},
        inlined=cache(lambda: inline(function, scratch, inputs, outputs)),
    )


def stage_body(graph: Any, scratch: Path, captures: Iterable[tuple[Any, Any]]) -> StagedGraph:
    """Captured variables become constants. OpenVINO reads those as it would a variable, even inside functions."""
    variables = {id(variable.handle): variable for variable in graph.variables}
    values = {placeholder.op.name: variables.get(id(captured), captured) for captured, placeholder in captures}
    values = {name: value for name, value in values.items() if value.dtype != tf.resource}
    tables = {tensor.op.name for tensor in graph.inputs if tensor.dtype == tf.resource} - values.keys()
    size = sum(
        int(tf.size(value, tf.int64)) * value.dtype.size for value in values.values() if value.dtype != tf.string
    )
    check_size(size, PROTOBUF_LIMIT, "the model")

    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if (value := values.get(node.name)) is not None:
            node.op = "Const"
            node.ClearField("attr")
            node.attr["dtype"].type = value.dtype.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value.numpy()))
            if isinstance(value, tf.Variable):  # as a VarHandleOp has them
                node.attr["shape"].shape.CopyFrom(value.shape.as_proto())
                node.attr["shared_name"].s = producer(value.name).encode()
    captured_variables = tuple(name for name, value in values.items() if isinstance(value, tf.Variable))
    outline = set_text_apart(graph, graph_def, tables, captured_variables)
    staged = in_f32(stage_graph_def(graph_def, scratch, outline), graph_def)
    return dataclasses.replace(staged, captured_variables=captured_variables, is_function=True)


def inline(function: Any, scratch: Path, inputs: list[str], outputs: list[str]) -> StagedGraph:
    _log.info("inlining functions")
    try:
        flat = convert_variables_to_constants_v2(function, lower_control_flow=False, aggressive_inlining=True)
    except Exception as error:
        raise Error(f"TensorFlow cannot freeze it to cut inside its functions ({summary(error)}).") from None
    return stage_function(flat, scratch, inputs, outputs)
