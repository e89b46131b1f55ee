"""Where OpenVINO's optimiser, which the CPU device runs too, gives a tensor another shape."""

from functools import reduce

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.build import integers, scalar_like, size_of
from ..graph.walk import reachable
from ..terms.lift import Lifter, static_shape


def broadcast_conditions(graph: ov.Model) -> None:
    """A Select of two tensors is taken to have its condition's shape, so a later ShapeOf may give the wrong one."""
    measured, lift = reachable(nodes_of_kind(graph, "ShapeOf"), sources_of), Lifter()
    for node in nodes_of_kind(graph, "Select"):
        condition, *branches = node.input_values()
        if node not in measured or _is_broadcast_to(condition, branches[1]):
            continue
        terms = [lift(value) for value in node.input_values()]
        is_spared = any(term.is_constant or term.rank == 0 for term in terms) or branches[0] == branches[1]
        if not is_spared and not (terms[0].ranked and terms[0].shape == terms[1].shape == terms[2].shape):
            for branch in branches:
                condition = _broadcast_to(condition, ops.shape_of(branch).output(0))
            node.input(0).replace_source_output(condition)


def _is_broadcast_to(value: ov.Output, other: ov.Output) -> bool:
    return value.get_node().get_type_name() == "Broadcast" and _is_shape_of(value.get_node().input_value(1), other)


def keep_empty_broadcasts(graph: ov.Model) -> None:
    """The optimiser moves a Broadcast behind arithmetic, to the larger of two shapes. Of 0 and 1, that should be 0."""
    for node in nodes_of_kind(graph, "Broadcast"):
        value, target = node.input_values()[:2]
        while _is_the_larger_of(target, value):
            target = target.get_node().input_value(1)
        if target != node.input_value(1):
            node.output(0).replace(_broadcast_to(value, target))


def _is_the_larger_of(shape: ov.Output, value: ov.Output) -> bool:
    """And of another shape. A model's own Maximum has a name."""
    node = shape.get_node()
    return bool(
        node.get_type_name() == "Maximum" and not shape.get_names() and _is_shape_of(node.input_value(0), value)
    )


def reshape_empty_transposes(graph: ov.Model) -> None:
    """The optimiser makes a Reshape of one, in which a size of 0 stands for the old size on that axis."""
    for node in nodes_of_kind(graph, "Transpose"):
        x, order = node.input_values()
        if 0 in (static_shape(x) or ()) and static_shape(order) != [0]:
            node.output(0).replace(ops.reshape(x, ops.gather(ops.shape_of(x), order, integers(0)), False).output(0))


def _is_shape_of(shape: ov.Output, value: ov.Output) -> bool:
    """With or without ones in front."""
    node = shape.get_node()
    node = sources_of(node)[-1] if node.get_type_name() == "Concat" else node
    return bool(node.get_type_name() == "ShapeOf" and node.input_value(0) == value)


def _broadcast_to(value: ov.Output, shape: ov.Output) -> ov.Output:
    return ops.broadcast(value, shape, broadcast_spec="BIDIRECTIONAL").output(0)


def measure_empty_concats(graph: ov.Model) -> None:
    """The optimiser drops an operand with a static size of 0 on any axis, and with it its length on the joined one."""
    lift = Lifter()
    for node in nodes_of_kind(graph, "Concat"):
        joined, parts, rank = node.output(0), node.input_values(), node.get_output_partial_shape(0).rank
        if rank.get_min_length() < 2 or joined.get_element_type() == ov.Type.string:
            continue
        places = range(rank.get_length())
        axis = places[node.get_attributes()["axis"]]
        empty = {place for part in parts for place, size in enumerate(lift(part).static_shape) if size == 0} - {axis}
        if empty:
            sizes = [integers([0]) if place in empty else size_of(parts[0], place) for place in places]
            sizes[axis] = reduce(ops.add, (size_of(part, axis) for part in parts))
            joined.replace(ops.broadcast(scalar_like(0, joined), ops.concat(sizes, 0)).output(0))
