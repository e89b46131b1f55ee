"""The TensorArrays of a loop that stays one."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

import openvino as ov
import openvino.opset13 as ops

from ..analysis.loop.body import Body
from ..analysis.loop.buffers import write_of
from ..errors import Refusal
from ..graph.bodies import merged_inputs, nodes_of_kind, sources_of
from ..graph.build import integers
from ..graph.names import loop_name
from ..graph.uses import Use, redirect, users_of
from ..graph.walk import reachable
from ..terms.evaluate import elements
from ..terms.lift import Lifter, static_shape
from ..terms.term import INDEX_TYPES, ZERO, Integer, Symbol
from .loop_starts import shaped_if_empty

_SIZED_BY_VALUES = ("If", "Interpolate", "Loop", "NonMaxSuppression", "NonZero", "Range", "Unique")
_RAGGED = "collects elements whose shape changes from step to step, which OpenVINO cannot hold. Pad them to one shape."


def hold_elements_to_one_shape(graph: ov.Model) -> None:
    """OpenVINO holds a list as one tensor. Elements of another shape are broadcast, or overrun it.

    Only a call can tell whether they differ: a window that moves is cut short at the end of its tensor.
    """
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        with suppress(Refusal):
            body, results = Body(loop, lift), loop.get_function().get_results()
            result_of = {port.output_index: results[port.body_value_index] for port in loop.get_output_descriptions()}
            writes = {carried.following: write_of(carried, body) for carried in body.carried}
            collected = {}
            for used in body.used_outputs():
                result = result_of[used.output.get_index()]
                if used.axis is not None:
                    collected[Use(result, 0)] = used.value
                elif (write := writes.get(used.value)) and (scatter := _scatter_before(result)):
                    collected[Use(scatter, 2)] = write.value
            for use, element in collected.items():
                if _may_change(element.shape, body):
                    _hold_to_first_shape(loop, use)


def _scatter_before(result: ov.Node) -> ov.Node | None:
    write = sources_of(result)[0]
    if write.get_type_name() == "ConvertLike":  # see native/translators/growing_arrays.cpp
        write = sources_of(write)[0]
    return write if write.get_type_name() == "ScatterUpdate" else None


def _may_change(shape: Sequence[Integer], body: Body) -> bool:
    """Whether a size follows, however indirectly, from the values of a step or from a variable that grows."""
    following = {carried.variable: carried.following for carried in body.carried}

    def causes(size: Symbol) -> Iterator[Symbol]:
        if size.axis is None or size.static is not None or not size.term.varying:
            return
        if size.term in following:
            yield from _symbols_in(following[size.term].shape[size.axis :][:1])
        yield from size.term.symbols
        for operand in size.term.args:
            yield from _symbols_in(operand.shape)
            may_hold_sizes = operand.dtype in INDEX_TYPES and None not in operand.static_shape and not size.term.fn
            if may_hold_sizes or size.term.native in _SIZED_BY_VALUES:
                yield from _symbols_in(elements(operand) or [Integer.of(Symbol(operand))])

    growing = {
        symbol
        for variable, update in following.items()
        for old, new in zip(variable.shape, update.shape, strict=False)
        for symbol, _ in (old.factors & new.factors if old != new else ())
    }
    sizes = (size for size in reachable(_symbols_in(shape), causes) if size.static is None)
    return any(size in growing or (size.axis is None and size.term.reads) for size in sizes)


def _symbols_in(sizes: Sequence[Integer]) -> list[Symbol]:
    return [symbol for size in sizes for symbol, _ in size.factors]


def _hold_to_first_shape(loop: ov.Node, use: Use) -> None:
    """By a Reshape, whose name the device's error quotes."""
    body, row = loop.get_function(), use.source
    unknown = integers([-1] * len(row.get_partial_shape()))
    body.add_parameters([first := ops.parameter(unknown.get_partial_shape(), ov.Type.i64)])
    shape = ops.select(ops.less(first, integers(0)), ops.shape_of(row), first)
    body.add_results([kept := ops.result(shape)])
    loop.set_merged_input(first, unknown, kept.output(0))
    redirect([use], (held := ops.reshape(row, shape, False)).output(0))
    shaping = [source for source in sources_of(use.node) if source.get_type_name() == "Broadcast"]  # it may fail first
    for node in (held, *shaping):
        node.set_friendly_name(f"{loop_name(loop)!r} {_RAGGED}")


def append_by_output(graph: ov.Model) -> None:
    """A list that gains an element in each step becomes an output of the steps. As it is, the GPU misreads it."""
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        lists = {
            loop.output(port.output_index): found
            for port in loop.get_output_descriptions()
            if (found := _empty_list(loop, port.body_value_index, lift))
        }
        with suppress(Refusal):
            for output in _only_appended_to(Body(loop, lift)) if lists else ():
                if output in lists:
                    start, row = lists[output]
                    loop.get_function().add_results([result := ops.result(row)])
                    rows = loop.get_concatenated_slices(result.output(0), 0, 1, 1, -1, 0)
                    output.replace(shaped_if_empty(rows, start, [True] * len(start.get_partial_shape())))


def _empty_list(loop: ov.Node, result: int, lift: Lifter) -> tuple[ov.Output, ov.Output] | None:
    """Its start, and what a step writes, with an axis of 1 in front."""
    write = _scatter_before(loop.get_function().get_results()[result])
    starts = [loop.input_value(port.input_index) for port in merged_inputs(loop, result)]
    if not write or [lift(start).shape[:1] for start in starts] != [(ZERO,)]:
        return None
    start, row = starts[0], write.input_value(2)
    is_one_row = write.get_input_partial_shape(1).rank == 1 and row.get_partial_shape().rank == lift(start).rank
    return (start, row) if is_one_row else None


def _only_appended_to(body: Body) -> list[ov.Output]:
    lists = [
        carried.following
        for carried in body.carried
        if (write := write_of(carried, body)) and write.position == body.t
        if carried.variable not in body.condition.reads
        if not any(carried.variable in other.following.reads for other in body.carried if other is not carried)
    ]
    return [used.output for used in body.used_outputs() if used.axis is None and used.value in lists]


def shape_new_lists(graph: ov.Model) -> None:
    """A list's elements are 1 x ... x 1 until the first write. After no steps, the rest of each would be left over."""
    for loop in nodes_of_kind(graph, "Loop"):
        parameters, results = loop.get_function().get_parameters(), loop.get_function().get_results()
        for port in (port for port in loop.get_input_descriptions() if hasattr(port, "body_value_index")):
            start, update = loop.input_value(port.input_index), results[port.body_value_index].input_value(0)
            users = users_of(parameters[port.body_parameter_index].output(0))
            before, after = static_shape(start), static_shape(update)
            is_a_list = update.get_node().get_type_name() == "ScatterUpdate" and all(
                user.get_type_name() in ("Broadcast", "ShapeOf") for user in users
            )
            if is_a_list and before and after and len(before) == len(after):
                sizes = [1, *(new if old == 1 and new else 1 for old, new in zip(before[1:], after[1:], strict=True))]
                if set(sizes) != {1}:
                    shaped = ops.broadcast(start, integers(sizes), broadcast_spec="BIDIRECTIONAL")
                    loop.input(port.input_index).replace_source_output(shaped.output(0))
