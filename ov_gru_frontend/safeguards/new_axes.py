"""A StridedSlice that drops one axis and adds another, such as `y[:, -1, None]`, gives garbage on the CPU device."""

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import integers, unsqueeze

_MASKS = ("begin_mask", "end_mask", "new_axis_mask", "shrink_axis_mask", "ellipsis_mask")


def add_axes_apart(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, "StridedSlice"):
        masks = node.get_attributes()
        if any(masks["new_axis_mask"]) and any(masks["shrink_axis_mask"]) and node.get_input_partial_shape(1).is_static:
            node.output(0).replace(_in_two(node))


def _in_two(node: ov.Node) -> ov.Output:
    (data, *bounds), places = node.input_values(), range(node.get_input_shape(1)[0])
    masks = [{place for place, flag in enumerate(node.get_attributes()[name]) if flag} for name in _MASKS]
    new, shrunk, ellipsis = masks[2:]
    read = [place for place in places if place not in new]
    begin, end, *strides = (ops.gather(bound, integers(read), integers(0)) for bound in bounds)
    flags = ([int(place in mask) for place in read] for mask in masks)
    part = ops.strided_slice(data, begin, end, *(strides or [integers([1] * len(read))]), *flags)
    given = [place for place in places if place in new or place not in shrunk]
    from_the_end = {place for place in new if any(place > other for other in ellipsis)}
    return unsqueeze(
        part.output(0), *(given.index(place) - len(given) * (place in from_the_end) for place in sorted(new))
    )
