"""The top level of a TensorFlow graph: which nodes there are and what feeds what."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import openvino as ov

from ...errors import Error
from ...graph.walk import reachable
from .graph_limits import check_graph
from .schema import DATA_TYPES, AttrValue

VARIABLES = {"Variable", "VariableV2", "VarHandleOp"}
CALLS = {"PartitionedCall", "StatefulPartitionedCall"}
# The first operand of each is the variable.
_WRITE = re.compile(
    r"(Resource)?(Assign|Scatter(?!Nd$|NdNonAliasing)|StridedSliceAssign|(Sparse)?Apply|CountUpTo)\w*"
    r"|DestroyResourceOp|Rng\w+|Stateful(?!PartitionedCall)\w+"
)
_TYPE_ATTRIBUTES = (  # most telling first
    *("output_types", "component_types", "dtypes", "Tdense", "OUT_TYPE", "Tout"),
    *("out_type", "DstT", "dtype", "T"),
)
_SHAPE_ATTRIBUTES = ("_output_shapes", "output_shapes")
_ELEMENT_TYPES = {
    DATA_TYPES["DT_FLOAT"]: ov.Type.f32,
    DATA_TYPES["DT_DOUBLE"]: ov.Type.f64,
    DATA_TYPES["DT_HALF"]: ov.Type.f16,
    DATA_TYPES["DT_BFLOAT16"]: ov.Type.bf16,
    DATA_TYPES["DT_UINT8"]: ov.Type.u8,
    DATA_TYPES["DT_INT8"]: ov.Type.i8,
    DATA_TYPES["DT_INT16"]: ov.Type.i16,
    DATA_TYPES["DT_INT32"]: ov.Type.i32,
    DATA_TYPES["DT_INT64"]: ov.Type.i64,
    DATA_TYPES["DT_BOOL"]: ov.Type.boolean,
    DATA_TYPES["DT_STRING"]: ov.Type.string,
}
_LAST_WITHOUT_OPEN_SHAPES = 21  # up to this version, a placeholder with any open size was saved as a scalar
_NOT_WEIGHTS = (DATA_TYPES["DT_INVALID"], DATA_TYPES["DT_BOOL"])  # no tensor, or a flag


def is_write(op: str) -> bool:
    return _WRITE.fullmatch(op) is not None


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
    attributes: Mapping[str, bytes]  # serialised: any part of a message would keep the whole graph in memory

    @classmethod
    def of(cls, node_def: Any) -> "Node":
        return cls(
            node_def.name,
            node_def.op,
            tuple(with_port(name) for name in node_def.input if not name.startswith("^")),
            tuple(name[1:] for name in node_def.input if name.startswith("^")),
            {
                name: value.SerializeToString()
                for name, value in node_def.attr.items()
                if value.tensor.dtype in _NOT_WEIGHTS or not value.tensor.tensor_shape.dim
            },
        )

    def attribute(self, name: str) -> Any:
        """An AttrValue, which is empty if the node has none of that name or if it holds weights."""
        return AttrValue.FromString(self.attributes.get(name, b""))


class Outline:
    def __init__(self, graph_def: Any) -> None:
        check_graph(graph_def)
        self.nodes: dict[str, Node] = {}
        self.consumers: dict[str, list[Node]] = defaultdict(list)  # by the producing node's name
        for node in map(Node.of, graph_def.node):
            self.nodes[node.name] = node
            for tensor in node.inputs:
                self.consumers[producer(tensor)].append(node)
        self._has_old_placeholders = 0 < graph_def.versions.producer <= _LAST_WITHOUT_OPEN_SHAPES
        scopes = graph_def.node, *(function.node_def for function in graph_def.library.function)
        self.has_writes = any(is_write(node.op) for nodes in scopes for node in nodes)  # also inside functions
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

    def scalar(self, tensor: str) -> float | None:
        """The value of a constant that is a plain number or a boolean."""
        node = self.nodes[producer(tensor)]
        value = node.attribute("value").tensor
        numbers = [*value.float_val, *value.double_val, *value.int_val, *value.int64_val, *value.bool_val]
        return numbers[0] if node.op == "Const" and len(numbers) == 1 else None

    def declared_type(self, tensor: str) -> ov.Type | None:
        name, port = split_tensor_name(tensor)
        node = self.nodes[name]
        # Some outputs come before those that the list of types is for: a map's key, and three for a sparse feature.
        port -= node.op.endswith("NoKey") + 3 * len(node.attribute("sparse_types").list.type)
        for value in map(node.attribute, _TYPE_ATTRIBUTES):
            if declared := value.list.type[port] if 0 <= port < len(value.list.type) else value.type:
                return _ELEMENT_TYPES.get(declared)
        return None

    def declared_shape(self, tensor: str) -> ov.PartialShape:
        name, port = split_tensor_name(tensor)
        node = self.nodes[name]
        own = node.attribute("shape")
        is_stated = own.HasField("shape") and (own.shape.dim or not self._has_old_placeholders)
        declared = [own.shape] if node.op.startswith("Placeholder") and is_stated else []
        for value in map(node.attribute, _SHAPE_ATTRIBUTES):
            declared += value.list.shape[port : port + 1]
        for shape in declared:
            if not shape.unknown_rank:
                return ov.PartialShape([max(dim.size, -1) for dim in shape.dim])
        return ov.PartialShape.dynamic()
