"""Clears what OpenVINO's offline passes leave on a model in memory, as saving and reading it would."""

from collections.abc import Iterator

import openvino as ov

from .lift import LOOPS

_NO_FOLDING = "DisableConstantFolding_0"


def all_nodes(model: ov.Model) -> Iterator[ov.Node]:
    """Those in the bodies of loops and branches too."""
    for node in model.get_ops():
        yield node
        kind = node.get_type_name()
        for body in [node.get_function()] if kind in LOOPS else map(node.get_function, (0, 1)) if kind == "If" else ():
            yield from all_nodes(body)


def let_shapes_fold(model: ov.Model) -> None:
    """Unless a static sequence's lengths fold, the CPU device does not see that they are full, and interprets it."""
    for node in all_nodes(model):
        if node.get_type_name() == "ShapeOf" and _NO_FOLDING in node.get_rt_info():
            del node.get_rt_info()[_NO_FOLDING]
