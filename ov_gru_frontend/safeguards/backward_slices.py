"""OpenVINO's forward slices and whole reversals are right. So `x[a:b:-k]` becomes `x[::-1][-1 - a : -1 - b : k]`.

A backward slice that starts before the first element is empty, and OpenVINO gives it one element. The GPU device takes
wrong elements for most others, or crashes.
"""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import BEYOND_ANY_SIZE, integers
from ..graph.kinds import SLICES
from ..graph.slice_masks import SliceMasks
from ..terms.evaluate import elements, static_elements
from ..terms.lift import Lifter


def slice_forwards(graph: ov.Model) -> None:
    lift = Lifter()
    for node in nodes_of_kind(graph, *SLICES):
        steps = (static_elements(lift(node.input_value(3))) if node.get_input_size() > 3 else None) or []
        if min(steps, default=0) >= 0:
            continue
        masks = SliceMasks.of(node.get_attributes())
        turned = [
            step < 0
            and place not in masks.ellipsis | masks.new_axis | masks.shrink_axis
            and not (step == -1 and _spans_the_axis(node, masks, place, lift))
            for place, step in enumerate(steps)
        ]
        if any(turned):
            forwards = [_mirrored(bound, turned) for bound in node.input_values()[1:3]]
            forwards.append(integers([-step if turn else step for step, turn in zip(steps, turned, strict=True)]))
            for operand, value in enumerate([_reversed(node, masks, turned), *forwards]):
                node.input(operand).replace_source_output(value)


def _spans_the_axis(node: ov.Node, masks: SliceMasks, place: int, lift: Lifter) -> bool:
    start, stop = (bounds and bounds[place].static for bounds in map(elements, map(lift, node.input_values()[1:3])))
    to_the_first = place in masks.end or (isinstance(stop, int) and stop <= -BEYOND_ANY_SIZE)
    return to_the_first and (place in masks.begin or start == -1)


def _mirrored(bounds: ov.Output, turned: Sequence[bool]) -> ov.Output:
    bounds = ops.convert(bounds, "i64")
    return ops.select(ops.constant(np.array(turned)), ops.subtract(integers(-1), bounds), bounds).output(0)


def _reversed(node: ov.Node, masks: SliceMasks, turned: Sequence[bool]) -> ov.Output:
    x = node.input_value(0)
    if node.get_type_name() == "Slice":
        places = integers([place for place, turn in enumerate(turned) if turn])
        axes = ops.gather(node.input_value(4), places, integers(0)) if node.get_input_size() > 4 else places
        start, stop, step = (integers([value] * sum(turned)) for value in (-1, np.iinfo(np.int64).min, -1))
        return ops.slice(x, start, stop, step, axes).output(0)
    own = [place for place in range(len(turned)) if place not in masks.new_axis]
    unread, steps = integers([0] * len(own)), integers([-1 if turned[place] else 1 for place in own])
    ellipsis = [int(place in masks.ellipsis) for place in own]
    return ops.strided_slice(x, unread, unread, steps, [1] * len(own), [1] * len(own), [], [], ellipsis).output(0)
