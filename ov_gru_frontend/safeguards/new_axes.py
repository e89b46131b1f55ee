"""A StridedSlice that drops one axis and adds another, such as `y[:, -1, None]`, gives garbage on the CPU device."""

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, unsqueeze
from ..graph.slice_masks import SliceMasks


def add_axes_apart(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, "StridedSlice"):
        masks = SliceMasks.of(node.get_attributes())
        if masks.new_axis and masks.shrink_axis and node.get_input_partial_shape(1).is_static:
            node.output(0).replace(_in_two(node, masks))


def _in_two(node: ov.Node, masks: SliceMasks) -> ov.Output:
    (data, *bounds), places = node.input_values(), range(node.get_input_shape(1)[0])
    new, shrunk, ellipsis = masks[2:]
    read = [place for place in places if place not in new]
    begin, end, *strides = (ops.gather(bound, integers(read), integers(0)) for bound in bounds)
    part = ops.strided_slice(data, begin, end, *(strides or [integers([1] * len(read))]), *masks.flags(read))
    given = [place for place in places if place in new or place not in shrunk]
    from_the_end = {place for place in new if any(place > other for other in ellipsis)}
    return unsqueeze(
        part.output(0), *(given.index(place) - len(given) * (place in from_the_end) for place in sorted(new))
    )
