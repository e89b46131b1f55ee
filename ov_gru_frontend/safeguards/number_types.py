"""The numbers that a device does not hold in their own type."""

import numpy as np
import openvino as ov

from ..errors import Error
from ..graph.bodies import from_shapes_alone, nodes_of_kind
from ..graph.names import plain_name

# Elsewhere such an integer is a bound that stands for "no end".
_ARITHMETIC = frozenset({"Add", "BitwiseAnd", "BitwiseXor", "Divide", "FloorMod", "Mod", "Multiply", "Subtract"})


def refuse_missing_types(graph: ov.Model) -> None:
    for node in nodes_of_kind(graph, "Convert"):
        if node.get_element_type().is_dynamic():
            raise Error(
                f"{plain_name(node)!r} casts to a type that OpenVINO cannot read from this format, such as float8. "
                "Export the model in floats, or quantised to int8."
            )


def refuse_wide_integers(graph: ov.Model) -> None:
    from_shapes = from_shapes_alone(graph)
    for node in nodes_of_kind(graph, *_ARITHMETIC):
        if node not in from_shapes:
            for value in node.input_values():
                check_fits_32_bits(value, repr(plain_name(node)))


def check_fits_32_bits(value: ov.Output, owner: str) -> None:
    node = value.get_node()
    if node.get_type_name() == "Constant" and node.get_element_type() in (ov.Type.i64, ov.Type.u32, ov.Type.u64):
        numbers = node.get_data()
        for number in numbers[(numbers != numbers.astype(np.int32)) & (numbers != np.iinfo(np.int64).max)][:1]:
            raise Error(
                f"{owner} has the number {number}, and the CPU device computes with integers of 32 bits. "
                "Cut that part off with --input or --output, and compute it outside the model."
            )
