"""Solves what is no known cell as a scan, which runs the step as it was written."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import reduce

import numpy as np

from ...algebra.masks import Cases
from ...algebra.obstacles import unknown_rank
from ...errors import Refusal
from ...graph.walk import post_order_of_all
from ...layers.reading import MOST_EXACT
from ...layers.scan import Scan, ScanOperands, ScanResults
from ...layers.sizes import Size
from ...terms import views
from ...terms.arithmetic import elementwise
from ...terms.evaluate import scalar, uniform, value
from ...terms.functions import Fn
from ...terms.operations import Concat
from ...terms.pool import constant, make, variable
from ...terms.term import FLOAT_TYPES, ZERO, Integer, Operation, Term
from . import buffers
from .body import Body, LoopOutput
from .closed_forms import Carried, is_known_at_first
from .groups import Group
from .hoisting import DividedStep
from .solve import COUNTS_STEPS, NoRecurrence, Solved, Solver
from .step_layers import measure, read_step
from .trip_count import Trips, entry_of
from .vectorise import Vectoriser


@dataclass(frozen=True)
class Scanning(Operation):
    """The first of a scan's results. Its operands are the scan's."""

    scan: Scan
    folds = False


@dataclass(frozen=True)
class Scanned(Operation):
    """Another of them."""

    port: int
    arities = (1,)


class Taken(Scanned):
    """The number of steps."""

    never_negative = True


class ScanSolver(Solver):
    """Known cells still become runs, unless all is solved as one."""

    def __init__(
        self, name: str, body: Body, trips: Sequence[Trips], carried: Sequence[Carried], outputs: Sequence[LoopOutput]
    ) -> None:
        super().__init__(name, body, *trips)
        self._carried = carried
        updates = {each.following for each in carried} | body.packed.keys()
        self._outputs = [each.value for each in outputs if each.axis is not None or each.value not in updates]
        self._padded: dict[Term, Term] = {}  # the values at all steps that the bound allows

    def solve(self, group: Group) -> None:
        try:
            super().solve(group)
        except Refusal:
            own = set(post_order_of_all((each.following for each in group), Term.operands))
            needed = post_order_of_all(self._values_beside(group), lambda term: () if term in own else term.operands())
            self._learn_all(group, *self._scan(group, [term for term in needed if term in own], exits=False))

    def solve_as_one(self, goes_on: Sequence[Term] = ()) -> None:
        """With the conditions that no bound stands for."""
        terms = (*goes_on, *self._outputs, *(term for each in self._carried for term in self._given_by(each)))
        read = frozenset().union(*(term.reads for term in terms))
        group = tuple(each for each in self._carried if each.variable in read and not self._only_collects(each))
        if goes_on:
            group += (Carried(variable("boolean", ()), _all(entry_of(self._body)), _all(goes_on)),)
        histories, results = self._scan(group, self._values_beside(group), exits=bool(goes_on))
        if goes_on:
            self._hidden, self._padded = "its number of steps depends on the values that it computes", histories
            self._trips = self._real_trips = Trips((scalar(results.taken) or ZERO,))
            self._vectorise = Vectoriser(self._body, self._trips)
            histories = {term: views.window(own, 0, ZERO, self._trips.count) for term, own in histories.items()}
        self._learn_all(group, histories, results)
        for each in self._carried:
            if each not in group:
                super().solve((each,))

    def _held(self, carried: Carried, cases: Cases) -> Solved:
        if solved := self._held_by_its_cell(carried, cases):
            return solved
        raise Refusal("a scan holds it with less work")

    def _collected(self, carried: Carried) -> Term | None:
        if carried.variable.dtype not in FLOAT_TYPES and not self._only_collects(carried):
            return None  # only a scan counts with integers
        write, start = buffers.write_of(carried, self._body), carried.initial
        padded = write and write.position == self._body.t and uniform(start) == 0 and self._padded.get(write.value)
        return padded if padded and padded.shape[0].equals(start.shape[0]) else super()._collected(carried)

    def _only_collects(self, carried: Carried) -> bool:
        return self._given_by(carried) != [carried.following]

    def _given_by(self, carried: Carried) -> list[Term]:
        """What a step computes for it."""
        if write := buffers.write_of(carried, self._body):
            return [write.value]
        if isinstance(carried.following.op, Concat) and carried.variable in carried.following.args:
            return [part for part in carried.following.args if part is not carried.variable]
        return [carried.following]

    def _values_beside(self, group: Group) -> list[Term]:
        return [*self._outputs, *(term for each in self._carried if each not in group for term in self._given_by(each))]

    def _needs_a_step(self, term: Term, states: Iterable[Term]) -> bool:
        with suppress(Refusal):
            return not term.reads.isdisjoint(states) or not self._vectorise(term)
        return True

    def _learn_all(self, group: Group, histories: dict[Term, Term], results: ScanResults[Term]) -> None:
        for carried, final in zip(group, results.finals, strict=True):
            self._learn(carried, Solved(carried.initial, histories[carried.following], final))
        for term, values in histories.items():
            self._vectorise.learn(term, values)

    def _scan(self, group: Group, wanted: Sequence[Term], *, exits: bool) -> tuple[dict[Term, Term], ScanResults[Term]]:
        """Also gives the values of the new states and of the wanted terms, with time in front."""
        starts = {each.variable: _start_of(each) for each in group}
        results = [each.following for each in group]
        results += (term for term in dict.fromkeys(wanted) if term not in results and self._needs_a_step(term, starts))
        terms = post_order_of_all((each.following for each in self._carried), lambda term: term.args * term.varying)
        reals = [term.dtype for term in terms if term.varying and term.dtype in FLOAT_TYPES]
        if not group or not reals:
            raise NoRecurrence
        reader = read_step(DividedStep(starts.keys(), results, self._vectorise, exits=exits), reals[-1], starts)
        body, types = reader.body(), tuple(term.dtype for term in results)
        scan = Scan(self._next_name(), body, len(group), len(reader.sequences), types, reals[-1], exits)
        if self._trips.count.static == 1 and any(is_known_at_first(term, self._body.step) for term in reader.stepwise):
            self._hidden = COUNTS_STEPS

        sequences = [views.expand(values, 0) for values in reader.sequences.values()]
        steps = measure([Integer(1), self._trips.count])
        operands = ScanOperands(sequences, steps, [*reader.starts.values()], [*reader.invariants.values()])
        ports = _results_of(scan, operands)
        self.runs.append(ports[0])
        given = scan.results(ports)
        histories = (views.axes(values, range(1, len(values.shape))) for values in given.histories)
        return dict(zip(results, histories, strict=True)), given


def _all(flags: Sequence[Term]) -> Term:
    if not all(flag.ranked for flag in flags):
        raise unknown_rank()
    scalars = [views.axes(flag, []) for flag in flags] or [constant(True)]
    return reduce(lambda a, b: elementwise(Fn.AND, a, b), scalars)


def _start_of(carried: Carried) -> Term:
    start, state = carried.initial, carried.variable
    if not start.ranked or not state.ranked:
        raise unknown_rank()
    origins = post_order_of_all([start], lambda term: term.args if term.dtype == start.dtype else ())
    integers = (term for term in origins if term.is_constant and term.dtype not in FLOAT_TYPES | {"boolean"})
    if any((np.abs(value(term).astype(float)) >= MOST_EXACT).any() for term in integers):
        raise Refusal("a state starts from an integer that a float cannot hold")
    return views.with_rank(start, len(state.shape)) if len(start.shape) < len(state.shape) else start


def _results_of(scan: Scan, operands: ScanOperands[Term]) -> list[Term]:
    steps = Size.of_axis(None, 0, operands.steps.shape[1].static)
    outer = dict([*scan.axes([term.shape for term in operands.flat()]), (steps, operands.steps.shape[1])])

    def integer(size: Size) -> Integer | int | None:
        return Integer(size.factor) if size.fixed is not None else outer.get(size, size.static)

    (dtype, shape), *others = zip(scan.result_types(), scan.result_shapes(steps).flat(), strict=True)
    first = make(Scanning(scan), operands.flat(), dtype, [*map(integer, shape)])
    ports = [*map(Scanned, range(1, len(others))), Taken(len(others))]
    rest = (make(port, [first], own, [*map(integer, sizes)]) for port, (own, sizes) in zip(ports, others, strict=True))
    return [first, *rest]
