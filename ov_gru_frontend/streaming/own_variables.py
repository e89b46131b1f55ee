"""Makes OpenVINO state of the variables that a TensorFlow model reads and writes."""

from collections.abc import Sequence

import openvino as ov
import openvino.opset13 as ops

from ..formats.source import OwnVariable
from ..graph.editing import keeping_output_names, tied, varying_number
from ..safeguards.number_types import check_fits_32_bits
from .variables import StateVariable

# The CPU device has no state of these types, and computes in the others anyway.
_HELD_AS = {"f64": ov.Type.f32} | dict.fromkeys(("i16", "u16", "u32", "i64", "u64"), ov.Type.i32)


def keep_state(model: ov.Model, variables: Sequence[OwnVariable]) -> None:
    if not variables:
        return
    with keeping_output_names(model):
        starts = _starts(variables)
        values = [_attach(model, f"layer_state_{index}", each, starts[index]) for index, each in enumerate(variables)]
        for variable, value in zip(variables, values, strict=True):
            variable.first.output(0).replace(value)
            model.remove_parameter(variable.first)


def _starts(variables: Sequence[OwnVariable]) -> list[ov.Output]:
    """The CPU device takes a state that starts from a constant for weights, as in `x @ state`, and reads it only once.

    So a start is tied to a random number. An input would not do: if its shape is open, the device reads stale buffers.
    """
    varying = varying_number()

    def start_of(variable: OwnVariable) -> ov.Output:
        kind = variable.stored.get_element_type()
        stored = _cast(variable.stored, _HELD_AS.get(kind.get_type_name(), kind))
        check_fits_32_bits(variable.stored, f"the variable {variable.name!r}")
        is_open = variable.first.get_partial_shape().is_dynamic  # weights are not, and an empty start cannot be tied
        return stored if is_open else tied(stored, [varying])

    return [start_of(variable) for variable in variables]


def _attach(model: ov.Model, name: str, variable: OwnVariable, start: ov.Output) -> ov.Output:
    """Returns the value that a call begins with."""
    state = StateVariable(model, name, start, variable.first.get_partial_shape())
    state.value.get_node().set_friendly_name(variable.name)

    # The CPU device gives wrong numbers unless the Assign comes after the ReadValue, and has a buffer of its own.
    state.assign(tied(_cast(variable.last, start.get_element_type()), [state.value]))
    return _cast(state.value, variable.first.get_element_type())


def _cast(value: ov.Output, kind: ov.Type) -> ov.Output:
    return value if value.get_element_type() == kind else ops.convert(value, kind).output(0)
