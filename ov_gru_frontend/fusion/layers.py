"""Reads a whole graph as the kernel's layers. What is not understood is an input, and reading goes on behind it."""

from collections import Counter
from collections.abc import Container, Hashable, Iterable
from contextlib import suppress
from typing import Any

import openvino as ov

from ..errors import Refusal
from ..graph.kinds import CONVOLUTIONS
from ..graph.walk import post_order, post_order_of_all
from ..layers.reading import Reading
from ..layers.table import read_term
from ..layers.tensors import WIDE_TYPES, Outside, Tensor
from ..terms.functions import ELEMENTWISE
from ..terms.lift import Lifter
from ..terms.term import Term
from .raised import RaisedNode

_PRODUCTS = CONVOLUTIONS | {"ConvolutionBackpropData", "GroupConvolutionBackpropData", "MatMul", "dot"}
_CONTINUATIONS = ELEMENTWISE | {"AvgPool", "BatchNormInference", "MaxPool", "PRelu", "axes"}


class LayerReader:
    def __init__(self, graph: ov.Model, lift: Lifter, real: str, cut: Container[Hashable]) -> None:
        """Takes the recurrences whose floats are `real`. The terms in `cut` stay outside."""
        self._lift, self._real, self._cut = lift, real, cut
        self._shared: dict[Hashable, Any] = {}
        self._ends_of_products: set[Term] = set()
        self.tensors: dict[Term, Tensor | None] = {}
        ends = {lift(value): None for end in (*graph.get_results(), *graph.get_sinks()) for value in end.input_values()}
        self._users = Counter(arg for term in post_order_of_all(ends, _variable_args) for arg in set(term.args))
        self._users.update(ends.keys())
        # In the graph's order, so that no layer gets an input from behind itself.
        for node in graph.get_ordered_ops():
            if isinstance(node, RaisedNode) and node.real == real:
                self._add_recurrence(node)
            else:
                for output in node.outputs():
                    self._add(output)

    def __call__(self, output: ov.Output) -> Tensor | None:
        return self.tensors.get(self._lift(output))

    def _reading(self) -> Reading:
        return Reading(self.tensors, self._shared, self._real)

    def _note(self, term: Term, tensor: Tensor, reading: Reading) -> None:
        is_shared = tensor.is_shared or self._users[term] > 1
        self.tensors[term] = tensor._replace(conditions=reading.conditions, is_shared=is_shared)

    def _add(self, output: ov.Output) -> None:
        term = self._lift(output)
        if term.is_constant:
            return
        for pending in post_order(term, self._unread) if term not in self.tensors else ():
            self.tensors[pending] = None
            self._read(pending)
        if not self.tensors[term] and term.ranked and self._reading().takes(term):
            self.tensors[term] = _outside(output, term, term.static_shape)

    def _unread(self, term: Term) -> Iterable[Term]:
        return (own for own in term.ingredients() if not own.is_constant and own not in self.tensors)

    def _read(self, term: Term) -> None:
        if self._continues_a_product(term):
            self._ends_of_products.add(term)
            return
        if term not in self._cut:
            with suppress(Refusal):
                self._note(term, read_term(term, reading := self._reading()), reading)
        if not self.tensors[term] and term.op.name in _PRODUCTS:
            self._ends_of_products.add(term)

    def _continues_a_product(self, term: Term) -> bool:
        """One that stays with the device, which does such work as it writes the result, or in that layout."""
        operands = [*_variable_args(term)]
        return term.op.name in _CONTINUATIONS and bool(operands) and self._ends_of_products.issuperset(operands)

    def _add_recurrence(self, node: RaisedNode) -> None:
        reading = self._reading()

        def operand(value: ov.Output, rank: int) -> Tensor:
            self._add(value)
            try:
                return reading.tensor(self._lift(value))
            except Refusal:  # its rank is open
                return _outside(value, self._lift(value), [None] * rank)

        tensors = [operand(*pair) for pair in node.layer_operands()]
        for output, tensor in zip(node.outputs(), node.layer_results(tensors, reading), strict=True):
            self._note(self._lift(output), tensor, reading)


def _variable_args(term: Term) -> Iterable[Term]:
    return (arg for arg in term.args if not arg.is_constant)


def _outside(value: ov.Output, term: Term, sizes: Iterable[int | None]) -> Tensor:
    return Tensor.of(Outside(value, list(sizes)))._replace(is_rounded=term.dtype in WIDE_TYPES)
