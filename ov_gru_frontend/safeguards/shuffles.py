"""OpenVINO takes a reshape, a transpose and a reshape for a shuffle of channels, and fails if the groups' size is open.

Keras 3's `TimeDistributed` over one step has its batch there.
"""

import openvino as ov

from ..graph.bodies import nodes_of_kind, sources_of
from ..graph.build import dimension
from ..graph.editing import set_apart
from ..graph.kinds import RESHAPES
from ..graph.walk import reachable
from ..terms.lift import static_shape


def hide_false_shuffles(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, "Transpose"):
        groups = node.input_value(0)
        if len(static_shape(groups) or ()) in (4, 5) and dimension(groups, 1).is_dynamic:
            reshapes = (one for one in reachable([groups.get_node()], _reshaped) if _reshaped(one))
            if any(_is_like_images(reshape.input_value(0)) for reshape in reshapes):
                node.input(0).replace_source_output(set_apart(groups))


def _reshaped(node: ov.Node) -> list[ov.Node]:
    return sources_of(node)[:1] if node.get_type_name() in RESHAPES else []


def _is_like_images(value: ov.Output) -> bool:
    sizes = static_shape(value) or []
    return len(sizes) == 4 and None not in sizes[1:]
