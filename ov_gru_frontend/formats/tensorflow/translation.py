"""Runs OpenVINO's TensorFlow frontend, with the plugin's translators, on the chosen part of a graph."""

import contextlib
import re
from collections.abc import Mapping, Sequence

import openvino as ov
from openvino.frontend import FrontEnd, FrontEndManager, InputModel

from ...errors import Error
from ...graph.uses import leaving_no_garbage, uses_of
from ...openvino_glue.interception import hook_aside
from ...openvino_glue.library import extension_path
from ...openvino_glue.messages import cause, read_failure
from ..selection import frozen_value
from ..source import Arrays, OwnVariable, Translation, Untranslatable
from .boundary import Boundary, TensorPort
from .branches import with_known_branches
from .constant_outputs import kept_name, lost_outputs, restore_names, with_results_kept
from .failures import explain, with_true_cure
from .idle_loops import without_idle_loops
from .outline import VARIABLES, producer
from .staging import StagedGraph
from .variables.ports import take_variables
from .variables.written import Writes, WrittenVariable, find_writes


def translate(
    staged: StagedGraph, boundary: Boundary, *, plugin: bool = True, frontend: FrontEnd | None = None
) -> Translation:
    """Without `plugin`, the result is stock OpenVINO's. A given `frontend` has the plugin already."""
    _check_variables(staged, boundary)
    found = describe(staged, boundary.fed)
    frozen = {tensor: frozen_value(tensor, value, *found[tensor]) for tensor, value in boundary.frozen.items()}
    decided = with_known_branches(staged, frozen, boundary.fed)
    writes = (
        find_writes(decided, [port.tensor for port in boundary.outputs], boundary.fed) if plugin else Writes(decided)
    )

    def convert(constants: list[TensorPort]) -> tuple[ov.Model, list[OwnVariable]]:
        converter = frontend or _new_frontend(plugin=plugin)
        spelled = with_results_kept(writes.spelled_out(), constants)
        roots = [*(producer(port.tensor) for port in boundary.outputs), *writes.running]
        graph = _load(converter, without_idle_loops(spelled, roots, boundary.fed) if boundary.outputs else spelled)
        outputs = [kept_name(port) if port in constants else port.tensor for port in boundary.outputs]
        _set_ports(graph, boundary.inputs, outputs, writes.variables, found, frozen)
        model = _convert(converter, graph, plugin=plugin)
        with leaving_no_garbage():
            return model, take_variables(model, writes.variables)

    try:
        model, variables = convert([])
        if constants := lost_outputs(model, staged.outline, boundary):
            model, variables = convert(constants)
            restore_names(model, constants)
    except Untranslatable as error:
        raise with_true_cure(error, staged, boundary) from None
    _check_cuts(model, staged, boundary)
    _name_ports(model, staged, boundary, variables)
    return Translation(model, frozen, {port.name: found[port.tensor][1] for port in boundary.inputs}, variables)


def _set_ports(
    graph: InputModel,
    inputs: Sequence[TensorPort],
    outputs: Sequence[str],
    variables: list[WrittenVariable],
    found: Mapping[str, tuple[ov.Type, ov.PartialShape]],
    frozen: Arrays,
) -> None:
    place = graph.get_place_by_tensor_name
    if outputs:
        graph.override_all_outputs(
            [*map(place, outputs), *(place(name) for each in variables for name in each.outputs)]
        )
    if inputs:
        graph.override_all_inputs(
            [*(place(port.tensor) for port in inputs), *(place(each.first) for each in variables)]
        )
    for port in inputs:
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


def _convert(frontend: FrontEnd, graph: InputModel, *, plugin: bool) -> ov.Model:
    try:
        with hook_aside() if plugin else contextlib.nullcontext():
            return frontend.convert(graph)
    except Error:
        raise
    except Exception as error:  # the frontend's exceptions share no base class
        raise explain(error) from None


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


def _name_ports(model: ov.Model, staged: StagedGraph, boundary: Boundary, variables: list[OwnVariable]) -> None:
    """Gives inputs and outputs the names that the user knows, and drops what was cut off."""
    ports = {tensor: TensorPort(tensor, name, {name}) for name, tensor in staged.inputs.items()}
    ports |= {port.tensor: port for port in boundary.inputs}
    firsts = {variable.first for variable in variables}
    for parameter in (parameter for parameter in model.get_parameters() if parameter not in firsts):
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
    named = {port for port in model.inputs if port.get_node() not in firsts}
    for result, port in zip(model.get_results(), boundary.outputs, strict=False):
        value = result.input_value(0)
        taken = value.get_names() if value in named else set()  # one tensor may serve several ports
        result.get_output_tensor(0).set_names(port.names | taken)
        named.add(value)
        result.set_friendly_name(port.name)
