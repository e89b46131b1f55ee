"""On Arm, `x * cast(mask)` rounds x to the mask's type, as in Keras's Masking layer.

Under open shapes the CPU device fuses a cast with a commutative operation that follows it. If the cast is the second
operand, the first is read in the type that the cast started from.
"""

import openvino as ov

from ..graph.bodies import nodes_of_kind
from ..graph.editing import set_apart

_COMMUTATIVE = ("Add", "Equal", "Maximum", "Minimum", "Multiply", "NotEqual", "SquaredDifference")


def put_casts_first(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, *_COMMUTATIVE):
        first, second = node.input_values()
        if _cast_from(second) not in (None, _cast_from(first)):
            operands = (second, first) if _cast_from(first) is None else (first, set_apart(second))
            for port, source in zip(node.inputs(), operands, strict=True):
                port.replace_source_output(source)


def _cast_from(value: ov.Output) -> str | None:
    """The type of whole numbers or flags that it is a cast of."""
    node = value.get_node()
    if node.get_type_name() != "Convert" or node.input_value(0).get_node().get_type_name() == "Constant":
        return None
    source = node.get_input_element_type(0)
    return str(source.get_type_name()) if source.is_integral() else None
