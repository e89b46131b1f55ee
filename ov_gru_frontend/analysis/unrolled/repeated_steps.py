"""Recognises a step by its likeness to one that is known already, so that the weights need no second reading.

A step from a constant state has lost its recurrent weights: OpenVINO folds h·R as it reads the graph. It is still
known by its likeness, if the constants are what the known step computes from that state.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...algebra.projection import projected_read
from ...graph.walk import post_order
from ...terms import views
from ...terms.arithmetic import opened
from ...terms.evaluate import apply, value
from ...terms.operations import Opaque
from ...terms.pool import constant
from ...terms.printer import printed
from ...terms.term import Array, Term
from ..step import Step

_FOLDING_ERROR = 1e-6  # of one product, summed in another order


class Occurrence(NamedTuple):
    new: tuple[Term, ...]  # the states, in the family's order
    old: tuple[Term, ...]
    step: Step

    @property
    def leaves(self) -> set[Term]:
        return {*self.old, *(source.term for source in self.step.inputs)}

    def __str__(self) -> str:
        names, leaves = self.step.cell.states, self.leaves
        results = dict(zip([*names, *(f"{name}, next" for name in names)], [*self.old, *self.new], strict=True))
        return printed(results, inside=lambda term: term not in leaves)


def by_analogy(known: Occurrence, output: Term) -> Occurrence | None:
    """The step that gives `output` as the known one gives its first state."""
    leaves = known.leaves
    twins: dict[Term, Term] = {}
    folded, pending = [], [(known.new[0], output)]
    while pending:
        old, new = pending.pop()
        if old in twins:
            if twins[old] is not new:
                return None
            continue
        twins[old] = new
        if (old.dtype, old.ranked, old.static_shape) != (new.dtype, new.ranked, new.static_shape):
            return None
        if old in leaves or (old is new and (isinstance(old.op, Opaque) or not old.args)):
            continue
        if (layout := views.shared_permutation([old])) and old.args[0] in known.old:
            pending.append((old.args[0], views.axes(new, views.inverse(layout))))
        elif new.is_constant and not old.is_constant:
            folded.append(old)
        elif (projection := projected_read(old)) and (twin := projected_read(new)):
            pending.append((projection, twin))
        elif operands := _paired(old, new) or _paired(opened(old), opened(new)):
            pending += operands
        else:
            return None
    for state in known.old:  # one that only the weights met is gone, and is most likely to have been zeros
        if state not in twins and None not in state.static_shape:
            twins[state] = constant(np.zeros([size or 0 for size in state.static_shape]), state.dtype)
    if not twins.keys() >= {*leaves, *known.new} or not all(_folds_to(term, known.old, twins) for term in folded):
        return None
    inputs = tuple(replace(source, term=twins[source.term]) for source in known.step.inputs)
    after, before = (tuple(twins[state] for state in states) for states in (known.new, known.old))
    return Occurrence(after, before, replace(known.step, inputs=inputs))


def _paired(old: Term, new: Term) -> list[tuple[Term, Term]]:
    """Their operands, if they are one operation."""
    is_alike = not isinstance(old.op, Opaque) and old.op == new.op and len(old.args) == len(new.args)
    return list(zip(old.args, new.args, strict=True)) if is_alike else []


def _folds_to(root: Term, states: tuple[Term, ...], twins: dict[Term, Term]) -> bool:
    """Whether `root`, from the twins of the states, comes to its own twin."""
    arrays: dict[Term, Array] = {state: value(twins[state]) for state in states if twins[state].is_constant}
    oldest = min(state.serial for state in states)

    def operands(term: Term) -> tuple[Term, ...]:
        return () if term.is_constant or term in states or term.serial < oldest else term.args

    for term in post_order(root, operands):
        if term in arrays:
            continue
        if term.is_constant and term not in states:
            arrays[term] = value(term)
        else:
            if (
                term in states
                or isinstance(term.op, Opaque)
                or not term.args
                or term.symbols
                or not arrays.keys() >= set(term.args)
            ):
                return False
            arrays[term] = apply(term, [arrays[arg] for arg in term.args])
    return np.allclose(arrays[root], value(twins[root]), rtol=_FOLDING_ERROR, atol=_FOLDING_ERROR)
