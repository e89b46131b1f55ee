"""The CPU device moves what only a state's initial value needs into a graph of its own, and may fail at that."""

from functools import partial

import openvino as ov

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.editing import insert_after, set_apart, tied
from ..graph.kinds import RESHAPES, SLICES
from ..graph.uses import users_of
from ..graph.walk import reachable


def guard_initial_values(graph: ov.Model) -> None:
    for read in nodes_of_kind(graph, "ReadValue"):
        moved = _needed_only_by(read, graph)
        sources = {source for node in moved for source in sources_of(node)} - moved
        if all(source.get_type_name() == "Constant" for source in sources):
            continue
        if any(map(_may_have_several_outputs, moved | sources)):  # it takes each for its first output
            insert_after(read.output(0), partial(tied, others=[read.input_value(0)]))
        elif _is_concatenated(read.output(0)):  # the Concat would set that graph up a second time
            insert_after(read.output(0), set_apart)


def _needed_only_by(read: ov.Node, graph: ov.Model) -> set[ov.Node]:
    others = reachable(
        [*graph.get_results(), *graph.get_sinks()], lambda node: () if node == read else sources_of(node)
    )
    others |= set(graph.get_parameters())
    return reachable(sources_of(read), lambda node: () if node in others else sources_of(node)) - others


def _may_have_several_outputs(node: ov.Node) -> bool:
    """The device joins the slices of one tensor into a split."""
    return bool(node.get_output_size() > 1 or (node.get_type_name() in SLICES and node.get_element_type().is_real()))


def _is_concatenated(value: ov.Output) -> bool:
    idle = RESHAPES | {"Convert"}  # the device has no i64, and drops a cast to it
    return any(
        node.get_type_name() == "Concat" or (node.get_type_name() in idle and _is_concatenated(node.output(0)))
        for node in users_of(value)
    )
