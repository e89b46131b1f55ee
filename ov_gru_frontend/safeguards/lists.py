"""The TensorArrays of a loop that stays one."""

from collections import Counter
from contextlib import suppress
from itertools import product

import openvino as ov
import openvino.opset13 as ops

from ..analysis.loop.body import Body
from ..analysis.loop.buffers import write_of
from ..errors import Error, Refusal
from ..graph.bodies import merged_inputs, nodes_of_kind, sources_of
from ..graph.build import integers
from ..graph.names import loop_name
from ..graph.uses import users_of
from ..terms.evaluate import scalar
from ..terms.functions import Fn
from ..terms.lift import Lifter, static_shape
from ..terms.operations import Slice
from ..terms.term import ZERO, Integer, Symbol, Term
from .loop_starts import shaped_if_empty

_SIZED_BY_VALUES = ("NonMaxSuppression", "NonZero", "Unique")
_RAGGED = (
    "collects elements whose shape changes from step to step, which OpenVINO cannot hold. "
    "Pad them to one shape, or cut each as x[start : start + size] within x."
)


def refuse_ragged_lists(graph: ov.Model) -> None:
    """OpenVINO holds a list as one tensor. Elements of another shape are broadcast, or overrun it."""
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        with suppress(Refusal):
            body = Body(loop, lift)
            outputs = body.used_outputs()
            lists = [carried for carried in body.carried if any(used.value is carried.following for used in outputs)]
            elements = [write.value for carried in lists if (write := write_of(carried, body))]
            elements += [used.value for used in outputs if used.axis is not None]
            if any(_changes(size, body) for element in elements for size in element.shape):
                raise Error(f"{loop_name(loop)!r} {_RAGGED}")


def _changes(size: Integer, body: Body) -> bool:
    growing = {
        symbol
        for carried in body.carried
        for old, new in zip(carried.variable.shape, carried.following.shape, strict=False)
        for symbol, _ in (old.factors & new.factors if old != new else ())
    }
    return any(
        symbol.static is None and (symbol in growing or _follows_values(symbol, body.step))
        for symbol, _ in size.factors
    )


def _follows_values(size: Symbol, step: Term) -> bool:
    """A span keeps its length only if all that moves in one end cancels in the other."""
    match size.term:
        case Term(op=Slice(axis, start, stop)) if axis == size.axis:
            ends = start or ZERO, stop or ZERO
        case Term(native="Range", args=(first, last, _)):
            ends = scalar(first) or ZERO, scalar(last) or ZERO
        case term:
            return term is step or (term.native in _SIZED_BY_VALUES and bool(term.reads))
    summands = [symbols for symbols, factor in _multiplied_out(ends[1] - ends[0]).items() if factor]
    return any(_moves(symbol) for symbols in summands for symbol in symbols)


def _moves(symbol: Symbol) -> bool:
    return symbol.axis is None and bool(symbol.term.reads)


def _multiplied_out(integer: Integer) -> Counter[tuple[Symbol, ...]]:
    """The factor of each product of symbols."""
    total = Counter[tuple[Symbol, ...]]({(): integer.offset})
    for symbol, factor in integer.factors:
        is_product = symbol.axis is None and symbol.term.fn is Fn.MULTIPLY
        left, right = map(scalar, symbol.term.args) if is_product else (None, None)
        if not (left and right):
            total[symbol,] += factor
            continue
        for (a, a_factor), (b, b_factor) in product(_multiplied_out(left).items(), _multiplied_out(right).items()):
            symbols = sorted(a + b, key=lambda each: (each.term.serial, each.axis or 0))
            total[tuple(symbols)] += factor * a_factor * b_factor
    return total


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
    write = sources_of(loop.get_function().get_results()[result])[0]
    if write.get_type_name() == "ConvertLike":  # see native/translators/growing_arrays.cpp
        write = sources_of(write)[0]
    starts = [loop.input_value(port.input_index) for port in merged_inputs(loop, result)]
    if write.get_type_name() != "ScatterUpdate" or [lift(start).shape[:1] for start in starts] != [(ZERO,)]:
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


def hold_windows_to_one_shape(graph: ov.Model) -> None:
    """A window that moves is cut short at the end of its tensor, and then overruns the list. Only a call can tell."""
    lift = Lifter()
    for loop in nodes_of_kind(graph, "Loop"):
        with suppress(Refusal):
            results = {port.output_index: port.body_value_index for port in loop.get_output_descriptions()}
            for used in Body(loop, lift).used_outputs():
                sizes = (symbol for size in used.value.shape for symbol, _ in size.factors)
                if used.axis is not None and any(map(_is_of_a_moving_window, sizes)):
                    _hold_to_first_shape(loop, loop.get_function().get_results()[results[used.output.get_index()]])


def _is_of_a_moving_window(size: Symbol) -> bool:
    op = size.term.op
    return (
        isinstance(op, Slice) and op.axis == size.axis and size.static is None and any(map(_moves, size.term.symbols))
    )


def _hold_to_first_shape(loop: ov.Node, result: ov.Node) -> None:
    """By a Reshape, whose name the device's error quotes."""
    body, row = loop.get_function(), result.input_value(0)
    unknown = integers([-1] * len(row.get_partial_shape()))
    body.add_parameters([first := ops.parameter(unknown.get_partial_shape(), ov.Type.i64)])
    shape = ops.select(ops.less(first, integers(0)), ops.shape_of(row), first)
    body.add_results([kept := ops.result(shape)])
    loop.set_merged_input(first, unknown, kept.output(0))
    result.input(0).replace_source_output((held := ops.reshape(row, shape, False)).output(0))
    held.set_friendly_name(f"{loop_name(loop)!r} {_RAGGED}")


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
