"""What the GPU device gets wrong however it is spelled."""

from collections.abc import Iterator

import openvino as ov

from ..errors import Error
from ..graph.bodies import all_graphs, bodies_of
from ..graph.names import plain_name
from ..terms.lift import Lifter
from ..terms.pool import term_pool

FED_BIASES = "has biases that are not constant, which the GPU device misreads. Make them constants with --freeze"
_BRANCHES = "is a branch, which on the GPU device keeps the other side's results. Settle its condition with --freeze"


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


def _computes(body: ov.Model) -> bool:
    return any(node.get_type_name() not in ("Parameter", "Result") for node in body.get_ops())
