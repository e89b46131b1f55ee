"""The simple recurrent layer.

h' = g(x·Wᵀ + h·Rᵀ + b)
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..algebra.activations import require_activation
from ..algebra.affine import Affine, Selection
from ..algebra.atoms import Input, State
from ..algebra.masks import unmasked
from ..algebra.neighbours import is_gating, weighted_by, within_layer
from ..errors import Refusal
from ..terms import views
from ..terms.functions import SUMS, Fn
from ..terms.rules import Attributes
from ..terms.term import Term
from .cell import Cell, Match, Transition, read_gates
from .spelling import PackedGates


@dataclass(frozen=True, eq=False)
class RNN(Cell):
    kind, noun, layer = "RNN", "a simple RNN", "rnn"
    activation_count = 1
    sequence_operation, cell_operation = "RNNSequence", "RNNCell"
    is_known_by_one_step = False

    @classmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        g, argument = require_activation(new[0], "the cell has no gates, and its new state is leaky, scaled or clipped")
        if all(isinstance(atom, Input) for atom in argument.blocks):
            return None
        if isinstance(argument.blocks.get(old[0]), Selection):
            raise Refusal(
                "each element of the state acts only on itself (an IndRNN, or a running average), "
                "where RNNSequence would multiply by a whole matrix"
            )
        gates, x = read_gates([argument], old[0])
        return Match(cls(gates, (g,)), x)

    @classmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        """Only the weights tell a step from a dense layer: the state came out of the same activation and weights."""
        layer = within_layer(output)
        weighted, functions = weighted_by(layer), _nonlinear(layer)
        for state, _ in weighted if functions and not any(map(is_gating, layer)) else ():
            for before in map(views.untransposed, unmasked(state)):
                if before.op == output.op and _nonlinear(earlier := within_layer(before)) == functions:
                    shared = {weights for _, weights in weighted} & {weights for _, weights in weighted_by(earlier)}
                    yield from [Transition((output,), (state,))] if shared else ()

    @classmethod
    def spell_out(cls, args: Sequence[Term], attrs: Attributes) -> Term | None:
        if attrs["clip"] or len(args) != 5:
            return None
        gates = PackedGates(args[2:], attrs)
        return gates.activate(0, gates.argument(args[0], args[1], 0))


def _nonlinear(layer: list[Term]) -> set[Fn]:
    return {term.fn for term in layer if term.fn} - SUMS - {Fn.MULTIPLY, Fn.NEGATIVE}
