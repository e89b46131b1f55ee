"""Long short-term memory.

    f, i = p(x·Wᵀ + h·Rᵀ + b + P * c)     forget and input gate, each with its own weights
    g    = q(x·Wᵀ + h·Rᵀ + b)             candidate
    c'   = clip(f * c + i * g)
    o    = p(x·Wᵀ + h·Rᵀ + b + P * c')    output gate
    h'   = o * s(slope · c')

The peepholes P and the clip are optional. Keras 3's hard sigmoid as s needs a slope, which elsewhere the weights take.
A forget bias is part of b. Where the gates are coupled, i = 1 - f is a gate with f's weights negated.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ..algebra.activations import Activated, Activation, activation_of, clip_of, require_activation
from ..algebra.affine import ROUNDING, Affine, Floats, Selection, close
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

    peepholes: Floats | None = None  # [3H], of f, i and o
    clip: float = math.inf
    slope: float = 1

    kind, noun, layer, states = "LSTM", "an LSTM", "lstm", ("h", "c")
    activation_count = 3
    sequence_operation, cell_operation = "LSTMSequence", "LSTMCell"

    @classmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        (new_h, new_c), (h, c) = new, old
        clip = clip_of(new_c)
        memory, output = _memory(clip.argument if clip else new_c, c), _output(_unprojected(new_h) or new_h, new_c)
        if output is None:
            return None
        if memory is None:
            raise Refusal("it is like an LSTM, but its new cell state is not f·c + i·g")
        if _unprojected(new_h):
            raise Refusal("it is an LSTM that projects its output")
        if clip and clip.low != -clip.high:
            raise Refusal("it is an LSTM that clips its cell state to other bounds than ±k")
        (f, pairs), (o, s, slope) = memory, output
        p, forget = require_activation(f, "the forget gate is scaled or shifted")
        i, g = next((pair for pair in pairs if (found := activation_of(pair[0])) and found.function is p), pairs[0])
        admit, emit = (require_activation(gate, "the input or the output gate is scaled or shifted") for gate in (i, o))
        if not admit.function is emit.function is p:
            raise Refusal("the forget, input and output gates differ in their activations")
        q, candidate = require_activation(g, "the candidate state is scaled, shifted or clipped")
        seen = (forget, Affine.of(c)), (admit.argument, Affine.of(c)), (emit.argument, new_c)
        arguments, peepholes = zip(*(_without_peephole(*pair) for pair in seen), strict=True)
        arguments = (*arguments[:2], candidate, arguments[2])
        if any(not argument.blocks.keys().isdisjoint({c, *new_c.blocks}) for argument in arguments):
            raise Refusal("it is like an LSTM, but its gates read the cell state by other ways than peepholes")
        gates, x = read_gates(arguments, h)
        joined = np.concatenate(peepholes)
        return Match(cls(gates, (p, q, s), joined if joined.any() else None, clip.high if clip else math.inf, slope), x)

    @classmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        """The old h is among what the output gate weighs, and it was computed from the old c unless both are starts."""
        guesses = [
            Transition((output, new_c), (h, c))
            for gate, squashed in (products_in(output) if output.fn is Fn.MULTIPLY else ())
            if not weighted_by(activation := within_layer(squashed))
            for h, _ in weighted_by(within_layer(gate))[::-1]
            for new_c in activation
            for factor, _ in _summed_products(new_c)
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

    @property
    def peculiarity(self) -> str | None:
        if self.peepholes is not None:
            return "has peepholes"
        if self.clip < math.inf:
            return "clips its cell state"
        return None if self.slope == 1 else "scales its cell state in front of the last activation"

    def settings(self) -> dict[str, object]:
        settings = (("clip_c", self.clip, math.inf), ("slope", self.slope, 1))
        return {key: np.float32(number) for key, number, default in settings if number != default}

    def tensors(self) -> dict[str, Floats]:
        return super().tensors() | ({} if self.peepholes is None else {"P": self.peepholes})


def _summed_products(term: Term) -> Iterable[tuple[Term, Term]]:
    """Also behind a clip."""
    while term.fn in (Fn.CLAMP, Fn.MAXIMUM, Fn.MINIMUM):
        term = max(term.args, key=lambda arg: not arg.is_constant)
    return products_in(term) if term.fn in SUMS else ()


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


def _output(new_h: Affine, new_c: Affine) -> tuple[Affine, Activation, float] | None:
    """o, s and the slope."""
    for gate, squashed in as_product(new_h):
        for function, argument in _activations(squashed, new_c) if len(squashed) == len(new_c) else ():
            if ratio := argument.in_terms_of(new_c):
                slope, shift = float(ratio[0][0]), np.abs(ratio[1]).max()
                if close(ratio[0], slope) and shift <= ROUNDING * (function is Activation.HARD_SIGMOID):
                    return gate, function, 1 if close(ratio[0], 1) else slope
    return None


def _activations(squashed: Affine, new_c: Affine) -> Iterator[Activated]:
    """What it may be of c'. A clipped c' is a clamp itself, and a relu has merged with that."""
    yield from filter(None, [activation_of(squashed), Activated(Activation.LINEAR, squashed)])
    inner, outer = clip_of(new_c), clip_of(squashed)
    if inner and outer and (outer.low, outer.high) == (0, inner.high) and outer.argument.matches(inner.argument):
        yield Activated(Activation.RELU, new_c)


def _without_peephole(argument: Affine, c: Affine) -> tuple[Affine, Floats]:
    """The rest, and P, such that argument = rest + P * c. With no such P, the rest is all of it."""
    seen = Affine({atom: argument.blocks[atom] for atom in c.blocks if atom in argument.blocks}, c.bias * 0)
    if len(seen) == len(argument) and (ratio := seen.in_terms_of(c)) and np.isfinite(ratio[0]).all():
        return argument.without(*c.blocks) + ratio[1], ratio[0]
    return argument, np.zeros(len(argument), np.float32)


def _unprojected(new_h: Affine) -> Affine | None:
    clip = clip_of(new_h)
    for atom, block in (clip.argument if clip else new_h).blocks.items():
        if isinstance(atom, Product) and not isinstance(block, Selection):
            return Affine.of(atom)
    return None
