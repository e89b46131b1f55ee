"""Names a node as the model's author knows it."""

import re

import openvino as ov

from ..fusion.raised import RaisedNode
from ..graph.bodies import sources_of
from ..graph.kinds import LOOPS
from ..graph.names import loop_name
from ..openvino_glue.origins import origin_of

_NUMBERED = re.compile(r"[A-Z][A-Za-z]*_\d+")  # as OpenVINO names what it makes
_NEARBY = 4


def layer_name(node: ov.Node) -> str:
    """That of the nearest node in front which has one, if it has none. An output goes by what gives it."""
    nearby = node
    for _ in range(_NEARBY):
        if nearby.get_type_name() != "Result" and (name := _own_name(nearby)):
            return name
        nearby = next(iter(sources_of(nearby)), nearby)
    return str(node.get_friendly_name())


def _own_name(node: ov.Node) -> str | None:
    if isinstance(node, RaisedNode):
        return node.name_in_model
    if origin := origin_of(node):
        return origin
    name = loop_name(node) if node.get_type_name() in LOOPS else node.get_friendly_name()
    if not _NUMBERED.fullmatch(name):
        return str(name)
    tensors = (tensor.rpartition(":")[0] or tensor for tensor in node.output(0).get_names())
    return min(tensors, key=lambda tensor: ("/" not in tensor, tensor), default=None)  # a layer's, before an output's
