"""Divides a step into the work that waits for its states, and the work that is done for all steps at once."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import replace
from functools import reduce

import numpy as np

from ...errors import Refusal
from ...graph.walk import post_order, post_order_of_all
from ...terms import views
from ...terms.arithmetic import dot, gather
from ...terms.evaluate import integers
from ...terms.functions import Fn
from ...terms.operations import Axes, Broadcast, Concat, Dot, Elementwise, Integers, Pick, Slice
from ...terms.pool import constant, make
from ...terms.term import INDEX_TYPES, ZERO, Integer, Term
from ..runs import Run, as_rows, final_of, recurrence_of, single, state_from_rows
from ..unrolled.find_steps import StepFinder
from ..unrolled.repeated_steps import Occurrence
from .vectorise import Vectoriser


class DividedStep:
    def __init__(self, states: Set[Term], results: Sequence[Term], vectorise: Vectoriser, *, exits: bool) -> None:
        """`states` are variables, and the first `results` their new values.

        A loop that `exits` must not look up the ids of steps that it never takes.
        """
        self._states, self.results, self.vectorise = states, results, vectorise
        self.respelled = self._cells(results)  # terms, and equal ones that are quicker or that the kernel can read
        self.objections: dict[Term, Refusal] = {}  # to doing a term for all steps at once
        waiting = set(states)
        for term in post_order_of_all(results, self._parts):
            if not term.varying or term in states:
                continue
            vectorise.sizes.refuse_miscounts(term, beside=states)
            if not waiting.isdisjoint(self._parts(term)) or _counts(term) or (exits and term.native == "Gather"):
                waiting.add(term)
            else:
                try:
                    vectorise(term)
                except Refusal as refusal:
                    waiting.add(term)
                    self.objections[term] = refusal

        def is_inside(term: Term) -> bool:  # a view costs nothing, where each sequence may be a copy
            is_a_view = isinstance(term.op, Axes | Broadcast | Slice) and all(
                own.axis is not None for own in term.symbols
            )
            return term in waiting or (term.varying and is_a_view)

        terms = post_order_of_all(results, lambda term: self._parts(term) if is_inside(term) else ())
        self.inside = {term: self._parts(term) for term in terms if is_inside(term)}  # each after its parts

    def _parts(self, term: Term) -> list[Term]:
        if not term.varying:
            return []
        if term not in self.respelled:
            self.respelled[term] = self._split_product(term) or self._lookup(term) or _spelled_sum(term) or term
        return term.ingredients() if self.respelled[term] is term else [self.respelled[term]]

    def _waits(self, term: Term) -> bool:
        return not self._states.isdisjoint(term.reads)

    def _split_product(self, term: Term) -> Term | None:
        """[x, h]·W = x·W₁ + h·W₂"""
        if not isinstance(term.op, Dot) or len(term.op.left) != 1 or not term.args[1].is_constant:
            return None
        (joined, weights), (axis,), (rows,) = term.args, term.op.left, term.op.right
        if joined.op != Concat(axis) or not all(part.shape[axis].static for part in joined.args):
            return None
        sides: dict[bool, list[tuple[Term, Term]]] = {}
        start = ZERO
        for part in joined.args:
            width = Integer(part.shape[axis].static or 0)
            sides.setdefault(self._waits(part), []).append((part, views.window(weights, rows, start, width)))
            start += width
        if len(sides) < 2:
            return None
        columns = ([*zip(*pairs, strict=True)] for pairs in sides.values())
        products = [dot(views.concat(x, axis), views.concat(w, rows), [axis], [rows]) for x, w in columns]
        return make(Elementwise(Fn.ADD), products, term.dtype, term.shape)

    def _lookup(self, term: Term) -> Term | None:
        """Without a batch, a token is a position in its embedding."""
        if isinstance(term.op, Pick) and term.args[0].is_constant and term.op.axis == 0 and self._waits(term):
            return gather(term.args[0], integers(term.op.position), 0)
        return None

    def _cells(self, results: Iterable[Term]) -> dict[Term, Term]:
        """The new states of the known cells, as runs of one step."""
        terms = post_order_of_all(results, lambda term: filter(self._waits, term.args))
        candidates = [term for term in terms if term.fn and self._waits(term)]
        find, cells, run = StepFinder(), {}, dict[tuple[Term, ...], Term]()
        for term in sorted(candidates, key=lambda term: term.fn is not Fn.MULTIPLY):  # an LSTM's h tells its c
            find(term)
        for term in candidates:
            if (found := find(term)) and found[0].new[found[1]] is term and self._is_one_layer(found[0]):
                occurrence, state = found
                result = run.get(occurrence.new) or run.setdefault(occurrence.new, self._run(occurrence))
                cells[term] = state_from_rows(final_of(result, state), occurrence.step, len(term.shape))
        return cells

    def _is_one_layer(self, found: Occurrence) -> bool:
        oldest = min(state.serial for state in found.new)

        def later_args(term: Term) -> Iterable[Term]:
            return (arg for arg in term.args if arg.serial >= oldest)

        is_circular = any(term in found.new for leaf in found.leaves for term in post_order(leaf, later_args))
        cell = found.step.cell
        return cell.is_known_by_one_step and not cell.per_step and not is_circular and self._waits(found.old[0])

    def _run(self, found: Occurrence) -> Term:
        result, step = single("", found.step, found.old), found.step
        if any(self._waits(source.term) for source in step.inputs):
            return result
        x = views.concat([as_rows(source.term, source) for source in step.inputs], 1)
        projected = dot(x, constant(np.ascontiguousarray(step.cell.tensors()["W"]), x.dtype), [1], [1])
        projected = views.broadcast(projected, [result.shape[0], projected.shape[1]])
        recurrence = replace(recurrence_of(result), x=projected, is_projected=True)
        return make(Run(recurrence), recurrence.operands(), result.dtype, result.shape)


def _counts(term: Term) -> bool:
    """Whether it is arithmetic on the step's number or on another integer, which the kernel does only in a loop."""
    return term.fn in (Fn.ADD, Fn.MULTIPLY) and term.rank == 0 and term.dtype in INDEX_TYPES


def _spelled_sum(term: Term) -> Term | None:
    """A linear expression in integers that change from step to step, as the operations that it stands for."""
    if not isinstance(term.op, Integers) or len(term.op.values) != 1:
        return None
    (rest,) = term.op.values
    parts = []
    for symbol, factor in rest.summands:
        if symbol.axis is None and symbol.term.varying:
            scaled = make(Elementwise(Fn.MULTIPLY), [symbol.term, constant(factor)], "i64", ())
            parts.append(symbol.term if factor == 1 else scaled)
            rest -= Integer.of(symbol) * factor
    if not parts:
        return None
    summands = [*parts, *[integers(rest)] * (rest != ZERO)]
    total = reduce(lambda a, b: make(Elementwise(Fn.ADD), [a, b], "i64", ()), summands)
    return make(Axes((None,)), [total], total.dtype, term.shape) if term.shape else total
