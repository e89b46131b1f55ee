"""The names of nodes, as users and NNCF see them."""

import re
from collections.abc import Sequence

import openvino as ov

from ..openvino_glue.origins import origin_of

# NNCF reads no other mark from a model: it leaves alone a node whose name holds that of its own smoothing nodes.
_NOT_QUANTISED = "/not_quantised_like_nncf_smooth_quant"


def keep_from_quantisation(node: ov.Node) -> None:
    node.set_friendly_name(plain_name(node) + _NOT_QUANTISED)


def plain_name(node: ov.Node) -> str:
    return str(node.get_friendly_name()).replace(_NOT_QUANTISED, "")


def loop_name(loop: ov.Node) -> str:
    """OpenVINO only numbers a TF1 loop, but its outputs keep their scope, as in `rnn/while/Exit_3:0`."""
    name = origin_of(loop) or plain_name(loop)
    tensors = (tensor for output in loop.outputs() for tensor in output.get_names())
    scopes = [found[1] for tensor in tensors if (found := re.fullmatch(r"(.+)/(Exit|exit/)[^/]*", tensor))]
    return min(scopes) if scopes and re.fullmatch(r"Loop_\d+", name) else name


def name_of(port: ov.Output) -> str:
    """A tensor may have several names. Its node is named after the one that the user knows."""
    node_name, names = port.get_node().get_friendly_name(), port.get_names()
    return next((name for name in (node_name, f"{node_name}:0") if name in names), min(names, default=node_name))


def numbered(names: Sequence[str]) -> list[str]:
    """Unique names: gru, gru_1, as Keras 2 numbers the outputs of a layer."""
    unique: list[str] = []
    for name in names:
        spellings = (name, *(f"{name}_{index}" for index in range(1, len(names) + 1)))
        unique.append(next(s for s in spellings if s not in unique and (s == name or s not in names)))
    return unique
