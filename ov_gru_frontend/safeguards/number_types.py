"""The numbers that a device does not hold in their own type."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..errors import Error
from ..graph.bodies import from_shapes_alone, nodes_of_kind
from ..graph.editing import set_apart, sets_apart
from ..graph.kinds import SLICES
from ..graph.names import plain_name
from ..graph.uses import uses_of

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


def keep_ends_through_the_cache(graph: ov.Model) -> None:
    """The CPU device clips a stored i64 to 32 bits, but cuts it off when CACHE_MODE=OPTIMIZE_SIZE loads it again.

    "No end" then becomes 0 or -1. So a slice gets it in i32, and any other reader as a value that is computed.
    """
    for constant in nodes_of_kind(graph, "Constant"):
        if constant.get_element_type() != ov.Type.i64:
            continue
        numbers, limits = constant.get_data(), np.iinfo(np.int32)
        clipped = numbers.clip(limits.min, limits.max).astype(np.int32)
        for node, operand in uses_of(constant.output(0)) if (clipped != numbers).any() else ():
            if node.get_type_name() in SLICES and operand > 0:
                node.input(operand).replace_source_output(ops.constant(clipped).output(0))
            elif not sets_apart(node):
                node.input(operand).replace_source_output(set_apart(constant.output(0)))


def check_fits_32_bits(value: ov.Output, owner: str) -> None:
    node = value.get_node()
    if node.get_type_name() == "Constant" and node.get_element_type() in (ov.Type.i64, ov.Type.u32, ov.Type.u64):
        numbers = node.get_data()
        for number in numbers[(numbers != numbers.astype(np.int32)) & (numbers != np.iinfo(np.int64).max)][:1]:
            raise Error(
                f"{owner} has the number {number}, and the CPU device computes with integers of 32 bits. "
                "Cut that part off with --input or --output, and compute it outside the model."
            )
