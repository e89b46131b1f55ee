"""Reads one loop, from its body to the terms that can stand for its outputs."""

from contextlib import suppress
from functools import partial
from typing import NamedTuple

import openvino as ov

from ...errors import Refusal
from ...terms.lift import Lifter
from ...terms.printer import printed
from ...terms.term import Term
from .body import Body
from .groups import groups_in_order, is_like_a_gru
from .masked_tail import without_idle_bound
from .scans import ScanSolver
from .solve import NoRecurrence, Solver
from .trip_count import Trips, count_trips, exits_of, most_trips

_LARGEST_BOUND = 2**14  # on the steps of a loop with an exit. A call makes room for the outputs of all


class SolvedLoop(NamedTuple):
    runs: list[Term]
    outputs: dict[ov.Output, Term]  # those that are used
    beside_states: str | None  # why its states alone would not resume it


class LoopReading:
    def __init__(self, loop: ov.Node, outer: Lifter) -> None:
        self._body = Body(loop, outer)
        self._outputs = self._body.used_outputs()
        self._groups = groups_in_order(self._body, self._outputs)
        self._carried = [value for group in self._groups for value in group]

    def solve(self, name: str) -> SolvedLoop:
        """As runs of known cells."""
        solver = Solver(name, self._body, *self._trips(count_trips(self._body)))
        for group in self._groups:
            solver.solve(group)
        return self._solved(solver)

    def solve_by_scans(self, name: str, *, as_one: bool) -> SolvedLoop:
        """A scan for each group of states leaves more to be done for all steps at once."""
        trips, exits = most_trips(self._body), exits_of(self._body)
        if exits and all((bound.static or 0) > _LARGEST_BOUND for bound in trips.bounds):
            raise Refusal(f"the loop's exit depends on computed values, under no bound of at most {_LARGEST_BOUND}")
        both = (trips, trips) if exits else self._trips(trips)
        new_solver = partial(ScanSolver, name, self._body, both, self._carried, self._outputs)
        if not exits and not as_one:
            with suppress(Refusal):
                solver = new_solver()
                for group in self._groups:
                    solver.solve(group)
                return self._solved(solver)
        (solver := new_solver()).solve_as_one(exits)
        return self._solved(solver)

    def _trips(self, trips: Trips) -> tuple[Trips, Trips]:
        return trips, without_idle_bound(trips, self._body, self._carried, self._outputs)

    def _solved(self, solver: Solver) -> SolvedLoop:
        if not solver.runs:
            raise NoRecurrence
        outputs = {output.output: solver.after_loop(output) for output in self._outputs}
        return SolvedLoop(solver.runs, outputs, solver.beside_states())

    def holds_a_gru(self) -> bool:
        """Or a near miss of one."""
        return any(map(is_like_a_gru, self._groups))

    def __str__(self) -> str:
        """One iteration."""
        results = {"step": self._body.step}
        for index, carried in enumerate(self._carried):
            results |= {f"carried {index}": carried.variable, f"carried {index}, next": carried.following}
        if self._body.is_while:
            results["goes on"] = self._body.condition
        return printed(results, inside=lambda term: term.varying)
