"""Recognises a loop: gives each output that is used as a term with no loop in it, or refuses.

The carried values are solved one by one, each after those that it reads. So several cells in one loop become a chain
of sequences, and values that read each other, as an LSTM's do, are refused.
"""

from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

import openvino as ov

from ...algebra.obstacles import coupled, unknown_rank
from ...errors import Refusal
from ...graph.walk import post_order
from ...terms import views
from ...terms.arithmetic import elementwise, positive
from ...terms.evaluate import integers, uniform
from ...terms.lift import Lifter
from ...terms.pool import constant
from ...terms.term import ONE, ZERO, Integer, Term
from ..masks import Cases, Mask, cases_of, fills
from ..runs import run, state_from_rows
from ..step import match_step
from . import buffers
from .body import Body, LoopOutput
from .closed_forms import Carried
from .masked_tail import without_idle_bound
from .repeated_outputs import repeated
from .trip_count import Trips, count_trips
from .vectorise import Vectoriser


class FusedLoop(NamedTuple):
    recurrences: list[Term]
    outputs: dict[ov.Output, Term]


class _Solved(NamedTuple):
    initial: Term
    values: Term  # after each step, with time in front
    final: Term


def recognise_loop(name: str, loop: ov.Node, outer: Lifter) -> FusedLoop:
    body = Body(loop, outer)
    outputs = body.used_outputs()
    carried = _in_order(body, outputs)
    trips = count_trips(body)
    solver = _Solver(name, body, trips, without_idle_bound(trips, body, carried, outputs))
    for value in carried:
        solver.solve(value)
    if not solver.recurrences:
        raise Refusal("no output of the loop depends on a gated state")
    return FusedLoop(solver.recurrences, {output.output: solver.after_loop(output) for output in outputs})


def _in_order(body: Body, outputs: list[LoopOutput]) -> list[Carried]:
    """The carried values that the outputs need, each after those that it reads."""
    by_variable = {carried.variable: carried for carried in body.carried}

    def read_by(term: Term) -> list[Carried]:
        return [carried for current, carried in by_variable.items() if current in term.reads]

    def needs(carried: Carried) -> list[Carried]:
        return [other for other in read_by(carried.following) if other is not carried]

    roots = [carried for output in outputs for carried in read_by(output.value)]
    roots += [carried for carried in body.carried if any(carried.following is output.value for output in outputs)]
    needed = {carried: needs(carried) for root in roots for carried in post_order(root, needs)}
    try:
        return list(TopologicalSorter(needed).static_order())
    except CycleError as error:
        raise coupled(any(map(_is_a_gru, error.args[1]))) from None


def _is_a_gru(carried: Carried) -> bool:
    cases = cases_of(carried.following, carried.variable)
    try:
        match_step(cases.live if cases else carried.following, carried.variable)
    except Refusal:
        return False
    return True


