"""Tells from a model's nodes how coarse its numbers are."""

import re

import openvino as ov

from ..graph.bodies import all_nodes, all_of_kind
from ..graph.kinds import KERNELS

_NARROW_INTEGERS = frozenset({"i4", "i8", "nf4", "u4", "u8"})


def narrowest_arithmetic(model: ov.Model) -> str:
    """It counts in any layer: a mixed-precision model usually ends in f32."""
    nodes = (node for node in all_nodes(model) if node.get_type_name() not in ("Constant", "Convert"))
    types = {output.get_element_type().get_type_name() for node in nodes for output in node.outputs()}
    return next((name for name in ("bf16", "f16") if name in types), "f32")


def has_f16_weights(model: ov.Model) -> bool:
    return any(_constant_type(node) == "f16" for node in all_nodes(model))


def kernel_weight_format(model: ov.Model) -> str | None:
    """The one that its kernel nodes name. Those with exact arithmetic name none."""
    texts = " ".join(node.get_attributes()["layers"] for node in all_of_kind(model, *KERNELS))
    return next(iter(re.findall(r"\.format=(\w+)", texts)), None)


def count_quantisers(model: ov.Model) -> int:
    """Of activations, and of weights that are stored as narrow integers."""
    return sum(
        node.get_type_name() in ("FakeConvert", "FakeQuantize")
        or (node.get_type_name() == "Convert" and _constant_type(node.input_value(0).get_node()) in _NARROW_INTEGERS)
        for node in all_nodes(model)
    )


def _constant_type(node: ov.Node) -> str | None:
    return str(node.get_element_type().get_type_name()) if node.get_type_name() == "Constant" else None
