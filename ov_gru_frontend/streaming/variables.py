"""One OpenVINO variable: read as a call begins, assigned as it ends."""

from collections.abc import Sequence

import openvino as ov
import openvino.opset6 as ops
from openvino.op.util import Variable, VariableInfo

from ..graph.build import as_type, integers, size_of
from ..graph.kinds import LAYOUT
from ..graph.variables import STREAM_PREFIX
from ..terms.lift import type_name

_RESHAPING = LAYOUT | {"Broadcast", "Convert", "Gather", "Identity"}
# The CPU device has no state of these types, and computes in the others anyway.
_HELD_AS = {"f64": "f32"} | dict.fromkeys(("i16", "u16", "u32", "i64", "u64"), "i32")


class StateVariable:
    def __init__(self, model: ov.Model, name: str, initial: ov.Output, shape: ov.PartialShape) -> None:
        """`initial` gives the value for the first call and for the first after each reset."""
        info = VariableInfo()
        info.variable_id, info.data_type, info.data_shape = name, initial.get_element_type(), shape
        self._model, self._variable = model, Variable(info)
        model.add_variables([self._variable])
        self.value: ov.Output = ops.read_value(initial, self._variable).output(0)

    def assign(self, final: ov.Output) -> None:
        as_node = ops.convert(final, final.get_element_type())  # `assign` takes a node, not one of its outputs
        self._model.add_sinks([ops.assign(as_node, self._variable)])


class StreamState(StateVariable):
    """One that `stateful=True` adds. It keeps its shape from reset to reset."""

    def __init__(self, model: ov.Model, layer: str, initial: ov.Output, shape: ov.PartialShape) -> None:
        super().__init__(model, f"{STREAM_PREFIX}{len(model.get_variables())}", as_held(initial), shape)
        self.value.get_node().set_friendly_name(layer)
        self._held, self.value = self.value, as_type(self.value, type_name(initial))

    def assign(self, final: ov.Output) -> None:
        """The CPU device loses a static value that is assigned to an open state, as after `Model.reshape`."""
        final, is_open = as_held(final), self._held.get_partial_shape().is_dynamic
        super().assign(ops.broadcast(final, ops.shape_of(self._held)).output(0) if is_open else final)


def as_held(value: ov.Output) -> ov.Output:
    return as_type(value, _HELD_AS.get(type_name(value), type_name(value)))


def filled(fill: ov.Output, sizes: Sequence[ov.Dimension], *, like: ov.Output) -> ov.Output:
    """An initial value. Only its open sizes come from `like`, as a static state must not depend on an open input."""
    parts = [
        integers([size.get_length()]) if size.is_static else size_of(like, axis) for axis, size in enumerate(sizes)
    ]
    return ops.broadcast(fill, ops.concat(parts or [integers([])], 0)).output(0)


def is_state(value: ov.Output) -> bool:
    node = value.get_node()
    while node.get_type_name() in _RESHAPING:
        node = node.input_value(0).get_node()
    return bool(node.get_type_name() == "ReadValue")
