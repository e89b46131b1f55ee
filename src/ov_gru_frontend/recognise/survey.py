"""A quick look at a loop: what to call it, and whether it is a recurrent network at all."""

import re

import openvino as ov

from ..graph.lift import branch_body
from ..graph.marks import plain_name

_GATES = frozenset({"Clamp", "GRUCell", "HardSigmoid", "HSigmoid", "Minimum", "Sigmoid"})
_LAYERS = _GATES | {"Convolution", "Einsum", "LSTMCell", "MatMul", "Relu", "RNNCell", "Tanh"}


def operations_on_state(loop: ov.Node) -> set[str]:
    """The operations that the values of carried floating-point tensors flow through."""
    body = loop.get_function()
    parameters, results = body.get_parameters(), body.get_results()
    reached = {
        state
        for port in loop.get_input_descriptions()
        if hasattr(port, "body_value_index")
        and (state := parameters[port.body_parameter_index].output(0)).get_element_type().is_real()
        and results[port.body_value_index].input_value(0) != state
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
    return not operations.isdisjoint(_GATES)


def loop_name(loop: ov.Node) -> str:
    """OpenVINO only numbers a TF1 loop, but its outputs keep their scope, as in `rnn/while/Exit_3:0`."""
    name = plain_name(loop)
    tensors = (tensor for output in loop.outputs() for tensor in output.get_names())
    scopes = [found[1] for tensor in tensors if (found := re.fullmatch(r"(.+)/(Exit|exit/)[^/]*", tensor))]
    return min(scopes) if scopes and re.fullmatch(r"Loop_\d+", name) else name
