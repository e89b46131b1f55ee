"""The GRU with an attentional update gate, as recommenders use it. A score for each row and step scales the gate.

    u  = (scale · score + shift) * z
    h' = u * h + (1 - u) * c        where it scales the share of the old state
    h' = (1 - u) * h + u * c        or that of the candidate

z and c are the GRU's. Here z is the gate that the score scales, whichever share that is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import openvino as ov
import openvino.opset13 as ops

from ..algebra.affine import Affine
from ..algebra.atoms import Input, State
from ..algebra.factoring import factorings, unblend
from ..algebra.neighbours import products_in
from ..graph.build import scalar_like
from ..terms.functions import SUMS, Fn
from ..terms.term import Term
from .cell import Match, Transition
from .gru import GRU, states_in


@dataclass(frozen=True, eq=False)
class AUGRU(GRU):
    scales_candidate: bool = False
    scale: float = 1
    shift: float = 0

    kind, noun = "AUGRU", "an AUGRU (a GRU whose update gate is scaled by a score, or by a mask that is not boolean)"
    per_step = ("score",)
    sequence_operation, cell_operation = None, None

    @classmethod
    def match(cls, new: Sequence[Affine], old: Sequence[State]) -> Match | None:
        for weight, z, c, scales_candidate in _weighted_blends(new[0], old[0]):
            score = next(iter(weight.blocks), None)
            if isinstance(score, Input) and score.width == 1 and weight.is_only(score):
                scales, shifts = set(weight.matrix(score).flat), set(weight.bias.flat)
                if len(scales) == len(shifts) == 1:
                    cell, x = cls.of_blend(z, c, old[0])
                    scale, shift = float(scales.pop()), float(shifts.pop())
                    cell = replace(cell, scales_candidate=scales_candidate, scale=scale, shift=shift)
                    return Match(cell, x, (score,))
        return None

    @classmethod
    def guess_states(cls, output: Term) -> Iterator[Transition]:
        """For h + score * (z * (c - h)). The GRU's guesses find the other spellings."""
        for weighted, _ in products_in(output) if output.fn in SUMS else ():
            for guess in states_in(weighted) if weighted.fn is Fn.MULTIPLY else ():
                yield Transition((output,), (guess,))

    def settings(self) -> dict[str, object]:
        return {**super().settings(), "scores": "candidate" if self.scales_candidate else "state"}

    def as_operand(self, per_step: ov.Output) -> ov.Output:
        score = per_step if self.scale == 1 else ops.multiply(per_step, scalar_like(self.scale, per_step)).output(0)
        return score if self.shift == 0 else ops.add(score, scalar_like(self.shift, score)).output(0)


def _weighted_blends(new: Affine, state: State) -> Iterator[tuple[Affine, Affine, Affine, bool]]:
    """What may be the weight, with z, c, and whether the two scale the candidate."""
    if blend := unblend(new, state):
        for share, scales_candidate in ((blend[0], False), (blend[0] * -1 + 1, True)):
            for a, b, rest in factorings(share):
                if not rest.blocks and not rest.bias.any():
                    yield b, a, blend[1], scales_candidate
        return
    for weight, weighted, rest in factorings(new):  # h + weight * (z * (c - h)), and its mirror image
        if blend := unblend(weighted + rest, state):
            if rest.matches(Affine.of(state)):
                yield weight, blend[0] * -1 + 1, blend[1], True
            elif rest.matches(blend[1]):
                yield weight, *blend, False
