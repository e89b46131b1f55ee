"""Under static shapes, the CPU device scrambles what goes from a 2-D convolution through a reshape to a 1-D one.

It keeps the channels last, so it drops the transpose that moves axis 1 there. It then drops a second such transpose
behind the reshape too. Open sizes count, as they may be fixed later.
"""

import openvino as ov

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.editing import set_apart
from ..terms.evaluate import static_elements
from ..terms.lift import Lifter


def set_merged_channels_apart(graph: ov.Model) -> None:
    lift = Lifter()
    for node in nodes_of_kind(graph, "Transpose"):
        reshape, rank = sources_of(node)[0], node.get_input_partial_shape(0).rank.get_min_length()
        if reshape.get_type_name() != "Reshape" or rank < 3:
            continue
        if _moves_axis_1_last(sources_of(reshape)[0], rank + 1, lift) and _moves_axis_1_last(node, rank, lift):
            node.input(0).replace_source_output(set_apart(reshape.output(0)))


def _moves_axis_1_last(node: ov.Node, rank: int, lift: Lifter) -> bool:
    order = [0, *range(2, rank), 1]
    return node.get_type_name() == "Transpose" and static_elements(lift(node.input_value(1))) == order
