"""Respells the matrix products that OpenVINO gets wrong: of cells that stay unfused, of attention, of integers."""

import numpy as np
import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import all_of_kind, from_shapes_alone, nodes_of_kind, sources_of
from ..graph.editing import insert_after, set_apart
from ..graph.kinds import LAYOUT, RESHAPES
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..terms.functions import ELEMENTWISE

_NARROW_INTEGERS = (ov.Type.i4, ov.Type.u4, ov.Type.i8, ov.Type.u8, ov.Type.i16)


def set_reset_products_apart(model: ov.Model) -> None:
    """In bf16 on one thread, the device crashes as it compiles the two products around a reset gate into one kernel.

    It does not try that in the body of a loop.
    """
    for node in nodes_of_kind(model, "MatMul"):
        product = node.input_value(0)
        if product.get_node().get_type_name() == "Multiply" and product.get_partial_shape().rank == 2:
            readers = {user for factor in product.get_node().input_values() for user in users_of(factor)}
            if any(reader.get_type_name() == "MatMul" for reader in readers):  # a state, which the gates read too
                node.input(0).replace_source_output(set_apart(product))


def set_gated_keys_apart(model: ov.Model) -> None:
    """OpenVINO's fusion of attention takes a gate on the keys for a scale, and fails as it is no single number."""

    def up_to_products(node: ov.Node) -> list[ov.Node]:
        return sources_of(node) if node.get_type_name() in ELEMENTWISE | RESHAPES | {"Softmax"} else []

    for node in reachable(nodes_of_kind(model, "Softmax"), up_to_products):
        if node.get_type_name() == "MatMul":
            keys = node.input_value(1)
            while keys.get_node().get_type_name() in LAYOUT:
                keys = keys.get_node().input_value(0)
            factors = sources_of(keys.get_node()) if keys.get_node().get_type_name() == "Multiply" else []
            is_gated = factors and all(factor.get_type_name() != "Constant" for factor in factors)
            if is_gated and keys.get_partial_shape().rank != 2:  # a matrix holds weights
                insert_after(keys, set_apart)


def transpose_left_weights(model: ov.Model) -> None:
    """Once a reshape makes `h` a constant, the device leaves out the transpose of f16 weights in `W^T @ h`."""
    from_shapes = from_shapes_alone(model)
    for node in nodes_of_kind(model, "MatMul"):
        (weights, state), attributes = sources_of(node), node.get_attributes()
        is_compressible = weights.get_type_name() == "Constant" and weights.get_element_type() == ov.Type.f32
        if attributes["transpose_a"] and is_compressible and weights.data.ndim == 2 and state in from_shapes:
            turned = ops.constant(np.ascontiguousarray(weights.data.T))
            node.output(0).replace(ops.matmul(turned, node.input_value(1), False, attributes["transpose_b"]).output(0))


def widen_integer_products(graph: ov.Model) -> None:
    """A product of 8 bits into 32, as in Keras's int8 layers, is translated as one into 8 bits and a cast."""
    for node in nodes_of_kind(graph, "MatMul"):
        if node.get_element_type() in _NARROW_INTEGERS:
            for cast in (user for user in users_of(node.output(0)) if user.get_type_name() == "Convert"):
                factors = (ops.convert(factor, ov.Type.i32) for factor in node.input_values())
                cast.input(0).replace_source_output(ops.matmul(*factors, **node.get_attributes()).output(0))


def keep_floats_unrounded(model: ov.Model) -> None:
    """With VNNI, the CPU device rounds what meets integer weights to 8 bits, even if it is told to compute in f32."""
    if any(node.get_element_type() in _NARROW_INTEGERS for node in all_of_kind(model, "Constant")):
        model.set_rt_info("0", ["runtime_options", "DYNAMIC_QUANTIZATION_GROUP_SIZE"])