class _Solver:
    def __init__(self, name: str, body: Body, real_trips: Trips, trips: Trips) -> None:
        """`trips` may add iterations that change nothing but counters."""
        self.recurrences: list[Term] = []
        self._name, self._body, self._real_trips, self._trips = name, body, real_trips, trips
        self._vectorise = Vectoriser(body, trips)
        self._solved: dict[Term, _Solved] = {}  # by the value in the next iteration
        self._cells: dict[tuple[Mask, Term], _Solved] = {}  # the masked ones, by their value where the mask is true
        self._finals: dict[Term, tuple[Term, Term]] = {}  # start and end of those that no step may read

    def solve(self, carried: Carried) -> None:
        current, following = carried.variable, carried.following
        if not carried.initial.ranked or not following.ranked:
            raise unknown_rank()
        if final := self._collected(carried):
            self._finals[following] = carried.initial, final
            return
        if following in self._finals:  # another variable with the same update
            return
        cases = cases_of(following, current)
        if cases and not _holds(cases, carried):
            cases = None
        if current not in following.reads:
            solved = _Solved(carried.initial, self._vectorise(following), self._last(following, carried.initial))
        elif cases and current not in cases.live.reads:
            solved = self._held(carried, cases)
        else:
            solved = self._cell(carried, cases)
        self._solved[following] = solved
        self._vectorise.learn(following, solved.values)
        history = buffers.with_start(solved.initial, solved.values)
        self._vectorise.learn(current, views.window(history, 0, ZERO, self._trips.count))

    def after_loop(self, output: LoopOutput) -> Term:
        if output.axis is not None:
            values = self._vectorise(output.value)
            return buffers.joined(views.reverse(values, 0) if output.backwards else values, output.axis)
        if output.value in self._finals:
            return self._or_start(*self._finals[output.value], output.initial)
        if counter := self._body.counter_of(output):
            return integers(counter.start + self._real_trips.count * counter.stride, output.value.dtype)
        return self._last(output.value, output.initial)

    def _collected(self, carried: Carried) -> Term | None:
        write = buffers.write_of(carried, self._body)
        if write is None:
            return buffers.accumulated(carried, self._vectorise)
        if write.position == ZERO and carried.initial.shape[0] == ONE:  # only the last output is kept
            return views.expand(self._last(write.value, views.pick(carried.initial, 0, ZERO)), 0)
        return buffers.filled(write, carried.initial, self._body, self._vectorise)

    def _cell(self, carried: Carried, cases: Cases | None) -> _Solved:
        current, vectorise = carried.variable, self._vectorise
        step = match_step(cases.live if cases else carried.following, current, batch_hint=cases and cases.mask.axis)
        masks = [cases and cases.mask.on_input(source) for source in step.inputs]
        inputs = [vectorise.under(mask, source.term) for mask, source in zip(masks, step.inputs, strict=True)]
        name = f"{self._name}/{len(self.recurrences)}" if self.recurrences else self._name
        rows = [size for size in step.batches if not size.varying]
        result = run(name, step, [*map(vectorise, inputs)], carried.initial, cases and vectorise(cases.mask.rows), rows)
        self.recurrences.append(result.recurrence)
        states, live, final = (state_from_rows(rows, step, len(current.shape)) for rows in result[1:])
        solved = _Solved(carried.initial, states, final)
        if cases:
            for term in (cases.live, carried.following):
                vectorise.learn_where(cases.mask, term, live)
            self._cells[cases.mask, cases.live] = solved
        return solved

    def _held(self, carried: Carried, cases: Cases) -> _Solved:
        """A value that masked steps repeat, as Keras does its outputs."""
        cell = self._cells.get((cases.mask, cases.live))
        if cell and _same_start(cell.initial, carried.initial):
            return cell
        live = self._vectorise(self._vectorise.under(cases.mask, cases.live))
        flags = self._vectorise(cases.mask.rows)
        values = repeated(live, flags, cases.mask.axis, carried.initial, held=cell and cell.values)
        return _Solved(carried.initial, values, self._last_of(values, carried.initial))

    def _last(self, term: Term, initial: Term | None) -> Term:
        if term in self._body.packed:
            parts, packing = self._body.packed[term]
            starts = packing.split(initial) if initial else [part.initial for part in parts]
            return views.concat([*map(self._last, (part.following for part in parts), starts)], packing.axis)
        source = term.args[0] if term.op == "axes" and term not in self._solved else term
        solved = self._solved.get(source)
        if solved is None:
            return self._last_of(self._vectorise(term), initial)
        final = solved.final if source is term else views.axes(solved.final, term.attrs["layout"])
        return self._or_start(solved.initial, final, initial)

    def _or_start(self, start: Term, final: Term, initial: Term | None) -> Term:
        """The end of a variable from `initial`, given that of one from `start` with the same update."""
        if initial is None or self._trips.never_zero or _same_start(start, initial):
            return final
        return elementwise("Select", positive(self._trips.count), final, initial)

    def _last_of(self, values: Term, initial: Term | None) -> Term:
        """With no start and no steps it gives zeros, rather than what the last request left."""
        if not self._trips.never_zero:
            values = buffers.with_start(initial or constant(0, values.dtype), values)
        return views.pick(values, 0, Integer(-1))


def _holds(cases: Cases, carried: Carried) -> bool:
    """Whether the mask does nothing but keep the old value."""
    current, live, masked = carried.variable, cases.live, carried.following
    if cases.held is not current or current in cases.mask.rows.reads:
        return False
    return current in live.reads or fills(live, masked)


def _same_start(a: Term, b: Term) -> bool:
    return a is b or uniform(a) == 0 == uniform(b)
