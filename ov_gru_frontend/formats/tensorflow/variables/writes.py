"""TensorFlow's operations that write to a variable, and the new value of each as nodes that only compute."""

import re
from collections.abc import Sequence
from typing import Any

import openvino as ov

from ..schema import DATA_TYPES, NodeDef

_COMPUTED = re.compile(r"(?:Resource)?(Assign|Scatter|ScatterNd|StridedSliceAssign)(Update|Add|Sub|)(?:VariableOp)?")


def can_compute(op: str) -> bool:
    return _COMPUTED.fullmatch(op) is not None


def gives_variable(op: str) -> bool:
    """TF1's writes have the variable as their output. The others have none."""
    return not op.startswith("Resource") and not op.endswith("VariableOp")


class Nodes:
    """New nodes of a graph or a function. They have only the attributes that OpenVINO reads."""

    def __init__(self, *, in_function: bool, scope: str = "ov_gru") -> None:
        self.added: list[Any] = []
        self._in_function, self._scope = in_function, scope

    def tensor(self, node: str, port: int = 0) -> str:
        return f"{node}:output:{port}" if self._in_function else f"{node}:{port}"

    def add(self, op: str, *inputs: str, name: str = "", attr: Any = None) -> str:
        self.added.append(NodeDef(name=name or f"{self._scope}/{op}_{len(self.added)}", op=op, input=inputs, attr=attr))
        return self.tensor(self.added[-1].name)

    def integers(self, values: int | Sequence[int]) -> str:
        kind = DATA_TYPES["DT_INT32"]
        items, sizes = ([values], []) if isinstance(values, int) else (values, [{"size": len(values)}])
        tensor = {"dtype": kind, "tensor_shape": {"dim": sizes}, "int_val": items}
        return self.add("Const", attr={"dtype": {"type": kind}, "value": {"tensor": tensor}})

    def shape_of(self, value: str) -> str:
        return self.add("Shape", value, attr={"out_type": {"type": DATA_TYPES["DT_INT32"]}})

    def result(self, value: str, shape: ov.PartialShape, name: str) -> str:
        """The value under a new name. OpenVINO would leave out a result that is plainly a constant."""
        sizes = self.integers(list(shape.to_shape())) if shape.is_static else self.shape_of(value)
        return self.add("Reshape", value, sizes, name=name)


def new_value(write: Any, old: str, operands: Sequence[str], nodes: Nodes) -> str:
    """What the variable holds after `write`, whose other inputs are `operands`."""
    match = _COMPUTED.fullmatch(write.op)
    assert match
    kind, arithmetic = match.groups()
    *indices, update = operands
    if kind == "Assign":
        return nodes.add(arithmetic, old, update) if arithmetic else update

    # The elements that a partial write changes are those that the same indices would read.
    shape, flat = nodes.shape_of(old), nodes.integers([-1])
    size = nodes.add("Prod", shape, nodes.integers(0))
    count = nodes.add("Range", nodes.integers(0), size, nodes.integers(1))
    reader = {"Scatter": "Gather", "ScatterNd": "GatherNd", "StridedSliceAssign": "StridedSlice"}[kind]
    masks = {name: value for name, value in write.attr.items() if name.endswith("_mask")}
    places = nodes.add(reader, nodes.add("Reshape", count, shape), *indices, attr=masks)
    update = nodes.add("BroadcastTo", update, nodes.shape_of(places))
    changed = nodes.add(
        "TensorScatterAdd" if arithmetic in ("Add", "Sub") else "TensorScatterUpdate",
        nodes.add("Reshape", old, flat),
        nodes.add("Reshape", places, nodes.integers([-1, 1])),
        nodes.add("Reshape", nodes.add("Neg", update) if arithmetic == "Sub" else update, flat),
    )
    return nodes.add("Reshape", changed, shape)
