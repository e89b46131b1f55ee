"""Makes OpenVINO state of the variables that a TensorFlow model reads and writes."""

from collections.abc import Sequence

import openvino as ov

from ..formats.source import OwnVariable
from ..graph.build import as_type
from ..graph.editing import keeping_output_names, tied, varying_number
from ..safeguards.number_types import check_fits_32_bits
from ..terms.lift import type_name
from .variables import StateVariable, as_held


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
        stored = as_held(variable.stored)
        check_fits_32_bits(variable.stored, f"the variable {variable.name!r}")
        is_open = variable.first.get_partial_shape().is_dynamic  # weights are not, and an empty start cannot be tied
        return stored if is_open else tied(stored, [varying])

    return [start_of(variable) for variable in variables]


def _attach(model: ov.Model, name: str, variable: OwnVariable, start: ov.Output) -> ov.Output:
    """Returns the value that a call begins with."""
    state = StateVariable(model, name, start, variable.first.get_partial_shape())
    state.value.get_node().set_friendly_name(variable.name)

    # The CPU device gives wrong numbers unless the Assign comes after the ReadValue, and has a buffer of its own.
    state.assign(tied(as_held(variable.last), [state.value]))
    return as_type(state.value, type_name(variable.first.output(0)))
