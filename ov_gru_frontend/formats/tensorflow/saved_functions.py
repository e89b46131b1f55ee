"""Makes a function of a SavedModel's signature. `tf.saved_model.load` would also run whatever initialisers it holds."""

import uuid
from dataclasses import replace
from pathlib import Path
from typing import Any

import tensorflow as tf
from tensorflow.python.ops.resource_variable_ops import variable_accessed
from tensorflow.python.saved_model.function_deserialization import fix_node_def, load_function_def_library

from ...errors import Error
from ..extras import summary
from .functions import inline
from .outline import producer, with_port
from .reach import called_functions
from .sessions import new_session, prune, read_graph, restore
from .staging import StagedGraph


def inline_saved_model(staged: StagedGraph, scratch: Path) -> StagedGraph:
    try:
        function, _variables = _signature(staged)  # a function does not keep its variables alive
    except Error:
        raise
    except Exception as error:
        raise Error(f"TensorFlow cannot load it to cut inside its functions ({summary(error)}).") from None
    return replace(inline(function, scratch, list(staged.inputs), list(staged.outputs)), is_trusted=staged.is_trusted)


def _signature(staged: StagedGraph) -> tuple[Any, list[Any]]:
    graph_def, _ = read_graph(staged)
    specs = [_spec(staged, name) for name in staged.inputs]
    prune(graph_def, staged.outputs.values(), set(staged.inputs.values()))
    variables = _variables(staged, [node for node in graph_def.node if node.op == "VarHandleOp"])
    # A stand-in will do for a table, as the part that converts is cut behind it.
    tables = {f"{node.name}:0": _empty_table() for node in graph_def.node if "HashTable" in node.op}
    prune(graph_def, staged.outputs.values(), {*staged.inputs.values(), *variables, *tables})

    # Functions share one namespace in a process, so they are renamed as TensorFlow's own loader does it.
    library, suffix = type(graph_def.library)(), f"_{uuid.uuid4().hex}"
    library.function.extend(called_functions(graph_def, graph_def.node))
    functions = load_function_def_library(library, load_shared_name_suffix=suffix)
    graph_def.ClearField("library")
    for node in graph_def.node:
        fix_node_def(node, functions, suffix)
    used = {with_port(name) for node in graph_def.node for name in node.input}

    def serve(*arguments: Any) -> list[Any]:
        for function in functions.values():
            function.add_to_graph()
        for variable in variables.values():
            variable_accessed(variable)
        graph = tf.compat.v1.get_default_graph()
        handles = {**tables, **{tensor: variable.handle for tensor, variable in variables.items()}}
        fed = dict(zip(staged.inputs.values(), arguments, strict=True))
        fed |= {tensor: graph.capture(handle) for tensor, handle in handles.items()}
        inner = [tensor for tensor in staged.outputs.values() if tensor not in fed]
        results = tf.graph_util.import_graph_def(
            graph_def, {key: fed[key] for key in fed.keys() & used}, inner, name=""
        )
        fed |= zip(inner, results or (), strict=True)
        return [fed[tensor] for tensor in staged.outputs.values()]

    return tf.function(serve, autograph=False).get_concrete_function(*specs), list(variables.values())


def _empty_table() -> Any:
    return tf.raw_ops.AnonymousHashTable(key_dtype=tf.int64, value_dtype=tf.int64)


def _spec(staged: StagedGraph, name: str) -> Any:
    tensor = staged.inputs[name]
    node, shape = staged.outline.nodes[producer(tensor)], staged.outline.declared_shape(tensor)
    sizes = [size.get_length() if size.is_static else None for size in shape] if shape.rank.is_static else None
    return tf.TensorSpec(sizes, node.attribute("dtype").type or node.attribute("T").type, name)


def _variables(staged: StagedGraph, handles: list[Any]) -> dict[str, Any]:
    """By tensor, with their stored values."""
    if not handles:
        return {}
    graph_def, saver = read_graph(staged)
    prune(graph_def, [*(node.name for node in handles), saver.restore_op_name], ())
    with new_session(staged, graph_def, saver) as session:
        tf.graph_util.import_graph_def(graph_def, name="")
        restore(session, staged, saver)
        resources = [(session.graph.get_tensor_by_name(f"{node.name}:0"), node.attr["dtype"].type) for node in handles]
        values = session.run([tf.raw_ops.ReadVariableOp(resource=handle, dtype=kind) for handle, kind in resources])
    return {f"{node.name}:0": tf.Variable(value, name=node.name) for node, value in zip(handles, values, strict=True)}
