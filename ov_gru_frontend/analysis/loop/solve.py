"""Gives each output of a loop as a term with no loop in it, or refuses.

The groups of carried values are solved one by one, each after those that it reads. So several cells in one loop become
a chain of sequences.
"""

from typing import NamedTuple

import openvino as ov

from ...algebra.masks import Cases, Mask
from ...algebra.obstacles import unknown_rank
from ...errors import Refusal
from ...graph.kinds import RESHAPES
from ...graph.uses import users_of
from ...graph.walk import reachable
from ...terms import views
from ...terms.arithmetic import elementwise, positive
from ...terms.evaluate import integers, uniform
from ...terms.functions import ELEMENTWISE, Fn
from ...terms.operations import Axes, Pick
from ...terms.pool import constant
from ...terms.term import ONE, ZERO, Integer, Term
from ..runs import run, state_from_rows
from . import buffers
from .body import Body, LoopOutput
from .closed_forms import Carried, counts_steps
from .groups import Group, MatchedGroup, holding_cases, match_group
from .repeated_outputs import repeated
from .trip_count import Trips
from .vectorise import Vectoriser

COUNTS_STEPS = "it uses the number of its step, which an export at one frame has made 0"


class NoRecurrence(Refusal):
    def __str__(self) -> str:
        return "no output of the loop depends on the state of a known cell"


class Solved(NamedTuple):
    initial: Term
    values: Term  # after each step, with time in front
    final: Term


