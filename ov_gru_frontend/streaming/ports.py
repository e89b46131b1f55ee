"""Lists a model's states and, for `explicit_state=True`, turns each into an input and an output."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..formats.source import size_in
from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, scalar_like, size_of
from ..graph.kinds import KERNELS
from ..graph.names import name_of
from ..graph.uses import redirect, uses_of
from ..graph.variables import STREAM_PREFIX, assigned
from ..terms.evaluate import uniform
from ..terms.lift import Lifter, type_name
from ..terms.pool import term_pool
from ..terms.term import Array

_INPUT = re.compile(r"(\w+_state_\d+(?:_started)?)_in")
_ROWS_CHECK = "each state must have the rows of its stream_shape for each stream"  # a name, which the error quotes

TimeAxes = Mapping[int, int | None]


@dataclass(frozen=True)
class StateInfo:
    name: str  # as `query_state` has it
    layer: str
    type: str
    shape: str  # as --input spells it
    stream_shape: list[int] | None  # with 1 for an open batch; None where other sizes are open too
    bytes: int | None  # of that shape
    input: str | None = None  # its ports, where it is explicit
    output: str | None = None
    stream_axis: int | None = None  # the one that grows with the number of streams; None where the batch is fixed

    def zeros(self, streams: int) -> Array:
        """What starts so many streams."""
        if self.stream_shape is None:
            raise Error(f"the size of the state {self.name!r} is open. Give the sizes of the inputs with --input.")
        shape = [size * streams if axis == self.stream_axis else size for axis, size in enumerate(self.stream_shape)]
        return np.zeros(shape, getattr(ov.Type, self.type).to_dtype())


def state_ports(model: ov.Model) -> dict[str, str]:
    """The names of the inputs of its explicit states, each with that of the output."""
    names = (name_of(port) for port in model.inputs)
    outputs = {name_of(port) for port in model.outputs}
    pairs = (_ports_of(found[1]) for name in names if (found := _INPUT.fullmatch(name)))
    return {taking: giving for taking, giving in pairs if giving in outputs}


def was_streamed(model: ov.Model) -> bool:
    names = [*(variable.get_info().variable_id for variable in model.get_variables()), *state_ports(model)]
    return any(name.startswith(STREAM_PREFIX) for name in names)


def _ports_of(state: str) -> tuple[str, str]:
    return f"{state}_in", f"{state}_out"


def batch_of(time_axes: TimeAxes) -> tuple[int, int]:
    """The place of the first input that has time, and its first other axis."""
    place, axis = next(iter(time_axes.items()), (0, None))
    return place, int(axis == 0)


def fix_state_shapes(model: ov.Model, time_axes: TimeAxes) -> None:
    """Where only time is open, so that a device rejects a state with other rows than the inputs have."""
    shapes = (port.get_partial_shape() for port in model.inputs)
    if all(
        shape.rank.is_static and all(size.is_static or axis == time_axes.get(place) for axis, size in enumerate(shape))
        for place, shape in enumerate(shapes)
    ):
        model.reshape({}, {name: ov.PartialShape(shape) for name, shape in _shapes_at(model, time_axes, 1).items()})


def describe_states(model: ov.Model, time_axes: TimeAxes) -> tuple[StateInfo, ...]:
    """A state may have several rows for each stream, such as one for each frequency. Two sizes of the batch tell."""
    one, two = (_shapes_at(model, time_axes, size) for size in (1, 2))
    states = []
    for name, read in _reads(model).items():
        value, shape, doubled = read.output(0), one.get(name), two.get(name)
        axis = next((axis for axis, size in enumerate(shape or ()) if doubled and doubled[axis] != size), None)
        if axis is not None and (
            math.prod(two[name]) != 2 * math.prod(one[name]) or _has_fixed_batch(model, time_axes)
        ):
            shape, axis = None, None  # more than the batch is open
        size = None if shape is None else math.prod(shape) * value.get_element_type().size
        layer, spelled = read.get_friendly_name(), str(value.get_partial_shape())
        states.append(StateInfo(name, layer, type_name(value), spelled, shape, size, stream_axis=axis))
    return tuple(states)


def _has_fixed_batch(model: ov.Model, time_axes: TimeAxes) -> bool:
    place, axis = batch_of(time_axes)
    return size_in(model.input(place).get_partial_shape(), axis) is not None


def _reads(model: ov.Model) -> dict[str, ov.Node]:
    reads = {node.get_variable_id(): node for node in nodes_of_kind(model, "ReadValue")}
    names = (variable.get_info().variable_id for variable in model.get_variables())
    return {name: reads[name] for name in names if name in reads}


def _shapes_at(model: ov.Model, time_axes: TimeAxes, open_size: int) -> dict[str, list[int]]:
    """Those of the initial values, for inputs that have `open_size` wherever they are open, and few frames."""
    shapes = {name: read.get_output_partial_shape(0) for name, read in _reads(model).items()}
    if any(shape.is_dynamic for shape in shapes.values()):
        copy, starts = model.clone(), {}
        for name, read in _reads(copy).items():
            starts[name] = ops.result(read.input_value(0) if read.get_input_size() else read.output(0))
            redirect(uses_of(read.output(0)), starts[name].input_value(0))
        for place, parameter in enumerate(copy.get_parameters()):
            if (shape := parameter.get_partial_shape()).rank.is_static:
                sizes = [
                    (size.get_min_length() or 1) if size.is_static or axis == time_axes.get(place) else open_size
                    for axis, size in enumerate(shape)
                ]
                parameter.set_partial_shape(ov.PartialShape(sizes))
        with suppress(RuntimeError):  # a model that needs more than one frame
            ov.Model([*starts.values()], copy.get_parameters()).validate_nodes_and_infer_types()
            shapes |= {name: start.get_output_partial_shape(0) for name, start in starts.items()}
    return {name: list(shape.to_shape()) for name, shape in shapes.items() if shape.is_static}


def with_explicit_state(model: ov.Model, states: tuple[StateInfo, ...], time_axes: TimeAxes) -> tuple[StateInfo, ...]:
    """Zeros start a stream, in any row. So a state that starts from anything else gets a second one, as a flag."""
    reads, writes = _reads(model), {sink.get_variable_id(): sink for sink in model.get_sinks()}
    exposed = []

    def add_ports(state: StateInfo, like: ov.Output) -> ov.Output:
        taking, giving = _ports_of(state.name)
        exposed.append(replace(state, input=taking, output=giving))
        parameter = ops.parameter(like.get_partial_shape(), like.get_element_type(), name=taking)
        parameter.output(0).get_tensor().set_names({taking})
        model.add_parameters([parameter])
        return parameter.output(0)

    finals = {}
    for state in states:
        read = reads[state.name]
        value = add_ports(state, read.output(0))
        with term_pool():
            starts_from_zeros = not read.get_input_size() or uniform(Lifter()(read.input_value(0))) == 0
        if not starts_from_zeros:
            started = add_ports(replace(state, name=f"{state.name}_started"), value)
            zero = scalar_like(0, started)
            value = ops.select(ops.equal(started, zero), read.input_value(0), value).output(0)
            finals[exposed[-1].name] = ops.convert(ops.equal(started, started), started.get_element_type()).output(0)
        redirect(uses_of(read.output(0)), value)
    for state in exposed:
        final = finals[state.name] if state.name in finals else assigned(writes[state.name])
        result = ops.result(ops.convert(final, final.get_element_type()), name=state.output)  # a tensor of its own
        result.get_output_tensor(0).set_names({state.output})
        model.add_results([result])
    for sink in model.get_sinks():
        model.remove_sink(sink)
    for variable in model.get_variables():
        model.remove_variable(variable)
    _check_rows_first(model, exposed, time_axes)
    model.validate_nodes_and_infer_types()
    return tuple(exposed)


def _check_rows_first(model: ov.Model, states: list[StateInfo], time_axes: TimeAxes) -> None:
    """Has a call fail before it reads its frames, unless each state has the rows for just its streams.

    Otherwise a state of one row may be broadcast. And a call that fails further in leaves the CPU device with sizes
    that spoil the next calls. OpenVINO would drop a reshape of the frames, and a comparison of two batches, so this
    counts elements and fails in a broadcast. A kernel node that is the whole model does its own checks first.
    """
    sizes = {state.input: math.prod(state.stream_shape or ()) for state in states if state.stream_axis is not None}
    kinds = [node.get_type_name() for node in model.get_ops()]
    work = [kind for kind in kinds if kind not in ("Constant", "Convert", "Parameter", "Result")]
    if not sizes or (len(work) == 1 and work[0] in KERNELS):
        return
    place, axis = batch_of(time_axes)
    x = model.get_parameters()[place].output(0)
    uses, wanted = uses_of(x), ops.multiply(size_of(x, axis), integers([*sizes.values()]))
    counts = ops.concat([ops.shape_of(ops.reshape(model.input(name), integers([-1]), False)) for name in sizes], 0)
    misfit = ops.reduce_max(ops.convert(ops.not_equal(counts, wanted), "i64"), integers([0]), True)
    check = ops.broadcast(ops.constant([True, True]), ops.add(misfit, integers(2)), name=_ROWS_CHECK)
    redirect(uses, ops.select(ops.reduce_logical_or(check, integers(0)), x, x).output(0))
