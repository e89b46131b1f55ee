"""Lets a traced function be cut behind its work on text and its lookup tables, which OpenVINO cannot convert."""

from collections.abc import Collection
from typing import Any

import openvino as ov

from .outline import Outline, producer

# No operation of TensorFlow's or OpenVINO's, so a part that needs a table is refused, and never gets an empty one.
TABLE = "LookupTable"


def set_text_apart(graph: Any, graph_def: Any, tables: Collection[str], variables: Collection[str]) -> Outline:
    """Edits `graph_def`, that of `graph`, and outlines it. `tables` and `variables` name the nodes for its captures."""
    for node in graph_def.node:
        if node.name in tables:
            node.op = TABLE
    outline = Outline(graph_def)
    behind_text = outline.downstream(text_sources(outline))
    # A function's outputs wait for each lookup and each check of its text, which would undo any cut.
    optional = {
        f"^{name}"
        for name in behind_text
        if not any(producer(tensor) in variables for tensor in outline.nodes[name].inputs)
    }
    for node in graph_def.node:
        if not optional.isdisjoint(node.input):
            node.input[:] = [name for name in node.input if name not in optional]
        if node.name in behind_text and "_output_shapes" not in node.attr:  # which OpenVINO cannot work out for a cut
            tensors = graph.get_operation_by_name(node.name).outputs
            node.attr["_output_shapes"].list.shape.extend(tensor.shape.as_proto() for tensor in tensors)
    return Outline(graph_def) if behind_text else outline


def text_sources(outline: Outline) -> set[str]:
    """The inputs that take text, the tables, and the nodes that spell numbers out to hash them."""
    inputs = (node for node in outline.with_op("Placeholder") if outline.declared_type(node.name) == ov.Type.string)
    return {node.name for node in (*inputs, *outline.with_op(TABLE, "AsString"))}
