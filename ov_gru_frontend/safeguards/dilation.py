"""Gives a convolution its dilation back.

TensorFlow spells it as SpaceToBatch, a plain convolution and BatchToSpace, which mixes time with the batch. Where a
size is open, the CPU device makes some 80 nodes of that, and a sequence operation with a static batch fails behind it.
"""

from typing import NamedTuple

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, scalar_like
from ..graph.kinds import CONVOLUTIONS, RESHAPES
from ..graph.uses import redirect, users_of, uses_of
from ..graph.walk import reachable
from ..openvino_glue.origins import origin_of
from ..terms.evaluate import value
from ..terms.lift import Lifter, type_name
from ..terms.operations import Axes
from ..terms.pool import constant, variable
from ..terms.term import Array

_TRIED_SIZES = (1_001, 1_002, 1_003)  # for open axes: padding and crop vary with them, and their difference must not


class _Spelling(NamedTuple):
    split: ov.Node
    convolution: ov.Node
    join: ov.Node


def restore_dilations(graph: ov.Model) -> None:
    restored = [_restore(spelling) for join in nodes_of_kind(graph, "BatchToSpace") if (spelling := _spelling(join))]
    if any(restored):
        graph.validate_nodes_and_infer_types()


def _spelling(join: ov.Node) -> _Spelling | None:
    nodes = [join]
    while len(nodes) == 1 or nodes[-1].get_type_name() in (RESHAPES - {"Reshape"}) | CONVOLUTIONS:
        nodes.append(nodes[-1].input_value(0).get_node())
    convolutions = [node for node in nodes if node.get_type_name() in CONVOLUTIONS]
    if nodes[-1].get_type_name() != "SpaceToBatch" or len(convolutions) != 1:
        return None
    for_groups = reachable([convolutions[0].input_value(1)], _up_to_shapes)  # their weights follow from the channels
    others = {user for node in nodes[1:] for user in users_of(node.output(0))} - set(nodes)
    if not all(
        _takes_the_rank(user) or (user.get_type_name() == "ShapeOf" and user.output(0) in for_groups) for user in others
    ):
        return None
    settings = convolutions[0].get_attributes()
    is_plain = settings["auto_pad"] == "valid" and {*settings["strides"], *settings["dilations"]} == {1}
    return _Spelling(nodes[-1], convolutions[0], join) if is_plain else None


def _up_to_shapes(output: ov.Output) -> list[ov.Output]:
    return [] if output.get_node().get_type_name() == "ShapeOf" else output.get_node().input_values()


def _takes_the_rank(node: ov.Node) -> bool:
    """The translation of BatchToSpace does, as the shape of a shape, whose sizes may be transposed."""
    if node.get_type_name() == "ShapeOf" and node.get_input_partial_shape(0).rank == 1:
        return True
    return node.get_type_name() in ("Gather", "ShapeOf") and all(map(_takes_the_rank, users_of(node.output(0))))


def _restore(spelling: _Spelling) -> bool:
    split, convolution, join = spelling
    into, out_of = (
        _layout(split.output(0), convolution.input_value(0)),
        _layout(convolution.output(0), join.input_value(0)),
    )
    samples = [_settings(spelling, size) for size in _TRIED_SIZES]
    if into is None or out_of is None or into[0] != 0 or out_of[0] != 0 or not all(samples):
        return False
    origins = [None if axis is None else into[axis] for axis in out_of]  # for each axis of the join, that of the split
    found = []
    for blocks, front, back, joined_blocks, front_crop, back_crop in samples:
        places = [origins.index(axis) if axis in origins else None for axis in range(len(blocks))]
        crops = [0 if place is None else back_crop[place] for place in places]
        undone = [1 if place is None else joined_blocks[place] for place in places]
        if front_crop.any() or not np.array_equal(blocks, undone) or blocks.prod() != joined_blocks.prod():
            return False
        found.append(np.array([blocks, front, back - crops]))
    blocks, front, back = found[0]
    dilations = [1 if axis is None else int(blocks[axis]) for axis in into[2:]]
    if any((other != found[0]).any() for other in found) or (back < 0).any() or np.prod(dilations) != blocks.prod():
        return False

    x = split.input_value(0)
    if front.any() or back.any():
        x = ops.pad(x, integers(front.tolist()), integers(back.tolist()), "constant", scalar_like(0, x)).output(0)
        x.get_node().set_friendly_name(origin_of(split) or split.get_friendly_name())
    redirect(uses_of(split.output(0)), x)
    convolution.set_attribute("dilations", dilations)
    join.output(0).replace(join.input_value(0))
    return True


def _layout(start: ov.Output, end: ov.Output) -> tuple[int | None, ...] | None:
    """For each axis of `end`, that of `start`."""
    if start.get_partial_shape().rank.is_dynamic:
        return None
    lift, rank = Lifter(), len(start.get_partial_shape())
    lift.note(start, source := variable(type_name(start), [None] * rank))
    if (term := lift(end)) is source:
        return (*range(rank),)
    return term.op.layout if isinstance(term.op, Axes) and term.args[0] is source else None


def _settings(spelling: _Spelling, size: int) -> list[Array]:
    """The blocks, padding and crops of both ends, with `size` for each open axis. Empty if they depend on data."""
    operands = [source for node in (spelling.split, spelling.join) for source in node.input_values()[1:]]
    lift = Lifter()
    for output in reachable(operands, _up_to_shapes):
        if output.get_node().get_type_name() == "ShapeOf":
            shape = output.get_node().get_input_partial_shape(0)
            if shape.rank.is_static:
                lift.note(
                    output, constant([one.get_length() if one.is_static else size for one in shape], type_name(output))
                )
    terms = [*map(lift, operands)]
    return [*map(value, terms)] if all(term.is_constant for term in terms) else []
