"""Hides near misses from OpenVINO's own fusion of cells, which goes by the kinds of operations alone.

    a, b = split(f([x, h] · W));   y = (· - a|b) * g([·, a|b * ·] · V) + a|b * ·

is a GRU to it. It checks none of the operands written as dots, nor which half is which. In a layer that is split in
four it sees an LSTM, whatever the order of the gates, and it joins such steps that pass on h but not c. It does not
match a VariadicSplit.
"""

from collections.abc import Iterator

import openvino as ov
import openvino.opset13 as ops

from ..graph.bodies import nodes_of_kind
from ..graph.build import integers
from ..graph.uses import users_of
from ..graph.walk import reachable
from ..terms.evaluate import static_elements, uniform
from ..terms.functions import Fn
from ..terms.lift import Lifter
from ..terms.operations import Concat, Dot
from ..terms.term import Term

_ACTIVATIONS = (Fn.RELU, Fn.SIGMOID, Fn.TANH)


def hide_false_cells(graph: ov.Model) -> None:
    lift = Lifter()
    for split in nodes_of_kind(graph, "Split"):
        if (count := split.get_output_size()) not in (2, 4):
            continue
        gates = lift(split.input_value(0))
        is_false_gru = count == 2 and (joined := _joined_operands(gates)) and not _is_a_gru(split, joined, lift)
        if gates.ranked and (is_false_gru or (count == 4 and _is_a_layer(gates))):  # a true LSTM has been fused
            axis = static_elements(lift(split.input_value(1)))
            if axis and (size := gates.static_shape[axis[0]]):
                parts = ops.variadic_split(*split.input_values(), integers([*[size // count] * (count - 1), -1]))
                for old, new in zip(split.outputs(), parts.outputs(), strict=True):
                    old.replace(new)


def _is_a_layer(total: Term) -> bool:
    summands = reachable([total], lambda term: term.args if term.fn is Fn.ADD else ())
    return any(isinstance(term.op, Dot) for term in summands)


def _joined_operands(layer: Term) -> tuple[Term, ...] | None:
    """(a, b) of f([a, b] · W + bias)."""
    if layer.fn not in _ACTIVATIONS:
        return None
    total = layer.args[0]
    for product in (total, *(total.args if total.fn in (Fn.ADD, Fn.SUBTRACT) else ())):
        if isinstance(product.op, Dot) and isinstance(product.args[0].op, Concat) and len(product.args[0].args) == 2:
            return product.args[0].args
    return None


def _is_a_gru(split: ov.Node, joined: tuple[Term, ...], lift: Lifter) -> bool:
    """Whether every dot is what the fusion takes it for."""
    x, h = joined
    for update, reset in (split.outputs(), split.outputs()[::-1]):
        z, r = lift(update), lift(reset)
        for blend in (
            lift(add.output(0)) for product in _users(update, "Multiply") for add in _users(product.output(0), "Add")
        ):
            for kept, fresh in (blend.args, blend.args[::-1]) if blend.fn is Fn.ADD else ():
                if _is_product(kept, z, h) and fresh.fn is Fn.MULTIPLY:
                    return any(_is_candidate(a, b, x, h, z, r) for a, b in (fresh.args, fresh.args[::-1]))
    return False


def _is_candidate(share: Term, candidate: Term, x: Term, h: Term, z: Term, r: Term) -> bool:
    operands = _joined_operands(candidate)
    is_rest = share.fn is Fn.SUBTRACT and uniform(share.args[0]) == 1 and share.args[1] is z
    return is_rest and operands is not None and operands[0] is x and _is_product(operands[1], r, h)


def _is_product(term: Term, a: Term, b: Term) -> bool:
    return term.fn is Fn.MULTIPLY and set(term.args) == {a, b}


def _users(value: ov.Output, kind: str) -> Iterator[ov.Node]:
    return (node for node in users_of(value) if node.get_type_name() == kind)
