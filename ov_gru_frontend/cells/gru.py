"""The gated recurrent unit.

    z  = f(x·Wzᵀ + h·Rzᵀ + bz)                           update gate
    r  = f(x·Wrᵀ + h·Rrᵀ + br)                           reset gate
    c  = g(x·Wcᵀ + (r * h)·Rcᵀ + bc)                     candidate, reset before the product
    c  = g(x·Wcᵀ + r * (h·Rcᵀ + recurrent_bias) + bc)    or after it
    h' = z * h + (1 - z) * c

The candidate's argument is factored as the blend is, to find r. A gate that is used the other way round only has its
weights negated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..algebra.activations import Activation, require_activation
from ..algebra.affine import Affine, Floats, Selection
from ..algebra.atoms import Input, Product, Squashed, State
from ..algebra.factoring import factorings, unblend
from ..algebra.neighbours import is_computed_from, products_in
from ..errors import Refusal
from ..terms.arithmetic import elementwise
from ..terms.functions import SUMS, Fn
from ..terms.rules import Attributes
from ..terms.term import Term
from .cell import Cell, Match, Transition, read_gates
from .spelling import PackedGates, add, multiply


@dataclass(frozen=True, eq=False)
class GRU(Cell):
    """The gates are z, r and c, and the activations f and g."""

    recurrent_bias: Floats | None = None  # [H] where the reset gate applies after the product

    kind, noun, layer, is_gru = "GRU", "a GRU", "gru", True
    activation_count = 2
    sequence_operation: ClassVar[str | None] = "GRUSequence"
    cell_operation: ClassVar[str | None] = "GRUCell"

    @property
    def reset_after(self) -> bool:
        return self.recurrent_bias is not None

    @classmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        if blend := unblend(new[0], old[0]):
            return Match(*cls.of_blend(*blend, old[0]))
        outer = next(iter(new[0].blocks), None)
        if isinstance(outer, Squashed) and any(isinstance(atom, Product) for atom in outer.argument.blocks):
            raise Refusal("the new state is clipped or squashed after its gates have acted")
        factors = [side for atom in new[0].blocks if isinstance(atom, Product) for side in (atom.left, atom.right)]
        if any(all(isinstance(atom, Input) for atom in factor.blocks) for factor in factors):
            raise Refusal(
                "the new state is weighted by an input that may be other than 0 or 1; "
                "if that is a mask, make it boolean"
            )
        if factors:
            raise Refusal("the new state is not z·h + (1 - z)·c, a blend of the old state and a candidate")
        return None

    @classmethod
    def of_blend(cls, z: Affine, c: Affine, state: State) -> tuple[Self, tuple[Input, ...]]:
        f, update = require_activation(z, "the update gate is scaled or shifted (zoneout, or a leaky state)")
        g, candidate = require_activation(c, "the candidate state is scaled, shifted or clipped")
        r, candidate, recurrent_bias = _unreset(candidate, state)
        also_f, reset = require_activation(r, "the reset gate is scaled or shifted")
        if also_f is not f:
            raise Refusal(f"the update gate is {f.value} but the reset gate is {also_f.value}")
        gates, x = read_gates([update, reset, candidate], state)
        return cls(gates, (f, g), recurrent_bias), x

    @classmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        return (Transition((output,), (state,)) for state in (states_in(output) if output.fn in SUMS else ()))

    @classmethod
    def spell_out(cls, args: Sequence[Term], attrs: Attributes) -> Term | None:
        if attrs["clip"] or len(args) != 5:
            return None
        x, h, gates = args[0], args[1], PackedGates(args[2:], attrs)
        z, r = (gates.activate(0, gates.argument(x, h, gate)) for gate in (0, 1))
        if attrs["linear_before_reset"]:
            recurrent = multiply(r, add(gates.product(h, gates.r, 2), gates.part(gates.b, 3)))
        else:
            recurrent = gates.product(multiply(r, h), gates.r, 2)
        c = gates.activate(1, add(add(gates.product(x, gates.w, 2), gates.part(gates.b, 2)), recurrent))
        return add(c, multiply(z, elementwise(Fn.SUBTRACT, h, c)))

    @classmethod
    def unpacked(cls, w: Floats, r: Floats, b: Floats, activations: tuple[Activation, ...]) -> Self:
        cell = super().unpacked(w, r, b[: len(r)], activations)
        return replace(cell, recurrent_bias=b[len(r) :]) if len(b) > len(r) else cell

    def packed(self) -> list[Floats]:
        w, r, b = super().packed()
        return [w, r, b if self.recurrent_bias is None else np.concatenate([b, self.recurrent_bias])]

    def attributes(self) -> dict[str, Any]:
        return {**super().attributes(), "linear_before_reset": self.reset_after}

    def settings(self) -> dict[str, object]:
        return {"reset": "after" if self.reset_after else "before"}

    def tensors(self) -> dict[str, Floats]:
        return super().tensors() | ({} if self.recurrent_bias is None else {"Rb": self.recurrent_bias})


def states_in(blend: Term) -> Iterator[Term]:
    """The state is one of the blend's factors, and the other factor, the gate, depends on it."""
    for factor, gate in products_in(blend):
        for state in (factor, *(factor.args if factor.fn in SUMS else ())):
            if state.rank == blend.rank and is_computed_from(gate, state):
                yield state


def _unreset(argument: Affine, state: State) -> tuple[Affine, Affine, Floats | None]:
    """r, the candidate's argument as if r were 1, and the recurrent bias."""
    products = [atom for atom in argument.blocks if isinstance(atom, Product)]
    if not products and any(isinstance(atom, Squashed) for atom in argument.blocks):
        raise Refusal("the candidate's argument is clipped or squashed before its activation")
    if not products:
        raise Refusal("the cell has no reset gate (a highway or update-gate cell)")
    if state in argument.blocks:
        raise Refusal("the state reaches the candidate past the reset gate, as when an output is fed back as input")
    if len(products) == 1 and not isinstance(argument.blocks[product := products[0]], Selection):
        for gate, gated in ((product.left, product.right), (product.right, product.left)):
            if gated.is_only(state) and not gated.bias.any() and gated.diagonal(state) is not None:
                return gate, argument.without(product) + gated.transformed(argument.matrix(product)), None
    for gate, gated, rest in factorings(argument):
        if gated.is_only(state) and state not in rest.blocks:
            return gate, rest + Affine(gated.blocks, np.zeros_like(gated.bias)), gated.bias
    raise Refusal("the reset gate does not act on the state alone")
