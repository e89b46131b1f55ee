"""Gives a sequence operation a spare row in a call with one row and one step.

With an open batch, the CPU device puts a Reorder on each side of its primitive, to swap the rows and the steps. With
one of each there is nothing to swap. On Arm the Reorder then becomes a plain copy, and stays one for all later calls,
which get garbage. IR does not say where it will run, so it never makes such a call.

Behind some operations one row or one step is enough for that, but not behind a Pad. So the Pad is spelled to stay
wherever a size is open. The device drops it under static shapes.
"""

from collections.abc import Iterator
from functools import partial

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, all_nodes, nodes_of_kind, sources_of
from ..graph.build import dimension, integers, size_of, up_to
from ..graph.editing import insert_after, keeping_output_names
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use, users_of, uses_of
from ..sequences.build import Layer, full_lengths
from ..terms.evaluate import uniform
from ..terms.lift import Lifter
from ..terms.pool import term_pool

Wiring = list[tuple[Use, ov.Output]]  # operands, and what each is to read


def add_spare_rows(model: ov.Model, *, for_any_size: bool) -> None:
    """Comes last, when every native node has full lengths. `for_any_size` provides for a later `model.reshape`."""
    with term_pool(), keeping_output_names(model):
        live = set(all_nodes(model))
        for node, lift in _native_nodes(model):
            rows, steps = (dimension(node.input_value(0), axis) for axis in (0, 1))
            is_at_risk = rows != 1 and (rows.is_dynamic or steps.is_dynamic)
            is_free = rows.is_static and steps.is_static and (rows, steps) != (1, 1)
            if (is_at_risk or (for_any_size and is_free)) and not _unpadded(node, lift):
                _add_spare_row(node, live)


def drop_spare_rows(model: ov.Model) -> Wiring:
    """So that fusion sees the nodes as they were built. Returns what would put the rows back."""
    with term_pool():
        live = set(all_nodes(model))
        return rewire(model, [edge for node, lift in _native_nodes(model) for edge in _bypass(node, lift, live)])


def rewire(model: ov.Model, wiring: Wiring) -> Wiring:
    """Returns the wiring that it replaced."""
    before = [(use, use.node.input_value(use.operand)) for use, _ in wiring]
    with keeping_output_names(model):
        for (node, operand), source in wiring:
            node.input(operand).replace_source_output(source)
    return before[::-1]


def _native_nodes(model: ov.Model) -> Iterator[tuple[ov.Node, Lifter]]:
    for graph in list(all_graphs(model)):
        lift = Lifter()
        for node in nodes_of_kind(graph, *SEQUENCES):
            if Layer(node.get_type_name(), node.get_attributes(), ()).is_native:
                yield node, lift


def _add_spare_row(node: ov.Node, live: set[ov.Node]) -> None:
    *data, _ = node.input_values()[:-3]
    spare, rows = _spare(data[0]), size_of(data[0], 0)
    padded = [ops.pad(value, integers([0, 0, 0]), spare, "constant").output(0) for value in data]
    for place, source in enumerate([*padded, full_lengths(padded[0])]):
        node.input(place).replace_source_output(source)
    for output in node.outputs():
        if users_of(output) & live:
            insert_after(output, partial(up_to, stop=rows))


def _spare(x: ov.Output) -> ov.Output:
    """What each axis gets. From a Select, OpenVINO would not see that the other axes keep their sizes."""
    count = ops.multiply(size_of(x, 0), size_of(x, 1))
    return ops.convert(ops.equal(count, integers([1, -1, -1])), "i64").output(0)


def _unpadded(node: ov.Node, lift: Lifter) -> list[ov.Output]:
    """The sequence and the initial states, if it has a spare row. That is told by building the same again."""
    pads = sources_of(node)[:-4]
    if any(pad.get_type_name() != "Pad" or uniform(lift(pad.input_value(1))) != 0 for pad in pads):
        return []
    data = [pad.input_value(0) for pad in pads]
    return data if all(lift(pad.input_value(2)) is lift(_spare(data[0])) for pad in pads) else []


def _bypass(node: ov.Node, lift: Lifter, live: set[ov.Node]) -> Wiring:
    data = _unpadded(node, lift)
    cuts = [(user.output(0), output) for output in node.outputs() for user in users_of(output) & live]
    if not data or any(lift(cut) is not lift(up_to(output, size_of(data[0], 0))) for cut, output in cuts):
        return []
    inputs = [(Use(node, place), source) for place, source in enumerate([*data, full_lengths(data[0])])]
    return inputs + [(use, output) for cut, output in cuts for use in uses_of(cut)]
