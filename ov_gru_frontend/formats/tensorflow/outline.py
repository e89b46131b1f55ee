"""The top level of a TensorFlow graph: which nodes there are and what feeds what."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import openvino as ov

from ...errors import Error
from ...graph.walk import reachable
from . import schema
from .protobuf import Message, follow, string

VARIABLES = {"Variable", "VariableV2", "VarHandleOp"}
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
_TYPE_ATTRIBUTES = ("output_types", "component_types", "Tout", "out_type", "DstT", "dtype", "T")  # most telling first
_SHAPE_ATTRIBUTES = ("_output_shapes", "output_shapes")


def split_tensor_name(tensor: str) -> tuple[str, int]:
    match = re.fullmatch(r"(.*):(\d+)", tensor, re.DOTALL)
    return (match[1], int(match[2])) if match else (tensor, 0)


def producer(tensor: str) -> str:
    return split_tensor_name(tensor)[0]


def with_port(tensor: str) -> str:
    return "{}:{}".format(*split_tensor_name(tensor))


@dataclass(frozen=True, eq=False)
class Node:
    name: str
    op: str
    inputs: tuple[str, ...]  # tensors, each with its port
    controls: tuple[str, ...]  # nodes that must run first
    definition: Message

    def attribute(self, name: str) -> Message | None:
        for entry in self.definition.messages(schema.ATTR):
            if string(entry, schema.KEY) == name:
                return next(iter(entry.messages(schema.VALUE)), None)
        return None


class Outline:
    def __init__(self, graph_def: Message) -> None:
        self.nodes: dict[str, Node] = {}
        self.consumers: dict[str, list[Node]] = defaultdict(list)  # by the producing node's name
        for definition in graph_def.messages(schema.NODES):
            edges = definition.strings(schema.INPUT)
            inputs = tuple(with_port(name) for name in edges if not name.startswith("^"))
            controls = tuple(name[1:] for name in edges if name.startswith("^"))
            node = Node(string(definition, schema.NAME), string(definition, schema.OP), inputs, controls, definition)
            self.nodes[node.name] = node
            for tensor in inputs:
                self.consumers[producer(tensor)].append(node)
        if missing := self.consumers.keys() - self.nodes.keys():
            raise Error(f"the graph is incomplete: it lacks the node {min(missing)!r}. Copy or export it again.")

    def with_op(self, *ops: str) -> list[Node]:
        return [node for node in self.nodes.values() if node.op in ops]

    def upstream(self, tensors: Iterable[str], cuts: Iterable[str] = ()) -> set[str]:
        """The nodes that must run to give `tensors`, when the tensors in `cuts` are fed."""
        fed = set(cuts)
        return reachable(
            (producer(tensor) for tensor in tensors if tensor not in fed),
            lambda name: (producer(tensor) for tensor in self.nodes[name].inputs if tensor not in fed),
        )

    def downstream(self, names: Iterable[str], barriers: Iterable[str] = ()) -> set[str]:
        """The named nodes and all that they feed, short of the operations in `barriers`."""
        stop = set(barriers)
        return reachable(names, lambda name: (node.name for node in self.consumers[name] if node.op not in stop))

    def declared_type(self, tensor: str) -> ov.Type | None:
        name, port = split_tensor_name(tensor)
        for attribute in _TYPE_ATTRIBUTES:
            if value := self.nodes[name].attribute(attribute):
                listed = [type_ for items in value.messages(schema.LIST) for type_ in items.scalars(schema.TYPE)]
                for type_ in listed[port : port + 1] or value.scalars(schema.TYPE):
                    return schema.ELEMENT_TYPES.get(type_)
        return None

    def declared_shape(self, tensor: str) -> ov.PartialShape:
        name, port = split_tensor_name(tensor)
        node = self.nodes[name]
        own = node.attribute("shape") if node.op.startswith("Placeholder") else None
        declared = follow(own, schema.SHAPE) if own else []
        for value in filter(None, map(node.attribute, _SHAPE_ATTRIBUTES)):
            declared += follow(value, schema.LIST, schema.SHAPE)[port : port + 1]
        for shape in declared:
            if not shape.scalars(schema.UNKNOWN_RANK):
                sizes = [dim.scalars(schema.SIZE) or [0] for dim in shape.messages(schema.DIM)]
                return ov.PartialShape([max(int(size[0]), -1) for size in sizes])
        return ov.PartialShape.dynamic()
