"""The CPU device takes a product, a reshape, two sums and a reshape back for a part of attention.

It regroups the sums, forgets to number the new nodes, and fails to compile. At one frame or one row a transpose is such
a reshape, so a dense layer that is added to a recurrence's result meets this. Open sizes count too, as they may be
fixed later.
"""

import openvino as ov

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.editing import set_apart
from ..graph.kinds import RESHAPES
from ..graph.walk import reachable

_SUMS = frozenset({"Add", "Subtract"})
_SCALES = frozenset({"Divide", "Multiply"})  # which the device may move into the weights

_Place = tuple[ov.Node, int, bool]  # with the sums that follow it, up to two, and whether a reshape comes before those


def set_reshaped_sums_apart(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, *RESHAPES):
        last = sources_of(node)[0]
        if last.get_type_name() in _SUMS | _SCALES:
            places = reachable([(last, 0, False)], _before)
            if any(source.get_type_name() == "MatMul" and is_reshaped for source, _, is_reshaped in places):
                node.input(0).replace_source_output(set_apart(last.output(0)))


def _before(place: _Place) -> list[_Place]:
    node, sums, is_reshaped = place
    kind, sources = node.get_type_name(), sources_of(node)
    if kind in RESHAPES:
        return [(sources[0], sums, sums == 2)]
    is_scale = kind in _SCALES and any(source.get_type_name() == "Constant" for source in sources)
    if kind in _SUMS or is_scale:
        return [(source, min(sums + (not is_scale), 2), is_reshaped) for source in sources]
    return []
