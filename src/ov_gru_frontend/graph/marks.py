"""Marks on nodes, which steer the tools that get the model next."""

from functools import cache

import openvino as ov

from .bodies import all_nodes

_NO_FOLDING = "DisableConstantFolding_0"
# NNCF reads no other mark from a model: it leaves alone a node whose name holds that of its own smoothing nodes.
_NOT_QUANTISED = "/not_quantised_like_nncf_smooth_quant"
_MARKED_IR = b"""<net name="marked" version="11"><layers>
<layer id="0" name="x" type="Parameter" version="opset1">
  <data shape="" element_type="f32"/>
  <rt_info>
    <attribute name="DisablePrecisionConversion" version="0" value="dynamic:f16"/>
    <attribute name="precise" version="0"/>
  </rt_info>
  <output><port id="0" precision="FP32"/></output>
</layer>
<layer id="1" name="y" type="Result" version="opset1"><input><port id="0"/></input></layer>
</layers><edges><edge from-layer="0" from-port="0" to-layer="1" to-port="0"/></edges></net>"""


def keep_precision(node: ov.Node) -> None:
    """From f16 compression, and from a device's f16 or bf16 unless one of its passes replaces the node."""
    for key, mark in _precision_marks().items():
        node.set_rt_info(mark, key)


@cache
def _precision_marks() -> dict[str, ov.OVAny]:
    """Python cannot make one that a device sees, so they are read from IR. Each release skips the other's spelling."""
    layer = ov.Core().read_model(_MARKED_IR).get_parameters()[0]
    return dict(layer.get_rt_info().items())


def keep_from_quantisation(node: ov.Node) -> None:
    node.set_friendly_name(plain_name(node) + _NOT_QUANTISED)


def plain_name(node: ov.Node) -> str:
    return str(node.get_friendly_name()).replace(_NOT_QUANTISED, "")


def let_shapes_fold(model: ov.Model) -> None:
    """Unless a static sequence's lengths fold, the CPU device does not see that they are full, and interprets it."""
    for node in all_nodes(model):
        if node.get_type_name() == "ShapeOf" and _NO_FOLDING in node.get_rt_info():
            del node.get_rt_info()[_NO_FOLDING]
