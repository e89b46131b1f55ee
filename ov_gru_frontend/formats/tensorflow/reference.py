"""Runs the chosen part of a graph in TensorFlow, on the CPU."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import openvino as ov
import tensorflow as tf

from ...graph.walk import reachable
from ..extras import summary
from ..source import Arrays, CannotRun, Rejected
from .bfloat16 import WidenedGraph
from .outline import producer, with_port
from .reach import needed_nodes
from .sessions import new_session, prune, read_graph, restore
from .staging import StagedGraph
from .variables.written import WrittenVariable

_LASTING_ERRORS = (tf.errors.FailedPreconditionError, tf.errors.NotFoundError, tf.errors.UnimplementedError)
_TABLE_INITIALISERS = ("InitializeTableV2", "LookupTableImportV2")


class SessionReference:
    def __init__(
        self,
        staged: StagedGraph,
        inputs: Mapping[str, tuple[str, Any]],
        outputs: Mapping[str, str],
        frozen: Arrays,
        written: list[WrittenVariable],
    ) -> None:
        """`inputs` maps names to a tensor and its NumPy type, and `outputs` maps names to tensors."""
        self._staged, self._part = staged, (inputs, outputs, frozen, written)
        graph_def, saver = read_graph(staged)
        captured = _restore_resources(graph_def, staged.captured_variables)
        # The outputs of a function that was cut need not wait for its writes.
        writers = [name for variable in written for name in variable.writers] if staged.is_function else []
        roots, cuts = [*outputs.values(), *writers], {*(tensor for tensor, _ in inputs.values()), *frozen}
        tables = _initialisers(graph_def, staged, needed_nodes(graph_def, roots, cuts))
        prune(graph_def, [*roots, *tables, saver.restore_op_name], cuts)
        self._session = new_session(staged, graph_def, saver)
        graph = self._session.graph
        try:
            with graph.as_default(), tf.name_scope("ov_gru"):
                self._inputs = {name: tf.compat.v1.placeholder(dtype) for name, (_, dtype) in inputs.items()}
                fed = {tensor: tf.constant(value) for tensor, value in frozen.items()}
                fed |= {tensor: self._inputs[name] for name, (tensor, _) in inputs.items()}
                narrow = [tensor for tensor in fed if staged.outline.declared_type(tensor) == ov.Type.bf16]
                fed |= {tensor: tf.cast(fed[tensor], tf.bfloat16) for tensor in narrow}
            with graph.as_default():
                used = {with_port(name) for node in graph_def.node for name in node.input}
                tf.graph_util.import_graph_def(graph_def, {key: fed[key] for key in fed.keys() & used}, name="")
            tensors = {name: graph.as_graph_element(fed.get(tensor, tensor)) for name, tensor in outputs.items()}
            # A graph that was not pruned also ends in its loops' lists and variables, which cannot be fetched.
            self._outputs = {name: tensor for name, tensor in tensors.items() if tensor.dtype.is_numpy_compatible}
            restore(self._session, staged, saver)
            self._session.run(tables)
            present = {node.name for node in graph_def.node}
            self._session.run(*self._writing({name: value for name, value in captured.items() if name in present}))
            self._writers = [graph.get_operation_by_name(name) for name in writers]
            self._prepare_reset([variable.node for variable in written if variable.node in present])
        except (tf.errors.OpError, ValueError) as error:
            self._session.close()
            raise _cannot_run(error) from None

    @property
    def own_precision(self) -> str | None:
        return "bf16" if isinstance(self._staged, WidenedGraph) else None

    def as_written(self) -> "SessionReference":
        staged = self._staged
        return SessionReference(staged.as_written() if isinstance(staged, WidenedGraph) else staged, *self._part)

    def close(self) -> None:
        self._session.close()

    def __call__(self, inputs: Arrays) -> Arrays:
        try:
            feed = {self._inputs[name]: inputs[name] for name in self._inputs}
            results, _ = self._session.run((self._outputs, self._writers), feed)
        except (tf.errors.OpError, ValueError) as error:
            if "OpKernel" in str(error) or isinstance(error, _LASTING_ERRORS):
                raise _cannot_run(error) from None
            raise Rejected(f"TensorFlow: {_without_preamble(error)}") from None
        return {name: np.asarray(value) for name, value in results.items()}

    def reset_state(self) -> None:
        """Gives the written variables their stored values."""
        self._session.run(self._reset, self._starts)

    def _prepare_reset(self, names: list[str]) -> None:
        variables = [self._session.graph.get_operation_by_name(name) for name in names]
        with self._session.graph.as_default():
            stored = self._session.run([_value_of(variable) for variable in variables])
        self._reset, self._starts = self._writing(dict(zip(names, stored, strict=True)))

    def _writing(self, values: Arrays) -> tuple[list[Any], dict[Any, Any]]:
        """What to run and what to feed, to give these variables their values."""
        variables = [self._session.graph.get_operation_by_name(name) for name in values]
        with self._session.graph.as_default():
            slots = [tf.compat.v1.placeholder(variable.get_attr("dtype")) for variable in variables]
            writes = [_assign(variable, slot) for variable, slot in zip(variables, slots, strict=True)]
        return writes, dict(zip(slots, values.values(), strict=True))


def _value_of(variable: Any) -> Any:
    if variable.type == "VarHandleOp":
        return tf.raw_ops.ReadVariableOp(resource=variable.outputs[0], dtype=variable.get_attr("dtype"))
    return tf.raw_ops.DeepCopy(x=variable.outputs[0])


def _assign(variable: Any, value: Any) -> Any:
    if variable.type == "VarHandleOp":
        return tf.raw_ops.AssignVariableOp(resource=variable.outputs[0], value=value)
    return tf.raw_ops.Assign(ref=variable.outputs[0], value=value, validate_shape=False).op


def _restore_resources(graph_def: Any, names: tuple[str, ...]) -> Arrays:
    """Turns the constants that stand for variables back into variables, and returns their values."""
    values = {}
    for node in graph_def.node:
        if node.name in names:
            values[node.name] = tf.make_ndarray(node.attr["value"].tensor)
            node.op = "VarHandleOp"
            node.attr["shared_name"].s = node.name.encode()
            del node.attr["value"]
    return values


def _initialisers(graph_def: Any, staged: StagedGraph, served: list[Any]) -> list[str]:
    """Those that share a node, such as a table, with the served part. The others could change nothing in it."""
    nodes, shared = {node.name: node for node in graph_def.node}, {node.name for node in served if node.op != "Const"}

    def members(name: str) -> list[str]:
        is_group = name in nodes and nodes[name].op == "NoOp"
        return [producer(other.removeprefix("^")) for other in nodes[name].input] if is_group else []

    roots = [*map(producer, staged.initialisers), *(name for name in nodes if nodes[name].op in _TABLE_INITIALISERS)]
    steps = [name for name in sorted(reachable(roots, members)) if not members(name)]
    return [name for name in steps if any(node.name in shared for node in needed_nodes(graph_def, [name]))]


def _cannot_run(error: Exception) -> CannotRun:
    reason = "its cuDNN operations need an NVIDIA GPU" if "CudnnRNN" in str(error) else _without_preamble(error)
    return CannotRun(f"TensorFlow cannot run this model on the CPU: {reason}.")


def _without_preamble(error: Exception) -> str:
    """TensorFlow puts the failing node's stack trace in front of the cause."""
    cause = str(getattr(error, "message", error)).rpartition("\nNode: ")[2]
    return summary(ValueError(" ".join(cause.splitlines()[:2]))) if "\nNode: " in str(error) else summary(error)
