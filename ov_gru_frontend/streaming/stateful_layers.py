"""Keeps the state of layers that are stateful in TensorFlow.

OpenVINO turns such a layer's variable into a constant and drops the write. The extension library marks both ends.
"""

from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import nodes_of_kind
from ..graph.uses import redirect, uses_of
from .variables import State

_MARKER = "ov_gru/state_write"  # mirrors native/conversion_notes.cpp


class StateWrite(NamedTuple):
    old: ov.Output
    new: ov.Output


def _state_writes(model: ov.Model) -> list[StateWrite]:
    """The markers last only while the hook finishes the conversion."""
    return [
        StateWrite(node.output(0), user.input_value(1))
        for node in nodes_of_kind(model, "Constant")
        for user, operand in uses_of(node.output(0))
        if user.get_friendly_name() == _MARKER and operand == 0
    ]


def keep_state(model: ov.Model) -> list[str]:
    """Returns warnings."""
    writes = _state_writes(model)
    if not writes:
        return ["a stateful layer is inside a loop or a branch, or was cut off, so its state is not kept"]
    if len({write.old for write in writes}) < len(writes):
        raise Error("it calls a stateful layer twice, which OpenVINO cannot express. Use one layer for each call.")
    was_running = any(old.get_node().get_data().any() for old, _ in writes)
    for index, (old, new) in enumerate(writes):
        zeros = ops.constant(np.zeros(old.get_shape()), old.get_element_type())
        state = State(model, f"layer_state_{index}", zeros.output(0), old.get_partial_shape())
        redirect(uses_of(old), state.value)
        state.assign(new)
    model.validate_nodes_and_infer_types()
    return ["a stateful layer was saved in mid-stream; the converted model starts from zeros"] * was_running
