"""Tells whether a model is one kernel node and nothing else, and how that node's ports are connected."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Floats
from ..graph.bodies import all_of_kind, nodes_of_kind, sources_of
from ..graph.kernels import kernel_ports
from ..graph.kinds import KERNELS
from ..graph.variables import assigned
from ..graph.walk import reachable
from ..safeguards.built_in_sizes import is_pin
from ..terms.evaluate import rearranged, uniform, value
from ..terms.functions import Fn
from ..terms.lift import Lifter, static_shape, type_name
from ..terms.operations import Axes, Slice
from ..terms.pool import term_pool
from ..terms.term import NUMPY_TYPES, ZERO, Array, Term


class Variable(NamedTuple):
    name: str
    dtype: np.dtype[np.generic]
    shape: ov.PartialShape
    output: int  # of the node, which gives its next value
    initial: ov.Output


class Cut(NamedTuple):
    """Of a result that has only the steps which a loop has taken."""

    result: int  # of the model
    axis: int
    steps: int  # the node's output that has their number
    rearrangement: Axes  # which follows the cut

    def of(self, array: Array, outputs: Sequence[Floats]) -> Array:
        part = array[(*[slice(None)] * self.axis, slice(int(outputs[self.steps])))]
        return np.ascontiguousarray(rearranged(part, self.rearrangement.layout))


class Wiring(NamedTuple):
    node: ov.Node
    variables: list[Variable]
    constants: list[Floats]
    sources: list[int]  # for each other port of the node, a place in the inputs, the variables and the constants
    results: list[int]  # for each output of the model, the node's
    cuts: list[Cut]


def wiring_of(model: ov.Model) -> Wiring | None:
    kernels, reads = all_of_kind(model, *KERNELS), nodes_of_kind(model, "ReadValue")
    ports = [*model.inputs, *model.outputs, *(read.output(0) for read in reads)]
    if len(kernels) != 1 or kernels != nodes_of_kind(model, *KERNELS):
        return None
    if any(type_name(port) not in NUMPY_TYPES or static_shape(port) is None for port in ports):
        return None
    (node,), writes = kernels, {sink.get_variable_id(): assigned(sink) for sink in model.get_sinks()}
    pools, operands, _ = kernel_ports(node)
    if not all(map(is_constant, pools)) or len(writes) != len(reads):
        return None

    with term_pool():
        lift = Lifter()
        for pin in filter(is_pin, model.get_ordered_ops()):
            lift.note(pin.output(0), lift(pin.input_value(0)))
        constants = [term for term in map(lift, operands) if term.is_constant]
        known = [*map(lift, model.inputs), *(lift(read.output(0)) for read in reads), *constants]
        given = [lift(output) for output in node.outputs()]
        try:
            sources = [known.index(lift(operand)) for operand in operands]
            ends = [_uncast(lift(result.input_value(0))) for result in model.get_results()]
            cuts = {place: found for place, end in enumerate(ends) if (found := _cut(place, end, given))}
            results = [given.index(cuts[place][1] if place in cuts else end) for place, end in enumerate(ends)]
            variables = [_variable(read, given.index(lift(writes[read.get_variable_id()]))) for read in reads]
        except (ValueError, KeyError):  # other nodes lie in between
            return None
        return Wiring(
            node,
            variables,
            [np.array(value(term), np.float32, order="C") for term in constants],
            sources,
            results,
            [cut for cut, _ in cuts.values()],
        )


def _uncast(term: Term) -> Term:
    """The node has i32 for all integers and booleans."""
    is_cast = term.fn is Fn.CONVERT or (
        term.fn is Fn.NOT_EQUAL and uniform(term.args[1]) == 0 and not term.args[1].shape
    )
    return term.args[0] if is_cast and term.args[0].dtype == "i32" else term


def _cut(result: int, term: Term, given: list[Term]) -> tuple[Cut, Term] | None:
    """With what it is cut from."""
    part, axes = (term.args[0], term.op) if isinstance(term.op, Axes) else (term, Axes(tuple(range(len(term.shape)))))
    if not isinstance(part.op, Slice) or (part.op.start, part.op.step) != (ZERO, 1) or not part.op.stop:
        return None
    if (steps := part.op.stop.scalar) is None:
        return None
    return Cut(result, part.op.axis, given.index(steps), axes), _uncast(part.args[0])


def _variable(read: ov.Node, output: int) -> Variable:
    shape = read.get_output_partial_shape(0)
    dtype = NUMPY_TYPES[type_name(read.output(0))]
    initial = (
        read.input_value(0) if read.get_input_size() else ops.constant(np.zeros(shape.get_min_shape(), dtype)).output(0)
    )
    return Variable(read.get_variable_id(), dtype, shape, output, initial)


def is_constant(output: ov.Output) -> bool:
    origins = reachable([output.get_node()], sources_of)
    return {own.get_type_name() for own in origins}.isdisjoint(
        ("Multinomial", "Parameter", "RandomUniform", "ReadValue")
    )


def as_floats(constant: ov.Output) -> Floats:
    """The value of a subgraph without inputs."""
    node = constant.get_node()
    if node.get_type_name() == "Constant" and node.get_element_type() == ov.Type.f32:
        return np.asarray(node.data)
    tensor = ov.Tensor(ov.Type.f32, constant.get_shape())
    if not ov.Model([ops.convert(constant, "f32")], []).evaluate([tensor], []):
        raise RuntimeError("its weights cannot be evaluated")
    return np.asarray(tensor.data)
