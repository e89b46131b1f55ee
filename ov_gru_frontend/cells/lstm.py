"""Long short-term memory.

    f, i, o = p(x·Wᵀ + h·Rᵀ + b)     forget, input and output gate, each with its own weights
    g       = q(x·Wᵀ + h·Rᵀ + b)     candidate
    c'      = f * c + i * g
    h'      = o * s(c')

A forget bias is part of b. Where the gates are coupled, i = 1 - f is a gate with f's weights negated.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..algebra.activations import Activation, activation_of, require_activation, unclipped
from ..algebra.affine import Affine, Selection
from ..algebra.atoms import Product, State
from ..algebra.factoring import as_product, factorings, unblend
from ..algebra.masks import unmasked
from ..algebra.neighbours import is_computed_from, products_in, weighted_by, within_layer
from ..errors import Refusal
from ..terms import views
from ..terms.functions import SUMS, Fn
from ..terms.rules import Attributes
from ..terms.term import Term
from .cell import Cell, Match, Transition, read_gates
from .spelling import PackedGates, add, multiply


@dataclass(frozen=True, eq=False)
class LSTM(Cell):
    """The gates are f, i, g and o, and the activations p, q and s."""

    kind, noun, states = "LSTM", "an LSTM", ("h", "c")
    activation_count = 3
    sequence_operation, cell_operation = "LSTMSequence", "LSTMCell"

    @classmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        (new_h, new_c), (h, c) = new, old
        memory, output = _memory(unclipped(new_c) or new_c, c), _output(_unprojected(new_h) or new_h, new_c)
        if output is None:
            return None
        if memory is None:
            raise Refusal("it is like an LSTM, but its new cell state is not f·c + i·g")
        if _unprojected(new_h):
            raise _inexpressible("projects its output")
        if unclipped(new_c):
            raise _inexpressible("clips its cell state")
        (f, pairs), (o, s) = memory, output
        p, forget = require_activation(f, "the forget gate is scaled or shifted")
        i, g = next((pair for pair in pairs if (found := activation_of(pair[0])) and found.function is p), pairs[0])
        admit, emit = (require_activation(gate, "the input or the output gate is scaled or shifted") for gate in (i, o))
        if not admit.function is emit.function is p:
            raise Refusal("the forget, input and output gates differ in their activations")
        q, candidate = require_activation(g, "the candidate state is scaled, shifted or clipped")
        arguments = [forget, admit.argument, candidate, emit.argument]
        if any(not argument.blocks.keys().isdisjoint({c, *new_c.blocks}) for argument in arguments):
            raise _inexpressible("has peepholes")
        gates, x = read_gates(arguments, h)
        return Match(cls(gates, (p, q, s)), x)

    @classmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        """The old h is among what the output gate weighs, and it was computed from the old c unless both are starts."""
        guesses = [
            Transition((output, new_c), (h, c))
            for gate, squashed in (products_in(output) if output.fn is Fn.MULTIPLY else ())
            if not weighted_by(activation := within_layer(squashed))
            for h, _ in weighted_by(within_layer(gate))[::-1]
            for new_c in activation
            for factor, _ in (products_in(new_c) if new_c.fn in SUMS else ())
            for c in (factor, *(factor.args if factor.fn in SUMS else ()))
            if c.rank == h.rank == output.rank and c is not h
            if is_computed_from(new_c, h) and not _is_a_gate(c, h)
        ]
        later = [guess for guess in guesses if any(is_computed_from(guess.old[0], c) for c in unmasked(guess.old[1]))]
        return iter(later + guesses)

    @classmethod
    def spell_out(cls, args: Sequence[Term], attrs: Attributes) -> list[Term] | None:
        if attrs["clip"] or len(args) != 6 or "weights_format" in attrs:  # the first version has peepholes
            return None
        (x, h, c), gates = args[:3], PackedGates(args[3:], attrs)
        f, i, g, o = (gates.activate(gate == 2, gates.argument(x, h, gate)) for gate in range(4))
        new_c = add(multiply(f, c), multiply(i, g))
        return [multiply(o, gates.activate(2, new_c)), new_c]


def _is_a_gate(term: Term, h: Term) -> bool:
    return any(views.untransposed(data) is views.untransposed(h) for data, _ in weighted_by(within_layer(term)))


def _memory(new_c: Affine, c: State) -> tuple[Affine, list[tuple[Affine, Affine]]] | None:
    """f, and what (i, g) may be."""
    for factor, gated, rest in factorings(new_c):
        slope, offset = gated.diagonal(c), rest.diagonal(c)
        is_forgetting = gated.is_only(c) and not gated.bias.any()
        if is_forgetting and slope is not None and offset is not None and (pairs := as_product(rest.without(c))):
            return factor * slope + offset, pairs
    coupled = unblend(new_c, c)
    return coupled and (coupled[0], [(coupled[0] * -1 + 1, coupled[1])])


def _output(new_h: Affine, new_c: Affine) -> tuple[Affine, Activation] | None:
    """o and s."""
    for gate, squashed in as_product(new_h):
        if (found := activation_of(squashed)) and len(squashed) == len(new_c) and found.argument.matches(new_c):
            return gate, found.function
    return None


def _unprojected(new_h: Affine) -> Affine | None:
    for atom, block in (unclipped(new_h) or new_h).blocks.items():
        if isinstance(atom, Product) and not isinstance(block, Selection):
            return Affine.of(atom)
    return None


def _inexpressible(what: str) -> Refusal:
    return Refusal(f"it is an LSTM that {what}, which LSTMSequence cannot express")
