"""Cuts and freezes a model that is already OpenVINO's."""

from collections.abc import Mapping

import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import all_of_kind
from ..graph.build import dimension
from ..graph.kinds import SEQUENCES
from ..graph.names import name_of, plain_name
from ..graph.uses import redirect, users_of, uses_of
from ..openvino_glue.messages import cause
from .selection import PortSelection, frozen_value, unknown_name
from .source import Translation


class Misfit(Error):
    def __init__(self, error: RuntimeError, facts: str = "") -> None:
        super().__init__(facts or f"the given inputs do not fit the model: {cause(error)}")


def cut(original: ov.Model, selection: PortSelection) -> Translation:
    """A copy of the chosen part."""
    model = original.clone()
    if not selection.names and not selection.inputs:
        return Translation(model)
    tensors = {name: out for node in model.get_ordered_ops() for out in node.outputs() for name in out.get_names()}
    tensors |= {name: result.input_value(0) for result in model.get_results() for name in result.output(0).get_names()}

    results = [_result(_find(name, tensors), name) for name in dict.fromkeys(selection.outputs)] or model.get_results()
    frozen, values = [_find(name, tensors) for name in selection.freeze], {}
    for old, (name, value) in zip(frozen, selection.freeze.items(), strict=True):
        values[name] = frozen_value(name, value, old.get_element_type(), old.get_partial_shape())
        _rewire(old, ops.constant(values[name]))
    parameters, declared, clashes = [], {}, {}
    own = [name_of(port) for port in model.inputs if port not in frozen]
    for name, item in selection.named_inputs(own).items():
        old = _find(name, tensors)
        shape = old.get_partial_shape() if item.shape is None else item.shape
        declared[name] = ov.PartialShape(old.get_partial_shape())
        if not declared[name].compatible(shape):
            clashes[name] = shape
        parameters.append(ops.parameter(shape, old.get_element_type() if item.type is None else item.type))
        parameters[-1].set_friendly_name(name)
        parameters[-1].output(0).get_tensor().set_names({name, *old.get_names()})
        _rewire(old, parameters[-1] if item.type is None else ops.convert(parameters[-1], old.get_element_type()))
    try:
        part = ov.Model(results, model.get_sinks(), [*parameters, *model.get_parameters()], model.get_friendly_name())
        part.validate_nodes_and_infer_types()
        check_widths(part)
    except RuntimeError as error:
        raise Misfit(error, describe_clash(declared, clashes) if clashes else "") from None
    live = set(part.get_ops())
    for parameter in part.get_parameters():
        if live.isdisjoint(users_of(parameter.output(0))):
            part.remove_parameter(parameter)
    return Translation(part, values, declared=declared)


def check_widths(model: ov.Model) -> None:
    """OpenVINO holds the input of a sequence operation against its weights only as it compiles."""
    for node in all_of_kind(model, *SEQUENCES):
        given, own = dimension(node.input_value(0), 2), dimension(node.input_values()[-3], 2)
        if not given.compatible(own):
            raise RuntimeError(f"{plain_name(node)!r} takes {own} features, not {given}")


def shape_of_tensor(model: ov.Model, name: str) -> ov.PartialShape:
    outputs = (output for node in model.get_ordered_ops() for output in node.outputs())
    shapes = (output.get_partial_shape() for output in outputs if {name, f"{name}:0"} & output.get_names())
    return next(shapes, ov.PartialShape.dynamic())


def _find(name: str, tensors: Mapping[str, ov.Output]) -> ov.Output:
    for spelling in (name, f"{name}:0"):
        if spelling in tensors:
            return tensors[spelling]
    raise unknown_name("tensor", name, tensors)


def _result(value: ov.Output, name: str) -> ov.Node:
    result = ops.result(value)
    result.set_friendly_name(name)
    result.get_output_tensor(0).set_names({name, *value.get_names()})
    return result


def _rewire(old: ov.Output, new: ov.Node) -> None:
    redirect(uses_of(old), new.output(0))


def describe_clash(own: dict[str, ov.PartialShape], given: dict[str, ov.PartialShape]) -> str:
    facts = ", and ".join(f"{name!r} as {own[name]}, not as {shape}" for name, shape in given.items())
    if any(own[name].rank != shape.rank for name, shape in given.items()):
        return f"the model takes {facts}. Give --input that many axes."
    return (
        f"the model takes {facts}, and has those sizes built in. Give them to --input as they are. "
        "For another batch or length, export the model again with that size left open."
    )