class Solver:
    def __init__(self, name: str, body: Body, real_trips: Trips, trips: Trips) -> None:
        """`trips` may add iterations that change nothing but counters."""
        self.runs: list[Term] = []
        self._hidden: str | None = None  # what the states alone would not resume
        self._name, self._body, self._real_trips, self._trips = name, body, real_trips, trips
        self._vectorise = Vectoriser(body, trips)
        self._solved: dict[Term, Solved] = {}  # by the value in the next iteration
        self._cells: dict[tuple[Mask, Term], Solved] = {}  # the masked ones, by their value where the mask is true
        self._finals: dict[Term, tuple[Term, Term]] = {}  # start and end of those that no step may read

    def solve(self, group: Group) -> None:
        if not all(carried.initial.ranked and carried.following.ranked for carried in group):
            raise unknown_rank()
        if len(group) > 1 or not self._solve_if_no_state(group[0]):
            self._solve_cell(match_group(group))

    def beside_states(self) -> str | None:
        """What else goes from step to step in all that was solved, and can no longer be seen outside the loop."""
        if self._hidden:
            return self._hidden
        read = self._vectorise.read if self._trips.count.static == 1 else set()
        if any(each.variable in read for each in self._body.carried):
            return "it also uses a value from before its step, which an export at one frame has made its start"
        if any(counts_steps(term, self._body.step) for term in read):
            return COUNTS_STEPS
        if any(isinstance(term.op, Pick) and term.op.position.split(self._body.step)[0] < 0 for term in read):
            return "it runs backward, which an export at one frame hides"
        return None

    def _next_name(self) -> str:
        return f"{self._name}/{len(self.runs)}" if self.runs else self._name

    def _solve_if_no_state(self, carried: Carried) -> bool:
        current, following = carried.variable, carried.following
        if final := self._collected(carried):
            self._finals[following] = carried.initial, final
        elif following in self._finals:  # another variable with the same update
            pass
        elif current not in following.reads:
            values = self._vectorise(following)
            self._learn(carried, Solved(carried.initial, values, self._last(following, carried.initial)))
        elif (cases := holding_cases(carried)) and current not in cases.live.reads:
            self._learn(carried, self._held(carried, cases))
        else:
            return False
        return True

    def _learn(self, carried: Carried, solved: Solved) -> None:
        self._solved[carried.following] = solved
        self._vectorise.learn(carried.following, solved.values)
        self._vectorise.sizes.learn(carried, solved.values)
        history = buffers.with_start(solved.initial, solved.values)
        self._vectorise.learn(carried.variable, views.window(history, 0, ZERO, self._trips.count))

    def after_loop(self, output: LoopOutput) -> Term:
        if output.axis is not None:
            values = self._vectorise(output.value)
            return buffers.joined(views.reverse(values, 0) if output.backwards else values, output.axis)
        if output.value in self._finals:
            return self._or_start(*self._finals[output.value], output.initial)
        if counter := self._body.counter_of(output):
            if _is_used_as_a_number(output.output):
                self._hidden = "it gives the number of its steps, which would count those of one chunk"
            return integers(counter.start + self._real_trips.count * counter.stride, output.value.dtype)
        return self._last(output.value, output.initial)

    def _collected(self, carried: Carried) -> Term | None:
        write = buffers.write_of(carried, self._body)
        if write is None:
            return buffers.accumulated(carried, self._vectorise)
        if write.position == ZERO and carried.initial.shape[0] == ONE:  # only the last output is kept
            return views.expand(self._last(write.value, views.pick(carried.initial, 0, ZERO)), 0)
        return buffers.filled(write, carried.initial, self._body, self._vectorise)

    def _solve_cell(self, matched: MatchedGroup) -> None:
        (step, states, mask, lives), vectorise = matched, self._vectorise
        inputs = [vectorise(vectorise.under(mask and mask.on_input(source), source.term)) for source in step.inputs]
        rows = [size for size in step.batches if not size.varying]
        initial = [state.initial for state in states]
        result, results = run(self._next_name(), step, inputs, initial, mask and vectorise(mask.rows), rows)
        self.runs.append(result)
        for state, live, values in zip(states, lives, results, strict=True):
            every_step, live_steps, final = (state_from_rows(rows, step, len(state.variable.shape)) for rows in values)
            self._learn(state, solved := Solved(state.initial, every_step, final))
            if mask:
                for term in (live, state.following):
                    vectorise.learn_where(mask, term, live_steps)
                self._cells[mask, live] = solved

    def _held(self, carried: Carried, cases: Cases) -> Solved:
        """A value that masked steps repeat, as Keras does its outputs."""
        if solved := self._held_by_its_cell(carried, cases):
            return solved
        self._hidden = "its masked steps repeat an output that is not its state"
        cell = self._cells.get((cases.mask, cases.live))
        live = self._vectorise(self._vectorise.under(cases.mask, cases.live))
        flags = self._vectorise(cases.mask.rows)
        values = repeated(live, flags, cases.mask.axis, carried.initial, held=cell and cell.values)
        return Solved(carried.initial, values, self._last_of(values, carried.initial))

    def _held_by_its_cell(self, carried: Carried, cases: Cases) -> Solved | None:
        cell = self._cells.get((cases.mask, cases.live))
        return cell if cell and _same_start(cell.initial, carried.initial) else None

    def _last(self, term: Term, initial: Term | None) -> Term:
        if term in self._body.packed:
            parts, packing = self._body.packed[term]
            starts = packing.split(initial) if initial else [part.initial for part in parts]
            return views.concat([*map(self._last, (part.following for part in parts), starts)], packing.axis)
        if solved := self._solved.get(term):
            return self._or_start(solved.initial, solved.final, initial)
        if isinstance(term.op, Axes) and (solved := self._solved.get(term.args[0])):
            return self._or_start(solved.initial, views.axes(solved.final, term.op.layout), initial)
        return self._last_of(self._vectorise(term), initial)

    def _or_start(self, start: Term, final: Term, initial: Term | None) -> Term:
        """The end of a variable from `initial`, given that of one from `start` with the same update."""
        if initial is None or self._trips.never_zero or _same_start(start, initial):
            return final
        return elementwise(Fn.SELECT, positive(self._trips.count), final, initial)

    def _last_of(self, values: Term, initial: Term | None) -> Term:
        """With no start and no steps it gives zeros, rather than what the last request left."""
        if not self._trips.never_zero:
            values = buffers.with_start(initial or constant(0, values.dtype), values)
        return views.pick(values, 0, Integer(-1))


def _is_used_as_a_number(counter: ov.Output) -> bool:
    """Rather than as a position or a size."""

    def follows(node: ov.Node) -> set[ov.Node]:
        is_whole = node.get_type_name() in ELEMENTWISE | RESHAPES and not node.get_element_type().is_real()
        return users_of(node.output(0)) if is_whole else set()

    return any(
        node.get_type_name() == "Result" or (node.get_type_name() == Fn.CONVERT and node.get_element_type().is_real())
        for node in reachable(users_of(counter), follows)
    )


def _same_start(a: Term, b: Term) -> bool:
    return a is b or uniform(a) == 0 == uniform(b)
