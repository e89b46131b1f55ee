"""A quick look at a loop: whether it is a recurrent network at all."""

import openvino as ov

from ...graph.bodies import branch_body, never_changes

GATES = frozenset({"Clamp", "GRUCell", "HardSigmoid", "HSigmoid", "Minimum", "Sigmoid"})
_LAYERS = GATES | {"Convolution", "Einsum", "LSTMCell", "MatMul", "Relu", "RNNCell", "Tanh"}


def operations_on_state(loop: ov.Node) -> set[str]:
    """The operations that the values of carried floating-point tensors flow through."""
    body = loop.get_function()
    parameters = body.get_parameters()
    reached = {
        state
        for port in loop.get_input_descriptions()
        if hasattr(port, "body_value_index")
        and (state := parameters[port.body_parameter_index].output(0)).get_element_type().is_real()
        and not never_changes(loop, port)
    }
    operations: set[str] = set()
    for node in body.get_ordered_ops():
        if node.get_type_name() != "ShapeOf" and not reached.isdisjoint(node.input_values()):
            reached.update(node.outputs())
            operations |= _operations_in(node)
    return operations


def _operations_in(node: ov.Node) -> set[str]:
    if node.get_type_name() != "If":
        return {node.get_type_name()}
    return {op for branch in (0, 1) for inner in branch_body(node, branch).get_ops() for op in _operations_in(inner)}


def is_recurrent(operations: set[str]) -> bool:
    return not operations.isdisjoint(_LAYERS)


def is_gated(operations: set[str]) -> bool:
    return not operations.isdisjoint(GATES)
