"""Runs OpenVINO's TensorFlow frontend, with the plugin's translators, on the chosen part of a graph."""

import contextlib
import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import openvino as ov
from openvino.frontend import FrontEnd, FrontEndManager, InputModel

from ...errors import Error
from ...graph.uses import leaving_no_garbage, uses_of
from ...openvino_glue.interception import finishing_with
from ...openvino_glue.library import extension_path
from ...openvino_glue.messages import cause, read_failure
from ..selection import frozen_value
from ..source import Arrays, Completion, Translation, Untranslatable
from .boundary import Boundary, Port
from .branches import with_known_branches
from .failures import explain, with_true_cure
from .idle_loops import without_idle_loops
from .outline import VARIABLES, producer
from .staging import StagedGraph
from .variable_ports import not_kept, take_variables
from .written_variables import Writes, WrittenVariable, find_writes


def translate(
    staged: StagedGraph,
    boundary: Boundary,
    complete: Completion = lambda *_: [],
    *,
    plugin: bool = True,
    frontend: FrontEnd | None = None,
) -> Translation:
    """Without `plugin`, the result is stock OpenVINO's. A given `frontend` has the plugin already."""
    _check_variables(staged, boundary)
    found = describe(staged, boundary.fed)
    frozen = {tensor: frozen_value(tensor, value, *found[tensor]) for tensor, value in boundary.frozen.items()}
    decided = with_known_branches(staged, frozen, boundary.fed)
    writes = (
        find_writes(decided, [port.tensor for port in boundary.outputs], boundary.fed) if plugin else Writes(decided)
    )

    def convert(variables: list[WrittenVariable]) -> Translation:
        converter = frontend or _new_frontend(plugin=plugin)
        spelled = writes.spelled_out(variables)
        roots = [*(producer(port.tensor) for port in boundary.outputs), *writes.running]
        graph = _load(converter, without_idle_loops(spelled, roots, boundary.fed) if boundary.outputs else spelled)
        _set_ports(graph, boundary, variables, found, frozen)
        return _convert(converter, graph, variables, complete if plugin else None)

    try:
        translation = _keeping_what_converts(convert, writes.variables)
    except Untranslatable as error:
        raise with_true_cure(error, staged, boundary) from None
    model, warnings = translation.model, translation.warnings
    warnings += [
        f"{name!r} writes an unknown variable: results that depend on that are wrong" for name in writes.strays
    ]
    lost = _lost_outputs(model, boundary)
    warnings += [f"the output {port.name!r} is a constant, and OpenVINO leaves those out" for port in lost]
    boundary = replace(boundary, outputs=tuple(port for port in boundary.outputs if port not in lost))
    _check_cuts(model, staged, boundary)
    _name_ports(model, staged, boundary)
    return Translation(model, frozen, warnings, translation.states)


def _keeping_what_converts(
    convert: Callable[[list[WrittenVariable]], Translation], variables: list[WrittenVariable]
) -> Translation:
    """A model must not fail for a write that OpenVINO alone would drop."""
    if not variables:
        return convert([])
    with contextlib.suppress(Untranslatable):
        return convert(variables)
    kept, warnings = list[WrittenVariable](), []
    for variable in variables:
        try:
            convert([variable])
            kept.append(variable)
        except Untranslatable as error:
            reason = variable.obstacle or f"its new value does not convert ({str(error).rstrip('.')})"
            warnings.append(not_kept(variable.name, reason))
    try:
        translation = convert(kept)
    except Untranslatable as error:
        hints = [
            f"The variable {each.name!r} cannot be kept, as {each.obstacle}" for each in variables if each.obstacle
        ]
        raise type(error)(". ".join([str(error).rstrip("."), *hints]), error.operations) from None
    return replace(translation, warnings=translation.warnings + warnings)


def _set_ports(
    graph: InputModel,
    boundary: Boundary,
    variables: list[WrittenVariable],
    found: Mapping[str, tuple[ov.Type, ov.PartialShape]],
    frozen: Arrays,
) -> None:
    place = graph.get_place_by_tensor_name
    if boundary.outputs:
        outputs = [*(port.tensor for port in boundary.outputs), *(name for each in variables for name in each.outputs)]
        graph.override_all_outputs([place(tensor) for tensor in outputs])
    if boundary.inputs:
        inputs = [*(port.tensor for port in boundary.inputs), *(variable.first for variable in variables)]
        graph.override_all_inputs([place(tensor) for tensor in inputs])
    for port in boundary.inputs:
        element_type, shape = found[port.tensor]
        graph.set_element_type(place(port.tensor), element_type if port.type is None else port.type)
        graph.set_partial_shape(place(port.tensor), shape if port.shape is None else port.shape)
    for variable in variables:
        graph.set_element_type(place(variable.first), variable.type)
        graph.set_partial_shape(place(variable.first), variable.shape)
    for tensor, value in frozen.items():
        graph.set_element_type(place(tensor), found[tensor][0])
        graph.set_partial_shape(place(tensor), ov.PartialShape(list(value.shape)))
        graph.set_tensor_value(place(tensor), value)


def _convert(
    frontend: FrontEnd, graph: InputModel, variables: list[WrittenVariable], complete: Completion | None
) -> Translation:
    try:
        with finishing_with(lambda *_: None) if complete else contextlib.nullcontext():
            model = frontend.convert(graph)
    except Error:
        raise
    except Exception as error:  # the frontend's exceptions share no base class
        raise explain(error) from None
    if complete is None:
        return Translation(model)
    with leaving_no_garbage():
        kept, warnings = take_variables(model, variables)
        warnings += complete(model, list(kept.values()))
    return Translation(model, {}, warnings, {node: variable.is_layer_state for node, variable in kept.items()})


