"""Keeps `nncf.quantize` out of the recurrences, as it stays out of the loops that they replace.

It would round their input and their state to 8 bits, and under dynamic shapes the CPU device cannot compile the result.
"""

from collections.abc import Iterable

import openvino as ov

from ..graph.kinds import SEQUENCES
from ..graph.names import keep_from_quantisation
from ..terms.functions import ELEMENTWISE

_QUANTISED = SEQUENCES | ELEMENTWISE - {"Convert", "Select"} | {"Convolution", "MatMul", "MVN", "ReduceMean"}


def shield(nodes: Iterable[ov.Node]) -> None:
    for node in nodes:
        kind = node.get_type_name()
        is_embedding = kind == "Gather" and node.input_value(0).get_node().get_type_name() == "Constant"
        if (kind in _QUANTISED or is_embedding) and node.get_input_element_type(0).is_real():
            keep_from_quantisation(node)
