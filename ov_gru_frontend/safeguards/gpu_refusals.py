"""What the GPU device gets wrong however it is spelled."""

from collections.abc import Iterator

import openvino as ov

from ..errors import Error
from ..graph.bodies import all_graphs, bodies_of
from ..graph.names import plain_name
from ..terms.lift import Lifter, static_shape
from ..terms.pool import term_pool

FED_BIASES = "has biases that are not constant, which the GPU device misreads. Make them constants with --freeze"
_BRANCHES = "is a branch, which on the GPU device keeps the other side's results. Settle its condition with --freeze"
_GROWS = (
    "has a variable that changes its shape from step to step, which the GPU device misreads. "
    "Give static shapes with --input, and a TensorArray a fixed size"
)


def refuse_for_gpu(model: ov.Model) -> None:
    with term_pool():
        for node, problem in _problems(model):
            raise Error(f"{plain_name(node)!r} {problem}, or use the CPU.")


def has_fed_biases(node: ov.Node, lift: Lifter) -> bool:
    return node.get_type_name() in ("GRUCell", "GRUSequence") and not lift(node.input_values()[-1]).is_constant


def _problems(model: ov.Model) -> Iterator[tuple[ov.Node, str]]:
    for graph in all_graphs(model):
        lift = Lifter()
        for node in graph.get_ordered_ops():
            if has_fed_biases(node, lift):
                yield node, FED_BIASES
            elif node.get_type_name() == "If" and any(map(_computes, bodies_of(node))):
                yield node, _BRANCHES
            elif node.get_type_name() == "Loop" and _changes_a_shape(node):
                yield node, _GROWS


def _changes_a_shape(loop: ov.Node) -> bool:
    results = loop.get_function().get_results()
    return any(
        static_shape(loop.input_value(port.input_index)) != static_shape(results[port.body_value_index].input_value(0))
        for port in loop.get_input_descriptions()
        if hasattr(port, "body_value_index")
    )


def _computes(body: ov.Model) -> bool:
    """A safeguard's choice between a loop's start and its result does not."""
    return any(node.get_type_name() not in ("Constant", "Parameter", "Result") for node in body.get_ops())
