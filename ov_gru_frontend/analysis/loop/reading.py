"""Reads one loop, from its body to the terms that can stand for its outputs."""

from typing import NamedTuple

import openvino as ov

from ...errors import Refusal
from ...terms.lift import Lifter
from ...terms.printer import printed
from ...terms.term import Term
from .body import Body
from .groups import groups_in_order, is_like_a_gru
from .masked_tail import without_idle_bound
from .solve import Solver
from .trip_count import count_trips


class SolvedLoop(NamedTuple):
    runs: list[Term]
    outputs: dict[ov.Output, Term]  # those that are used
    beside_states: str | None  # why its states alone would not resume it


class LoopReading:
    def __init__(self, loop: ov.Node, outer: Lifter) -> None:
        self._body = Body(loop, outer)
        self._outputs = self._body.used_outputs()
        self._groups = groups_in_order(self._body, self._outputs)

    def solve(self, name: str) -> SolvedLoop:
        body, carried = self._body, [value for group in self._groups for value in group]
        trips = count_trips(body)
        solver = Solver(name, body, trips, without_idle_bound(trips, body, carried, self._outputs))
        for group in self._groups:
            solver.solve(group)
        if not solver.runs:
            raise Refusal("no output of the loop depends on a recurrent state")
        outputs = {output.output: solver.after_loop(output) for output in self._outputs}
        return SolvedLoop(solver.runs, outputs, solver.beside_states())

    def holds_a_gru(self) -> bool:
        """Or a near miss of one."""
        return any(map(is_like_a_gru, self._groups))

    def __str__(self) -> str:
        """One iteration."""
        results = {"step": self._body.step}
        for index, carried in enumerate(value for group in self._groups for value in group):
            results |= {f"carried {index}": carried.variable, f"carried {index}, next": carried.following}
        if self._body.is_while:
            results["goes on"] = self._body.condition
        return printed(results, inside=lambda term: term.varying)
