"""Marks on nodes, which steer OpenVINO's own passes."""

from functools import cache

import openvino as ov

from .library import check_release

_NO_FOLDING = "DisableConstantFolding_0"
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


def is_precision_kept(node: ov.Node) -> bool:
    return any(key in node.get_rt_info() for key in _precision_marks())


@cache
def _precision_marks() -> dict[str, ov.OVAny]:
    """Python cannot make one that a device sees, so they are read from IR. Each release skips the other's spelling."""
    check_release()
    layer = ov.Core().read_model(_MARKED_IR).get_parameters()[0]
    return dict(layer.get_rt_info().items())


def allow_folding(node: ov.Node) -> None:
    if _NO_FOLDING in node.get_rt_info():
        del node.get_rt_info()[_NO_FOLDING]
