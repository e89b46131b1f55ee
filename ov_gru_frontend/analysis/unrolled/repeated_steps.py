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
from ...terms.term import Array, Term
from ..step import Step

_FOLDING_ERROR = 1e-6  # of one product, summed in another order


class Occurrence(NamedTuple):
    new_state: Term
    state: Term
    step: Step


def by_analogy(known: Occurrence, new_state: Term) -> Occurrence | None:
    leaves = {known.state, *(source.term for source in known.step.inputs)}
    twins: dict[Term, Term] = {}
    folded, pending = [], [(known.new_state, new_state)]
    while pending:
        old, new = pending.pop()
        if old in twins:
            if twins[old] is not new:
                return None
            continue
        twins[old] = new
        if (old.dtype, old.ranked, old.static_shape) != (new.dtype, new.ranked, new.static_shape):
            return None
        if old in leaves or (old is new and (old.op == "opaque" or not old.args)):
            continue
        if (layout := views.shared_permutation([old])) and old.args[0] is known.state:
            pending.append((known.state, views.axes(new, views.inverse(layout))))
        elif new.is_constant and not old.is_constant:
            folded.append(old)
        elif (projection := projected_read(old)) and (twin := projected_read(new)):
            pending.append((projection, twin))
        elif operands := _paired(old, new) or _paired(opened(old), opened(new)):
            pending += operands
        else:
            return None
    if not leaves <= twins.keys() or not all(_folds_to(term, known.state, twins) for term in folded):
        return None
    inputs = tuple(replace(source, term=twins[source.term]) for source in known.step.inputs)
    return Occurrence(new_state, twins[known.state], replace(known.step, inputs=inputs))


def _paired(old: Term, new: Term) -> list[tuple[Term, Term]]:
    """Their operands, if they are one operation."""
    is_alike = old.op != "opaque" and (old.op, len(old.args), old.attrs) == (new.op, len(new.args), new.attrs)
    return list(zip(old.args, new.args, strict=True)) if is_alike else []


def _folds_to(root: Term, state: Term, twins: dict[Term, Term]) -> bool:
    """Whether `root`, from the twin of `state`, comes to its own twin."""
    if not twins[state].is_constant:
        return False
    arrays: dict[Term, Array] = {state: value(twins[state])}
    for term in post_order(
        root, lambda parent: () if parent.is_constant or parent.serial <= state.serial else parent.args
    ):
        if term.is_constant and term is not state:
            arrays[term] = value(term)
        elif term is not state:
            if term.op == "opaque" or not term.args or any(term.symbols()) or not arrays.keys() >= set(term.args):
                return False
            arrays[term] = apply(term, [arrays[arg] for arg in term.args])
    return np.allclose(arrays[root], value(twins[root]), rtol=_FOLDING_ERROR, atol=_FOLDING_ERROR)
