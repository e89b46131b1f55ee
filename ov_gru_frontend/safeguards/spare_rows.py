"""Pads a sequence operation's input in the calls that a device gets wrong. IR does not say where it will run.

One row of one step. With an open batch, the CPU device puts a Reorder on each side of its primitive, to swap the rows
and the steps. With one of each there is nothing to swap. On Arm the Reorder then becomes a plain copy, and stays one
for all later calls, which get garbage. Behind some operations one row or one step is enough for that, but not behind a
Pad. So the Pad is spelled to stay wherever a size is open. The device drops it under static shapes.

No rows or no steps. The GPU device crashes on the first, and raises an error on the second, which spoils the request.
"""

from collections.abc import Iterator
from functools import partial

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_graphs, all_nodes, nodes_of_kind, sources_of
from ..graph.build import dimension, integers, size_of, up_to
from ..graph.editing import Wiring, insert_after, keeping_output_names, rewire
from ..graph.kinds import SEQUENCES
from ..graph.uses import Use, users_of, uses_of
from ..sequences.build import full_lengths, is_native
from ..terms.evaluate import uniform
from ..terms.lift import Lifter
from ..terms.pool import term_pool


def add_spare_rows(model: ov.Model, *, for_any_size: bool, at_any_cost: bool = False) -> bool:
    """Comes when every native node has full lengths. Tells whether it added any.

    `for_any_size` provides for a later `model.reshape`. A static batch of 1 is padded only `at_any_cost`, as that slows
    the CPU device, which does not need it.
    """
    with term_pool(), keeping_output_names(model):
        live = set(all_nodes(model))
        for node, lift in _native_nodes(model):
            rows, steps = (dimension(node.input_value(0), axis) for axis in (0, 1))
            is_at_risk = (rows != 1 or at_any_cost) and (rows.is_dynamic or steps.is_dynamic)
            is_free = rows.is_static and steps.is_static and (rows, steps) != (1, 1)
            if (is_at_risk or (for_any_size and is_free)) and not _unpadded(node, lift):
                _pad(node, live)
    return not live.issuperset(all_nodes(model))


def drop_spare_rows(model: ov.Model) -> Wiring:
    """So that fusion sees the nodes as they were built. Returns what would put the rows back."""
    with term_pool():
        live = set(all_nodes(model))
        return rewire(model, [edge for node, lift in _native_nodes(model) for edge in _bypass(node, lift, live)])


def _native_nodes(model: ov.Model) -> Iterator[tuple[ov.Node, Lifter]]:
    for graph in list(all_graphs(model)):
        lift = Lifter()
        for node in filter(is_native, nodes_of_kind(graph, *SEQUENCES)):
            yield node, lift


def _pad(node: ov.Node, live: set[ov.Node]) -> None:
    *data, _ = node.input_values()[:-3]
    padded = [
        ops.pad(value, integers([0, 0, 0]), spare, "constant").output(0)
        for value, spare in zip(data, _spares(data), strict=True)
    ]
    for place, source in enumerate([*padded, full_lengths(padded[0])]):
        node.input(place).replace_source_output(source)
    for output in node.outputs():
        if users_of(output) & live:
            insert_after(output, partial(_cut, x=data[0]))


def _spares(data: list[ov.Output]) -> list[ov.Output]:
    """What each axis of the sequence and of each state gets. An empty one gets 2, so that no call is one by one.

    Spelled with Select or Less, OpenVINO would not see that the other axes keep their sizes.
    """
    x, *states = data
    is_single = ops.equal(ops.multiply(size_of(x, 0), size_of(x, 1)), integers([1, -1, -1]))
    is_empty = ops.equal(ops.shape_of(x), integers([0, 0, -1]))
    spare = ops.add(ops.convert(is_single, "i64"), ops.multiply(ops.convert(is_empty, "i64"), integers(2)))
    return [spare.output(0), *[ops.multiply(spare, integers([1, 0, 0])).output(0)] * len(states)]


def _cut(output: ov.Output, x: ov.Output) -> ov.Output:
    """Back to the rows of x, and to its steps if it has any."""
    if output.get_index():
        return up_to(output, size_of(x, 0))
    sizes = ops.gather(ops.shape_of(x), integers([0, 1]), integers(0))
    return ops.slice(output, integers([0, 0]), sizes, integers([1, 1]), integers([0, 2])).output(0)


def _unpadded(node: ov.Node, lift: Lifter) -> list[ov.Output]:
    """The sequence and the initial states, if it is padded. That is told by building the same again."""
    pads = sources_of(node)[:-4]
    if any(pad.get_type_name() != "Pad" or uniform(lift(pad.input_value(1))) != 0 for pad in pads):
        return []
    data = [pad.input_value(0) for pad in pads]
    spares = zip(pads, _spares(data), strict=True)
    return data if all(lift(pad.input_value(2)) is lift(spare) for pad, spare in spares) else []


def _bypass(node: ov.Node, lift: Lifter, live: set[ov.Node]) -> Wiring:
    data = _unpadded(node, lift)
    cuts = [(user.output(0), output) for output in node.outputs() for user in users_of(output) & live]
    if not data or any(lift(cut) is not lift(_cut(output, data[0])) for cut, output in cuts):
        return []
    inputs = [(Use(node, place), source) for place, source in enumerate([*data, full_lengths(data[0])])]
    return inputs + [(use, output) for cut, output in cuts for use in uses_of(cut)]