def describe(staged: StagedGraph, tensors: list[str]) -> dict[str, tuple[ov.Type, ov.PartialShape]]:
    """Types and shapes: as OpenVINO infers them, else as the graph declares them."""
    described = {}
    for tensor in tensors:
        element_type, shape = ov.Type.dynamic, ov.PartialShape.dynamic()
        if staged.outline.nodes[producer(tensor)].op != "Placeholder":
            frontend = _new_frontend()
            graph = _load(frontend, without_idle_loops(staged, [producer(tensor)]))
            with contextlib.suppress(Exception):  # what stands in front of a cut need not be convertible
                graph.override_all_outputs([graph.get_place_by_tensor_name(tensor)])
                output = frontend.convert_partially(graph).output(0)
                element_type, shape = output.get_element_type(), output.get_partial_shape()
        described[tensor] = (
            element_type if element_type.is_static() else staged.outline.declared_type(tensor) or ov.Type.f32,
            _unbounded(shape) if shape.rank.is_static else staged.outline.declared_shape(tensor),
        )
    return described


def _unbounded(shape: ov.PartialShape) -> ov.PartialShape:
    return ov.PartialShape([size if size.is_static else ov.Dimension() for size in shape])


def _new_frontend(*, plugin: bool = True) -> FrontEnd:
    frontend = FrontEndManager().load_by_framework("tf")
    if plugin:
        frontend.add_extension(str(extension_path()))
    return frontend


def _load(frontend: FrontEnd, staged: StagedGraph) -> InputModel:
    try:
        return frontend.load(str(staged.path), False)  # unmapped: the model outlives the scratch folder
    except Exception as error:
        if read_failure(error).has_damaged_variables:
            raise explain(error) from None
        raise Error(f"OpenVINO cannot read it ({cause(error)}). Copy or export the model again.") from None


def _check_variables(staged: StagedGraph, boundary: Boundary) -> None:
    """OpenVINO would turn a variable that has no value into one more input."""
    outline = staged.outline
    variables = outline.with_op(*VARIABLES)
    if staged.path.is_dir() or not variables:
        return
    outputs = [port.tensor for port in boundary.outputs] or [f"{name}:0" for name in outline.nodes]
    needed = outline.upstream(outputs, boundary.fed)
    for variable in variables:
        users = {node.op for node in outline.consumers[variable.name]}
        is_initialised_only = any(
            node.name.startswith(f"{variable.name}/") for node in outline.consumers[variable.name]
        )
        if variable.name in needed and (is_initialised_only or not users & {"Assign", "AssignVariableOp"}):
            raise Error(
                f"the graph is not frozen: the variable {variable.name!r} has no value. "
                "Give the checkpoint's .meta file, a SavedModel or a frozen graph."
            )


def _lost_outputs(model: ov.Model, boundary: Boundary) -> list[Port]:
    if len(model.outputs) >= len(boundary.outputs):
        return []
    names = {name for result in model.get_results() for name in result.input_value(0).get_names()}
    names |= {result.get_friendly_name() for result in model.get_results()}  # a tensor may have lost its name
    return [port for port in boundary.outputs if port.tensor not in names]


def _check_cuts(model: ov.Model, staged: StagedGraph, boundary: Boundary) -> None:
    """OpenVINO takes any port number: an input then feeds nothing, and an output is the node's first."""
    consumed = {tensor for node in staged.outline.nodes.values() for tensor in node.inputs}
    for tensor in boundary.fed:
        if tensor not in consumed and not tensor.endswith(":0"):
            raise Error(f"nothing in the graph reads {tensor!r}. Check the number after the colon.")
    for result, port in zip(model.get_results(), boundary.outputs, strict=False):
        names, first = result.input_value(0).get_names(), f"{producer(port.tensor)}:0"
        if first in names and port.tensor not in names and port.tensor not in (*consumed, *staged.outputs.values()):
            raise Error(f"there is no tensor {port.tensor!r}. Did you mean {first!r}?")


def _name_ports(model: ov.Model, staged: StagedGraph, boundary: Boundary) -> None:
    """Gives inputs and outputs the names that the user knows, and drops what was cut off."""
    ports = {tensor: Port(tensor, name, {name}) for name, tensor in staged.inputs.items()}
    ports |= {port.tensor: port for port in boundary.inputs}
    for parameter in model.get_parameters():
        output = parameter.output(0)
        known = [ports.pop(name) for name in sorted(output.get_names()) if name in ports]
        frozen = not output.get_names().isdisjoint(boundary.frozen)
        is_cut_off = boundary.is_cut or (boundary.outputs and not known)
        if not uses_of(output) and (frozen or is_cut_off):
            model.remove_parameter(parameter)
        elif known:
            output.get_tensor().set_names(known[0].names)
            parameter.set_friendly_name(known[0].name)
        elif component := re.fullmatch(r"(.+:\d+):0", min(output.get_names(), default="")):  # of an iterator
            output.get_tensor().add_names({component[1]})
    named = set(model.inputs)
    for result, port in zip(model.get_results(), boundary.outputs, strict=False):
        value = result.input_value(0)
        taken = value.get_names() if value in named else set()  # one tensor may serve several ports
        result.get_output_tensor(0).set_names(port.names | taken)
        named.add(value)
        result.set_friendly_name(port.name)
