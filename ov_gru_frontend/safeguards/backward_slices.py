"""OpenVINO's forward slices and whole reversals are right. So `x[a:b:-k]` becomes `x[::-1][-1 - a : -1 - b : k]`.

A backward slice that starts before the first element is empty, and OpenVINO gives it one element. The GPU device takes
wrong elements for most others, or crashes.
"""

from collections.abc import Sequence

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.build import BEYOND_ANY_SIZE, integers
from ..graph.kinds import SLICES
from ..graph.slice_masks import SliceMasks
from ..terms.evaluate import elements, static_elements
from ..terms.lift import Lifter, static_shape


def slice_forwards(graph: ov.Model) -> None:
    lift = Lifter()
    for node in nodes_of_kind(graph, *SLICES):
        if node.get_input_size() < 4 or _is_made_here(sources_of(node)[3]):
            continue
        masks, steps = SliceMasks.of(node.get_attributes()), static_elements(lift(node.input_value(3)))
        places = range((static_shape(node.input_value(3)) or [0])[0] or 0)
        turned = [
            place not in masks.ellipsis | masks.new_axis | masks.shrink_axis
            and (
                not steps or steps[place] < -1 or (steps[place] == -1 and not _spans_the_axis(node, masks, place, lift))
            )
            for place in places
        ]
        if not any(turned):
            continue
        own = [place for place in places if place not in masks.new_axis]
        if steps:
            signs = [-1 if turn else 1 for turn in turned]
            all_signs, own_signs = integers(signs), integers([signs[place] for place in own])
            forwards = integers([sign * step for sign, step in zip(signs, steps, strict=True)])
        else:  # only a call can tell
            given = ops.select(np.array(turned), ops.convert(node.input_value(3), "i64"), integers(1))
            all_signs, own_signs = ops.sign(given), ops.sign(ops.gather(given, integers(own), integers(0))).output(0)
            forwards = ops.multiply(given, all_signs).output(0)  # the optimiser may drop an Abs of a -1 from shapes
        bounds = [ops.convert(bound, "i64") for bound in node.input_values()[1:3]]
        bounds = [_by_sign(all_signs, ops.subtract(integers(-1), bound), bound) for bound in bounds]
        for operand, value in enumerate([_reversed(node, masks, own, own_signs), *bounds, forwards]):
            node.input(operand).replace_source_output(value)


def _is_made_here(steps: ov.Node) -> bool:
    return any(node.get_type_name() == "Sign" for node in (steps, *sources_of(steps)))


def _spans_the_axis(node: ov.Node, masks: SliceMasks, place: int, lift: Lifter) -> bool:
    start, stop = (bounds and bounds[place].static for bounds in map(elements, map(lift, node.input_values()[1:3])))
    to_the_first = place in masks.end or (isinstance(stop, int) and stop <= -BEYOND_ANY_SIZE)
    return to_the_first and (place in masks.begin or start == -1)


def _by_sign(signs: ov.Output, backwards: ov.Output, forwards: ov.Output) -> ov.Output:
    return ops.select(ops.less(signs, integers(0)), backwards, forwards).output(0)


def _reversed(node: ov.Node, masks: SliceMasks, places: Sequence[int], signs: ov.Output) -> ov.Output:
    x = node.input_value(0)
    if node.get_type_name() == "Slice":
        far = np.iinfo(np.int32)
        start, stop = (_by_sign(signs, *map(integers, ends)) for ends in ((-1, 0), (far.min, far.max)))
        return ops.slice(x, start, stop, signs, *node.input_values()[4:]).output(0)
    unread, whole = integers([0] * len(places)), [1] * len(places)
    ellipsis = [int(place in masks.ellipsis) for place in places]
    return ops.strided_slice(x, unread, unread, signs, whole, whole, [], [], ellipsis).output(0)
