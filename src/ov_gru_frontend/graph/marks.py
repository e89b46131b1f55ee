"""Marks on nodes, which steer the tools that get the model next."""

import warnings

import openvino as ov

from .bodies import all_nodes

_NO_FOLDING = "DisableConstantFolding_0"
# NNCF reads no other mark from a model: it leaves alone a node whose name holds that of its own smoothing nodes.
_NOT_QUANTISED = "/not_quantised_like_nncf_smooth_quant"


def keep_precision(node: ov.Node) -> None:
    """From f16 compression, and from a device's f16 or bf16 unless one of its passes replaces the node."""
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # Python has no other way yet
        node.get_rt_info()["precise_0"] = ""


def keep_from_quantisation(node: ov.Node) -> None:
    node.set_friendly_name(plain_name(node) + _NOT_QUANTISED)


def plain_name(node: ov.Node) -> str:
    return str(node.get_friendly_name()).replace(_NOT_QUANTISED, "")


def let_shapes_fold(model: ov.Model) -> None:
    """Unless a static sequence's lengths fold, the CPU device does not see that they are full, and interprets it."""
    for node in all_nodes(model):
        if node.get_type_name() == "ShapeOf" and _NO_FOLDING in node.get_rt_info():
            del node.get_rt_info()[_NO_FOLDING]
