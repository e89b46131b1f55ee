"""Makes a node from the name of its operation."""

from collections.abc import Mapping, Sequence
from functools import cache
from typing import Any

import openvino as ov

from .library import check_release, extension_path

OPSET = "opset13"


def create_node(
    operation: str, inputs: Sequence[ov.Output | ov.Node], attributes: Mapping[str, Any], opset: str | None = OPSET
) -> ov.Node:
    """With no `opset`, the operation is the extension library's."""
    lists = {name: list(item) for name, item in attributes.items() if isinstance(item, tuple)}
    return _factory(opset).create(operation, list(inputs), {**attributes, **lists})


@cache
def _factory(opset: str | None) -> Any:
    check_release()
    from openvino.utils.node_factory import NodeFactory

    if opset:
        return NodeFactory(opset)
    factory = NodeFactory()
    factory.add_extension(extension_path())
    return factory


def is_untranslated(node: ov.Node) -> bool:
    """Whether it stands for an operation that a frontend could not convert."""
    return bool(node.get_type_name().endswith(("FrameworkNode", "NotSupportedONNXNode")))
