"""Spells OpenVINO's cell operations out as terms."""

from collections.abc import Sequence

from ..terms import views
from ..terms.arithmetic import dot, elementwise
from ..terms.functions import Fn
from ..terms.rules import Attributes
from ..terms.term import Integer, Term


def add(a: Term, b: Term) -> Term:
    return elementwise(Fn.ADD, a, b)


def multiply(a: Term, b: Term) -> Term:
    return elementwise(Fn.MULTIPLY, a, b)


class PackedGates:
    """W, R and B, with one gate after another."""

    def __init__(self, weights: Sequence[Term], attrs: Attributes) -> None:
        self.w, self.r, self.b = weights
        self._size, self._activations = attrs["hidden_size"], attrs["activations"]

    def activate(self, index: int, argument: Term) -> Term:
        return elementwise(Fn(self._activations[index].capitalize()), argument)

    def part(self, packed: Term, gate: int) -> Term:
        return views.window(packed, 0, Integer(gate * self._size), Integer(self._size))

    def product(self, operand: Term, packed: Term, gate: int) -> Term:
        return dot(operand, self.part(packed, gate), [1], [1])

    def argument(self, x: Term, h: Term, gate: int) -> Term:
        """As one product, which keeps it known that x and h have one batch size."""
        joint = self.product(views.concat([x, h], 1), views.concat([self.w, self.r], 1), gate)
        return add(joint, self.part(self.b, gate))
